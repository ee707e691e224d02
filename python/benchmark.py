"""benchmark.py ROUNDS FILE GROUP...: time ways to decode a file from Python, on one thread.

Prints JSON: for each, the least CPU milliseconds, or else why it has none. `bench/run` calls it.
"""

import io
import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import Image, Jpeg2KImagePlugin
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels.decoders.base import get_decoder

import wavelane


def contenders(data: bytes) -> dict[str, dict[str, Callable[[], Any]]]:
    """Groups of decoders that must agree. Each begins with ours."""
    info, out = wavelane.info(data), wavelane.decode(data)
    is_ht, bits = info.coding.block_coder == "ht", info.components[0].depth
    dicom = get_decoder(uid.HTJ2K if is_ht else uid.JPEG2000)
    frames = encapsulate([data])
    properties: Any = {
        "rows": info.height,
        "columns": info.width,
        "samples_per_pixel": len(info.components),
        "number_of_frames": 1,
        "bits_allocated": 8 * out.itemsize,
        "bits_stored": bits,
        "pixel_representation": 0,
        "planar_configuration": 0,
        "photometric_interpretation": "RGB" if out.ndim == 3 else "MONOCHROME2",
    }

    def by_pillow(open: Callable[[io.BytesIO], Image.Image]) -> Image.Image:
        image = open(io.BytesIO(data))
        image.load()
        return image

    def by_pydicom(plugin: str) -> Any:
        return dicom.as_array(frames, decoding_plugin=plugin, **properties)[0]

    decode = partial(wavelane.decode, data, threads=1)
    arrays: dict[str, Callable[[], Any]] = {
        "beside imagecodecs": decode,
        "imagecodecs jpeg2k": partial(imagecodecs.jpeg2k_decode, data, numthreads=1),
    }
    if is_ht:
        arrays["imagecodecs htj2k"] = partial(imagecodecs.htj2k_decode, data, planar=False)
    return {
        "alone": {"decode": decode, "out": partial(decode, out=out)},
        "imagecodecs": arrays,
        "Pillow": {
            "Pillow with wavelane": partial(by_pillow, Image.open),
            "Pillow": partial(by_pillow, Jpeg2KImagePlugin.Jpeg2KImageFile),
        },
        "pydicom": {
            "pydicom with wavelane": partial(by_pydicom, "wavelane"),
            "pydicom": partial(by_pydicom, "pylibjpeg"),
        },
    }


def agree(ours: Any, theirs: Any) -> bool:
    """Within lossy rounding. Pillow wraps white around to black when it drops bits."""
    ours, theirs = np.asarray(ours).astype(np.int32), np.asarray(theirs)
    if ours.shape != theirs.shape:
        return False
    return bool(((abs(ours - theirs) <= 1) | ((ours == 255) & (theirs == 0))).all())


def main() -> None:
    wavelane.plugins.pillow.register(threads=1)
    wavelane.plugins.pydicom.register(threads=1)
    rounds, data = int(sys.argv[1]), Path(sys.argv[2]).read_bytes()
    results: dict[str, float | str] = {}
    for group in map(contenders(data).__getitem__, sys.argv[3:]):
        expected = next(iter(group.values()))()
        results |= {name: "differs" for name, run in group.items() if not agree(expected, run())}
        times: dict[str, list[float]] = {name: [] for name in group if name not in results}
        start, done = time.perf_counter(), 0
        while done < rounds or time.perf_counter() < start + 0.3:
            for name, taken in times.items():
                before = time.process_time()
                group[name]()
                taken.append(1e3 * (time.process_time() - before))
            done += 1
        results |= {name: min(taken) for name, taken in times.items()}
    print(json.dumps(results))


if __name__ == "__main__":
    main()
