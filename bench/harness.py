"""What the suites share: the peers, the corpus and wavelane's programs, each made on first use."""

import json
import os
import platform
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "target" / "bench"
PEERS = ["openjpeg=2.5.4", "openjph=0.31.0"]
CORES = os.cpu_count() or 1


def call(*command: object, cwd: Path | None = None, env: dict[str, str] | None = None) -> str:
    """Run a program and return its output. If it fails, so does the benchmark."""
    words = [str(word) for word in command]
    environment = os.environ | (env or {})
    done = subprocess.run(
        words, cwd=cwd, env=environment, capture_output=True, text=True, check=False
    )
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def once(name: str, make: Callable[[Path], object]) -> Path:
    """A folder under target/bench that `make` fills, unless an earlier run finished that."""
    folder, stamp = WORK / name, WORK / f"{name}.done"
    if not (folder.exists() and stamp.exists()):
        print(f"making {folder}", file=sys.stderr)
        WORK.mkdir(parents=True, exist_ok=True)
        make(folder)
        stamp.touch()
    return folder


def cargo_build(package: str, *target: str) -> Path:
    """Build a release program, such as `("wavelane-cli", "--bin", "wavelane")`; return its path."""
    command = [
        "cargo",
        "build",
        "--release",
        "--locked",
        "--message-format=json-render-diagnostics",
    ]
    lines = call(*command, "-p", package, *target, cwd=ROOT).splitlines()
    programs = [json.loads(line).get("executable") for line in lines]
    return Path([program for program in programs if program][-1])


def machine() -> str:
    """One line on the processor and compiler."""
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    compiler = " ".join(call("rustc", "--version").split()[:2])
    return f"{model[1] if model else platform.machine()}, {CORES} cores, {compiler}."


@dataclass
class Bench:
    """One run of the benchmark."""

    rounds: int
    files: list[Path]
    given_peers: Path | None
    given_corpus: Path | None
    failures: list[str] = field(default_factory=list)
    """Suites add a line for each wrong output; any makes the run fail."""

    @cached_property
    def peers(self) -> Path:
        """The prefix that holds OpenJPEG and OpenJPH."""

        def install(prefix: Path) -> None:
            call("micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", *PEERS)

        return (self.given_peers or once("peers", install)).resolve()

    @cached_property
    def corpus(self) -> Path:
        """The folder of the 14 benchmark files. Their pictures are in its `src`."""

        def build(folder: Path) -> None:
            call(sys.executable, ROOT / "bench" / "corpus.py", self.peers / "bin", folder)

        return (self.given_corpus or once("corpus", build)).resolve()

    @cached_property
    def shim(self) -> Path:
        """The library through which `wavelane-bench` calls the peers."""
        library, include, lib = WORK / "libpeers.so", self.peers / "include", self.peers / "lib"
        WORK.mkdir(parents=True, exist_ok=True)
        flags = ["-std=c++20", "-O3", "-march=native", "-shared", "-fPIC", "-o", library]
        includes = [f"-I{folder}" for folder in [include, *include.glob("openjpeg-*")]]
        links = [f"-L{lib}", f"-Wl,-rpath,{lib}", "-lopenjp2", "-lopenjph"]
        call("c++", *flags, *includes, ROOT / "bench" / "peers.cpp", *links)
        return library

    @cached_property
    def timer(self) -> Path:
        """The `wavelane-bench` program."""
        return cargo_build("wavelane-bench", "--bin", "wavelane-bench")

    @cached_property
    def wavelane(self) -> Path:
        """The `wavelane` command."""
        return cargo_build("wavelane-cli", "--bin", "wavelane")

    def corpus_file(self, stem: str) -> Path:
        return next(self.corpus.glob(f"{stem}.*"))

    def race(self, file: Path, *options: object, peers: bool = True) -> "Race":
        """Time the decoders on one file in memory; `options` go to `wavelane-bench`."""
        command = [self.timer, "--tsv", "--rounds", self.rounds, "--seconds", 1, *options]
        command += ["--peers", self.shim] if peers else []
        words = [str(word) for word in [*command, file.resolve()]]
        done = subprocess.run(words, capture_output=True, text=True, check=False)
        race = Race()
        for line in done.stdout.splitlines():
            _, decoder, threads, time, remark = line.split("\t")
            if remark:
                race.remarks[decoder, int(threads)] = remark
            else:
                race.times[decoder, int(threads)] = float(time)
        if done.returncode:
            self.failures.append(f"{' '.join(words)}: {done.stderr or race.remarks}")
        return race


@dataclass
class Race:
    """By decoder and thread count: milliseconds, or else `refused` or how far its pixels differ."""

    times: dict[tuple[str, int], float] = field(default_factory=dict)
    remarks: dict[tuple[str, int], str] = field(default_factory=dict)

    def time(self, decoder: str, threads: int = 1) -> float | None:
        return self.times.get((decoder, threads))

    def cell(self, decoder: str, threads: int = 1) -> float | str:
        return self.time(decoder, threads) or self.remarks.get((decoder, threads), "failed")
