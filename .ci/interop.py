"""interop.py WAVELANE: the checks of .ci/interop, which puts the other programs on PATH."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import tifffile
from jpylyzer import jpylyzer  # type: ignore[import-untyped]
from PIL import Image, ImageCms

Planes = npt.NDArray[np.int64]
Check = tuple[str, Callable[[], None]]

WAVELANE = sys.argv[1]
SAMPLE = Path(__file__).resolve().parent.parent / "samples" / "astronaut.jp2"
GEOTIFF = [
    (33550, "d", 3, (10, 10, 0)),
    (33922, "d", 6, (0, 0, 0, 500000, 4000000, 0)),
    (34735, "H", 8, (1, 1, 0, 1, 3072, 0, 1, 32633)),
]
EITHER_CODER = [
    "",
    "--levels 0",
    "--tile 39x53 --levels 4",
    "--block 4x1024 --precincts none --progression LRCP --no-tlm --no-plt",
    "--block 32 --precincts 32,64,128x64 --progression PCRL --sop --eph",
    "--tile 256 --progression RLCP --tile-parts resolution --block-style causal",
    "--progression CPRL --tile-parts component --component-transform false",
    "--ratio 12",
    "--psnr 40 --tile 200",
    "--preset archive",
    "--preset geo",
]
CLASSIC = [
    "--block-style bypass --layers 5 --progression LRCP --tile-parts layer",
    "--block-style reset,terminate,predictable,segmentation",
    "--block-style bypass,terminate --bytes 30K --layers 3",
    "--preset cinema2k",
    "--preset cinema4k --fps 30",
]
TIFFCP = ["-c none -r 7", "-c lzw:2 -B", "-c zip -t -w 48 -l 32", "-c packbits -8", "-c zstd:2"]


def run(program: str, arguments: str) -> None:
    done = subprocess.run(
        [program, *arguments.split()], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, f"{program} {arguments}: {done.stderr}"
    if program.startswith("o"):
        complaints = (done.stdout + done.stderr).lower()
        assert "warning" not in complaints and "error" not in complaints, complaints


def ours(file: str) -> Planes:
    run(WAVELANE, f"decode {file} -o ours.npy --components-as-coded --force")
    return planes(np.load("ours.npy"))


def planes(pixels: npt.ArrayLike) -> Planes:
    return np.moveaxis(np.atleast_3d(pixels), 2, 0).astype(np.int64)


def read_pgx(path: Path) -> Planes:
    header, samples = path.read_bytes().split(b"\n", 1)
    width, height = map(int, header.split()[-2:])
    kind = f">{'i' if b'-' in header else 'u'}{len(samples) // (width * height)}"
    return np.frombuffer(samples, kind).reshape(height, width).astype(np.int64)


def openjpeg(file: str, like: Planes) -> Planes:
    run("opj_decompress", f"-i {file} -o theirs.pgx")
    return np.stack([read_pgx(Path(f"theirs_{index}.pgx")) for index in range(len(like))])


def openjph(file: str, like: Planes) -> Planes:
    name = "theirs.raw" if like.min() < 0 else "theirs.ppm" if len(like) == 3 else "theirs.pgm"
    run("ojph_expand", f"-i {file} -o {name}")
    kind = np.dtype("<i2" if like.min() < 0 else ">u2" if like.max() > 255 else "u1")
    samples = np.frombuffer(Path(name).read_bytes()[-like.size * kind.itemsize :], kind)
    return planes(samples.reshape(*like.shape[1:], -1))


def judge(file: str, expected: Planes, is_exact: bool) -> None:
    """The peers must give `expected`: exactly, or for the 9/7 wavelet within one code."""
    is_ht, kind = file.endswith((".jph", ".jhc")), file[-3:].replace("j2k", "j2c")
    for peer in [openjpeg, openjph] if is_ht and len(expected) in (1, 3) else [openjpeg]:
        error = np.abs(peer(file, expected) - expected).max()
        # OpenJPEG's 9/7 high-pass gain is 3.3e-5 too small in each direction, which shows in deep samples.
        drift = 2 * 3.3e-5 * np.ptp(expected) if peer is openjpeg else 0
        assert error <= (0 if is_exact else 1 + drift), f"{peer.__name__} is off by {error}"
    report = jpylyzer.checkOneFile(file, kind)
    faults = [test.tag for test in report.find("tests").iter() if test.text == "False"]
    assert report.findtext("isValid") == "True", f"jpylyzer: {faults}"


def encode(source: str, pixels: Planes, file: str, options: str) -> None:
    run(WAVELANE, f"encode {source} -o {file} --force {options}")
    is_lossy = any(word in options for word in ["--ratio", "--bytes", "--psnr", "cinema"])
    judge(file, ours(file) if is_lossy else pixels, not is_lossy)


def transcode(program: str, options: str, names: list[str]) -> None:
    run(program, f"-i photo.ppm -o {names[0]} {options}")
    pixels = ours(names[0])
    theirs = openjpeg(names[0], pixels)
    for source, file in pairwise(names):
        coder = "ht" if file.endswith((".jph", ".jhc")) else "classic"
        run(WAVELANE, f"transcode {source} -o {file} --to {coder} --force")
        assert (ours(file) == pixels).all(), f"{file} has other pixels"
        assert (openjpeg(file, pixels) == theirs).all(), f"OpenJPEG sees a change in {file}"
        judge(file, pixels, "-I" not in options and "-qstep" not in options)


def read_tiff(source: str, options: str, pixels: Planes) -> None:
    run("tiffcp", f"{options} {source} copy.tif")
    run(WAVELANE, "encode copy.tif -o copy.jph --force")
    if "jpeg" in options:
        # JPEG decoders differ in their inverse DCT and in how they enlarge chroma.
        error = np.abs(ours("copy.jph") - planes(np.asarray(Image.open("copy.tif")))).mean()
        assert error < 0.5, f"off by {error} on average"
    else:
        assert (ours("copy.jph") == pixels).all(), "other pixels"


def pictures() -> dict[str, Planes]:
    """Writes the sources, of odd sizes, and returns the samples of each."""
    run(WAVELANE, f"decode {SAMPLE} -o photo.ppm --region 100,0,331,293")
    photo = np.asarray(Image.open("photo.ppm"))
    noise = np.random.default_rng(7).integers(0, 256, (*photo.shape[:2], 13), np.uint16)
    bands = photo[..., :1] * np.uint16(255) + noise
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    tags: list[Any] = [*GEOTIFF, (700, "B", 4, b"<x/>"), (271, "s", 0, "Maker")]
    sources = {
        "photo.tif": photo,
        "gray.tif": bands[..., 0],
        "signed.tif": (bands[..., 0] >> 3).astype(np.int16) - 4096,
        "alpha.tif": np.dstack([photo, photo[::-1, :, 0]]),
        "bands.tif": bands,
        "bilevel.tif": photo[..., 1] > 128,
    }
    for name, pixels in sources.items():
        is_rgb = name in ("photo.tif", "alpha.tif")
        tifffile.imwrite(
            name,
            pixels,
            photometric="rgb" if is_rgb else "minisblack",
            planarconfig="contig" if pixels.ndim == 3 else None,
            iccprofile=profile if is_rgb else None,
            resolution=(400, 400),
            extratags=tags,
        )
    return {name: planes(pixels) for name, pixels in sources.items()}


def checks() -> Iterator[Check]:
    sources = pictures()
    jobs = [("photo.tif", file, options) for options in EITHER_CODER for file in ["a.jp2", "a.jph"]]
    jobs += [("photo.tif", "a.jp2", options) for options in CLASSIC]
    jobs += [("photo.tif", "a.j2c", options) for options in CLASSIC[-2:]]
    for source in ["photo.tif", "signed.tif"]:
        jobs += [(source, file, "--preset dicom") for file in ["a.j2k", "a.jhc"]]
    for source in list(sources)[1:]:
        rates = [""] if source == "bilevel.tif" else ["", "--ratio 8"]
        jobs += [(source, file, rate) for rate in rates for file in ["a.jp2", "a.jph"]]
    for source, file, options in jobs:
        yield f"{source} {file} {options}", partial(encode, source, sources[source], file, options)

    there_and_back = ["b.jp2", "c.jph", "d.jp2"]
    for program, options, names in [
        ("opj_compress", "", there_and_back),
        ("opj_compress", "-r 40,20,10 -t 128,96 -SOP -EPH", there_and_back),
        ("opj_compress", "-I -r 15 -M 1 -p RPCL -c [64,64]", there_and_back),
        ("ojph_compress", "-reversible true", ["b.j2c", "c.j2k", "d.jhc"]),
        ("ojph_compress", "-qstep 0.01 -tile_size {128,128}", ["b.j2c", "c.jp2", "d.jph"]),
    ]:
        yield f"transcode {program} {options}", partial(transcode, program, options, names)

    copies = [(source, options) for source in ["photo.tif", "bands.tif"] for options in TIFFCP]
    copies += [("photo.tif", f"-p separate {options}") for options in TIFFCP]
    copies += [("photo.tif", f"-c jpeg{options}") for options in [" -r 16", ":r -r 8", " -t"]]
    copies += [("bilevel.tif", f"-c {options}") for options in ["g4", "g4 -f lsb2msb -t", "lzw"]]
    for source, options in copies:
        yield f"tiffcp {options} {source}", partial(read_tiff, source, options, sources[source])


def main() -> None:
    passed = failed = 0
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, check in checks():
            try:
                check()
                passed += 1
            except AssertionError as error:
                print(f"FAIL {name}: {error}")
                failed += 1
    print(f"{passed} passed, {failed} failed")
    sys.exit(failed > 0)


if __name__ == "__main__":
    main()
