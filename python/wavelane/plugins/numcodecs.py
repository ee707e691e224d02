"""A codec for numcodecs, and so for arrays in Zarr's format 2."""

from typing import Any

import numpy as np
from numcodecs.abc import Codec
from numcodecs.compat import ndarray_copy

from .. import RequestError
from ._segments import NAME, decode_chunk, encode_chunk


class Jpeg2000(Codec):  # type: ignore[misc]
    """Stores an array of integers as a codestream. The arguments are `wavelane.encode`'s.

    It has no `depth`: a codec here is not told the type to give back, so the depth must imply it.
    """

    codec_id = NAME

    def __init__(self, ht: bool = False, ratio: float | None = None, psnr: float | None = None):
        self.ht, self.ratio, self.psnr = ht, ratio, psnr

    def encode(self, buf: Any) -> bytes:
        chunk = np.asarray(memoryview(buf))
        # Callers take what is decoded for the same bytes in the same order.
        if not chunk.dtype.isnative:
            raise RequestError("the array must have the machine's byte order")
        is_fortran = chunk.flags.f_contiguous and not chunk.flags.c_contiguous
        options = {"ht": self.ht, "ratio": self.ratio, "psnr": self.psnr}
        return encode_chunk(chunk.T if is_fortran else chunk, **options)

    def decode(self, buf: Any, out: Any = None) -> Any:
        return ndarray_copy(decode_chunk(buf).ravel(), out)
