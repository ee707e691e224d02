"""Plug-ins for other packages.

`pillow`, `pydicom` and `tifffile` each have a `register()`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import pillow as pillow
    from . import pydicom as pydicom
    from . import tifffile as tifffile
else:

    def __getattr__(name: str) -> object:
        if name in ("pillow", "pydicom", "tifffile"):
            return import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
