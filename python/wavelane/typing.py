"""The types of arguments. The manual's Python page describes each option."""

from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypedDict

if TYPE_CHECKING:
    from mmap import mmap

    from numpy.typing import NDArray

    from ._native import Image


class Readable(Protocol):
    """A binary file object. If it can seek, only the bytes that are needed are read."""

    def read(self, size: int = ..., /) -> bytes: ...


Array: TypeAlias = "NDArray[Any]"
Source: TypeAlias = (
    "bytes | bytearray | memoryview | mmap | Array | str | PathLike[str] | Readable | Image"
)
Region: TypeAlias = Sequence[int]
"""x, y, width and height, in full-resolution pixels."""


class ConvertOptions(TypedDict, total=False):
    """What a conversion needs besides its two formats."""

    matrix: str
    range: str
    siting: str
    luminance: str
    alpha_floor: bool
    scale: "float | Sequence[float] | Array"
    offset: "float | Sequence[float] | Array"


class SampleOptions(ConvertOptions, total=False):
    """Which samples a decode gives, and what they are taken for."""

    components: Sequence[int] | None
    window: Sequence[float] | None
    assume_color: str | None
    assume_signed: bool
    memory_limit: int


class DecodeOptions(SampleOptions, total=False):
    """The further options of `decode`."""

    fit: Sequence[int] | None
    components_as_coded: bool


class BatchOptions(DecodeOptions, total=False):
    """The options of `decode_batch` that apply to every image."""

    format: str | None
    region: Region | None
    reduce: int
    layers: int | None
    partial: bool


class OpenOptions(SampleOptions, total=False):
    """The options of a lazy image."""

    format: str | None
    layers: int | None
    partial: bool


class EncodeOptions(ConvertOptions, total=False):
    """The further options of `encode`. Pairs are across, then down."""

    verify: bool
    format: str | None
    component_transform: bool | None
    tile_size: Sequence[int] | None
    levels: int | None
    block_size: Sequence[int] | None
    block_styles: Sequence[str]
    precinct_sizes: Sequence[Sequence[int]] | None
    progression: str
    layers: int
    tile_parts: str
    tlm: bool
    plt: bool
    sop: bool
    eph: bool
    memory_limit: int
