import io
import mmap
import os
import pickle
import signal
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import imagecodecs
import numpy as np
import pytest

import wavelane
from support import (
    ASTRONAUT,
    by_imagecodecs,
    by_pillow,
    open_by_pillow,
    peak_error,
    picture,
    same,
    serve,
)

RGB = picture((70, 90, 3))
FILE = by_pillow(RGB)


@pytest.mark.parametrize(
    ("shape", "dtype", "bits"),
    [
        ((33, 47), "uint8", 8),
        ((33, 47), "int8", 8),
        ((33, 47, 2), "uint16", 12),
        ((33, 47, 3), "int16", 16),
        ((33, 47, 4), "uint8", 8),
        ((33, 47, 7), "uint16", 16),
        ((33, 47), "uint32", 20),
        ((33, 47), "int32", 20),
    ],
)
def test_gives_the_stored_values(shape, dtype, bits):
    pixels = picture(shape, dtype, bits)
    same(wavelane.decode(by_imagecodecs(pixels, bitspersample=bits, planar=False)), pixels)


def test_agrees_with_openjpeg_on_the_sample():
    expected = imagecodecs.jpeg2k_decode(ASTRONAUT.read_bytes())
    assert peak_error(wavelane.decode(ASTRONAUT), expected) <= 1


class ShortReads(io.RawIOBase):
    def __init__(self, data):
        file = io.BytesIO(data)
        self.seek, self.tell, self.seekable = file.seek, file.tell, file.seekable
        self.read = lambda size: file.read(min(size, 1000))


@pytest.mark.parametrize("threads", [1, 2])
def test_takes_every_kind_of_source(tmp_path, threads):
    path, after_junk = tmp_path / "é.jp2", tmp_path / "junk"
    path.write_bytes(FILE)
    after_junk.write_bytes(b"junk" + FILE)
    in_memory = io.BytesIO(b"junk" + FILE)
    reading, writing = os.pipe()
    os.write(writing, FILE)
    os.close(writing)
    with path.open("rb") as file, after_junk.open("rb") as moved, open(reading, "rb") as pipe:
        moved.seek(4)
        in_memory.seek(4)
        strided = np.frombuffer(FILE, np.uint8).repeat(2)[::2]
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        buffers = [FILE, bytearray(FILE), memoryview(FILE), strided, mapped]
        for source in [*buffers, path, str(path), file, moved, in_memory, pipe, ShortReads(FILE)]:
            same(wavelane.decode(source, threads=threads), RGB)
        assert moved.tell() == in_memory.tell() == 4


@pytest.mark.filterwarnings("error")
def test_one_file_object_serves_many_decodes_at_once():
    file = ShortReads(FILE)
    read = file.read
    # As a real file does, it lets other threads run between a seek and its read.
    file.read = lambda size: time.sleep(1e-5) or read(size)
    with ThreadPoolExecutor(4) as pool:
        results = [*pool.map(wavelane.decode, [file] * 12), *wavelane.decode_batch([file] * 40)]
    same(np.stack(results), np.stack([RGB] * 52))


def test_takes_a_url_and_keeps_its_secrets():
    with serve(FILE) as (host, _):
        url = f"http://name:secret@{host}/a.jp2?key=secret"
        same(wavelane.decode(url), RGB)
        same(wavelane.decode_batch([url] * 2, stack=True)[1], RGB)
        same(pickle.loads(pickle.dumps(wavelane.open(url)))[5:9], RGB[5:9])
        assert wavelane.info(url).width == 90
        for source, options in [(url.replace("a.jp2", "b.jp2"), {}), (url, {"reduce": 9})]:
            with pytest.raises((OSError, wavelane.RequestError), match=host) as raised:
                wavelane.decode(source, **options)
            assert "secret" not in repr(raised.value)


