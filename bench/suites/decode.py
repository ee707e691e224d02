"""Decoding from bytes in memory to packed pixels, beside OpenJPEG and OpenJPH."""

from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

from harness import CORES, Bench, call, once
from report import Cell, Chart, Ratio, Table, ratio

DECODERS = ["wavelane", "OpenJPEG", "OpenJPH"]
SUFFIXES = {".jp2", ".jpx", ".jpf", ".jph", ".j2k", ".j2c", ".jpc", ".jhc"}
CAPTION = "Memory to packed pixels on one thread, in CPU ms for an image."
REGION = "2500,1500,512,512"


def run(bench: Bench) -> Iterator[Table]:
    yield whole_files(bench, "classic", "Classic JPEG 2000", "OpenJPEG")
    yield whole_files(bench, "ht", "HTJ2K", "OpenJPH")
    yield small_work(bench)
    yield threads(bench)
    if bench.files:
        yield other_files(bench)


def whole_files(bench: Bench, kind: str, title: str, peer: str) -> Table:
    table = Table(title, CAPTION, ["File", "wavelane", peer, "Speed-up"])
    bars: list[tuple[str, float]] = []
    for file in sorted(bench.corpus.glob(f"*-{kind}-*")):
        race = bench.race(file)
        speed_up = ratio(race.time(peer), race.time("wavelane"))
        table.rows.append([file.stem, race.cell("wavelane"), race.cell(peer), speed_up])
        bars += [(file.stem, speed_up)] if speed_up else []
    if bars and len(bars) == len(table.rows):
        mean = Ratio(geometric_mean(speed_up for _, speed_up in bars))
        table.rows.append(["Geometric mean", None, None, mean])
        heading = f"{title}: decoding speed on one thread, against {peer}"
        table.chart = Chart(f"decode-{kind}", heading, [*bars, ("Geometric mean", mean)])
    return table


def against_fastest(bench: Bench, label: str, file: Path, *options: object) -> list[Cell]:
    race = bench.race(file, *options)
    fastest = min(filter(None, map(race.time, DECODERS[1:])), default=None)
    return [label, *map(race.cell, DECODERS), ratio(fastest, race.time("wavelane"))]


def small_work(bench: Bench) -> Table:
    def make_tiles(folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        for name, option in [("lossless", "-reversible true"), ("lossy", "-qstep 0.02")]:
            files = ["-i", bench.corpus / "src/slide.ppm", "-o", folder / f"slide-ht-{name}.j2c"]
            call(bench.peers / "bin/ojph_compress", *files, *option.split())

    caption = f"{CAPTION} OpenJPH has no regions, so it decodes the whole image."
    header = ["Job", *DECODERS, "Against the faster"]
    table = Table("Batches, regions and reductions", caption, header)
    for stem in ["ct-classic-lossless", "slide-classic-lossy", "ct-ht-lossless"]:
        file = bench.corpus_file(stem)
        table.rows.append(against_fastest(bench, f"{stem}, batch of 32", file, "--batch", 32))
    for file in sorted(once("tiles", make_tiles).iterdir()):
        table.rows.append(against_fastest(bench, f"{file.stem}, 256 x 256, alone", file))
    for file in sorted(bench.corpus.glob("large-*")):
        label = f"{file.stem}, 512 x 512 region"
        table.rows.append(against_fastest(bench, label, file, "--region", REGION))
        table.rows.append(against_fastest(bench, f"{file.stem}, reduce 3", file, "--reduce", 3))
    return table


def threads(bench: Bench) -> Table:
    counts = sorted({1, 2, CORES} | {n for n in [4, 8, 16, 32] if n < CORES})
    caption = "Single-tile images, memory to packed pixels, in wall-clock ms."
    header = ["File", "Threads", "wavelane", "Against one thread", "OpenJPEG"]
    table = Table("Threads", caption, header)
    for stem in [
        "photo-classic-lossless",
        "large-classic-lossy",
        "photo-ht-lossless",
        "large-ht-lossy",
    ]:
        race = bench.race(bench.corpus_file(stem), "--threads", ",".join(map(str, counts)))
        for n in counts:
            gain = ratio(race.time("wavelane"), race.time("wavelane", n))
            table.rows.append(
                [stem, str(n), race.cell("wavelane", n), gain, race.cell("OpenJPEG", n)]
            )
    return table


def other_files(bench: Bench) -> Table:
    caption = f"{CAPTION} Subsampled, paletted and Y'CbCr files are decoded to planes."
    table = Table("Other files", caption, ["File", *DECODERS, "Against the faster"])
    for path in bench.files:
        found = sorted(file for file in path.rglob("*") if file.suffix.lower() in SUFFIXES)
        for file in found if path.is_dir() else [path]:
            table.rows.append(against_fastest(bench, file.name, file))
    ratios = [row[-1] for row in table.rows if isinstance(row[-1], Ratio)]
    if ratios:
        label = f"Geometric mean of {len(ratios)} files"
        table.rows.append([label, None, None, None, Ratio(geometric_mean(ratios))])
    return table
