"""Plug-ins for other packages.

`pillow`, `pydicom` and `tifffile` each have a `register()`. Zarr and numcodecs find theirs by the
name "wavelane.jpeg2000".
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import numcodecs as numcodecs
    from . import pillow as pillow
    from . import pydicom as pydicom
    from . import tifffile as tifffile
    from . import zarr as zarr
else:

    def __getattr__(name: str) -> object:
        if name in ("numcodecs", "pillow", "pydicom", "tifffile", "zarr"):
            return import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
