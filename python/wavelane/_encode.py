"""Encoding and transcoding."""

import builtins
from typing import TYPE_CHECKING, Unpack

from . import _native
from ._info import Metadata
from .typing import EncodeOptions, Source

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import ArrayLike


def encode(
    pixels: "ArrayLike | Sequence[ArrayLike]",
    *,
    ht: bool = False,
    ratio: float | None = None,
    bytes: int | None = None,
    psnr: float | None = None,
    preset: str | None = None,
    fps: int | None = None,
    container: str | None = None,
    depth: int | None = None,
    color: str | None = None,
    from_format: str | None = None,
    metadata: Metadata | None = None,
    threads: int | None = None,
    **options: Unpack[EncodeOptions],
) -> builtins.bytes:
    """Encode pixels as a file's bytes: losslessly, unless `ratio`, `bytes` or `psnr` is given.

    Args:
        pixels: Integers of (height, width[, channels]) with any strides, or a tuple of planes.
        ht: Use HTJ2K's block coder, which is much faster and a little larger.
        ratio: How many times smaller than the samples' bits the file is to be.
        bytes: The most that the file may have.
        psnr: The least peak signal-to-noise ratio, in dB.
        preset: "archive", "geo", "dicom", "cinema2k" or "cinema4k". Other options change it.
        fps: A cinema preset's frame rate, if not 24.
        container: "jp2", the default, which becomes "jph" with `ht`; or "codestream".
        depth: The bits of a sample, if not all of its type's. A sample outside them is an error.
        color: The colour space, by the names of `Info.color`. By default up to two channels are
            grey and up to four RGB, or sYCC if subsampled. One channel to spare is alpha.
        from_format: In place of those two, the pixels' format, such as "sbgra8" or "nv12".
        metadata: The profile, resolution and the like, such as another file's `Info.metadata`.
        threads: The most threads to use; by default, one for each core.
        options: See `wavelane.typing.EncodeOptions`.
    """
    return _native.encode(
        pixels,
        ht,
        preset,
        fps,
        threads,
        ratio=ratio,
        bytes=bytes,
        psnr=psnr,
        container=container,
        depth=depth,
        color=color,
        from_format=from_format,
        metadata=metadata,
        **options,
    )


def transcode(
    source: Source,
    to: str = "ht",
    *,
    container: str | None = None,
    memory_limit: int | None = None,
    threads: int | None = None,
) -> bytes:
    """A file's bytes with the other block coder. It decodes to the same pixels, even if lossy.

    Args:
        to: "ht" or "classic".
        container: "codestream", "jp2" or "jph". By default a bare codestream stays bare, and any
            other file becomes JPH or JP2 with all its metadata.
    """
    return _native.transcode(source, to, container, memory_limit, threads)
