import io
import pickle

import numpy as np
import pytest
from PIL import Image, ImageFile, UnidentifiedImageError

import wavelane
from support import (
    ASTRONAUT,
    box,
    by_imagecodecs,
    by_pillow,
    open_by_pillow,
    peak_error,
    picture,
    psnr,
    same,
    with_header_boxes,
)

wavelane.plugins.pillow.register()
RGB = picture((72, 96, 3))


def opened(data):
    image = Image.open(io.BytesIO(data))
    assert isinstance(image, wavelane.plugins.pillow.Jpeg2000File)
    return image


def assert_as_pillow(data):
    ours, theirs = opened(data), open_by_pillow(data)
    assert (ours.format, ours.mode, ours.size) == (theirs.format, theirs.mode, theirs.size)
    assert ours.tobytes() == theirs.tobytes()
    return ours, theirs


@pytest.mark.parametrize("codecformat", ["j2k", "jp2"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize(
    ("dtype", "bits"),
    [
        ("uint8", 8),
        ("uint8", 4),
        ("int8", 7),
        ("uint16", 12),
        ("int16", 12),
        ("int16", 16),
        ("uint32", 20),
    ],
)
def test_mode_size_and_pixels_are_pillow_s(codecformat, channels, dtype, bits):
    # Pillow wraps the highest values around when it drops bits.
    pixels = np.minimum(picture((30, 40, channels), dtype, bits), 2 ** (bits - 1) * 7 // 8)
    assert_as_pillow(
        by_imagecodecs(pixels, bitspersample=bits, codecformat=codecformat, planar=False)
    )


def test_white_stays_white_when_bits_are_dropped():
    white = by_imagecodecs(np.full((8, 8, 3), 4095, np.uint16), bitspersample=12)
    assert opened(white).getpixel((0, 0)) == (255, 255, 255)


def test_sycc_is_converted_as_by_pillow():
    for channels in [3, 4]:
        assert_as_pillow(with_header_boxes(by_pillow(picture((20, 30, channels))), 18))


def test_cmyk_palette_and_info():
    assert assert_as_pillow(with_header_boxes(by_pillow(picture((9, 9, 4))), 12))[0].mode == "CMYK"
    colors = picture((256, 3), seed=5)
    colors[:, 0] = range(256)
    palette = box(b"pclr", b"\1\0\3\7\7\7" + colors.tobytes())
    mapping = box(b"cmap", bytes([0, 0, 1, 0, 0, 0, 1, 1, 0, 0, 1, 2]))
    resolution = box(b"res ", box(b"resc", bytes([0, 100, 0, 1, 0, 50, 0, 1, 2, 2])))
    indices = by_pillow(RGB[..., 0], comment=b"caf\xe9 \xa4")
    ours, theirs = assert_as_pillow(with_header_boxes(indices, 16, palette, mapping, resolution))
    assert ours.mode == "P"
    same(np.asarray(ours.convert("RGB")), colors[RGB[..., 0]])
    assert ours.info["comment"] == theirs.info["comment"]
    assert ours.info["dpi"] == pytest.approx(theirs.info["dpi"])


def test_reduce_is_a_setting_and_a_method():
    data = by_pillow(RGB, quality_layers=[20, 1])
    ours, theirs = opened(data), open_by_pillow(data)
    ours.reduce = theirs.reduce = 2
    ours.layers = theirs.layers = 1
    assert ours.tobytes() == theirs.tobytes() and ours.size == (24, 18)
    assert opened(data).reduce(3).tobytes() == Image.fromarray(RGB).reduce(3).tobytes()


def test_thumbnail_decodes_a_small_level():
    with Image.open(ASTRONAUT) as image:
        assert image.draft(None, (100, 100)) == ("RGB", (0, 0, 128, 128))
        same(np.asarray(image), wavelane.decode(ASTRONAUT, reduce=2))
    ours, theirs = Image.open(ASTRONAUT), open_by_pillow(ASTRONAUT.read_bytes())
    ours.thumbnail((50, 50))
    theirs.thumbnail((50, 50))
    assert psnr(np.asarray(ours), np.asarray(theirs)) > 24
    assert pickle.loads(pickle.dumps(ours)).tobytes() == ours.tobytes()


def test_bad_files_raise_what_pillow_s_callers_catch(monkeypatch):
    data = by_pillow(RGB, no_jp2=True)
    with pytest.raises(UnidentifiedImageError):
        opened(data[:20])
    with pytest.raises(OSError, match="truncated"):
        opened(data[:-500]).load()
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    with pytest.warns(wavelane.PartialWarning):
        assert 0 < peak_error(np.asarray(opened(data[:-500])), RGB) < 255
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    with pytest.raises(Image.DecompressionBombError):
        opened(data)


def saved(image, **keys):
    file = io.BytesIO()
    image.save(file, "JPEG2000", **keys)
    return file.getvalue()


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "CMYK", "I;16"])
def test_pillow_reads_what_is_saved(mode):
    image = Image.frombytes(mode, (30, 20), picture((20, 30, 4)).tobytes())
    for read in assert_as_pillow(saved(image)):
        assert (read.mode, read.tobytes()) == (mode, image.tobytes())


def test_the_save_keys(tmp_path):
    image = Image.fromarray(RGB)
    keys = {"tile_size": (64, 32), "num_resolutions": 3, "codeblock_size": (16, 16), "mct": 0}
    data = saved(image, progression="PCRL", comment="café", dpi=(254, 508), **keys)
    coding, read = wavelane.info(data).coding, open_by_pillow(data)
    assert (coding.tiles, coding.levels, coding.block_size) == ((2, 3), 2, (16, 16))
    assert (coding.progression, coding.component_transform) == ("PCRL", False)
    assert read.info == {"comment": "café".encode(), "dpi": (254, 508)}
    assert 0.95 < len(saved(image, quality_layers=[5])) / (RGB.size / 5) <= 1
    assert (
        30 <= psnr(wavelane.decode(saved(image, quality_mode="dB", quality_layers=[30])), RGB) < 31
    )
    for suffix, kind in {
        "jph": ("jph", "ht"),
        "JHC": ("codestream", "ht"),
        "j2k": ("codestream", "classic"),
    }.items():
        image.save(tmp_path / f"a.{suffix}")
        info = wavelane.info(tmp_path / f"a.{suffix}")
        assert (info.container, info.coding.block_coder) == kind


def test_keys_that_wavelane_lacks_go_to_pillow_s_encoder():
    image = Image.fromarray(RGB)
    for keys in [{"quality_layers": [20, 5]}, {"offset": (3, 4), "tile_size": (64, 64)}]:
        assert saved(image, **keys) == by_pillow(RGB, **keys)
        with pytest.raises(ValueError, match="HTJ2K"):
            saved(image, ht=True, **keys)
    with pytest.raises(OSError, match="mode F"):
        saved(image.convert("F"))
