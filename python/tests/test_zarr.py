import subprocess
import sys

import numcodecs
import numpy as np
import pytest
import zarr

import wavelane
from support import picture, psnr, same

NAME = "wavelane.jpeg2000"


@pytest.mark.parametrize(
    ("shape", "chunks", "dtype"),
    [
        ((70, 90, 3), (32, 48, 3), "uint8"),
        ((2, 3, 40, 50), (1, 2, 32, 32), "int16"),
        ((40, 50), (32, 32), ">u2"),
        ((100,), (64,), "uint16"),
    ],
)
@pytest.mark.parametrize("ht", [False, True])
def test_zarr_round_trips(tmp_path, shape, chunks, dtype, ht):
    values, codec = picture(shape, dtype), wavelane.plugins.zarr.Jpeg2000(ht=ht)
    zarr.create_array(tmp_path, data=values, chunks=chunks, serializer=codec, compressors=None)
    np.testing.assert_array_equal(zarr.open_array(tmp_path)[:], values)
    first = wavelane.info(tmp_path.joinpath("c", *"0" * len(shape)))
    assert first.coding.block_coder == ("ht" if ht else "classic")


def test_a_process_that_never_imports_wavelane_reads_lossy_shards(tmp_path):
    values, store = picture((128, 128), "uint16", 8), tmp_path / "a.zarr"
    codec = {"name": NAME, "configuration": {"psnr": 40, "depth": 8}}
    options = {"chunks": (64, 64), "shards": (128, 128), "compressors": None}
    zarr.create_array(store, data=values, serializer=codec, **options)
    script = "import numpy, zarr; numpy.save('a', zarr.open_array('a.zarr')[:])"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert 40 <= psnr(np.load(tmp_path / "a.npy"), values) < 50


@pytest.mark.parametrize("order", "CF")
def test_numcodecs_serves_zarr_s_format_2(tmp_path, order):
    values, codec = picture((70, 90, 3), "uint16"), numcodecs.get_codec({"id": NAME, "ht": True})
    options = {"chunks": (32, 48, 3), "order": order, "zarr_format": 2}
    zarr.create_array(tmp_path, shape=values.shape, dtype="u2", compressors=codec, **options)[:] = (
        values
    )
    same(zarr.open_array(tmp_path)[:], values)


def test_numcodecs_takes_bytes_and_out_and_refuses_what_it_would_garble():
    codec, values = numcodecs.get_codec({"id": NAME}), picture((20, 30), "int16")
    assert numcodecs.get_codec(codec.get_config()) == codec
    assert codec.decode(codec.encode(b"some bytes")).tobytes() == b"some bytes"
    out = np.empty_like(values)
    codec.decode(codec.encode(values), out)
    same(out, values)
    for dtype in [">i2", "float32", "int64"]:
        with pytest.raises(wavelane.RequestError):
            codec.encode(values.astype(dtype))
