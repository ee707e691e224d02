"""Decoding."""

from collections.abc import Iterable, Sequence
from os import PathLike
from typing import Any, Unpack

from . import _native
from .typing import Array, BatchOptions, DecodeOptions, Region, Source


def decode(
    source: Source,
    *,
    format: str | None = None,
    region: Region | None = None,
    reduce: int = 0,
    layers: int | None = None,
    partial: bool = False,
    out: object = None,
    threads: int | None = None,
    device: str = "cpu",
    **options: Unpack[DecodeOptions],
) -> Any:
    """Decode a JPEG 2000 file or codestream to an array of (height, width[, channels]).

    A `planar-` format gives (channels, height, width). A video format of several planes, and
    `components_as_coded=True`, give a tuple of arrays.

    Args:
        source: Bytes or any other buffer, a path, an http or https URL, or a binary file object
            from its position on.
        format: A pixel format, such as "srgb8" or "planar-linear-rgb32f". Without one the values
            are as stored, in the smallest type that holds them.
        region: (x, y, width, height) in full-resolution pixels.
        reduce: How many times to halve the size.
        layers: How many quality layers to use.
        partial: Give the best picture of a cut or damaged file, with a `PartialWarning`.
        out: An array of the result's shape and type, with any strides, to fill and return.
        threads: The most threads to use; by default, one for each core.
        device: "cpu"; "gpu" or "gpu:N", which gives a `DeviceArray`; or "auto", which gives a
            NumPy array by whichever is faster.
        options: See `wavelane.typing.DecodeOptions`.

    Raises:
        wavelane.Error: A subclass says what is wrong with the file or the request.
        OSError: The source cannot be read.
    """
    keywords: Any = options
    # A small image notices the time that passing these takes.
    if reduce or partial or format is not None or region is not None or layers is not None:
        keywords.update(format=format, region=region, reduce=reduce, layers=layers, partial=partial)
    return _native.decode(source, out, threads, device, keywords)


def decode_batch(
    sources: Iterable[Source],
    *,
    regions: "Sequence[Region | None] | Array | None" = None,
    stack: bool = False,
    return_errors: bool = False,
    out: object = None,
    threads: int | None = None,
    device: str = "cpu",
    **options: Unpack[BatchOptions],
) -> Any:
    """Decode many images to a list of arrays. Small ones go faster than one by one.

    Args:
        regions: A region for each source.
        stack: Give one array, whose first axis counts the images. They must be alike.
        return_errors: Put a bad file's exception in the list, in place of raising it.
        out: An array for the stack.
        options: As for `decode`, like the other arguments.
    """
    stack = stack or out is not None
    if isinstance(sources, str | bytes | PathLike):
        raise TypeError("sources must be a list of files; `decode` takes a single one")
    if stack and return_errors:
        raise TypeError("a stack has no place for errors")
    results = _native.decode_batch(sources, regions, stack, out, threads, device, **options)
    for result in [] if stack else results:
        # Ctrl-C can come in a file object's `read`, and is no fault of that file.
        is_returned = return_errors and isinstance(result, Exception)
        if isinstance(result, BaseException) and not is_returned:
            raise result
    return results
