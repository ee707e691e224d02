"""Makes tifffile read and write JPEG 2000 segments, as in Aperio's slides, with wavelane."""

from functools import partial
from typing import Any

from tifffile import TIFF

from .. import _native, decode
from ..typing import Array

APERIO_YCBCR = 33003
COMPRESSIONS = [APERIO_YCBCR, 33004, 33005, 34712]


def register(*, threads: int | None = None) -> None:
    """Take over the four JPEG 2000 compressions, using at most so many threads for a segment."""
    # tifffile has no public hook, and gives a codec only the bytes.
    tables: Any = TIFF
    for compression in COMPRESSIONS:
        tables.DECOMPRESSORS._codecs[compression] = partial(_decode, compression, threads)


def _decode(compression: int, threads: int | None, data: bytes) -> Array:
    file, color = _native.Image(data), None
    if compression == APERIO_YCBCR:
        header = file.info()
        # Other writers use this number for RGB, which RCT or ICT or their boxes then show.
        is_plain = (
            header["container"] == "codestream" and not header["coding"]["component_transform"]
        )
        color = "sycc" if is_plain and len(header["components"]) == 3 else None
    pixels: Array = decode(file, assume_color=color, threads=threads)
    return pixels
