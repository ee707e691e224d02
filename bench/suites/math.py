"""Exact math on slices, beside SLEEF, glibc, Rust's `%` and the bare instructions."""

import platform
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from harness import ROOT, WORK, Bench, call, once
from report import Cell, Table, ratio

SLEEF = "sleef=3.9.0"


def build_peers() -> Path:
    def install(prefix: Path) -> None:
        call("micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", SLEEF)

    prefix, library = once("sleef", install), WORK / "libmathpeers.so"
    flags = ["-O3", "-march=native", "-shared", "-fPIC", f"-I{prefix}/include", "-o", library]
    links = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lsleef", "-lm"]
    call("cc", *flags, ROOT / "bench" / "math_peers.c", *links)
    return library


def run(bench: Bench) -> Iterator[Table]:
    output = call(bench.timer, "--math", build_peers(), "--rounds", bench.rounds, "--seconds", 1)
    races: dict[tuple[str, str], dict[str, float | str]] = defaultdict(dict)
    for line in output.splitlines():
        function, gap, name, time, right = line.split("\t")
        races[function, gap][name] = float(time) if right == "true" else "wrong"

    caption = (
        "One thread, in CPU ns for an element, by the gap between the operands' exponents. "
        f"The peers are SLEEF {SLEEF.partition('=')[2]}, {' '.join(platform.libc_ver())}, "
        "Rust's `%` and a loop of the bare instruction."
    )
    peers = ["SLEEF", "glibc", "Rust", "hardware"]
    header = ["Function", "Gap", "wavelane", *peers, "Against the fastest"]
    table = Table("Exact math", caption, header)
    for (function, gap), race in races.items():
        ours, theirs = race["wavelane"], [race.get(peer) for peer in peers]
        if isinstance(ours, str):
            bench.failures.append(f"{function} at gap {gap} differs from its reference")
            continue
        fastest = min(time for time in theirs if isinstance(time, float))
        label: list[Cell] = [function, None if "hardware" in race else gap]
        table.rows.append([*label, ours, *theirs, ratio(fastest, ours)])
    yield table
