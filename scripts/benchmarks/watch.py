"""The watcher: delivery to moved, its idle CPU, its memory, and catching up."""

import itertools
import os
import shutil
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from scripts.benchmarks.harness import NBSTORE, Bench, duration, files_under, megabytes, shell
from scripts.servers.dovecot import Dovecot

INBOX, STREAM, SMALL, CHANGES = 50_000, 100_000, 2_000, 100
_IDLE_SECONDS, _DELIVERIES, _WAVE = 15, 15, 2_000
_LONG_AGO = 1_600_000_000


class Post:
    """Fills the Maildirs of a Dovecot from real mail, with a header that makes each one new."""

    def __init__(self, bench: Bench, server: Dovecot) -> None:
        self.bench, self.server, self._numbers = bench, server, itertools.count()
        self.corpus = bench.corpus("spamassassin")
        self._samples = {
            category: [p.read_bytes() for p in files_under(self.corpus / "train" / category)]
            for category in ("ham", "spam")
        }

    def store(self, backend: str) -> str:
        """A new store that has learned the corpus."""
        db = str(self.bench.scratch / f"watch{next(self._numbers)}.db")
        db = db if backend == "SQLite" else self.bench.postgres.new_database()
        shell(f"{NBSTORE} import {self.corpus}/train --db {db}")
        return db

    def write(self, root: Path, category: str, *, old: bool = False, sample: int = -1) -> Path:
        number, samples = next(self._numbers), self._samples[category]
        raw = samples[(number if sample < 0 else sample) % len(samples)]
        raw = raw.partition(b"\n")[2] if raw.startswith(b"From ") else raw
        raw = b"Message-ID: <%d@benchmark.example>\n%s" % (number, raw)
        lines = raw.count(b"\n") - raw.count(b"\r\n")
        name = f"{_LONG_AGO}.M{number}.host,S={len(raw)},W={len(raw) + lines}"
        draft = root / "tmp" / name
        draft.write_bytes(raw)
        self.server.give(draft)
        if old:
            os.utime(draft, (_LONG_AGO, _LONG_AGO))
        return draft.rename(root / (f"cur/{name}:2,S" if old else f"new/{name}"))

    def mailbox(self, size: int) -> tuple[str, Path]:
        """A user who has so much old mail, and their Maildir."""
        user = self.server.new_user()
        root = self.server.maildir(user)
        for _ in range(size):
            self.write(root, "ham", old=True)
        with self.server.client(user) as client:  # as in any mailbox in use, Dovecot has an index
            client.create_folder("Junk")
            client.select_folder("INBOX")
        return user, root

    def arguments(self, kind: str, user: str, db: str) -> list[str]:
        if kind == "Maildir":
            return [str(self.server.maildir(user)), "--db", db]
        login = ["--ca-file", self.server.ca_file, "--password-command"]
        return [self.server.url(user), *login, f"echo {self.server.password}", "--db", db]


