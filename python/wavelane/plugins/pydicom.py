"""Makes pydicom decode and encode its five JPEG 2000 transfer syntaxes with wavelane."""

import math
from typing import Any

import numpy as np
from pydicom import uid
from pydicom.pixels.common import CoderBase
from pydicom.pixels.decoders.base import DecodeRunner, get_decoder
from pydicom.pixels.encoders.base import (
    _PIXEL_DATA_ENCODERS,
    ENCODING_PROFILES,
    Encoder,
    EncodeRunner,
)

from .. import _native, decode, encode
from ._segments import unpadded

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
        # pydicom has no encoders for HTJ2K, whose rules are those of JPEG 2000 (PS3.5 8.2.14).
        like = uid.JPEG2000 if syntax in LOSSY else uid.JPEG2000Lossless
        ENCODING_PROFILES.setdefault(syntax, ENCODING_PROFILES[like])
        encoder, _ = _PIXEL_DATA_ENCODERS.setdefault(syntax, (Encoder(syntax), "3.0"))
        _put_first(encoder, "encode_frame")


def _put_first(coder: CoderBase, function: str) -> None:
    if LABEL not in coder.available_plugins:
        coder.add_plugin(LABEL, (__name__, function))
    # pydicom tries them in this order, and has no call that changes it.
    coder._available = {LABEL: coder._available[LABEL], **coder._available}


def decode_frame(src: bytes, runner: DecodeRunner) -> bytearray:
    # The data set says what the components are. Only RCT and ICT are the codec's to undo.
    file = _native.Image(unpadded(src))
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


def encode_frame(src: bytes, runner: EncodeRunner) -> bytes:
    depth, samples = runner.bits_stored, runner.samples_per_pixel
    size = len(src) // (runner.rows * runner.columns * samples)
    pixels = np.frombuffer(src, f"<{'ui'[runner.pixel_representation]}{size}")
    if unused := 8 * size - depth:
        # A data set's other bits may hold anything, and pydicom ignores them too.
        pixels = pixels << unused >> unused
    if samples > 1 and runner.planar_configuration == 1 and not runner.is_array:
        pixels = pixels.reshape(samples, -1).T
    return encode(
        pixels.reshape(runner.rows, runner.columns, samples),
        preset="dicom",
        ht=runner.transfer_syntax not in (uid.JPEG2000Lossless, uid.JPEG2000),
        depth=depth,
        # These two name RGB pixels that the codec is to transform.
        component_transform=runner.photometric_interpretation in ("YBR_ICT", "YBR_RCT"),
        threads=_threads,
        **_rate(runner),
    )


def _rate(runner: EncodeRunner) -> dict[str, Any]:
    """`compress` passes its `j2k_cr` and `j2k_psnr` on for classic JPEG 2000 only."""
    options = {name: runner.get_option(name) for name in ("ratio", "bytes", "psnr")}
    options = {name: value for name, value in options.items() if value is not None}
    for name, listed, best in [("ratio", "j2k_cr", min), ("psnr", "j2k_psnr", max)]:
        if values := runner.get_option(listed):
            options |= {name: best(values), "layers": len(values)}
    if runner.transfer_syntax in LOSSLESS and options:
        raise ValueError(f"{runner.transfer_syntax.name} cannot have a ratio, size or PSNR")
    if runner.transfer_syntax in LOSSY and not options:
        raise ValueError(f"{runner.transfer_syntax.name} needs ratio=, bytes= or psnr=")
    return options
