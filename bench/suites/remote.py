"""An overview and a window of a satellite-sized image, from nginx with 50 ms added to each request."""

import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from harness import WORK, Bench, call, once
from nginx import serve
from report import Table

SIDE = 10980
JOBS = {"687 x 687 overview": "--reduce 4", "512 x 512 window": "--region 4900,4900,512,512"}


def run(bench: Bench) -> Iterator[Table]:
    def make(folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        _, size, top, samples = (bench.corpus / "src/xray.pgm").read_bytes().split(b"\n", 3)
        width, height = map(int, size.split())
        picture = folder / "scene.pgm"
        with picture.open("wb") as out:
            out.write(b"P5\n%d %d\n%s\n" % (SIDE, SIDE, top))
            for y in range(SIDE):
                start = y % height * 2 * width
                out.write((samples[start : start + 2 * width] * (SIDE // width + 1))[: 2 * SIDE])
        for name, markers in [("TLM-and-PLT", "-TLM -PLT"), ("TLM", "-TLM"), ("none", "")]:
            options = f"-t 1024,1024 -n 5 -c [256,256] -threads ALL_CPUS {markers}".split()
            files = ["-i", picture, "-o", folder / f"{name}.jp2"]
            call(bench.peers / "bin/opj_compress", *files, *options)
        picture.unlink()

    folder = once("remote", make)
    header = ["Markers", "Job", "ms", "Requests", "Round trips", "% of the bytes"]
    table = Table("Remote files", "The whole command, on one thread.", header)
    with serve(folder) as server:
        for file in sorted(folder.iterdir()):
            url, markers = f"{server.http}/slow/{file.name}", file.stem.replace("-", " ")
            for job, options in JOBS.items():
                out = WORK / "remote.pgm"
                command = ["decode", "-o", out, "--force", "--threads", 1, *options.split()]
                call(bench.wavelane, *command, file)
                expected, start = out.read_bytes(), time.perf_counter()
                call(bench.wavelane, *command, url)
                took, traffic = 1000 * (time.perf_counter() - start), server.traffic()
                if out.read_bytes() != expected:
                    bench.failures.append(f"{job} of {url}")
                share = 100 * traffic.bytes / file.stat().st_size
                counts = [str(traffic.requests), str(traffic.round_trips)]
                table.rows.append([markers, job, took, *counts, share])
        start = time.perf_counter()
        urllib.request.urlretrieve(url, WORK / "remote.jp2")
        took = 1000 * (time.perf_counter() - start)
        table.rows.append(["", f"Downloading {file.stat().st_size >> 20} MiB", took, "1", "1", 100])
    yield table
