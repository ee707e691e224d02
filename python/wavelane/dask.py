"""Reading and transcoding on Dask. Paths may be fsspec URLs."""

import hashlib
import os
import posixpath
import uuid
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from typing import Any, TypeAlias, Unpack

import dask.array
import numpy as np
from dask.base import compute
from dask.delayed import delayed
from fsspec import AbstractFileSystem, get_fs_token_paths, url_to_fs
from fsspec.implementations.local import LocalFileSystem

from . import Error, Image, RequestError, _encode, _native, open
from .typing import OpenOptions

Path: TypeAlias = str | os.PathLike[str]
# The size by which a file says that it has no precincts.
NO_PRECINCTS = 1 << 15
CONTAINERS = {
    **dict.fromkeys([".j2k", ".j2c", ".jhc"], "codestream"),
    ".jp2": "jp2",
    ".jph": "jph",
}


def imread(
    paths: Path | Iterable[Path],
    *,
    chunk_side: int = 2048,
    reduce: int = 0,
    threads: int | None = 1,
    storage_options: dict[str, Any] | None = None,
    **options: Unpack[OpenOptions],
) -> dask.array.Array:
    """A lazy array of one image, or of a stack of like ones along a new first axis.

    Only the first file's headers are read now. A task reads only the bytes that its chunk needs.

    Args:
        paths: One path, or for a stack a list or a pattern with `*`.
        chunk_side: About how many pixels a chunk has across and down. Its edges are those of the
            file's tiles or precincts.
        threads: The most that each task uses.
        storage_options: For the fsspec file system.
        options: As for `wavelane.open`, like `reduce`.
    """
    if chunk_side < 1:
        raise RequestError("chunk_side must be at least 1")
    system, files = _find(paths, storage_options)
    stack = _Stack(system, files, {"reduce": reduce, "threads": threads, **options})
    first = stack.open(0)
    chunks: list[Sequence[int]] = [(count,) for count in first.shape]
    rows_axis = first._rows_axis
    chunks[rows_axis : rows_axis + 2] = [_chunks(first, axis, chunk_side) for axis in (1, 0)]
    array: dask.array.Array = dask.array.from_array(  # type: ignore[no-untyped-call]
        stack,
        ((1,) * len(files), *chunks),
        name=f"wavelane-imread-{stack.token}",
        fancy=False,
        meta=np.empty((0,) * stack.ndim, stack.dtype),
    )
    is_one = isinstance(paths, str | os.PathLike) and "*" not in os.fspath(paths)
    return array[0] if is_one else array


def _find(
    paths: Path | Iterable[Path], storage_options: dict[str, Any] | None
) -> tuple[AbstractFileSystem, list[str]]:
    names = paths if isinstance(paths, str | os.PathLike) else list(paths)
    system, _, files = get_fs_token_paths(names, storage_options=storage_options, expand=False)
    if not files:
        raise FileNotFoundError(f"no file matches {_shown(str(names))!r}")
    return system, files


def _shown(path: str) -> str:
    """A path, or a URL without its secrets."""
    return _native.public_url(path) or path


