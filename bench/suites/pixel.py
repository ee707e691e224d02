"""Pixel conversion beside babl, libyuv, the `yuv` crate and memcpy, and decoding to formats."""

import subprocess
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from harness import ROOT, WORK, Bench, call, cargo_build
from report import Cell, Table, ratio

PACKAGES = ["libbabl-dev", "libyuv-dev"]
# The largest error, in codes, of a peer that counts as equally accurate.
ACCURATE = 0.75
# By contender: Mpixel/s and the largest error.
Race = dict[str, tuple[float, float]]


def build_peers() -> Path:
    if subprocess.run(["dpkg", "-s", *PACKAGES], capture_output=True, check=False).returncode:
        raise SystemExit(f"The pixel suite needs: apt-get install {' '.join(PACKAGES)}")
    WORK.mkdir(parents=True, exist_ok=True)
    library, source = WORK / "libpixelpeers.so", ROOT / "bench" / "pixel_peers.c"
    babl = call("pkg-config", "--cflags", "--libs", "babl").split()
    call("cc", "-O2", "-shared", "-fPIC", "-o", library, source, *babl, "-lyuv")
    return library


def conversions(kind: str, races: dict[tuple[str, ...], Race], bench: Bench) -> Table:
    titles = {
        "curve": "Conversions with a transfer curve",
        "plain": "Other conversions",
        "video": "RGB and 4:2:0",
        "move": "Moving bytes",
    }
    caption = "One thread, in Mpixel/s. memcpy reads and writes as many bytes in all."
    peers = ["babl"] if kind in ("curve", "plain") else ["libyuv", "yuv"]
    own = ["wavelane"]
    if kind == "video":
        own, peers = ["wavelane", "left"], [*peers, "yuv, precise"]
        caption += (
            " Chroma is centred, but for our `left`. In brackets is the largest error in codes;"
            f" only peers within {ACCURATE} are compared."
        )
    header = ["Conversion", "Size", *own, *peers, "memcpy"]
    header += ["Against the fastest peer", "Against memcpy"]
    table = Table(titles[kind], caption, header)
    for (_, source, target, size), race in (it for it in races.items() if it[0][0] == kind):
        is_float = target.endswith("f")
        for name, (_, error) in race.items():
            limit = (
                (1e-6 if is_float else 0.6) if name == "wavelane" else (1e-3 if is_float else 64)
            )
            if error > limit:
                bench.failures.append(f"{name} is {error} off from {source} to {target}")
        cells: list[Cell] = [f"{source} to {target}", size]
        for name in [*own, *peers, "memcpy"]:
            speed, error = race.get(name, (None, 0))
            cells.append(f"{speed:.0f} ({error:.2f})" if kind == "video" and error else speed)
        rivals = [race[peer] for peer in peers if peer in race]
        speeds = [speed for speed, error in rivals if kind != "video" or error <= ACCURATE]
        limits = [max(speeds, default=None), race["memcpy"][0]]
        table.rows.append([*cells, *(ratio(race["wavelane"][0], limit) for limit in limits)])
    return table


def decoding(timer: Path, races: dict[tuple[str, ...], Race], bench: Bench) -> Table:
    caption = "One thread, in ms. The conversion is timed alone, from srgb8 at 256 x 256."
    header = ["File", "Format", "To srgb8", "Conversion", "Their sum", "To the format"]
    table = Table("Decoding to a format", caption, header)
    for stem in ["photo-ht-lossless", "photo-classic-lossy"]:
        output = call(
            timer, "--formats", "--rounds", bench.rounds, "--seconds", 3, bench.corpus_file(stem)
        )
        (_, pixels, plain), *others = (line.split("\t") for line in output.splitlines())
        for name, _, time in others:
            race = races["video" if name == "nv12" else "curve", "srgb8", name, "256 x 256"]
            alone = int(pixels) / race.get("left", race["wavelane"])[0] / 1e3
            table.rows.append([stem, name, float(plain), alone, float(plain) + alone, float(time)])
    return table


def run(bench: Bench) -> Iterator[Table]:
    timer = cargo_build("wavelane-bench", "--bin", "wavelane-bench", "--features", "yuv")
    output = call(timer, "--pixel", build_peers(), "--rounds", bench.rounds, "--seconds", 0.3)
    races: dict[tuple[str, ...], Race] = defaultdict(dict)
    for line in output.splitlines():
        *case, name, speed, error = line.split("\t")
        races[tuple(case)][name] = (float(speed), float(error))
    for kind in ["curve", "plain", "video", "move"]:
        yield conversions(kind, races, bench)

    caption = "Of all pairs of named formats. One thread, 256 x 256."
    slowest = Table("The slowest conversions", caption, ["Conversion", "Mpixel/s"])
    for (kind, source, target, _), race in races.items():
        if kind == "slowest":
            slowest.rows.append([f"{source} to {target}", race["wavelane"][0]])
    yield slowest
    yield decoding(timer, races, bench)
