import numpy as np
import pytest

import wavelane
from support import peak_error, picture, same

RGB = picture((21, 33, 3))


def test_srgb_becomes_linear_light():
    encoded = RGB / 255
    expected = np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)
    linear = wavelane.convert(RGB, "linear-rgb32f")
    np.testing.assert_allclose(linear, expected, atol=1e-6)
    same(wavelane.convert(linear, "srgb8", from_format="linear-rgb32f"), RGB)


def test_any_strides_and_byte_order():
    wide = picture((40, 60, 4), "uint16")
    views = [wide[3:, 5:50], wide[::-1], wide[:, ::2], wide[..., ::-1], wide.astype(">u2")]
    for view in [*views, np.asfortranarray(wide), np.broadcast_to(wide[0], wide.shape), wide[:0]]:
        same(wavelane.convert(view, "sbgr16"), view[..., 2::-1].astype(np.uint16))


def test_out_may_be_the_input():
    pixels = picture((300, 400, 3))
    expected = pixels[:-1, :, ::-1].copy()
    wavelane.convert(pixels[:-1], "sbgr8", out=pixels[1:])
    same(pixels[1:], expected)


def test_video_is_709_limited_unless_told():
    luma, chroma = wavelane.convert(RGB, "nv12")
    assert peak_error(luma, np.rint(16 + RGB @ (0.2126, 0.7152, 0.0722) * 219 / 255)) <= 1
    assert chroma.shape == (11, 17, 2)
    planes = wavelane.convert(RGB, "i444p16", matrix="601", range="full")
    same(wavelane.convert(planes, "srgb8", from_format="i444p16", matrix="601", range="full"), RGB)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_large_picture_is_the_same_as_its_rows(threads):
    rows = picture((2, 4001, 3))
    luma, chroma = wavelane.convert(np.tile(rows, (2101, 1, 1)), "nv12", threads=threads)
    expected = wavelane.convert(rows, "nv12")
    same(luma, np.tile(expected[0], (2101, 1)))
    same(chroma, np.tile(expected[1], (2101, 1, 1)))


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float16", "float32"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_split_and_combine_only_move_samples(dtype, channels):
    pixels = picture((9, 37, channels)).astype(dtype)
    planes = wavelane.split(pixels)
    same(np.dstack(planes), pixels)
    same(wavelane.combine(planes), pixels.squeeze())


def test_planes_are_in_the_model_s_order():
    same(wavelane.combine(RGB.transpose(2, 0, 1), "sbgr8"), RGB[..., ::-1])
    y, u, v = picture((4, 6)), picture((4, 3), seed=1), picture((4, 3), seed=2)
    packed = wavelane.combine([y, u, v], "uyvy")
    same(packed.reshape(4, 3, 4), np.dstack([u, y[:, ::2], v, y[:, 1::2]]))
    for plane, expected in zip(wavelane.split(packed, "uyvy"), [y, u, v], strict=True):
        same(plane, expected)


@pytest.mark.parametrize(
    ("pixels", "from_format", "error", "words"),
    [
        (RGB, "srgba8", ValueError, r"must be uint8 of shape \(21, 33, 4\)"),
        (RGB, "srgb16", ValueError, "must be uint16"),
        ([RGB[..., 0]], "nv12", ValueError, "2 planes, not 1"),
        ([RGB[..., 0], RGB[..., :2]], "nv12", ValueError, "plane 1"),
        (RGB.astype(np.float32), None, ValueError, "from_format"),
        (RGB.astype(np.float64), "srgb32f", TypeError, "float64"),
        (RGB.ravel(), None, ValueError, "dimensions"),
    ],
)
def test_arrays_that_do_not_fit_are_refused(pixels, from_format, error, words):
    with pytest.raises(error, match=words):
        wavelane.convert(pixels, "srgb8", from_format=from_format)