def _chunks(image: Image, axis: int, side: int) -> tuple[int, ...]:
    """The sizes of chunks across (axis 0) or down (1), at the image's level."""
    info, coding = image.info, image.info.coding

    def reduced(edge: int) -> int:
        return -(-edge >> image.reduce)

    start = reduced(info.offset[axis])
    end = start + (image.width, image.height)[axis]
    tile, precinct = coding.tile_size[axis], coding.precinct_sizes[-1 - image.reduce][axis]
    tiles_together = max(1, (side << image.reduce) // tile)
    firsts = range(0, coding.tiles[axis], tiles_together)
    edges = {reduced(coding.tile_offset[axis] + first * tile) for first in firsts}
    if reduced(tile) > side:
        # A code-block of the finest sub-bands covers twice its size.
        cell = 2 * coding.block_size[axis] if precinct == NO_PRECINCTS else precinct
        step = max(1, side // cell) * cell
        edges.update(range(start - start % step, end, step))
    inner = sorted(edge for edge in edges if start < edge < end)
    return tuple(after - before for before, after in pairwise([start, *inner, end]))


class _Stack:
    """Files as one array that workers can slice, each opening them for itself."""

    def __init__(self, system: AbstractFileSystem, files: list[str], options: dict[str, Any]):
        self.system, self.files, self.options = system, files, options
        # Nothing that was opened or computed before a file changed is taken for this array.
        self.token = uuid.uuid4().hex
        first = self.open(0)
        self.shape, self.dtype, self.ndim = (len(files), *first.shape), first.dtype, first.ndim + 1

    def open(self, index: int) -> Image:
        return _open_once(self, index)

    def __getitem__(self, key: tuple[Any, ...]) -> Any:
        if not isinstance(key[0], slice):
            return self._read(key[0], key[1:])
        indices = range(len(self.files))[key[0]]
        if len(indices) == 1:
            return self._read(indices[0], key[1:])[None]
        result = np.empty_like(np.broadcast_to(self.dtype.type(0), self.shape)[key], order="C")
        for place, index in enumerate(indices):
            result[place] = self._read(index, key[1:])
        return result

    def _read(self, index: int, key: tuple[Any, ...]) -> Any:
        image = self.open(index)
        if (image.shape, image.dtype) != (self.shape[1:], self.dtype):
            raise RequestError(f"{_shown(self.files[index])!r} is unlike the first file: {image}")
        return image[key]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Stack) and self.token == other.token

    def __hash__(self) -> int:
        return hash(self.token)

    def __dask_tokenize__(self) -> str:
        return self.token


@lru_cache(maxsize=16)
def _open_once(stack: _Stack, index: int) -> Image:
    """An opened image keeps its index of tiles, so the tasks of a process share it."""
    system, path = stack.system, stack.files[index]
    is_local = isinstance(system, LocalFileSystem)
    return open(path if is_local else system.open(path, cache_type="none"), **stack.options)


def transcode(
    paths: Path | Iterable[Path],
    output: Path,
    to: str = "ht",
    *,
    force: bool = False,
    threads: int | None = 1,
    storage_options: dict[str, Any] | None = None,
    output_options: dict[str, Any] | None = None,
    scheduler: Any = None,
) -> list[str]:
    """Give a collection the other block coder, a task for each file, and return the new paths.

    An output appears whole or not at all, and one that exists is kept. So the same call finishes
    a job that was interrupted, and it removes the temporary files of workers that were killed.

    Args:
        paths: A list, or a pattern with `*`.
        output: A pattern such as "out/{stem}.jph", whose extension picks the container. `{folder}`
            is an input's folder, below the one that they all share.
        to: "ht" or "classic".
        force: Replace the outputs that exist.
        storage_options: For the inputs' file system, as `output_options` is for the outputs'.
        scheduler: As for `dask.compute`; by default the current client.

    Raises:
        ExceptionGroup: Some files failed, and the others are done.
    """
    system, sources = _find(paths, storage_options)
    destination, pattern = url_to_fs(os.fspath(output), **output_options or {})
    container = CONTAINERS.get(posixpath.splitext(pattern)[1].lower())
    if to not in ("ht", "classic") or container is None:
        raise RequestError(f"to must be ht or classic, and output end in one of {[*CONTAINERS]}")
    targets = _targets([*map(_shown, sources)], pattern)
    if destination == system and (inputs := set(sources) & set(targets)):
        raise RequestError(f"{min(inputs)!r} is also an input")

    options = {"to": to, "container": container, "threads": threads}
    tasks = [
        delayed(_transcode_file)(system, source, destination, target, force, options)
        for source, target in zip(sources, targets)
    ]
    try:
        outcomes = compute(*tasks, scheduler=scheduler)  # type: ignore[no-untyped-call]
    finally:
        _sweep(destination, targets)
    if errors := [error for error in outcomes if error]:
        raise ExceptionGroup(f"{len(errors)} of {len(sources)} files failed", errors)
    is_local = isinstance(destination, LocalFileSystem)
    return targets if is_local else [destination.unstrip_protocol(path) for path in targets]


def _targets(sources: list[str], pattern: str) -> list[str]:
    common = len(posixpath.commonprefix([source.split("/")[:-1] for source in sources]))
    targets = []
    for source in sources:
        *folders, name = source.split("/")[common:]
        if ".." in folders and "{folder}" in pattern:
            raise RequestError(f"{source!r} would be written outside the output's folder")
        parts = pattern.replace("{folder}/", "{folder}").split("{stem}")
        parts = [part.replace("{folder}", "/".join([*folders, ""])) for part in parts]
        targets.append(posixpath.splitext(name)[0].join(parts))
    target, count = Counter(targets).most_common(1)[0]
    if count > 1:
        raise RequestError(f"{count} inputs would be written to {target!r}")
    return targets


def _temporary_prefix(target: str) -> str:
    folder, name = posixpath.split(target)
    return posixpath.join(folder, f".wavelane-{hashlib.sha256(os.fsencode(name)).hexdigest()[:16]}")


def _transcode_file(
    system: AbstractFileSystem,
    source: str,
    destination: AbstractFileSystem,
    target: str,
    force: bool,
    options: dict[str, Any],
) -> Exception | None:
    # A worker that was only thought dead may still be writing, so each attempt has its own file.
    temporary = f"{_temporary_prefix(target)}-{uuid.uuid4().hex}.tmp"
    try:
        if force or not destination.isfile(target):
            is_local = isinstance(system, LocalFileSystem)
            data = _encode.transcode(source if is_local else system.cat_file(source), **options)
            if destination.isdir(target):
                raise IsADirectoryError(target)
            destination.makedirs(posixpath.dirname(target), exist_ok=True)
            with destination.open(temporary, "wb") as file:
                file.write(data)
                if isinstance(destination, LocalFileSystem):
                    # After a power cut, too, a file that has its name must be whole.
                    file.flush()
                    os.fsync(file.fileno())
            destination.mv(temporary, target)
    except (Error, OSError) as error:
        error.add_note(f"while transcoding {_shown(source)!r}")
        return error
    return None


def _sweep(destination: AbstractFileSystem, targets: list[str]) -> None:
    """Remove these targets' temporary files, and no other job's."""
    prefixes = {_temporary_prefix(target) for target in targets}
    destination.invalidate_cache()
    for folder in filter(destination.isdir, {posixpath.dirname(target) for target in targets}):
        for path in destination.ls(folder, detail=False):
            if path.rpartition("-")[0] in prefixes:
                with suppress(FileNotFoundError):
                    destination.rm_file(path)
