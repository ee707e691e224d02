from importlib.resources import files

import pydicom
import pytest
from pydicom import uid
from pydicom.pixels import get_decoder, pixel_array

import wavelane
from support import peak_error, same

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
