from importlib.resources import files

import pydicom
import pytest
from pydicom import uid
from pydicom.encaps import get_frame
from pydicom.pixels import get_decoder, pixel_array

import wavelane
from support import peak_error, picture, psnr, same

wavelane.plugins.pydicom.register()
wavelane.plugins.pillow.register()
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# Paths, not `get_testdata_file`, which would download what it lacks.
FOLDERS = [files("pydicom") / "data", files("data_store") / "data"]
BROKEN = {"JPEG2000-embedded-sequence-delimiter.dcm", "emri_small_jpeg_2k_lossless_too_short.dcm"}


def is_jpeg2000(path):
    with path.open("rb") as file:
        start = file.read(1024)
    return any(syntax.encode() in start for syntax in uid.JPEG2000TransferSyntaxes)


PATHS = {it.name: it for folder in FOLDERS for it in folder.rglob("*.dcm") if is_jpeg2000(it)}


def test_it_is_tried_first():
    assert len(PATHS) >= 20
    for syntax in uid.JPEG2000TransferSyntaxes[:2] + [uid.HTJ2K]:
        assert next(iter(get_decoder(syntax)._validate_plugins())) == "wavelane"


@pytest.mark.parametrize("name", sorted(PATHS.keys() - BROKEN))
def test_reads_as_pylibjpeg_does(name):
    dataset = pydicom.dcmread(PATHS[name])
    syntax = dataset.file_meta.TransferSyntaxUID
    ours, our_properties = get_decoder(syntax).as_array(dataset, decoding_plugin="wavelane")
    theirs, properties = get_decoder(syntax).as_array(dataset, decoding_plugin="pylibjpeg")
    assert (ours.dtype, our_properties) == (theirs.dtype, properties)
    assert peak_error(ours, theirs) <= (syntax == uid.JPEG2000)
    # pydicom undoes Pillow's shift and offset, so the Pillow plug-in must keep them.
    same(pixel_array(dataset, decoding_plugin="pillow"), ours)


@pytest.mark.parametrize("name", sorted(BROKEN))
@pytest.mark.parametrize("plugin", ["wavelane", "pylibjpeg"])
def test_the_broken_files_fail_with_both(name, plugin):
    with pytest.raises((RuntimeError, AttributeError)):
        pixel_array(pydicom.dcmread(PATHS[name]), decoding_plugin=plugin)


def test_a_frame_of_another_shape_is_refused():
    dataset = pydicom.dcmread(PATHS["JPEG2000.dcm"])
    dataset.Rows, dataset.Columns = dataset.Columns, dataset.Rows
    with pytest.raises(RuntimeError, match="the data set says"):
        pixel_array(dataset, decoding_plugin="wavelane")


def uncompressed(pixels, interpretation, bits):
    dataset = pydicom.Dataset()
    dataset.set_pixel_data(pixels, "RGB" if "YBR" in interpretation else interpretation, bits)
    dataset.PhotometricInterpretation = interpretation
    return dataset


@pytest.mark.parametrize(
    "syntax", wavelane.plugins.pydicom.LOSSLESS + wavelane.plugins.pydicom.LOSSY
)
@pytest.mark.parametrize("kind", ["MONOCHROME2", "RGB", "YBR"])
def test_pylibjpeg_reads_all_five_syntaxes(syntax, kind):
    is_lossy, is_grey = syntax in (uid.JPEG2000, uid.HTJ2K), kind == "MONOCHROME2"
    bits = 12 if is_grey else 8
    pixels = picture((2, 150, 140), "int16", bits) if is_grey else picture((150, 140, 3))
    interpretation = f"YBR_{'ICT' if is_lossy else 'RCT'}" if kind == "YBR" else kind
    dataset = uncompressed(pixels, interpretation, bits)
    dataset.compress(syntax, **({"psnr": 45} if is_lossy else {}))

    ours = pixel_array(dataset, decoding_plugin="wavelane")
    assert peak_error(ours, pixel_array(dataset, decoding_plugin="pylibjpeg")) <= is_lossy
    if is_lossy:
        assert 45 <= psnr(ours, pixels, 2**bits - 1) < 47
    else:
        same(ours, pixels)
    info = wavelane.info(get_frame(dataset.PixelData, 0))
    coding = info.coding
    assert (info.container, info.components[0].depth) == ("codestream", bits)
    assert (coding.block_coder == "ht") == ("HTJ2K" in syntax.keyword)
    assert (coding.reversible, coding.component_transform) == (not is_lossy, kind == "YBR")
    assert coding.progression == "RPCL" and 150 >> coding.levels <= 64


def test_planes_and_unused_bits_are_read_as_pydicom_reads_them():
    pixels = picture((20, 30, 3), "uint16", 12)
    dataset = uncompressed(pixels, "RGB", 12)
    dataset.PlanarConfiguration = 1
    dataset.PixelData = (pixels.transpose(2, 0, 1) | 0x8000).tobytes()
    same(pixel_array(dataset), pixels)
    dataset.compress(uid.JPEG2000Lossless)
    same(pixel_array(dataset), pixels)


def test_a_rate_must_suit_the_syntax():
    dataset = uncompressed(picture((200, 200)), "MONOCHROME2", 8)
    for syntax, options in [(uid.HTJ2K, {}), (uid.HTJ2KLossless, {"ratio": 5})]:
        with pytest.raises(RuntimeError, match="ratio"):
            dataset.compress(syntax, **options)
    dataset.compress(uid.JPEG2000, j2k_cr=[20, 10])
    frame = get_frame(dataset.PixelData, 0)
    assert 3900 < len(frame) <= 4000 and wavelane.info(frame).coding.layers == 2
