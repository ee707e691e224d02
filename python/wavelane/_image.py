"""The lazy image. NumPy is imported late, so that the `wavelane` command starts without it."""

import math
import os
import struct
import zlib
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, Unpack

from . import _native
from ._info import Info, Metadata, info
from .typing import Array, OpenOptions, Source

if TYPE_CHECKING:
    import numpy as np

# The most that a slice with steps decodes at once.
BAND_BYTES = 64 << 20
PREVIEW_SIDE = 512


class _File:
    """An opened source, which the levels of an image share."""

    def __init__(self, source: Source) -> None:
        if isinstance(source, str | os.PathLike) and not _native.public_url(str(source)):
            # Another process may have another working folder.
            source = os.path.abspath(source)
        self.source: Source = source
        self.token = os.urandom(16)
        self._opened: tuple[int, _native.Image] | None = (os.getpid(), _native.Image(self.source))

    @property
    def native(self) -> _native.Image:
        if self._opened is None:
            raise ValueError("the image is closed")
        # A thread of the parent may have held the index's lock at the fork.
        if self._opened[0] != os.getpid():
            self._opened = (os.getpid(), _native.Image(self.source))
        return self._opened[1]

    def close(self) -> None:
        self._opened = None

    def __reduce__(self) -> tuple[object, ...]:
        source = bytes(self.source) if isinstance(self.source, memoryview) else self.source
        return _File, (source,), {"token": self.token}


class Image:
    """A file that is decoded as it is indexed, like a read-only array. `open` makes one.

    Threads can share it, and it can be pickled if its source can. A step in a slice takes exactly
    those pixels; for a smaller picture at a smaller cost, use `levels`.
    """

    def __init__(self, file: _File, reduce: int, threads: int | None, options: OpenOptions) -> None:
        self._file, self._threads, self._options = file, threads, options
        self._layout = file.native.layout(reduce=reduce, **options)
        self._rows_axis = int(self._layout["is_planar"])
        self.reduce = reduce
        """How many times its size has been halved."""
        self.shape = self._layout["shape"]
        self.ndim = len(self.shape)
        self.size = math.prod(self.shape)
        self.height, self.width = self.shape[self._rows_axis :][:2]

    @property
    def dtype(self) -> "np.dtype[Any]":
        import numpy as np

        return np.dtype(self._layout["dtype"])

    @cached_property
    def info(self) -> Info:
        """The file's headers."""
        return info(self._file.native)

    @property
    def metadata(self) -> Metadata:
        """The file's profile, resolution and the like, which describe its full size."""
        return self.info.metadata

    @property
    def levels(self) -> list["Image"]:
        """The same file at each of its sizes, the full one first."""
        width, height, (x, y) = self.info.width, self.info.height, self.info.offset
        return [
            Image(self._file, reduce, self._threads, self._options)
            for reduce in range(self.info.coding.levels + 1)
            # Edges round up, so a sliver with an offset can vanish.
            if -x >> reduce != -(x + width) >> reduce and -y >> reduce != -(y + height) >> reduce
        ]

    def thumbnail(self, side: int = PREVIEW_SIDE) -> Array:
        """The picture in "srgba8", with no side longer than `side`."""
        if side < 1:
            raise ValueError("a thumbnail needs a side of at least 1")
        levels = self.levels
        level = next((it for it in levels if max(it.height, it.width) <= side), levels[-1])
        options = self._options | {"format": "srgba8"}
        options.pop("scale", None)
        options.pop("offset", None)
        step = math.ceil(max(level.height, level.width) / side)
        pixels: Array = Image(self._file, level.reduce, self._threads, options)[::step, ::step]
        return pixels

    def __getitem__(self, key: Any) -> Any:
        import numpy as np

        # Decode the rows and columns that the key touches, and let NumPy apply the rest of it.
        parts = [*key] if isinstance(key, tuple) else [key]
        parts = [it if _is_basic(it) else np.asarray(it) for it in parts]
        counts = [_axes_taken(part) for part in parts]
        if sum(counts) > self.ndim or sum(part is ... for part in parts) > 1:
            raise IndexError(f"too many indices for an image of {self.ndim} dimensions")
        spans, axis = [range(self.height), range(self.width)], -self._rows_axis
        for place, (part, count) in enumerate(zip(parts, counts)):
            if count == 1 and axis in (0, 1):
                spans[axis], parts[place] = _narrow(spans[axis], part)
            axis += self.ndim - sum(counts) if part is ... else count
        return self._read(*spans)[tuple(parts)]

    def _read(self, rows: range, columns: range) -> Array:
        import numpy as np

        shape, before = [*self.shape], (slice(None),) * self._rows_axis
        shape[self._rows_axis : self._rows_axis + 2] = len(rows), len(columns)
        if not (rows and columns):
            return np.empty(shape, self.dtype)
        if rows.step == columns.step == 1:
            return self._decode(rows, columns)
        result = np.empty(shape, self.dtype)
        pixel_bytes = self.size // (self.height * self.width) * self.dtype.itemsize
        row_bytes = (columns[-1] - columns[0] + 1) * pixel_bytes
        count = max(1, BAND_BYTES // (row_bytes * rows.step))
        steps = slice(None, None, rows.step), slice(None, None, columns.step)
        for start in range(0, len(rows), count):
            band = slice(start, start + count)
            result[*before, band] = self._decode(rows[band], columns)[*before, *steps]
        return result

    def _decode(self, rows: range, columns: range) -> Array:
        """The rectangle from the first of these pixels to the last."""
        (left, top), scale = self._layout["origin"], self._layout["scale"]
        corner = left + columns[0] * scale, top + rows[0] * scale
        size = (columns[-1] - columns[0]) * scale + 1, (rows[-1] - rows[0]) * scale + 1
        options = {"region": corner + size, "reduce": self.reduce, **self._options}
        pixels: Array = _native.decode(self._file.native, None, self._threads, "cpu", options)
        return pixels

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("the pixels have to be decoded into a new array")
        pixels = self._decode(range(self.height), range(self.width))
        return pixels if dtype is None else pixels.astype(dtype, copy=False)

    def __len__(self) -> int:
        return self.shape[0]

    def close(self) -> None:
        """Let go of the file, for all levels. A file object is left open."""
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __dask_tokenize__(self) -> object:
        return self._file.token, self.reduce, repr(self._options)

    def __repr__(self) -> str:
        return f"<wavelane.Image: {self.dtype} of shape {self.shape}>"

    def _repr_png_(self) -> bytes:
        """What a notebook shows."""
        pixels = self.thumbnail()
        header = struct.pack(">IIBBBBB", pixels.shape[1], pixels.shape[0], 8, 6, 0, 0, 0)
        rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels), 1)
        return b"\x89PNG\r\n\x1a\n" + b"".join(
            struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
            for chunk in (b"IHDR" + header, b"IDAT" + rows, b"IEND")
        )


