"""Encoding and transcoding from file to file, beside opj_compress and ojph_compress."""

import math
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from corpus import find_step
from harness import WORK, Bench, call
from report import Cell, Ratio, Table
from suites.command import KEEP_MEMORY, least, peak_megabytes

# Each picture, and the ratio at which it is coded with loss.
RATIOS = {"photo": 12, "cinema2k": 8, "large": 20, "archive": 12, "xray": 12, "ct": 12, "slide": 10}


@dataclass
class Coder:
    """A block coder, and the peer that has it."""

    name: str
    peer: str
    program: str
    lossless: str
    flags: list[str]


CLASSIC = Coder("Classic", "OpenJPEG", "opj_compress", "", [])
HT = Coder("HT", "OpenJPH", "ojph_compress", "-reversible true", ["--ht"])


class Encodings:
    """The jobs of one run, which write into one folder."""

    def __init__(self, bench: Bench, folder: Path) -> None:
        self.bench, self.folder = bench, folder
        self.mine, self.second, self.other = (folder / f"{name}.j2c" for name in "abc")
        self.lossy_sizes: dict[str, int] = {}

    def source(self, picture: str) -> Path:
        return next((self.bench.corpus / "src").glob(f"{picture}.*"))

    def command(self, *words: object, threads: int = 1) -> list[object]:
        return [self.bench.wavelane, *words, "--threads", threads, "--quiet", "--force"]

    def ours(self, *words: object, threads: int = 1) -> Callable[[], object]:
        return partial(call, *self.command(*words, threads=threads))

    def peer(self, coder: Coder, picture: str, options: str) -> list[object]:
        files = ["-i", self.source(picture), "-o", self.other]
        return [self.bench.peers / "bin" / coder.program, *files, *options.split()]

    def race(self, coder: Coder, picture: str, mine: list[object], theirs: str) -> list[Cell]:
        """Our ms, the peer's, the speed-up, and the gain from a second thread."""
        words = ["encode", self.source(picture), *coder.flags, *mine, "-o"]
        jobs: dict[Path, Callable[[], object]] = {
            self.mine: self.ours(*words, self.mine),
            self.second: self.ours(*words, self.second, threads=2),
            self.other: partial(call, *self.peer(coder, picture, theirs), env=KEEP_MEMORY),
        }
        one, two, peer = least(self.bench, jobs, time.perf_counter)
        if self.mine.read_bytes() != self.second.read_bytes():
            self.bench.failures.append(f"{picture}, {coder.name}: two threads give other bytes")
        return [one, peer, Ratio(peer / one), Ratio(one / two)]

    def psnr(self, picture: str, file: Path) -> float:
        """As OpenJPEG decodes it, over all samples."""
        import numpy as np

        source = self.source(picture)
        out = self.folder / f"decoded{source.suffix}"
        call(self.bench.peers / "bin" / "opj_decompress", "-i", file, "-o", out)
        original = source.read_bytes()
        *_, peak, samples = original.split(b"\n", 3)
        kind = ">u2" if int(peak) > 255 else "u1"
        a, b = (np.frombuffer(data[-len(samples) :], kind) for data in [samples, out.read_bytes()])
        error = float(np.mean(np.square(a.astype(np.float32) - b), dtype=np.float64))
        return 10 * math.log10(int(peak) ** 2 / error) if error else math.inf

    def lossless(self, coder: Coder) -> Table:
        header = ["Picture", "ms", coder.peer, "Speed-up", "2 threads", "kB", "Against theirs"]
        table = Table(f"{coder.name} encoding, lossless", "Whole process, wall clock.", header)
        for picture in RATIOS:
            times = self.race(coder, picture, [], coder.lossless)
            if self.psnr(picture, self.mine) != math.inf:
                self.bench.failures.append(f"{picture}, {coder.name}: not lossless")
            size, theirs = self.mine.stat().st_size, self.other.stat().st_size
            table.rows.append([picture, *times, size / 1e3, f"{size / theirs - 1:+.2%}"])
        return summed_up(table)

    def lossy_options(self, coder: Coder, picture: str) -> str:
        """Has the peer write its file at the picture's ratio, and returns how."""

        def write(options: str) -> int:
            call(*self.peer(coder, picture, options))
            return self.other.stat().st_size

        options = f"-I -r {RATIOS[picture]}"
        if coder is CLASSIC:
            self.lossy_sizes[picture] = write(options)
            return options
        return "-qstep " + find_step(lambda it: write(f"-qstep {it}"), self.lossy_sizes[picture])

    def lossy(self, coder: Coder) -> Table:
        caption = "Whole process, wall clock. wavelane's `--bytes` is the size of the peer's file."
        header = ["Picture", "ms", coder.peer, "Speed-up", "2 threads", "Budget used", "PSNR, dB"]
        table = Table(f"{coder.name} encoding, lossy", caption, [*header, "Against theirs"])
        for picture in RATIOS:
            options, budget = self.lossy_options(coder, picture), self.other.stat().st_size
            times = self.race(coder, picture, ["--bytes", budget], options)
            used = self.mine.stat().st_size / budget
            if used > 1:
                self.bench.failures.append(f"{picture}, {coder.name}: over its budget")
            psnr, theirs = self.psnr(picture, self.mine), self.psnr(picture, self.other)
            quality = [f"{used:.2%}", f"{psnr:.2f}", f"{psnr - theirs:+.2f}"]
            table.rows.append([picture, *times, *quality])
        return summed_up(table)

    def transcoding(self) -> Table:
        caption = (
            "Whole process on one thread, in wall-clock ms. The other way is to decode to PNM and "
            "encode that as HT: without loss, or else at the transcoded size."
        )
        header = ["File", "Transcode", "Decode", "Encode", "Speed-up", "Size against the source"]
        table = Table("Transcoding classic to HT", caption, header)
        plain, again = self.folder / "plain.pnm", self.folder / "again.pnm"
        for file in sorted(self.bench.corpus.glob("*-classic-*")):
            transcode = self.ours("transcode", file, "-o", self.mine, "--to", "ht")
            transcode()
            size = self.mine.stat().st_size
            rate = ["--bytes", size] if "lossy" in file.name else []
            jobs = {
                self.mine: transcode,
                plain: self.ours("decode", file, "-o", plain),
                self.second: self.ours("encode", plain, "-o", self.second, "--ht", *rate),
            }
            times = least(self.bench, jobs, time.perf_counter)
            self.ours("decode", self.mine, "-o", again)()
            if again.read_bytes() != plain.read_bytes():
                self.bench.failures.append(f"{file.name}: transcoding changed the pixels")
            growth = f"{size / file.stat().st_size - 1:+.1%}"
            table.rows.append([file.stem, *times, Ratio(sum(times[1:]) / times[0]), growth])
        return table

    def memory(self) -> Table:
        caption = "The 20-megapixel picture without loss, on one thread, in MB resident."
        header = ["Coder", "Output", "wavelane", "With `--memory-limit 20M`", "Peer"]
        table = Table("Peak memory of encoding", caption, header)
        for coder in [CLASSIC, HT]:
            words = ["encode", self.source("large"), *coder.flags, "-o"]
            commands = [
                self.command(*words, self.mine),
                self.command(*words, self.second, "--memory-limit", "20M"),
                self.peer(coder, "large", coder.lossless),
            ]
            peaks = [peak_megabytes(command, self.folder) for command in commands]
            if self.mine.read_bytes() != self.second.read_bytes():
                self.bench.failures.append(f"{coder.name}: a memory limit gives other bytes")
            table.rows.append([coder.name, self.mine.stat().st_size / 1e6, *peaks])
        return table


def summed_up(table: Table) -> Table:
    """Adds the geometric means of the two ratios."""
    speed, threads = ([float(row[column] or 0) for row in table.rows] for column in (3, 4))
    means = [Ratio(statistics.geometric_mean(values)) for values in (speed, threads)]
    table.rows.append(["Geometric mean", None, None, *means, *[None] * (len(table.header) - 5)])
    return table


def run(bench: Bench) -> Iterator[Table]:
    WORK.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=WORK) as name:
        encodings = Encodings(bench, Path(name))
        for coder in [CLASSIC, HT]:
            yield encodings.lossless(coder)
            yield encodings.lossy(coder)
        yield encodings.transcoding()
        yield encodings.memory()
