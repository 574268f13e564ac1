"""What the sections share: the corpora, timing of whole processes, and the table of results."""

import os
import resource
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from scripts.servers.postgres import Postgres

CORPORA = ("spamassassin", "trec-pilot", "newsgroups", "enron-folders")
NBSTORE = str(Path(sys.executable).with_name("nbstore"))


class Usage(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float = 0.0

    def __str__(self) -> str:
        memory = f", {self.megabytes:.0f} MB" if self.megabytes else ""
        return f"{duration(self.seconds)} (CPU {duration(self.cpu)}{memory})"


class Job(NamedTuple):
    """Shell commands: `command` is timed, and `before` prepares each run."""

    command: str
    before: str = ""


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    value = seconds * scale
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f} {unit}"


def shell(command: str) -> str:
    return subprocess.run(command, shell=True, check=True, stdout=subprocess.PIPE, text=True).stdout


def megabytes(pid: int) -> float:
    """The memory of a process and its descendants, with shared pages counted once."""
    total = 0.0
    with suppress(OSError, IndexError):
        total += (
            int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) / 1e3
        )
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(megabytes(int(child)) for child in children.read_text().split())
    return total


def measure(job: Job, *, memory: bool = False) -> Usage:
    """One run. Watching memory takes time, so such a run's times are not to be used."""
    shell(job.before)
    before, start, peak = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter(), 0.0
    with subprocess.Popen(job.command, shell=True, stdout=subprocess.DEVNULL) as process:
        while memory and process.poll() is None:
            peak = max(peak, megabytes(process.pid))
            time.sleep(0.01)
    seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, job.command)
    return Usage(seconds, sum(after[:2]) - sum(before[:2]), peak)


def median_seconds(call: Callable[[int], object], times: int) -> float:
    """The median time of `call(0)`, `call(1)` and so on, in this process."""
    spans = []
    for index in range(times):
        start = time.perf_counter()
        call(index)
        spans.append(time.perf_counter() - start)
    return statistics.median(spans)


def files_under(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


class Bench(ExitStack):
    """`archives` holds `NAME.tar.xz` for each corpus, which unpacks to `NAME/{train,test}`."""

    def __init__(self, archives: Path, runs: int) -> None:
        super().__init__()
        self._archives, self.runs = archives, runs
        self.scratch = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="nbstore-")))

    def corpus(self, name: str) -> Path:
        if not (self.scratch / name).exists():
            with tarfile.open(self._archives / f"{name}.tar.xz") as archive:
                archive.extractall(self.scratch, filter="data")
        return self.scratch / name

    @cached_property
    def mail(self) -> Path:
        """Every corpus together as `{train,test}/{ham,spam}`, a third of it under `train`."""
        root = self.scratch / "mail"
        everything = [path for name in CORPORA for path in files_under(self.corpus(name))]
        for number, path in enumerate(everything):
            category = "spam" if path.parent.name == "spam" else "ham"
            folder = root / ("test" if number % 3 else "train") / category
            folder.mkdir(parents=True, exist_ok=True)
            os.link(path, folder / f"{number:06}")
        return root

    @cached_property
    def trained(self) -> Path:
        """A SQLite store that has learned `mail/train`. Copy it before writing to it."""
        shell(f"{NBSTORE} import {self.mail}/train --db {self.scratch}/trained.db")
        return self.scratch / "trained.db"

    @cached_property
    def bogofilter_trained(self) -> Path:
        """A `bogofilter-bdb` folder that has learned `mail/train`."""
        folder = self.scratch / "trained-bogofilter"
        measure(bogofilter_learning(folder, [self.mail / "train"]))
        return folder

    @cached_property
    def postgres(self) -> Postgres:
        return self.enter_context(Postgres())

    def side_by_side(self, *jobs: Job, runs: int = 0, memory: bool = True) -> list[Usage]:
        """Each job's medians. The jobs take turns, so that a slow spell hits them all."""
        peaks = [measure(job, memory=memory).megabytes for job in jobs]  # also warms the caches
        rounds = [[measure(job) for job in jobs] for _ in range(runs or self.runs)]
        return [
            Usage(
                statistics.median(usage.seconds for usage in usages),
                statistics.median(usage.cpu for usage in usages),
                peak,
            )
            for usages, peak in zip(zip(*rounds, strict=True), peaks, strict=True)
        ]

    def table(self, title: str, *columns: str) -> None:
        """Start a Markdown table."""
        print(f"\n## {title}\n")
        self.row(*columns)
        self.row(*["---"] * len(columns))

    def row(self, *cells: object) -> None:
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def bogofilter(folder: Path) -> str:
    program = shutil.which("bogofilter-bdb")
    if program is None:
        sys.exit("the benchmark needs Debian's bogofilter-bdb; install it")
    return f"{program} -C -d {folder}"


def bogofilter_learning(folder: Path, roots: Sequence[Path]) -> Job:
    """Learn the `ham` and `spam` under some roots, into a new folder."""
    steps = (
        f"find {' '.join(f'{root}/{category}' for root in roots)} -type f | sort"
        f" | {bogofilter(folder)} -b {flag}"
        for category, flag in (("ham", "-n"), ("spam", "-s"))
    )
    return Job(" && ".join(steps), before=f"rm -rf {folder}; mkdir {folder}")
