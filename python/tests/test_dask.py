import os
import signal
import subprocess
import sys

import dask
import fsspec
import numpy as np
import pytest
from distributed import Client, LocalCluster
from fsspec.implementations.local import LocalFileSystem

import wavelane
from support import by_pillow, picture, same, serve

RGB = picture((300, 420, 3))
TILED = by_pillow(RGB, offset=(20, 10), tile_offset=(4, 2), tile_size=(64, 48), num_resolutions=3)
FRAMES = np.stack([picture((96, 128), "uint16", seed=seed) for seed in range(24)])


@pytest.fixture
def frames(tmp_path):
    """A folder of files, and nothing else."""
    folder = tmp_path / "frames"
    folder.mkdir()
    for index, frame in enumerate(FRAMES):
        (folder / f"{index:02}.jp2").write_bytes(by_pillow(frame))
    return folder


@pytest.fixture
def memory():
    system = fsspec.filesystem("memory")
    system.mkdir("/test")
    yield system
    system.rm("/test", recursive=True)


def test_chunks_follow_tiles(tmp_path):
    path = tmp_path / "tiled[1].jp2"
    path.write_bytes(TILED)
    array = wavelane.dask.imread(path, chunk_side=128)
    assert array.chunks == ((88, 96, 96, 20), (112, 128, 128, 52), (3,))
    same(array.compute(), RGB)
    same(array[250:20:-7, 5, 1:].compute(), RGB[250:20:-7, 5, 1:])
    options = {"reduce": 1, "format": "planar-srgb32f"}
    half = wavelane.dask.imread([f"file://{path}"], chunk_side=64, **options)
    assert half.chunks == ((1,), (3,), (44, 48, 48, 10), (56, 64, 64, 26))
    same(half.compute()[0], wavelane.decode(TILED, **options))


def test_chunks_follow_the_precincts_of_one_tile(memory):
    memory.pipe("/test/one.jp2", by_pillow(RGB, precinct_size=(128, 64), num_resolutions=3))
    array = wavelane.dask.imread("memory://test/one.jp2", chunk_side=150)
    assert array.chunks == ((128, 128, 44), (128, 128, 128, 36), (3,))
    same(array.compute(), RGB)


def test_a_stack(frames):
    stack = wavelane.dask.imread(frames / "*.jp2")
    assert stack.numblocks == (24, 1, 1)
    same(stack.compute(), FRAMES)
    same(stack[3:20:4, ::2, 7].compute(), FRAMES[3:20:4, ::2, 7])
    same(stack[:0].compute(), FRAMES[:0])
    (frames / "05.jp2").write_bytes(TILED)
    with pytest.raises(wavelane.RequestError, match="05.jp2"):
        wavelane.dask.imread(frames / "*.jp2").compute()
    with pytest.raises(FileNotFoundError):
        wavelane.dask.imread(frames / "*.jph")


def test_a_chunk_over_http_reads_only_its_ranges():
    pixels = np.random.default_rng(0).integers(0, 256, (1536, 1536), np.uint8)
    data = by_pillow(pixels, tile_size=(512, 512))
    with serve(data) as (host, sent):
        array = wavelane.dask.imread(f"http://{host}/a.jp2", chunk_side=512)
        same(array[:512, :512].compute(), pixels[:512, :512])
    assert sum(map(len, sent)) < len(data) / 2


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        dask.config.set({"temporary-directory": str(tmp_path_factory.mktemp("workers"))}),
        LocalCluster(n_workers=2, processes=True, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def kill_once(client, tmp_path, owner, name):
    """Have a worker die by SIGKILL at its fifth call of a method. The file returned shows it did."""
    mark = tmp_path / "killed"

    def patch():
        original, calls = getattr(owner, name), []

        def dying(*arguments, **options):
            calls.append(None)
            if len(calls) == 5 and not mark.exists():
                mark.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return original(*arguments, **options)

        setattr(owner, name, dying)

    client.wait_for_workers(2)
    client.run(patch)
    return mark


@pytest.mark.parametrize("is_stack", [False, True])
def test_imread_survives_a_killed_worker(client, tmp_path, frames, is_stack):
    (tmp_path / "tiled.jp2").write_bytes(TILED)
    source, expected = (frames / "*", FRAMES) if is_stack else (tmp_path / "tiled.jp2", RGB)
    array = wavelane.dask.imread(source, chunk_side=64)
    mark = kill_once(client, tmp_path, wavelane.Image, "_decode")
    same(array.compute(scheduler=client), expected)
    assert mark.exists()


def assert_transcoded(folder, frames):
    expected = {f"{it.stem}.jph": wavelane.transcode(it) for it in frames.iterdir()}
    assert {it.name: it.read_bytes() for it in folder.iterdir()} == expected


def test_transcode_survives_a_worker_killed_before_its_rename(client, tmp_path, frames):
    mark = kill_once(client, tmp_path, LocalFileSystem, "mv")
    paths = wavelane.dask.transcode(frames / "*", tmp_path / "out/{stem}.jph", scheduler=client)
    assert mark.exists()
    assert_transcoded(tmp_path / "out", frames)
    same(wavelane.dask.imread(paths).compute(scheduler=client), FRAMES)


def test_a_second_run_finishes_a_job_that_was_killed(tmp_path, frames):
    script = """
import os, signal, wavelane.dask
rename = os.rename
os.rename = lambda old, new: os.kill(os.getpid(), 9) if len(os.listdir("out")) > 5 else rename(old, new)
wavelane.dask.transcode("frames/*", "out/{stem}.jph", scheduler="sync")
"""
    assert (
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=False).returncode == -9
    )
    out = tmp_path / "out"
    done = {path: path.stat().st_ino for path in out.glob("*.jph")}
    assert len(done) == 5 and len([*out.iterdir()]) == 6
    wavelane.dask.transcode(frames / "*", out / "{stem}.jph")
    assert_transcoded(out, frames)
    assert done == {path: path.stat().st_ino for path in done}


def test_bad_files_are_listed_and_the_rest_are_done(memory):
    memory.pipe(
        {"/test/in/a/1.jp2": TILED, "/test/in/b/1.jp2": TILED[:999], "/test/in/2.jp2": TILED}
    )
    pattern, output = "memory://test/in/**/*.jp2", "memory://test/out/{folder}/{stem}.jhc"
    with pytest.raises(ExceptionGroup, match="1 of 3") as raised:
        wavelane.dask.transcode(pattern, output)
    assert raised.group_contains(wavelane.TruncatedError, match="b/1.jp2")
    assert memory.find("/test/out") == ["/test/out/2.jhc", "/test/out/a/1.jhc"]

    memory.pipe({"/test/in/b/1.jp2": TILED, "/test/out/2.jhc": b"old"})
    paths = wavelane.dask.transcode(pattern, output)
    assert memory.cat_file("/test/out/2.jhc") == b"old"
    assert wavelane.dask.transcode(pattern, output, force=True) == paths
    same(wavelane.dask.imread(paths).compute(), np.stack([RGB] * 3))


@pytest.mark.parametrize(
    ("output", "words"),
    [("one.jph", "24 inputs"), ("{stem}.jp2", "also an input"), ("{stem}.png", "end in")],
)
def test_a_pattern_that_would_lose_files_is_refused(frames, output, words):
    with pytest.raises(wavelane.RequestError, match=words):
        wavelane.dask.transcode(frames / "*", frames / output, force=True)
    assert len([*frames.iterdir()]) == 24
