import io

import numpy as np
import pytest
import tifffile
from PIL import Image

import wavelane
from support import by_imagecodecs, peak_error, picture, psnr, same

wavelane.plugins.tifffile.register()
RGB = picture((64, 128, 3))


def slide(pixels, compression, **options):
    """A file in Aperio's manner, with tiles from OpenJPEG."""
    file, tiles = io.BytesIO(), [pixels[:, :64], pixels[:, 64:]]
    tifffile.imwrite(
        file,
        (by_imagecodecs(tile, codecformat="j2k", **options) for tile in tiles),
        shape=pixels.shape,
        dtype=pixels.dtype,
        tile=(64, 64),
        compression=compression,
        photometric="rgb",
        description="Aperio Image Library v11\r\n128x64 J2K/YUV16 Q=70|AppMag = 20",
        metadata=None,
    )
    file.seek(0)
    return file


@pytest.mark.parametrize("compression", [33003, 33004, 33005, 34712])
def test_reads_rgb_tiles(compression):
    assert tifffile.TIFF.DECOMPRESSORS[compression].func.__module__.startswith("wavelane")
    same(tifffile.imread(slide(RGB, compression, mct=True)), RGB)


def test_aperio_s_ycbcr_becomes_rgb():
    ycbcr = np.asarray(Image.fromarray(RGB).convert("YCbCr"))
    with tifffile.TiffFile(slide(ycbcr, 33003, mct=False)) as file:
        assert file.is_svs
        y, cb, cr = (ycbcr - np.array([0, 128, 128])).transpose(2, 0, 1)
        expected = np.dstack([y + 1.402 * cr, y - 0.344136 * cb - 0.714136 * cr, y + 1.772 * cb])
        assert peak_error(file.asarray(), expected.clip(0, 255)) < 0.51
    same(tifffile.imread(slide(ycbcr, 33005, mct=False)), ycbcr)


def written(pixels, compression, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, pixels, compression=compression, **options)
    file.seek(0)
    with tifffile.TiffFile(file) as tiff:
        page = tiff.pages[0]
        return tiff.asarray(), file.getvalue()[page.dataoffsets[0] :][: page.databytecounts[0]]


@pytest.mark.parametrize("layout", [{"tile": (48, 48)}, {"rowsperstrip": 3}])
@pytest.mark.parametrize("pixels", [RGB, RGB[..., 0], picture((64, 70, 4), "int16")])
def test_writes_losslessly(pixels, layout):
    layout = layout | {"photometric": "rgb" if pixels.ndim == 3 else None}
    read, segment = written(pixels, "jpeg2000", compressionargs={"ht": True}, **layout)
    same(read, pixels)
    assert wavelane.info(segment).coding.block_coder == "ht"


@pytest.mark.filterwarnings("error")
def test_writes_lossy_tiles_and_aperio_s_ycbcr():
    read, _ = written(RGB, 33005, tile=(64, 64), compressionargs={"level": 35})
    assert 35 <= psnr(read, RGB) < 37
    read, segment = written(RGB, 33003)
    assert peak_error(read, RGB) <= 1
    assert peak_error(wavelane.decode(segment)[..., 0], RGB @ (0.299, 0.587, 0.114)) < 0.51
