"""What the plug-ins share: codestreams inside other files, and chunks of arrays."""

from typing import Any

from .. import RequestError, decode, encode
from ..typing import Array

NAME = "wavelane.jpeg2000"


def unpadded(data: bytes) -> bytes | memoryview:
    """Without the byte after EOC by which DICOM and Aperio make a length even."""
    return memoryview(data)[:-1] if data[-3:-1] == b"\xff\xd9" else data


def encode_chunk(chunk: Array, **options: Any) -> bytes:
    """A last axis of up to four, after at least two others, is channels. Leading axes are rows."""
    if chunk.dtype.kind not in "iu" or chunk.itemsize > 4:
        raise RequestError(f"JPEG 2000 holds integers of up to 32 bits, not {chunk.dtype}")
    has_channels = chunk.ndim > 2 and chunk.shape[-1] <= 4
    pixels = chunk.reshape(-1, *(chunk.shape[-2 if has_channels else -1 :] or [1]))
    color = "rgb" if pixels.shape[2:] == (3,) else "unknown"
    # The callers have threads of their own, a chunk to each.
    return encode(pixels, container="codestream", color=color, threads=1, **options)


def decode_chunk(data: Any, dtype: Any = None) -> Array:
    """The chunk's values in order, in `dtype` if there is one."""
    pixels: Array = decode(data, assume_color="unknown", threads=1)
    return pixels if dtype is None else pixels.astype(dtype, casting="safe", copy=False)