def test_region_reduce_and_layers():
    same(wavelane.decode(FILE, region=(10, 20, 30, 40)), RGB[20:60, 10:40])
    reduced = open_by_pillow(FILE)
    reduced.reduce = 1
    same(wavelane.decode(FILE, reduce=1), np.asarray(reduced))
    same(wavelane.decode(FILE, fit=(40, 30)), np.asarray(reduced))
    layered = by_pillow(RGB, quality_layers=[20, 1])
    assert peak_error(wavelane.decode(layered, layers=1), RGB) > 0
    same(wavelane.decode(layered, layers=2), RGB)


def test_formats_and_components():
    same(wavelane.decode(FILE, format="sbgr8"), RGB[..., ::-1])
    same(wavelane.decode(FILE, components=[2]), RGB[..., 2])
    same(np.dstack(wavelane.decode(FILE, components_as_coded=True)), RGB)
    planar = wavelane.decode(FILE, format="planar-srgb32f", scale=(2, 3, 4), offset=-1)
    np.testing.assert_allclose(planar, (RGB / 255 * (2, 3, 4) - 1).transpose(2, 0, 1), atol=1e-6)
    luma, chroma = wavelane.decode(FILE, format="nv12", matrix="601", range="full")
    assert peak_error(luma, np.rint(RGB @ (0.299, 0.587, 0.114))) <= 1
    assert chroma.shape == (35, 45, 2)
    ramp = by_imagecodecs(np.array([[0, 100, 355, 999]] * 4, np.uint16))
    assert wavelane.decode(ramp, format="sgray8", window=(100, 355))[0].tolist() == [0, 0, 255, 255]


@pytest.mark.parametrize("key", [np.s_[3:73, 5:95], np.s_[::2, ::2], np.s_[69::-1, :90]])
@pytest.mark.parametrize("channels", [3, 4])
def test_out_may_have_any_strides(key, channels):
    canvas = np.full((140, 180, channels), 7, np.uint8)
    key = (*key, slice(-3, None))
    expected, out = canvas.copy(), canvas[key]
    expected[key] = RGB
    assert wavelane.decode(FILE, out=out) is out
    same(canvas, expected)


def test_a_wrong_out_is_refused_untouched():
    read_only = np.zeros_like(RGB)
    read_only.flags.writeable = False
    for out in [np.zeros((70, 91, 3), np.uint8), np.zeros(RGB.shape, np.uint16), read_only]:
        with pytest.raises(wavelane.RequestError, match="out"):
            wavelane.decode(FILE, out=out)
        assert not out.any()
    with pytest.raises(TypeError):
        wavelane.decode(FILE, out=bytearray(RGB.size))


