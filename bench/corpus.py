"""corpus.py BIN OUT: build the benchmark corpus with the encoders in the folder BIN.

Every picture is real and comes from a Debian or PyPI package. OUT gets 14 files named
<what>-<classic|ht>-<lossless|lossy>.<ext>, and OUT/src the pictures they were made from.
Needs apt-get, dpkg and pip.
"""

import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import call

LIBRARIES = ["numpy==2.2.6", "pillow==11.3.0", "pydicom==3.0.1"]
WALLPAPERS = "usr/share/backgrounds/"
SOURCES = {  # what: [package, path inside it]
    "photo": ["deb:libjxl-testdata", "usr/share/libjxl-testdata/jxl/flower/flower.png"],
    "cinema2k": ["deb:lomiri-wallpapers-16.04", WALLPAPERS + "life_by_Aitzol_Berasategi.jpg"],
    "large": ["deb:lomiri-wallpapers-20.04", WALLPAPERS + "Kleiber_by_Lukas_Baubkus.jpg"],
    "archive": ["deb:mate-backgrounds", WALLPAPERS + "mate/abstract/Elephants_5640x3172.jpg"],
    "xray": ["pypi:pydicom-data==1.0.0", "data_store/data/RG1_UNCR.dcm"],
    "ct": ["pypi:pydicom-data==1.0.0", "data_store/data/693_UNCR.dcm"],
    "slide": ["pypi:scikit-image==0.25.2", "skimage/data/ihc.png"],
}


def unpack(package: str, work: Path) -> Path:
    """Download and unpack a package, once, without installing it."""
    registry, name = package.split(":")
    folder = work / name
    if not folder.exists():
        folder.mkdir()
        if registry == "deb":
            call("apt-get", "download", name, cwd=folder)
            call("dpkg", "-x", next(folder.glob("*.deb")), folder)
        else:
            call(
                sys.executable,
                "-m",
                "pip",
                "download",
                "--no-deps",
                "--only-binary=:all:",
                "--ignore-requires-python",
                "-d",
                folder,
                name,
            )
            zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder)
    return folder


def write_sources(files: dict[str, Path], folder: Path) -> dict[str, Path]:
    """Turn the packages' pictures into PPM and PGM files; return their paths."""
    import numpy as np
    import pydicom
    from PIL import Image, ImageOps

    def rgb(what: str) -> Image.Image:
        return Image.open(files[what]).convert("RGB")

    def at_most(what: str, width: int) -> Any:  # scaling down also removes a JPEG's 8x8 grid
        image = rgb(what)
        image.thumbnail((width, width), Image.Resampling.LANCZOS, reducing_gap=None)
        return np.asarray(image)

    def centre(what: str, side: int) -> Any:
        pixels = np.asarray(rgb(what))
        y, x = ((n - side) // 2 for n in pixels.shape[:2])
        return pixels[y : y + side, x : x + side]

    def cinema(
        what: str,
    ) -> Any:  # as DCP mastering does: scale in linear light, then 12-bit X'Y'Z'
        srgb = np.asarray(rgb(what), np.float32) / 255
        linear = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
        planes = [
            ImageOps.fit(Image.fromarray(linear[..., c]), (2048, 1080), Image.Resampling.LANCZOS)
            for c in range(3)
        ]
        matrix = [[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]]
        xyz = (
            np.dstack([np.asarray(plane) for plane in planes]).clip(0, 1)
            @ np.array(matrix).T
            * (48 / 52.37)
        )
        return np.rint(xyz.clip(0, 1) ** (1 / 2.6) * 4095)

    def dicom(what: str) -> Any:  # the scanner's own values, moved up if some are negative
        pixels = pydicom.dcmread(files[what]).pixel_array.astype(np.int32)
        return pixels - min(pixels.min(), 0)

    paths = {}
    for what, pixels, bits in [
        ("photo", at_most("photo", 2268), 8),
        ("cinema2k", cinema("cinema2k"), 12),
        ("large", np.asarray(rgb("large")), 8),
        ("archive", at_most("archive", 2400), 8),
        ("xray", dicom("xray"), 16),
        ("ct", dicom("ct"), 16),
        ("slide", centre("slide", 256), 8),
    ]:
        magic, suffix = ("P6", "ppm") if pixels.ndim == 3 else ("P5", "pgm")
        header = f"{magic}\n{pixels.shape[1]} {pixels.shape[0]}\n{2**bits - 1}\n"
        paths[what] = folder / f"{what}.{suffix}"
        paths[what].write_bytes(
            header.encode() + pixels.astype(">u2" if bits > 8 else "u1").tobytes()
        )
    return paths


def find_step(write: Callable[[str], int], size: float) -> str:
    """OpenJPH has no rate control: search for the step at which `write` gives about `size` bytes."""
    low, high = 1e-4, 0.5
    for _ in range(12):
        step = (low * high) ** 0.5
        got = write(f"{step:.7f}")
        if abs(got / size - 1) < 0.01:
            break
        low, high = (step, high) if got > size else (low, step)
    return f"{step:.7f}"


def encode(programs: Path, sources: dict[str, Path], out: Path) -> None:
    def classic(what: str, kind: str, options: str = "", suffix: str = "j2k") -> int:
        path = out / f"{what}-classic-{kind}.{suffix}"
        call(programs / "opj_compress", "-i", sources[what], "-o", path, *options.split())
        return path.stat().st_size

    def ht(what: str, kind: str, options: str) -> int:
        path = out / f"{what}-ht-{kind}.j2c"
        call(programs / "ojph_compress", "-i", sources[what], "-o", path, *options.split())
        return path.stat().st_size

    def ht_lossy(what: str, size: int, options: str = "") -> None:
        find_step(lambda step: ht(what, "lossy", f"-qstep {step} {options}"), size)

    classic("photo", "lossless")
    ht("photo", "lossless", "-reversible true")
    ht_lossy("photo", classic("photo", "lossy", "-I -r 12"))
    ht_lossy(
        "cinema2k",
        classic("cinema2k", "lossy", "-cinema2K 24"),
        "-block_size {32,32} -precincts {128,128},{256,256} -prog_order CPRL",
    )
    ht_lossy(
        "large",
        classic("large", "lossy", "-I -r 20 -p RPCL -c [256,256] -PLT"),
        "-prog_order RPCL -precincts {256,256}",
    )
    classic("xray", "lossless", "-t 1024,1024")
    ht("xray", "lossless", "-reversible true -tile_size {1024,1024}")
    classic("ct", "lossless")
    ht("ct", "lossless", "-reversible true")
    classic("slide", "lossy", "-I -r 10")
    classic(
        "archive",
        "lossless",
        "-r 320,160,80,40,20,14,10,7,5,4,3,1 -n 7 -p RPCL"
        " -c [256,256],[256,256],[128,128] -M 1 -SOP -EPH -PLT",
        "jp2",
    )


def main() -> None:
    programs, out = map(Path, sys.argv[1:])
    (out / "src").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        pip = [sys.executable, "-m", "pip", "install", "--no-compile", "--target", work / "lib"]
        call(*pip, *LIBRARIES)
        sys.path.insert(0, str(work / "lib"))
        files = {what: unpack(package, work) / path for what, (package, path) in SOURCES.items()}
        sources = write_sources(files, out / "src")
    encode(programs, sources, out)


if __name__ == "__main__":
    main()
