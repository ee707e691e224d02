"""Decoding from Python, beside the Rust API, imagecodecs, and Pillow's and pydicom's own ways."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

from harness import ROOT, WORK, Bench, call
from report import Cell, Ratio, Table, ratio

CAPTION = "Bytes to pixels on one thread, in CPU ms."
Times = dict[str, float]


def install() -> Path:
    """The interpreter of an environment with this checkout's package, and the peers."""
    folder = WORK / "python"
    call(sys.executable, "-m", "venv", folder)
    pins = ROOT / ".ci" / "requirements.txt"
    call(folder / "bin" / "pip", "install", "--constraint", pins, f"{ROOT}[test]")
    return folder / "bin" / "python"


def measure(bench: Bench, python: Path, file: Path) -> Times:
    def in_python(*groups: str) -> dict[str, float | str]:
        script = ROOT / "python" / "benchmark.py"
        # OpenBLAS's threads spin for a while after NumPy is imported, and CPU time counts them.
        env = {"OPENBLAS_NUM_THREADS": "1"}
        return dict(json.loads(call(python, script, bench.rounds, file, *groups, env=env)))

    runs = [in_python("imagecodecs", "Pillow", "pydicom")]
    # The two are in different processes, so they take turns.
    for _ in range(3):
        runs += [in_python("alone"), {"Rust": bench.race(file, peers=False).cell("wavelane")}]
    times: Times = {}
    for name, time in (item for run in runs for item in run.items()):
        if isinstance(time, str):
            bench.failures.append(f"{file.name}: {name} {time}")
        else:
            times[name] = min(time, times.get(name, time))
    if peers := [time for name, time in times.items() if name.startswith("imagecodecs")]:
        times["imagecodecs"] = min(peers)
    return times


def run(bench: Bench) -> Iterator[Table]:
    python = install()
    yield from tables(
        {it.stem: measure(bench, python, it) for it in sorted(bench.corpus.glob("*.*"))}
    )


def tables(files: dict[str, Times]) -> Iterator[Table]:
    def table(title: str, caption: str, columns: dict[str, str | tuple[str, str]]) -> Table:
        """A column is a time, or the ratio of two."""
        table = Table(title, f"{CAPTION} {caption}", ["File", *columns])
        for kind in ["classic", "ht"]:
            rows = [
                [stem, *(cell(times, column) for column in columns.values())]
                for stem, times in files.items()
                if f"-{kind}-" in stem
            ]
            means = [mean(column) for column in [*zip(*rows)][1:]]
            table.rows += [*rows, [f"Geometric mean, {kind}", *means]]
        return table

    yield table(
        "Python",
        "The Rust API reuses its output, as `out=` does. For HT, imagecodecs' faster decoder counts.",
        {
            "Rust": "Rust",
            "With `out=`": "out",
            "`decode`": "decode",
            "imagecodecs": "imagecodecs",
            "Speed-up": ("imagecodecs", "decode"),
        },
    )
    yield table(
        "Pillow and pydicom",
        "pydicom's own decoder is pylibjpeg-openjpeg.",
        {
            "Pillow": "Pillow",
            "With wavelane": "Pillow with wavelane",
            "Speed-up": ("Pillow", "Pillow with wavelane"),
            "pydicom": "pydicom",
            "With wavelane ": "pydicom with wavelane",
            "Speed-up ": ("pydicom", "pydicom with wavelane"),
        },
    )


def cell(times: Times, column: str | tuple[str, str]) -> Cell:
    return times.get(column) if isinstance(column, str) else ratio(*map(times.get, column))


def mean(cells: tuple[Cell, ...]) -> Cell:
    ratios = [cell for cell in cells if isinstance(cell, Ratio)]
    return Ratio(geometric_mean(ratios)) if len(ratios) == len(cells) else None
