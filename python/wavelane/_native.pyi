from collections.abc import Iterable, Sequence
from typing import Any, Self, TypedDict, final, type_check_only

import numpy as np

from .typing import Array, Region, Source

VERSION: str

@type_check_only
class Layout(TypedDict):
    shape: tuple[int, ...]
    dtype: str
    is_planar: bool
    origin: tuple[int, int]
    scale: int
    depths: list[tuple[int, bool]]
    color: str
    icc: bytes | None

@final
class Image:
    def __new__(cls, source: Source) -> Self: ...
    def info(self) -> dict[str, Any]: ...
    def palette(self) -> list[list[int]]: ...
    def layout(self, **keywords: object) -> Layout: ...

@final
class DeviceArray:
    """A contiguous array in a GPU's memory. `torch.from_dlpack` takes it without a copy."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def address(self) -> int: ...
    def numpy(self) -> Array: ...
    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

def decode(
    source: Source, out: object, threads: int | None, device: str, keywords: dict[str, Any] | None
) -> Any: ...
def decode_batch(
    sources: Iterable[Source],
    regions: Sequence[Region | None] | Array | None,
    stack: bool,
    out: object,
    threads: int | None,
    device: str,
    /,
    **keywords: object,
) -> Any: ...
def encode(
    pixels: object,
    ht: bool,
    preset: str | None,
    fps: int | None,
    threads: int | None,
    /,
    **keywords: object,
) -> bytes: ...
def transcode(
    source: Source, to: str, container: str | None, memory_limit: int | None, threads: int | None
) -> bytes: ...
def convert(
    pixels: object,
    format: str,
    from_format: str | None,
    out: object,
    threads: int | None,
    /,
    **keywords: object,
) -> Any: ...
def combine(planes: object, format: str | None, out: object, threads: int | None) -> Any: ...
def split(
    pixels: object, format: str | None, out: object, threads: int | None
) -> tuple[Array, ...]: ...
def apply(
    name: str,
    inputs: Sequence[Array],
    outputs: Sequence[Array],
    flush_to_zero: bool,
    finite_only: bool,
) -> None: ...
def public_url(text: str) -> str | None: ...
def command(arguments: list[str]) -> int: ...
