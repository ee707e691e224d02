import imagecodecs
import numpy as np
import pytest

import wavelane
from support import ASTRONAUT, by_pillow, picture, psnr, same

PHOTO = wavelane.decode(ASTRONAUT)
RGB = picture((70, 90, 3))


@pytest.mark.parametrize("ht", [False, True])
@pytest.mark.parametrize(
    ("shape", "dtype", "depth", "color", "alpha"),
    [
        ((33, 47), "uint8", None, "gray", None),
        ((1, 1), "int8", None, "gray", None),
        ((33, 47, 2), "uint16", 12, "gray", (1, False)),
        ((33, 47, 3), "int16", None, "rgb", None),
        ((33, 47, 4), "uint8", 5, "rgb", (3, False)),
        ((33, 47, 7), "uint16", None, "unknown", None),
        ((33, 47), "int32", 20, "gray", None),
    ],
)
def test_it_is_lossless_and_openjpeg_reads_it(ht, shape, dtype, depth, color, alpha):
    pixels = picture(shape, dtype, depth)
    data = wavelane.encode(pixels, ht=ht, depth=depth)
    same(wavelane.decode(data), pixels)
    same(imagecodecs.jpeg2k_decode(data), pixels)
    info = wavelane.info(data)
    assert (info.container, info.alpha) == ("jph" if ht else "jp2", alpha)
    assert info.components[0].depth == (depth or 8 * pixels.itemsize)
    assert info.color == color or color == "unknown"


def test_strides_byte_order_and_threads_change_no_byte():
    wide = picture((80, 100, 3), "uint16")
    for view in [wide[5:60, 7:70], wide[::-1, ::2], wide[..., 1], wide.astype(">u2")]:
        expected = wavelane.encode(view.astype(np.uint16, order="C"), threads=1)
        assert wavelane.encode(view, threads=2) == expected


@pytest.mark.parametrize("ht", [False, True])
def test_sizes_and_qualities_are_met(ht):
    assert 19_400 <= len(wavelane.encode(PHOTO, ht=ht, bytes=20_000)) <= 20_000
    assert 20 <= PHOTO.size / len(wavelane.encode(PHOTO, ht=ht, ratio=20)) <= 20.7
    assert 38 <= psnr(wavelane.decode(wavelane.encode(PHOTO, ht=ht, psnr=38)), PHOTO) < 39


def test_coding_options_reach_the_file():
    options = {
        "tile_size": (64, 32),
        "levels": 1,
        "layers": 3,
        "block_size": (16, 32),
        "block_styles": ["bypass", "segmentation"],
        "precinct_sizes": [(32, 32), (64, 32)],
        "progression": "CPRL",
        "component_transform": False,
    }
    data = wavelane.encode(RGB, container="codestream", tile_parts="C", sop=True, **options)
    assert options.items() <= vars(wavelane.info(data).coding).items()
    assert data.startswith(b"\xff\x4f") and b"\xff\x91\0\4" in data
    assert data.count(b"\xff\x90\0\x0a") == 2 * 3 * 3
    same(wavelane.decode(data), RGB)


def test_presets():
    assert wavelane.info(wavelane.encode(RGB, preset="archive", layers=6)).coding.layers == 6
    info = wavelane.info(wavelane.encode(PHOTO, preset="cinema2k", fps=48, ratio=20))
    assert (info.color, info.coding.profile, info.components[0].depth) == ("xyz", 3, 12)


def test_formats_and_planes():
    same(wavelane.decode(wavelane.encode(RGB[..., ::-1], from_format="sbgr8")), RGB)
    same(wavelane.decode(wavelane.encode(RGB.transpose(2, 0, 1), from_format="planar-srgb8")), RGB)
    floats = (RGB / 255).astype(np.float32)
    same(wavelane.decode(wavelane.encode(floats, from_format="srgb32f", format="srgb8")), RGB)
    planes = wavelane.convert(RGB, "i420", matrix="601", range="full")
    nv12 = wavelane.combine(planes, "nv12")
    for data in [
        wavelane.encode(planes),
        wavelane.encode(nv12, from_format="nv12", matrix="601", range="full"),
    ]:
        assert wavelane.info(data).color == "sycc"
        for plane, expected in zip(wavelane.decode(data, components_as_coded=True), planes):
            same(plane, expected)


def test_metadata_round_trips():
    metadata = wavelane.Metadata(
        icc=imagecodecs.cms_profile("srgb"),
        capture_resolution=(10_000, 5000),
        xmp=b"<x/>",
        exif=b"II*\0",
        xml=[b"<a/>"],
        uuids=[(bytes(range(16)), b"data")],
        comments=["café"],
    )
    assert wavelane.info(wavelane.encode(RGB, metadata=metadata)).metadata == metadata
    with pytest.warns(wavelane.FileWarning, match="ICC"):
        wavelane.encode(RGB, metadata=metadata, container="codestream")


@pytest.mark.parametrize(
    ("pixels", "options", "error", "words"),
    [
        (RGB, {"depth": 7}, ValueError, "7"),
        (RGB, {"depth": 0}, ValueError, "0"),
        (RGB, {"depth": 9}, ValueError, "9"),
        (RGB, {"ratio": 5, "psnr": 40}, ValueError, "only one"),
        (RGB, {"color": "cmyk"}, ValueError, "too few"),
        (RGB, {"container": "png"}, ValueError, "png"),
        (RGB, {"block_styles": ["fast"]}, ValueError, "fast"),
        (RGB, {"quality": 5}, TypeError, "quality"),
        (RGB[:0], {}, ValueError, "90 x 0"),
        (RGB[..., :0], {}, ValueError, "channels"),
        ([], {}, ValueError, "0 x 0"),
        (RGB.astype(np.float32), {}, ValueError, "floats"),
        (RGB.astype(np.int64), {}, TypeError, "int64"),
    ],
)
def test_what_does_not_fit_is_refused(pixels, options, error, words):
    with pytest.raises(error, match=words):
        wavelane.encode(pixels, **options)


@pytest.mark.parametrize("options", [{}, {"irreversible": True, "quality_layers": [6]}])
def test_transcoding_keeps_every_pixel(options):
    classic = by_pillow(RGB, comment="kept", **options)
    ht = wavelane.transcode(classic)
    back = wavelane.transcode(ht, "classic", container="codestream")
    for data, kind in [(ht, ("jph", "ht")), (back, ("codestream", "classic"))]:
        same(wavelane.decode(data), wavelane.decode(classic))
        info = wavelane.info(data)
        assert (info.container, info.coding.block_coder) == kind
        assert "kept" in info.metadata.comments
    with pytest.raises(wavelane.TruncatedError):
        wavelane.transcode(classic[:-500])
