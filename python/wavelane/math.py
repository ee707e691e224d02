"""Exact `float32` math on arrays, with the same bits on every processor.

Operands broadcast as in NumPy. Python's numbers and lists are rounded to `float32`; an array must
have a type that converts without loss, so `float64` is a `TypeError`.
"""

from collections.abc import Sequence
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native

Floats = NDArray[np.float32]
# How many elements are done between two chances for Ctrl-C.
_RUN = 1 << 20


class Mode(TypedDict, total=False):
    """Departures from IEEE 754, all off by default."""

    flush_to_zero: bool
    """Subnormal operands and results become zeros of their sign."""
    finite_only: bool
    """A remainder that would be NaN is unspecified."""


def _apply(
    name: str,
    operands: Sequence[Any],
    outputs: Sequence[NDArray[Any] | None],
    *,
    takes: type[np.generic] = np.float32,
    gives: Sequence[type[np.generic]] = (np.float32,),
    flush_to_zero: bool = False,
    finite_only: bool = False,
) -> Any:
    inputs = [
        np.asarray(it, None if hasattr(it, "dtype") else takes).astype(
            takes, casting="safe", copy=False
        )
        for it in operands
    ]
    common = ["aligned", "overlap_assume_elementwise"]
    # A single value need not be spread through a buffer.
    flags: Any = [["readonly", *common, *(["contig"] if it.size > 1 else [])] for it in inputs]
    flags += [["writeonly", "allocate", "no_broadcast", "contig", *common]] * len(outputs)
    with np.nditer(
        [*inputs, *outputs],
        ["external_loop", "buffered", "zerosize_ok", "copy_if_overlap"],
        flags,
        [takes] * len(inputs) + [*gives],
        casting="equiv",
        buffersize=_RUN,
    ) as runs:
        for run in runs:
            _native.apply(name, run[: len(inputs)], run[len(inputs) :], flush_to_zero, finite_only)
        made = runs.operands[len(inputs) :]
    results = [new[()] if out is None else out for new, out in zip(made, outputs)]
    return tuple(results) if len(results) > 1 else results[0]


def _floats(name: str, *operands: ArrayLike, out: Floats | None, **mode: Unpack[Mode]) -> Floats:
    result: Floats = _apply(name, operands, [out], **mode)
    return result


def fmod(x: ArrayLike, y: ArrayLike, out: Floats | None = None, **mode: Unpack[Mode]) -> Floats:
    """Exactly x - n y, with n = x / y truncated."""
    return _floats("fmod", x, y, out=out, **mode)


def remainder(
    x: ArrayLike, y: ArrayLike, out: Floats | None = None, **mode: Unpack[Mode]
) -> Floats:
    """Exactly x - n y, with n = x / y to nearest, ties to even: IEEE 754's, not NumPy's."""
    return _floats("remainder", x, y, out=out, **mode)


def remquo(x: ArrayLike, y: ArrayLike, **mode: Unpack[Mode]) -> tuple[Floats, NDArray[np.int32]]:
    """`remainder`, and abs(n) mod 128 with the sign of x / y."""
    rest, quotient = _apply("remquo", [x, y], [None, None], gives=[np.float32, np.int32], **mode)
    return rest, quotient


def div(x: ArrayLike, y: ArrayLike, out: Floats | None = None, **mode: Unpack[Mode]) -> Floats:
    """x / y, correctly rounded."""
    return _floats("div", x, y, out=out, **mode)


def rcp(x: ArrayLike, out: Floats | None = None, **mode: Unpack[Mode]) -> Floats:
    """1 / x, correctly rounded."""
    return _floats("rcp", x, out=out, **mode)


def sqrt(x: ArrayLike, out: Floats | None = None, **mode: Unpack[Mode]) -> Floats:
    """The square root, correctly rounded."""
    return _floats("sqrt", x, out=out, **mode)


def exact_product(a: ArrayLike, b: ArrayLike, **mode: Unpack[Mode]) -> tuple[Floats, Floats]:
    """a b rounded, and its error, which is exact for finite products from 2^-100 up."""
    product, error = _apply("exact_product", [a, b], [None, None], gives=[np.float32] * 2, **mode)
    return product, error


def residual(
    a: ArrayLike, b: ArrayLike, c: ArrayLike, out: Floats | None = None, **mode: Unpack[Mode]
) -> Floats:
    """c - a b rounded once, for a product within a factor of 2 of c."""
    return _floats("residual", a, b, c, out=out, **mode)


def clz(x: ArrayLike, out: NDArray[np.uint32] | None = None) -> NDArray[np.uint32]:
    """The leading zeros of a `uint32`; 32 for 0."""
    count: NDArray[np.uint32] = _apply("clz", [x], [out], takes=np.uint32, gives=[np.uint32])
    return count


def fast_div(x: ArrayLike, y: ArrayLike, out: Floats | None = None) -> Floats:
    """x / y within 2.5 ulp, for normal numbers with abs(y) up to 2^126."""
    return _floats("fast_div", x, y, out=out)


def fast_rcp(x: ArrayLike, out: Floats | None = None) -> Floats:
    """1 / x within 1 ulp, for normal numbers."""
    return _floats("fast_rcp", x, out=out)


def fast_sqrt(x: ArrayLike, out: Floats | None = None) -> Floats:
    """The square root within 1 ulp, for normal numbers."""
    return _floats("fast_sqrt", x, out=out)


def mad(a: ArrayLike, b: ArrayLike, c: ArrayLike, out: Floats | None = None) -> Floats:
    """a b + c, with one rounding or two."""
    return _floats("mad", a, b, c, out=out)
