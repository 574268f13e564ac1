"""Months of mail through the real watcher, a day at a time, beside bogofilter."""

import os
import random
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Protocol
from unittest import mock

from nbstore import Store, Watcher
from nbstore.batching import batched
from scripts.benchmarks.harness import Bench, bogofilter, files_under

CORPORA = ("trec-later", "trec-pilot")
AT_THE_START, A_DAY, A_MONTH = 400, 75, 30
# Worms and spam that lists relayed, which TREC has as ham. This list is model-labelled.
_MISLABELLED = {16847, 18299, *range(24861, 24910)}
_HOUR = 3600 * 10**9


class User(NamedTuple):
    name: str
    junks: float  # this share of the missed spam; the rest is archived with the good mail
    looks_in_junk: bool


USERS = User("corrects every mistake", 1, True), User("sweeps spam into Archive", 1 / 3, False)


class Filter(Protocol):
    def start(self, mail: list[Path]) -> None: ...

    def sort(self, mail: list[Path]) -> set[Path]:
        """Deliver a day's mail, and return what was junked."""

    def end_day(self, junked: list[Path], rescued: list[Path], kept: list[Path]) -> None:
        """What the user does with it."""


def is_spam(path: Path) -> bool:
    return path.parent.name == "spam"


def in_order(corpus: Path) -> list[Path]:
    mail = [p for p in files_under(corpus) if is_spam(p) or int(p.name) not in _MISLABELLED]
    return sorted(mail, key=lambda path: int(path.name))


class Watched:
    """A Maildir and its watcher, on a clock that can be put forward."""

    def __init__(self, root: Path, store: Store, user: User) -> None:
        self._root, self._store = root, store
        self._kept_in = "" if user.looks_in_junk else ".Archive"
        self._files: dict[Path, Path] = {}
        self.ahead = 0  # nanoseconds
        for folder in "", ".Junk", ".Archive":
            for part in "tmp", "new", "cur":
                (root / folder / part).mkdir(parents=True)

    def _deliver(self, path: Path) -> None:
        self._files[path] = self._root / "new" / path.name
        self._files[path].write_bytes(path.read_bytes())

    def _read_in(self, folder: str, mail: list[Path]) -> None:
        for path in mail:
            file = self._files.pop(path)
            file.rename(self._root / folder / "cur" / f"{file.name}:2,S")

    def _watch(self, hours_later: int) -> None:
        self.ahead += hours_later * _HOUR
        Watcher(self._store, self._root).run_once()

    def start(self, mail: list[Path]) -> None:
        for path in mail:
            self._deliver(path)
            self._read_in(".Junk" if is_spam(path) else "", [path])
        self._watch(0)

    def sort(self, mail: list[Path]) -> set[Path]:
        for path in mail:
            self._deliver(path)
        by_inode = {self._files[path].stat().st_ino: path for path in mail}
        self._watch(16)
        with os.scandir(self._root / ".Junk" / "new") as files:
            junked = {by_inode[f.inode()]: Path(f.path) for f in files if f.inode() in by_inode}
        self._files |= junked
        return set(junked)

    def end_day(self, junked: list[Path], rescued: list[Path], kept: list[Path]) -> None:
        self._read_in(".Junk", junked)
        self._read_in("", rescued)
        self._read_in(self._kept_in, kept)
        self._watch(8)


class Bogofilter:
    """It learns what the user keeps as ham, and what the user junks as spam."""

    def __init__(self, folder: Path) -> None:
        self._command = bogofilter(folder).split()

    def _run(self, flag: str, mail: list[Path]) -> list[str]:
        names = "".join(f"{path}\n" for path in mail)
        command = [*self._command, "-b", flag]
        return subprocess.run(
            command, input=names, text=True, capture_output=True
        ).stdout.splitlines()

    def start(self, mail: list[Path]) -> None:
        self.end_day(list(filter(is_spam, mail)), [], [p for p in mail if not is_spam(p)])

    def sort(self, mail: list[Path]) -> set[Path]:
        lines = map(str.split, self._run("-T", mail))
        return {Path(name) for name, verdict, _ in lines if verdict == "S"}

    def end_day(self, junked: list[Path], rescued: list[Path], kept: list[Path]) -> None:
        self._run("-s", junked)
        self._run("-n", rescued + kept)


class Result(NamedTuple):
    ham: int
    spam: int
    missed: int
    false_alarms: list[int]  # in each month

    def cells(self) -> tuple[str, str, str]:
        alarms = sum(self.false_alarms)
        by_month = ", ".join(map(str, self.false_alarms))
        return (
            f"{alarms / self.ham:.2%} ({alarms} of {self.ham:,})",
            by_month,
            f"{self.missed / self.spam:.1%}",
        )


def replay(mail: list[Path], user: User, filter: Filter) -> Result:
    filter.start(mail[:AT_THE_START])
    chance, missed, alarms = random.Random(0), 0, Counter[int]()
    for day, today in enumerate(batched(mail[AT_THE_START:], A_DAY)):
        caught = filter.sort(today)
        inbox = [path for path in today if path not in caught]
        wrong = [path for path in today if path in caught and not is_spam(path)]
        missed += sum(map(is_spam, inbox))
        alarms[day // A_MONTH] += len(wrong)
        junked = [path for path in inbox if is_spam(path) and chance.random() < user.junks]
        kept = [path for path in inbox if path not in junked]
        filter.end_day(junked, wrong if user.looks_in_junk else [], kept)
    spam = sum(map(is_spam, mail[AT_THE_START:]))
    return Result(len(mail) - AT_THE_START - spam, spam, missed, list(alarms.values()))


@contextmanager
def watched(folder: Path, user: User) -> Iterator[Watched]:
    clock = time.time_ns
    with Store(folder / "store.db") as store:
        mailbox = Watched(folder / "Maildir", store, user)
        with mock.patch("time.time_ns", lambda: clock() + mailbox.ahead):
            yield mailbox


def run(bench: Bench) -> None:
    title = f"Mail in order of arrival, {A_DAY} messages a day"
    bench.table(title, "corpus", "user", "filter", "good mail junked", "by month", "spam missed")
    for name in CORPORA:
        mail = in_order(bench.corpus(name))
        for user in USERS:
            folder = Path(tempfile.mkdtemp(dir=bench.scratch))
            with watched(folder, user) as mailbox:
                bench.row(name, user.name, "nbstore", *replay(mail, user, mailbox).cells())
            peer = replay(mail, user, Bogofilter(folder))
            bench.row(name, user.name, "bogofilter", *peer.cells())
