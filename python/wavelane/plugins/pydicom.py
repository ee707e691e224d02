"""Makes pydicom decode and encode its five JPEG 2000 transfer syntaxes with wavelane."""

import math

import numpy as np
from pydicom import uid
from pydicom.pixels.common import CoderBase
from pydicom.pixels.decoders.base import DecodeRunner, get_decoder

from .. import _native, decode

LABEL = "wavelane"
LOSSLESS = [uid.JPEG2000Lossless, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL]
LOSSY = [uid.JPEG2000, uid.HTJ2K]
# pydicom reads these two, and `is_available`.
DECODER_DEPENDENCIES = ENCODER_DEPENDENCIES = dict.fromkeys(LOSSLESS + LOSSY, ("wavelane",))

_threads: int | None = None


def is_available(syntax: str) -> bool:
    return syntax in DECODER_DEPENDENCIES


def register(*, threads: int | None = None) -> None:
    """Become pydicom's first choice, under the name "wavelane", using at most so many threads."""
    global _threads
    _threads = threads
    for syntax in LOSSLESS + LOSSY:
        _put_first(get_decoder(syntax), "decode_frame")


def _put_first(coder: CoderBase, function: str) -> None:
    if LABEL not in coder.available_plugins:
        coder.add_plugin(LABEL, (__name__, function))
    # pydicom tries them in this order, and has no call that changes it.
    coder._available = {LABEL: coder._available[LABEL], **coder._available}


def decode_frame(src: bytes, runner: DecodeRunner) -> bytearray:
    # The data set says what the components are. Only RCT and ICT are the codec's to undo.
    file = _native.Image(src)
    layout = file.layout(assume_color="unknown")
    shape, dtype = layout["shape"], np.dtype(layout["dtype"])
    expected = runner.rows, runner.columns, runner.samples_per_pixel
    if (*shape, 1)[:3] != expected:
        raise ValueError(f"the frame has the shape {shape}, but the data set says {expected}")
    frame = bytearray(math.prod(shape) * dtype.itemsize)
    out = np.frombuffer(frame, dtype.newbyteorder("<")).reshape(shape)
    decode(file, out=out, assume_color="unknown", threads=_threads)

    runner.set_option("bits_allocated", 8 * dtype.itemsize)
    if runner.samples_per_pixel > 1:
        runner.set_option("planar_configuration", 0)
    if runner.photometric_interpretation in ("YBR_ICT", "YBR_RCT"):
        runner.set_option("photometric_interpretation", "RGB")
    return frame
