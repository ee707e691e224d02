"""What a file's headers say."""

from dataclasses import dataclass, field

from . import _native
from .typing import Source


@dataclass(frozen=True)
class Component:
    """One component of the codestream, at full resolution."""

    width: int
    height: int
    depth: int
    signed: bool
    subsampling: tuple[int, int]


@dataclass(frozen=True)
class Coding:
    """The main header's choices for the first component. Pairs are across, then down."""

    profile: int
    """The capabilities field, Rsiz."""
    block_coder: str
    """One of classic, ht and mixed."""
    reversible: bool
    """Whether the wavelet is the 5/3, which can be lossless."""
    component_transform: bool
    levels: int
    """The limit for `reduce`."""
    layers: int
    progression: str
    tile_size: tuple[int, int]
    tile_offset: tuple[int, int]
    tiles: tuple[int, int]
    block_size: tuple[int, int]
    block_styles: list[str]
    precinct_sizes: list[tuple[int, int]]
    """For each resolution, lowest first."""


@dataclass(frozen=True)
class Metadata:
    """What a file says besides its pixels. All of it is untrusted."""

    icc: bytes | None = field(default=None, repr=False)
    capture_resolution: tuple[float, float] | None = None
    """Pixels per metre, across and down."""
    display_resolution: tuple[float, float] | None = None
    xmp: bytes | None = field(default=None, repr=False)
    exif: bytes | None = field(default=None, repr=False)
    """From its TIFF header on."""
    geojp2: bytes | None = field(default=None, repr=False)
    xml: list[bytes] = field(default_factory=list, repr=False)
    uuids: list[tuple[bytes, bytes]] = field(default_factory=list, repr=False)
    """The 16-byte name and the data of each other UUID box."""
    comments: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Info:
    """What a file's headers say."""

    container: str
    """One of codestream, jp2, jpx and jph."""
    width: int
    height: int
    offset: tuple[int, int]
    """Where the top left corner lies on the reference grid."""
    components: list[Component]
    color: str
    """The colour space as stored, by the names that `assume_color` takes."""
    alpha: tuple[int, bool] | None
    """The channel that holds opacity, and whether it is premultiplied."""
    palette_entries: int | None
    coding: Coding
    metadata: Metadata
    warnings: list[str]


def info(source: Source) -> Info:
    """Read a file's headers and metadata, and none of its pixels."""
    fields = _native.Image(source).info()
    fields["components"] = [Component(**component) for component in fields["components"]]
    fields["coding"] = Coding(**fields["coding"])
    fields["metadata"] = Metadata(**fields["metadata"])
    return Info(**fields)
