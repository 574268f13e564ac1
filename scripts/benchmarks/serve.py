"""`nbstore serve` beside one bogofilter process for each message, and its memory over time."""

import os
import shlex
import shutil
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from itertools import cycle, islice
from pathlib import Path
from random import Random

from scripts.benchmarks.harness import Bench, bogofilter, duration, files_under, megabytes
from scripts.servers.spamd import Served, request

_MESSAGES = 2000
_TURN = 100
_REQUESTS = 100_000
_TELL_EVERY = 5000


def run(bench: Bench) -> None:
    unseen = files_under(bench.mail / "test")
    Random(0).shuffle(unseen)
    _latency(bench, unseen)
    _memory(bench, unseen)


def _serving(bench: Bench, name: str) -> Served:
    stem = bench.scratch / name
    shutil.copy(bench.trained, f"{stem}.db")
    return Served(stem.with_suffix(".log"), "--db", f"{stem}.db", "--socket", f"{stem}.sock")


def _latency(bench: Bench, unseen: list[Path]) -> None:
    spamc = shutil.which("spamc") or sys.exit("the benchmark needs Debian's spamc; install it")
    peer = shlex.split(bogofilter(bench.bogofilter_trained))
    bench.table(
        f"One message at a time ({_MESSAGES:,} that were neither learned nor sent before)",
        *("server", "call", "median", "mean", "99th percentile", "rate, times bogofilter's"),
    )
    # A server for each client, or one would find the weights that the other had fetched.
    with _serving(bench, "spamc") as one, _serving(bench, "socket") as other:
        through = [spamc, "-x", "-s", "50000000", "-U", str(one.address)]
        calls: dict[str, Callable[[Path], object]] = {
            "`bogofilter-bdb -p`": lambda path: _spawn([*peer, "-p", "-e"], path),
            "`spamc`": lambda path: _spawn(through, path),
            "PROCESS on the socket": lambda path: _process(other, path),
        }
        _compare(bench, "just started", calls, unseen[:_MESSAGES])
        for path in unseen[2 * _MESSAGES :]:
            _process(one, path)
            _process(other, path)
        state = f"after {len(unseen) - _MESSAGES:,} messages"
        _compare(bench, state, calls, unseen[_MESSAGES : 2 * _MESSAGES])


def _compare(
    bench: Bench, state: str, calls: dict[str, Callable[[Path], object]], paths: Sequence[Path]
) -> None:
    spans: dict[str, list[float]] = {name: [] for name in calls}
    # The calls take turns, so that a slow spell hits them all.
    for first in range(0, len(paths), _TURN):
        for name, call in calls.items():
            for path in paths[first : first + _TURN]:
                start = time.perf_counter()
                call(path)
                spans[name].append(time.perf_counter() - start)
    peer = sum(next(iter(spans.values())))
    for name, times in spans.items():
        slow = statistics.quantiles(times, n=100)[-1]
        figures = map(duration, (statistics.median(times), statistics.mean(times), slow))
        bench.row(state, name, *figures, f"{peer / sum(times):.2f}")


def _spawn(command: list[str], path: Path) -> None:
    """Leaner than `subprocess`, whose own time would flatten the comparison."""
    actions = [
        (os.POSIX_SPAWN_OPEN, 0, str(path), os.O_RDONLY, 0),
        (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
    ]
    if os.waitpid(os.posix_spawn(command[0], command, {}, file_actions=actions), 0)[1]:
        sys.exit(f"{command[0]} failed on {path}")


def _process(server: Served, path: Path) -> None:
    if b"X-NBStore: " not in server.ask(request("PROCESS", path.read_bytes())):
        sys.exit(f"the server gave no verdict on {path}")


def _memory(bench: Bench, unseen: list[Path]) -> None:
    bench.table(
        f"The server's memory (a correction every {_TELL_EVERY:,} requests for the first half)",
        *("requests", "now", "most so far"),
    )
    with _serving(bench, "memory") as server:
        most = 0.0
        for number, path in enumerate(islice(cycle(unseen), _REQUESTS), 1):
            _process(server, path)
            # Each correction empties the cache of weights; the second half lets it fill.
            if number % _TELL_EVERY == 0 and number <= _REQUESTS // 2:
                label = f"Message-class: {path.parent.name}"
                server.ask(request("TELL", path.read_bytes(), label, "Set: local"))
            if number % 1000 == 0:
                most = max(most, now := megabytes(server.process.pid))
                if number == 1000 or number % (_REQUESTS // 5) == 0:
                    bench.row(f"{number:,}", f"{now:.0f} MB", f"{most:.0f} MB")
