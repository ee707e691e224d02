"""The command line from file to file, beside opj_decompress and ojph_expand: time and memory."""

import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from harness import CORES, WORK, Bench, call, once
from report import Cell, Table, ratio

FILES = ["photo-classic-lossless", "large-classic-lossy", "photo-ht-lossless", "large-ht-lossy"]
# The peers are fastest when glibc keeps freed memory. wavelane runs as it is installed.
KEEP_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(2**31), "MALLOC_MMAP_MAX_": "0"}
STRIP_WIDTH = 1500


def run(bench: Bench) -> Iterator[Table]:
    WORK.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=WORK) as name:
        folder = Path(name)
        yield to_ppm(bench, folder)
        yield compressed(bench, folder)
        yield memory(bench, folder)


def ours(bench: Bench, file: Path, out: Path, threads: int = 1) -> list[object]:
    return [bench.wavelane, "decode", file, "-o", out, "--threads", threads, "--quiet"]


def theirs(bench: Bench, file: Path, out: Path) -> list[object]:
    program = "ojph_expand" if "-ht-" in file.name else "opj_decompress"
    return [bench.peers / "bin" / program, "-i", file, "-o", out]


def accepted(bench: Bench, files: Iterable[Path], table: Table) -> Iterator[Path]:
    """The files that wavelane decodes. The others get a row that says so."""
    for file in files:
        command: list[str | Path] = [bench.wavelane, "decode", file, "-o", "-", "--quiet"]
        if subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode:
            table.rows.append([file.stem, "refused", *[None] * (len(table.header) - 2)])
        else:
            yield file


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return children.ru_utime + children.ru_stime


def least(
    bench: Bench, jobs: dict[Path, Callable[[], object]], clock: Callable[[], float]
) -> list[float]:
    """The least time in ms of jobs that take turns, each of which writes its file afresh."""
    times: dict[Path, list[float]] = {out: [] for out in jobs}
    for _ in range(bench.rounds):
        for out, job in jobs.items():
            if min(times[out], default=0) > 5000:
                continue  # One run of so slow a job says enough.
            out.unlink(missing_ok=True)
            start = clock()
            job()
            times[out].append((clock() - start) * 1e3)
    return [min(values) for values in times.values()]


def read_ppm(path: Path) -> tuple[int, int, bytes]:
    """The width, height and samples of an 8-bit PPM file."""
    data = path.read_bytes()
    header = b" ".join(line for line in data[:200].split(b"\n") if not line.startswith(b"#"))
    width, height = map(int, header.split()[1:3])
    return width, height, data[-3 * width * height :]


def agree(a: Path, b: Path, lossless: bool) -> bool:
    """Whether two PPM files are equal; if lossy, within one code at every 101st sample."""
    first, second = read_ppm(a), read_ppm(b)
    if lossless or first[:2] != second[:2]:
        return first == second
    return all(abs(x - y) <= 1 for x, y in zip(first[2][::101], second[2][::101], strict=True))


def write_cost(bench: Bench, model: Path) -> float:
    """The CPU ms that it takes to write as many bytes as `model` has, from a warm buffer."""
    out, size, chunk = model.with_name("written"), model.stat().st_size, os.urandom(1 << 20)

    def write() -> None:
        with out.open("wb", buffering=0) as file:
            file.writelines(chunk[: size - start] for start in range(0, size, len(chunk)))

    return least(bench, {out: write}, time.process_time)[0]


