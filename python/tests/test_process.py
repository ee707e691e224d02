"""Threads, signals, forks, the command and the example."""

import multiprocessing
import runpy
import signal
import subprocess
import sys
import threading

import numpy as np
import psutil
import pytest

import wavelane
from support import ASTRONAUT, ROOT, by_pillow, same

pytestmark = pytest.mark.filterwarnings("ignore::wavelane.PartialWarning")


def grey(side):
    """The headers of an image with no data, which `partial` makes mid-grey."""
    data = bytearray(by_pillow(np.zeros((64, 64), np.uint8), no_jp2=True))
    data[8:16] = data[24:32] = side.to_bytes(4) * 2
    return bytes(data[: data.index(b"\xff\x93") + 2])


@pytest.fixture
def ctrl_c():
    """Call it to have Ctrl-C's handler run after a little work."""
    before = signal.signal(signal.SIGPROF, signal.default_int_handler)
    yield lambda: signal.setitimer(signal.ITIMER_PROF, 0.02)
    signal.setitimer(signal.ITIMER_PROF, 0)
    signal.signal(signal.SIGPROF, before)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("shape", [(40_000, 40_000), (4000, 640, 640)])
def test_ctrl_c_ends_a_decode_early(ctrl_c, threads, shape):
    out, data = np.zeros(shape, np.uint8), grey(shape[-1])
    with pytest.raises(KeyboardInterrupt):
        ctrl_c()
        if out.ndim == 2:
            wavelane.decode(data, out=out, partial=True, threads=threads)
        else:
            wavelane.decode_batch([data] * len(out), out=out, partial=True, threads=threads)
    assert not out[-1].any()
    assert wavelane.decode(grey(64), partial=True, threads=threads)[-1, -1] == 128


def test_ctrl_c_ends_a_conversion_early(ctrl_c):
    pixels, out = np.zeros((2, 30_000, 30_000), np.uint8)
    with pytest.raises(KeyboardInterrupt):
        ctrl_c()
        wavelane.convert(pixels.view(np.int16), "sgray16", out=out.view(np.uint16), threads=1)
    assert not out[-1].any()


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_ends_an_encode_early(ctrl_c, threads, tmp_path):
    # A page of a mapped file counts as resident once it has been read.
    pixels = np.memmap(tmp_path / "sparse", np.uint8, "w+", shape=(40_000, 40_000))
    before = psutil.Process().memory_info().rss
    with pytest.raises(KeyboardInterrupt):
        ctrl_c()
        wavelane.encode(pixels, threads=threads)
    assert psutil.Process().memory_info().rss - before < pixels.size / 2


def test_other_threads_run_during_a_decode():
    out, seen = np.zeros((12_000, 12_000), np.uint8), set()
    options = {"out": out, "partial": True, "threads": 1}
    thread = threading.Thread(target=wavelane.decode, args=[grey(len(out))], kwargs=options)
    thread.start()
    while thread.is_alive():
        seen.add((out[0, 0], out[-1, -1]))
    assert (128, 0) in seen


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_a_decode_can_decode():
    image, done = wavelane.open(ASTRONAUT), threading.Event()
    expected = image[:]

    def keep_decoding():
        while not done.is_set():
            image[:]

    def in_child():
        same(image[:], expected)
        same(wavelane.decode_batch([ASTRONAUT] * 40, region=(0, 0, 8, 8))[-1], expected[:8, :8])
        same(wavelane.convert(expected.repeat(4, 0), "sbgr8")[::4], expected[..., ::-1])

    threading.Thread(target=keep_decoding).start()
    try:
        for _ in range(5):
            child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
            child.start()
            child.join(60)
            assert child.exitcode == 0
    finally:
        done.set()


def test_the_command_runs_without_importing_numpy(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "wavelane", "decode", ASTRONAUT]
    done = subprocess.run([*command, "-o", tmp_path / "a.npy"], capture_output=True, check=True)
    same(np.load(tmp_path / "a.npy"), wavelane.decode(ASTRONAUT))
    assert b"numpy" not in done.stderr
    assert subprocess.run(command, capture_output=True, check=False).returncode == 2


def test_the_data_loader_example():
    example = runpy.run_path(ROOT / "python" / "examples" / "data_loader.py")
    first, last = example["batches"]([ASTRONAUT] * 3, 2, 512, "cpu")
    expected = (wavelane.decode(ASTRONAUT) / 255 - example["MEAN"]) / example["DEVIATION"]
    assert (first.shape, first.dtype) == ((2, 3, 512, 512), np.float32)
    np.testing.assert_allclose(last[0], expected.transpose(2, 0, 1), atol=1e-5)
