"""These need an NVIDIA GPU. They use PyTorch, CuPy and JAX, and none of the other tests' packages."""

import gc
import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import wavelane

ROOT = Path(__file__).resolve().parents[2]
FILE = (ROOT / "samples" / "astronaut.jp2").read_bytes()
batches = runpy.run_path(ROOT / "python" / "examples" / "data_loader.py")["batches"]

try:
    wavelane.decode(FILE, device="gpu")
except wavelane.DeviceError as error:
    pytest.skip(str(error), allow_module_level=True)


def in_torch(array):
    tensor = pytest.importorskip("torch").from_dlpack(array)
    return tensor.data_ptr(), lambda: tensor.cpu().numpy()


def in_cupy(array):
    taken = pytest.importorskip("cupy").from_dlpack(array)
    return taken.data.ptr, taken.get


def in_jax(array):
    taken = pytest.importorskip("jax.numpy").from_dlpack(array)
    return taken.unsafe_buffer_pointer(), lambda: np.asarray(taken + 0)


@pytest.mark.parametrize("take", [in_torch, in_cupy, in_jax])
@pytest.mark.parametrize("format", [None, "planar-srgb32f", "linear-rgba16f"])
def test_dlpack_makes_no_copy_and_keeps_the_memory(take, format):
    options = {"regions": [(0, 0, 101, 33), (50, 70, 101, 33)], "stack": True, "format": format}
    array = wavelane.decode_batch([FILE] * 2, device="gpu", **options)
    expected = wavelane.decode_batch([FILE] * 2, **options)
    assert (array.shape, array.dtype) == (expected.shape, expected.dtype)
    address, read = take(array)
    assert address == array.address
    del array
    gc.collect()
    wavelane.decode(FILE, device="gpu", region=(300, 300, 101, 66), format=format)
    assert_array_equal(read(), expected, strict=True)


def test_both_kinds_of_capsule():
    array = wavelane.decode(FILE, device="gpu")
    assert array.__dlpack_device__() == (2, 0)
    assert '"dltensor"' in repr(array.__dlpack__())
    assert '"dltensor_versioned"' in repr(array.__dlpack__(max_version=(1, 0), stream=1))
    with pytest.raises(BufferError):
        array.__dlpack__(dl_device=(1, 0))


@pytest.mark.parametrize("take", [in_torch, in_cupy])
def test_a_list_has_a_result_or_an_error_for_each(take):
    regions = [(0, 0, 7, 5), None, None, (9, 9, 11, 3)]
    small, junk, cut, last = wavelane.decode_batch(
        [FILE, b"junk", FILE[:9000], FILE], regions=regions, device="gpu", return_errors=True
    )
    assert isinstance(junk, wavelane.NotJpeg2000Error) and isinstance(cut, wavelane.TruncatedError)
    assert_array_equal(small.numpy(), wavelane.decode(FILE, region=regions[0]))
    assert_array_equal(take(last)[1](), wavelane.decode(FILE, region=regions[3]))


@pytest.mark.parametrize("options", [{"components_as_coded": True}, {"format": "nv12"}])
def test_a_tuple_of_planes(options):
    planes = wavelane.decode(FILE, device="gpu", **options)
    for plane, expected in zip(planes, wavelane.decode(FILE, **options), strict=True):
        assert_array_equal(plane.numpy(), expected)


def test_out_is_written_after_the_work_on_its_stream():
    torch = pytest.importorskip("torch")
    with torch.cuda.stream(torch.cuda.Stream()):
        out = torch.empty((512, 512, 3), dtype=torch.uint8, device="cuda")
        torch.cuda._sleep(500_000_000)
        out.zero_()
        assert wavelane.decode(FILE, out=out, device="gpu") is out
        assert_array_equal(out.cpu().numpy(), wavelane.decode(FILE))
    for wrong in [out[:-1], out.transpose(0, 1), out.float()]:
        with pytest.raises(wavelane.RequestError, match="out must be"):
            wavelane.decode(FILE, out=wrong, device="gpu")


def test_pixels_can_come_back_to_the_host():
    expected = wavelane.decode(FILE)
    assert_array_equal(wavelane.decode(FILE, out=np.empty_like(expected), device="gpu"), expected)
    assert_array_equal(wavelane.decode(FILE, device="auto"), expected)


def test_the_data_loader_gives_the_same_on_both_devices():
    paths = [ROOT / "samples" / "astronaut.jp2"] * 10
    for on_gpu, on_cpu in zip(*(batches(paths, 4, 224, it) for it in ["gpu", "cpu"]), strict=True):
        assert_array_equal(in_torch(on_gpu)[1](), on_cpu, strict=True)