def to_ppm(bench: Bench, folder: Path) -> Table:
    caption = (
        "One thread, in CPU ms. The overhead is what the command costs beyond the write, as a "
        "share of decoding in memory. The peer is `opj_decompress`, or `ojph_expand` for HT."
    )
    header = ["File", "In memory", "The write", "Command", "Overhead", "Peer", "Speed-up"]
    table = Table("Command line to PPM", caption, header)
    a, b = folder / "ours.ppm", folder / "theirs.ppm"
    for file in accepted(bench, map(bench.corpus_file, FILES), table):
        jobs: dict[Path, Callable[[], object]] = {
            a: partial(call, *ours(bench, file, a)),
            b: partial(call, *theirs(bench, file, b), env=KEEP_MEMORY),
        }
        command, peer = least(bench, jobs, cpu_seconds)
        if not agree(a, b, "lossless" in file.name):
            bench.failures.append(f"{file.name}: the PPM file differs from the peer's")
        decode, write = bench.race(file, peers=False).time("wavelane"), write_cost(bench, a)
        overhead = f"{(command - write) / decode - 1:+.0%}" if decode else None
        table.rows.append([file.stem, decode, write, command, overhead, peer, ratio(peer, command)])
    return table


def compressed(bench: Bench, folder: Path) -> Table:
    caption = "Wall-clock ms, and the output's size in MB. `opj_decompress` does not compress TIFF."
    header = ["Job", "1 thread", f"{CORES} threads", "Size", f"OpenJPEG, {CORES} threads", "Size"]
    table = Table("Command line to PNG and TIFF", caption, header)
    for file in accepted(bench, map(bench.corpus_file, FILES[:2]), table):
        for kind in ["ppm", "png", "tif"]:
            a, b, c = (folder / f"{name}.{kind}" for name in "abc")
            jobs: dict[Path, Callable[[], object]] = {
                a: partial(call, *ours(bench, file, a)),
                b: partial(call, *ours(bench, file, b, CORES)),
                c: partial(call, *theirs(bench, file, c), "-threads", CORES, env=KEEP_MEMORY),
            }
            one, many, peer = least(bench, jobs, time.perf_counter)
            size, peer_size = (out.stat().st_size / 1e6 for out in (b, c))
            table.rows.append([f"{file.stem} to {kind.upper()}", one, many, size, peer, peer_size])
    return table


def peak_megabytes(command: list[object], folder: Path) -> float:
    # A child of this process would start from this process's peak; one of `time` does not.
    call("time", "-f", "%M", "-o", folder / "peak", *command)
    return int((folder / "peak").read_text()) * 1024 / 1e6


def memory(bench: Bench, folder: Path) -> Table:
    def make_strips(strips: Path) -> None:
        strips.mkdir(exist_ok=True)
        width, height, samples = read_ppm(bench.corpus / "src/large.ppm")
        starts = range(0, len(samples), 3 * width)
        rows = b"".join(samples[start : start + 3 * STRIP_WIDTH] for start in starts)
        for copies in [1, 10]:
            source, size = folder / "strip.ppm", f"{STRIP_WIDTH}x{height * copies}"
            source.write_bytes(
                f"P6\n{STRIP_WIDTH} {height * copies}\n255\n".encode() + rows * copies
            )
            for program, name, options in [
                ("opj_compress", f"classic-{size}.j2k", "-I -r 20 -p RPCL -c [256,256] -PLT"),
                (
                    "ojph_compress",
                    f"ht-{size}.j2c",
                    "-qstep 0.02 -prog_order RPCL -precincts {256,256}",
                ),
            ]:
                files = ["-i", source, "-o", strips / f"strip-{name}"]
                call(bench.peers / "bin" / program, *files, *options.split())

    def peak(command: list[object]) -> float:
        out.unlink(missing_ok=True)
        return peak_megabytes(command, folder)

    caption = (
        "File to PPM file on one thread, in MB resident. The strips are the left of the large "
        "picture, once and ten times over."
    )
    table = Table("Peak memory", caption, ["File", "File size", "wavelane", "Peer"])
    out = folder / "out.ppm"
    strips = sorted(once("strips", make_strips).iterdir())
    for file in accepted(bench, sorted(bench.corpus.glob("large-*")) + strips, table):
        peaks: list[Cell] = [peak(ours(bench, file, out)), peak(theirs(bench, file, out))]
        table.rows.append([file.stem, file.stat().st_size / 1e6, *peaks])
    return table
