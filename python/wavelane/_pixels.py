"""Conversion between pixel formats."""

from typing import TYPE_CHECKING, Any, Unpack

from . import _native
from .typing import Array, ConvertOptions

if TYPE_CHECKING:
    from collections.abc import Iterable

    from numpy.typing import ArrayLike


def convert(
    pixels: "ArrayLike | Iterable[ArrayLike]",
    format: str,
    *,
    from_format: str | None = None,
    out: object = None,
    threads: int | None = None,
    **options: Unpack[ConvertOptions],
) -> Any:
    """Convert pixels to another format, in one pass.

    Pixels go in and come out as `decode` gives them: one array, or one for each plane.

    Args:
        format: The format of the result, such as "linear-rgba32f" or "nv12".
        from_format: The format of `pixels`. Integers need none if they are sRGB-encoded grey or
            RGB, with or without alpha, and span their type.
        out: Arrays of the result's shape and type, to fill and return. They may be `pixels`.
        threads: The most threads to use; by default, one for each core.
        options: See `wavelane.typing.ConvertOptions`. Video is BT.709, limited and sited left
            unless `matrix`, `range` and `siting` say otherwise.
    """
    return _native.convert(pixels, format, from_format, out, threads, **options)


def combine(
    planes: "Iterable[ArrayLike]",
    format: str | None = None,
    *,
    out: object = None,
    threads: int | None = None,
) -> Any:
    """Pack a plane for each channel into `format`, without changing a sample.

    The planes are in the model's order, such as R, G, B, A or Y, U, V, whatever the order of
    `format` in memory. Without a format, up to four planes are interleaved as they come.
    """
    return _native.combine(planes, format, out, threads)


def split(
    pixels: "ArrayLike | Iterable[ArrayLike]",
    format: str | None = None,
    *,
    out: object = None,
    threads: int | None = None,
) -> tuple[Array, ...]:
    """The inverse of `combine`: a contiguous plane for each channel of pixels in `format`."""
    return _native.split(pixels, format, out, threads)