@pytest.mark.parametrize(
    ("source", "options", "error", "words"),
    [
        (b"", {}, wavelane.NotJpeg2000Error, "not a JPEG 2000"),
        (FILE[:5000], {}, wavelane.TruncatedError, "truncated"),
        (FILE, {"memory_limit": RGB.size - 1}, wavelane.LimitError, "limit"),
        (FILE, {"region": (0, 0, 91, 1)}, wavelane.RequestError, "not inside"),
        (FILE, {"region": (-1, 0, 1, 1)}, wavelane.RequestError, "region"),
        (FILE, {"reduce": 9}, wavelane.RequestError, "cannot reduce"),
        (FILE, {"format": "rgb"}, wavelane.RequestError, "srgba8"),
        (FILE, {"scale": 2}, wavelane.RequestError, "floats"),
        (FILE, {"threads": 0}, wavelane.RequestError, "threads"),
        (FILE, {"device": "tpu"}, wavelane.RequestError, "tpu"),
        (FILE, {"device": "gpu:999"}, wavelane.DeviceError, "CUDA"),
        (FILE, {"reduce": "1"}, TypeError, "reduce"),
        (FILE, {"colour": 1}, TypeError, "colour"),
        (3, {}, TypeError, "not int"),
        ("no/such.jp2", {}, FileNotFoundError, "no/such.jp2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_have_types(source, options, error, words):
    with pytest.raises(error, match=words) as raised:
        wavelane.decode(source, **options)
    assert type(pickle.loads(pickle.dumps(raised.value))) is error


@pytest.mark.parametrize("threads", [1, 2])
def test_a_file_object_s_own_exception_comes_through(threads):
    def fail(size):
        raise ConnectionResetError("gone")

    file = ShortReads(by_pillow(picture((400, 400))))
    opened = wavelane.open(file, threads=threads)
    file.read = fail
    with pytest.raises(ConnectionResetError, match="gone"):
        opened[:]
    file.read = lambda size: signal.default_int_handler(signal.SIGINT, None)
    with pytest.raises(KeyboardInterrupt):
        wavelane.decode_batch([file], return_errors=True, threads=threads)


def test_partial_fills_every_pixel_and_warns():
    cut = by_pillow(RGB, tile_size=(32, 32))[:5000]
    results = []
    for fill in [0, 255]:
        with pytest.warns(wavelane.PartialWarning) as caught:
            results.append(wavelane.decode(cut, partial=True, out=np.full_like(RGB, fill)))
        assert caught[-1].filename == __file__
    same(*results)
    same(results[0][:32, :32], RGB[:32, :32])


def test_a_harmless_breach_is_a_warning():
    with pytest.warns(wavelane.FileWarning, match="EOC"):
        same(wavelane.decode(by_pillow(RGB, no_jp2=True)[:-2]), RGB)


def test_damage_never_gives_another_kind_of_exception():
    random, refused = np.random.default_rng(1), 0
    for _ in range(300):
        data = np.frombuffer(FILE, np.uint8).copy()
        data[random.integers(0, 300, 3)] = random.integers(0, 256, 3)
        try:
            with warnings.catch_warnings(action="ignore"):
                wavelane.decode(data, memory_limit=1 << 24)
        except wavelane.Error:
            refused += 1
    assert 0 < refused < 300


def test_info():
    info = wavelane.info(by_pillow(RGB, tile_size=(64, 32), num_resolutions=3, comment="text"))
    assert (info.container, info.width, info.height, info.color) == ("jp2", 90, 70, "rgb")
    assert info.components == [wavelane.Component(90, 70, 8, False, (1, 1))] * 3
    coding = info.coding
    assert (coding.block_coder, coding.levels, coding.tiles) == ("classic", 2, (2, 3))
    assert info.metadata == wavelane.Metadata(comments=["text"])


@pytest.mark.parametrize("threads", [1, 2])
def test_a_batch_may_have_more_paths_than_descriptors(tmp_path, threads):
    resource = pytest.importorskip("resource")
    pictures = [picture((20, 30 + n % 3), seed=n) for n in range(200)]
    paths = [tmp_path / f"{n}.jp2" for n in range(200)]
    for path, pixels in zip(paths, pictures):
        path.write_bytes(by_imagecodecs(pixels))
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (150, limits[1]))
    try:
        results = wavelane.decode_batch(iter(paths), threads=threads)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    for result, pixels in zip(results, pictures, strict=True):
        same(result, pixels)


def test_a_batch_of_crops_is_one_array():
    regions = np.array([(0, 0, 16, 8), (50, 60, 16, 8)])
    expected = np.stack([RGB[:8, :16], RGB[60:68, 50:66]])
    same(wavelane.decode_batch([FILE] * 2, regions=regions, stack=True), expected)
    out = np.empty_like(expected)
    planar = out.transpose(0, 3, 1, 2)
    wavelane.decode_batch([FILE] * 2, regions=regions, format="planar-srgb8", out=planar)
    same(out, expected)
    with pytest.raises(wavelane.RequestError, match="source 1.*cannot be stacked"):
        wavelane.decode_batch([FILE] * 2, regions=[(0, 0, 4, 4), None], stack=True)


def test_a_bad_file_does_not_cost_the_rest_of_a_batch():
    sources = [b"junk", FILE[:5000], FILE]
    junk, cut, good = wavelane.decode_batch(sources, return_errors=True)
    assert isinstance(junk, wavelane.NotJpeg2000Error) and isinstance(cut, wavelane.TruncatedError)
    same(good, RGB)
    with pytest.raises(wavelane.TruncatedError, match="source 1"):
        wavelane.decode_batch([FILE, FILE[:5000]])
    assert wavelane.decode_batch([]) == []
