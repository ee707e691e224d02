"""Makes tifffile read and write JPEG 2000 segments, as in Aperio's slides, with wavelane."""

from functools import partial
from typing import Any

from tifffile import TIFF

from .. import _native, convert, decode, encode
from ..typing import Array
from ._segments import unpadded

APERIO_YCBCR = 33003
COMPRESSIONS = [APERIO_YCBCR, 33004, 33005, 34712]


def register(*, threads: int | None = None) -> None:
    """Take over the four JPEG 2000 compressions, using at most so many threads for a segment.

    `compressionargs` then takes the options of `wavelane.encode`, and imagecodecs' `level`,
    `bitspersample`, `mct` and `reversible`.
    """
    # tifffile has no public hook, and gives a codec only the bytes.
    tables: Any = TIFF
    for compression in COMPRESSIONS:
        tables.DECOMPRESSORS._codecs[compression] = partial(_decode, compression, threads)
        tables.COMPRESSORS._codecs[compression] = partial(_encode, compression, threads)


def _decode(compression: int, threads: int | None, data: bytes) -> Array:
    file, color = _native.Image(unpadded(data)), None
    if compression == APERIO_YCBCR:
        header = file.info()
        # Other writers use this number for RGB, which RCT or ICT or their boxes then show.
        is_plain = (
            header["container"] == "codestream" and not header["coding"]["component_transform"]
        )
        color = "sycc" if is_plain and len(header["components"]) == 3 else None
    pixels: Array = decode(file, assume_color=color, threads=threads)
    return pixels


def _encode(
    compression: int,
    threads: int | None,
    segment: Array,
    *,
    codecformat: int,
    level: float | None = None,
    bitspersample: int | None = None,
    mct: bool | None = None,
    reversible: bool | None = None,
    **options: Any,
) -> bytes:
    # In imagecodecs, a level is a PSNR, and one outside 1 to 1000 means lossless.
    psnr = level if level and 1 <= level <= 1000 and not reversible else None
    options = {"psnr": psnr, "depth": bitspersample, "component_transform": mct, **options}
    pixels = segment.reshape(-1, *segment.shape[-2:]) if segment.ndim > 3 else segment
    # The TIFF's tags say what the channels mean. Three are likely to gain from RCT or ICT.
    options["color"] = "rgb" if pixels.shape[2:] == (3,) else "unknown"
    if compression == APERIO_YCBCR and options["color"] == "rgb":
        bits = options["depth"] or 8 * pixels.itemsize
        pixels = convert(pixels, f"ycbcr{bits}", from_format=f"srgb{bits}", threads=threads)
        options["component_transform"] = False
    return encode(pixels, container="codestream", threads=threads, **options)