class Running:
    """A watcher's process, with counts of what it has logged."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self.process, self.decisions, self.moves, self.ready = process, 0, 0, False
        self.peak, self.has_learned = 0.0, False
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        for line in self.process.stderr or ():
            word = line.partition(b": ")[2].split()[:1]
            self.decisions += word in ([b"moved"], [b"left"])
            self.moves += word == [b"moved"]
            self.ready |= word == [b"watching"]
            self.has_learned |= word == [b"learned"]

    def started(self) -> float:
        return self._wait(lambda: self.ready, memory=True)

    def caught_up(self) -> float:
        return self._wait(lambda: self.has_learned, memory=True)

    def decided(self, count: int, *, memory: bool = True) -> float:
        return self._wait(lambda: self.decisions >= count, memory=memory)

    def _wait(self, condition: Callable[[], bool], *, memory: bool) -> float:
        start = time.perf_counter()
        while not condition():
            if self.process.poll() is not None or time.perf_counter() > start + 600:
                raise RuntimeError("the watcher has stopped, or is stuck")
            if memory:
                self.peak = max(self.peak, megabytes(self.process.pid))
            time.sleep(0.1 if memory else 0.002)
        return time.perf_counter() - start

    def cpu(self) -> float:
        tasks = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


@contextmanager
def watching(arguments: list[str]) -> Iterator[Running]:
    with subprocess.Popen([NBSTORE, "watch", *arguments], stderr=subprocess.PIPE) as process:
        try:
            yield Running(process)
        finally:
            process.terminate()
            process.wait()


def _delivery(post: Post, root: Path, running: Running, sample: int) -> float | None:
    """The time from a file's arrival to the log's word that it is moved. None if it stays."""
    time.sleep(0.5)
    decisions, moves = running.decisions, running.moves
    post.write(root, "spam", sample=sample)
    seconds = running.decided(decisions + 1, memory=False)
    return seconds if running.moves > moves else None


def latency(post: Post) -> None:
    title = f"Watching an inbox of {INBOX:,} messages (SQLite)"
    columns = (
        "sorts after",
        "has learned after",
        "peak memory",
        "delivery to moved",
        "slowest",
        "idle CPU",
    )
    post.bench.table(title, "mailbox", *columns)
    user, root = post.mailbox(INBOX)
    for kind in "Maildir", "IMAP":
        with watching(post.arguments(kind, user, post.store("SQLite"))) as running:
            start = running.started()
            learned = start + running.caught_up()
            tries = (_delivery(post, root, running, sample) for sample in range(10 * _DELIVERIES))
            spans = list(itertools.islice(filter(None, tries), _DELIVERIES))
            time.sleep(1)
            before = running.cpu()
            time.sleep(_IDLE_SECONDS)
            idle = (running.cpu() - before) / _IDLE_SECONDS
        first, times = map(duration, (start, learned)), (statistics.median(spans), max(spans))
        post.bench.row(kind, *first, f"{running.peak:.0f} MB", *map(duration, times), f"{idle:.2%}")


def memory(post: Post) -> None:
    marks = [STREAM // 10, STREAM // 4, STREAM // 2, STREAM]
    title = f"Sorting {STREAM:,} deliveries, a third of them spam (Maildir, SQLite)"
    post.bench.table(title, *(f"memory after {mark:,}" for mark in marks), "peak", "a message")
    user, root = post.mailbox(0)
    sizes = []
    with watching(post.arguments("Maildir", user, post.store("SQLite"))) as running:
        running.started()
        before, sent = running.cpu(), 0
        for mark in marks:
            while sent < mark:
                post.write(root, "ham" if sent % 3 else "spam")
                sent += 1
                if sent % _WAVE == 0 or sent == mark:
                    due = sent if sent == mark else sent - _WAVE
                    running.decided(due)
            sizes.append(f"{megabytes(running.process.pid):.0f} MB")
        each = duration((running.cpu() - before) / STREAM)
    post.bench.row(*sizes, f"{running.peak:.0f} MB", f"{each} of CPU")
    shutil.rmtree(root)


def catching_up(post: Post) -> None:
    title = f"`watch --once` after {CHANGES} deliveries and {CHANGES // 5} corrections"
    sizes = SMALL, 10 * SMALL
    post.bench.table(title, "mailbox", "store", *(f"{size:,} messages" for size in sizes), "ratio")
    mailboxes = [post.mailbox(size) for size in sizes]
    for kind, backend in itertools.product(("Maildir", "IMAP"), ("SQLite", "Postgres")):
        db = post.store(backend)
        small, large = (_catch_up(post, root, post.arguments(kind, u, db)) for u, root in mailboxes)
        post.bench.row(kind, backend, duration(small), duration(large), f"{large / small:.1f}")


def _catch_up(post: Post, root: Path, arguments: list[str]) -> float:
    command = [NBSTORE, "watch", "--once", "--max-moves", str(STREAM), *arguments]
    subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
    spans = []
    for _ in range(min(post.bench.runs, 3)):
        for number in range(CHANGES):
            post.write(root, "ham" if number % 3 else "spam")
        for name in os.listdir(root / "cur")[: CHANGES // 5]:
            os.rename(root / "cur" / name, root / ".Junk" / "cur" / name)
        start = time.perf_counter()
        subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
        spans.append(time.perf_counter() - start)
    return statistics.median(spans)


def run(bench: Bench) -> None:
    with Dovecot() as server:
        latency(Post(bench, server))
    # Writing and deleting so many files on a disk would take longer than all that is measured.
    in_memory = os.path.isdir("/dev/shm") and shutil.disk_usage("/dev/shm").free > 2 << 30
    with Dovecot(parent="/dev/shm" if in_memory else None) as server:
        post = Post(bench, server)
        memory(post)
        catching_up(post)
