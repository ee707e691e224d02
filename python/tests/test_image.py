import io
import pickle
from concurrent.futures import ThreadPoolExecutor

import dask.array
import numpy as np
import pytest
from PIL import Image

import wavelane
from support import by_pillow, picture, same

RGB = picture((75, 101, 3))
FILE = by_pillow(RGB, offset=(13, 7), tile_offset=(2, 3), tile_size=(48, 40), num_resolutions=4)


def random_index(random, length):
    def edge():
        return random.choice([None, int(random.integers(-length - 3, length + 3))])

    return [
        slice(edge(), edge(), random.choice([None, 1, 2, 7, -1, -3])),
        slice(edge(), edge()),
        slice(None),
        int(random.integers(-length, length)),
        np.int16(random.integers(length)),
        random.integers(-length, length, 2).tolist(),
    ][random.integers(6)]


@pytest.mark.parametrize("format", [None, "planar-srgb32f", "sgray8"])
def test_indexing_is_numpy_s_at_every_level(format, monkeypatch):
    monkeypatch.setattr("wavelane._image.BAND_BYTES", 3000)
    random, levels = np.random.default_rng(0), wavelane.open(FILE, format=format).levels
    assert len(levels) == 4
    for reduce, level in enumerate(levels):
        whole = wavelane.decode(FILE, reduce=reduce, format=format)
        assert (level.shape, level.dtype, len(level)) == (whole.shape, whole.dtype, len(whole))
        same(np.asarray(level), whole)
        for _ in range(150):
            key = [random_index(random, length) for length in whole.shape]
            start = random.integers(len(key) + 1)
            key[start : start + random.integers(3)] = [...]
            key.insert(random.integers(len(key) + 1), None)
            same(level[tuple(key)], whole[tuple(key)])


def test_masks_and_wrong_indices():
    image, mask = wavelane.open(FILE), RGB[..., 0] > 100
    for key in [mask, mask[:, 0], np.s_[:, mask[0]], [], (), True]:
        same(image[key], RGB[key])
    for key in [75, np.s_[:, -102], [0, 75], np.s_[0, 0, 0, 0], mask[0], 1.5, "a", (..., ...)]:
        with pytest.raises(IndexError):
            image[key]


def test_only_the_bytes_of_a_slice_are_read():
    class Counting(io.BufferedReader):
        count = 0

        def read(self, size):
            self.count += size
            return super().read(size)

    pixels = np.random.default_rng(0).integers(0, 256, (2048, 2048), np.uint8)
    data = by_pillow(pixels, tile_size=(1024, 1024))
    file = Counting(io.BytesIO(data))
    same(wavelane.open(file)[:64, :64], pixels[:64, :64])
    assert file.count < len(data) / 3


def test_a_notebook_gets_a_thumbnail():
    pixels = picture((300, 1100), "uint16")
    image = wavelane.open(by_pillow(pixels))
    shown = Image.open(io.BytesIO(image._repr_png_()))
    same(np.asarray(shown), wavelane.decode(by_pillow(pixels), reduce=2, format="srgba8"))
    assert wavelane.open(by_pillow(pixels, num_resolutions=1)).thumbnail(100).shape == (28, 100, 4)


def test_it_can_be_pickled_shared_and_closed(tmp_path, monkeypatch):
    (tmp_path / "a.jp2").write_bytes(FILE)
    monkeypatch.chdir(tmp_path)
    with wavelane.open("a.jp2") as image, ThreadPoolExecutor(4) as pool:
        monkeypatch.chdir("/")
        same(pickle.loads(pickle.dumps(image))[:], RGB)
        same(np.stack([*pool.map(image.__getitem__, range(75))]), RGB)
        same(dask.array.from_array(image, chunks=32)[::3].compute(), RGB[::3])
        assert image.metadata == wavelane.info(FILE).metadata
    with pytest.raises(ValueError, match="closed"):
        image[0]