def _is_basic(part: object) -> bool:
    return part is None or part is ... or isinstance(part, slice) or type(part) is int


def _axes_taken(part: Any) -> int:
    if part is None or part is ...:
        return 0
    return 1 if _is_basic(part) or part.dtype != bool else int(part.ndim)


def _narrow(axis: range, index: Any) -> tuple[range, Any]:
    """The rising part of an axis that covers an index, and the same index into that part."""
    if isinstance(index, slice):
        taken = axis[index]
        direction = 1 if taken.step > 0 else -1
        return taken[::direction], slice(None, None, direction)
    if isinstance(index, int):
        return range(axis[index], axis[index] + 1), 0
    if index.dtype == bool:
        if len(index) != len(axis):
            raise IndexError(f"a mask of {len(index)} does not fit an axis of {len(axis)}")
        (index,) = index.nonzero()
    if not index.size:
        return range(0), index.astype(int)
    if index.dtype.kind not in "iu" or index.min() < -len(axis) or index.max() >= len(axis):
        raise IndexError(f"expected integers that index an axis of {len(axis)}")
    index = index.astype(int) % len(axis)
    return range(index.min(), index.max() + 1), index - index.min()


def open(
    source: Source, *, reduce: int = 0, threads: int | None = None, **options: Unpack[OpenOptions]
) -> Image:
    """Open a file as a lazy `Image`, reading only its headers. The arguments are `decode`'s."""
    if unfit := options.keys() & {"region", "fit"}:
        raise TypeError(f"open() takes no {unfit.pop()}: index the image or one of its levels")
    return Image(_File(source), reduce, threads, options)
