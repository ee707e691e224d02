"""A fast, memory-safe JPEG 2000 and HTJ2K codec, with pixel conversion and exact math.

    pixels = wavelane.decode("scan.jp2")
    corner = wavelane.open("slide.jp2")[:512, :512]

`wavelane.math`, `wavelane.dask` and `wavelane.plugins` are imported when they are first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ._decode import decode, decode_batch
from ._encode import encode, transcode
from ._image import Image, open
from ._info import Coding, Component, Info, Metadata, info
from ._native import VERSION, DeviceArray
from ._pixels import combine, convert, split
from .errors import (
    DamagedError,
    DeviceError,
    Error,
    FileWarning,
    LimitError,
    NotJpeg2000Error,
    PartialWarning,
    RequestError,
    TruncatedError,
    UnsupportedError,
)

__version__ = VERSION
__all__ = [
    "Coding",
    "Component",
    "DamagedError",
    "DeviceArray",
    "DeviceError",
    "Error",
    "FileWarning",
    "Image",
    "Info",
    "LimitError",
    "Metadata",
    "NotJpeg2000Error",
    "PartialWarning",
    "RequestError",
    "TruncatedError",
    "UnsupportedError",
    "combine",
    "convert",
    "decode",
    "decode_batch",
    "encode",
    "info",
    "open",
    "split",
    "transcode",
]

if TYPE_CHECKING:
    from . import dask as dask
    from . import math as math
    from . import plugins as plugins
else:

    def __getattr__(name: str) -> object:
        if name in ("dask", "math", "plugins"):
            return import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
