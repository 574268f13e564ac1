"""One message in very large stores, and what others feel while a long import runs."""

import os
import random
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from nbstore import Classifier, Mail, Store
from nbstore.storage import other_model
from scripts.benchmarks.harness import NBSTORE, Bench, duration, files_under, median_seconds, shell

SMALL, ROUNDS, MESSAGES = 2000, 5, 60


def run(bench: Bench) -> None:
    paths = random.Random(0).sample(files_under(bench.mail / "test"), SMALL + 2 * ROUNDS * MESSAGES)
    mail = [(Mail(path.read_bytes()), path.parent.name) for path in paths]
    places: dict[str, Callable[[], str]] = {
        "SQLite": lambda: f"{bench.scratch}/scale{time.time_ns()}.db",
        "Postgres": bench.postgres.new_database,
    }
    bench.table("One message during and after an import", "store", "what", "result")
    for backend, new_db in places.items():
        during_import(bench, backend, new_db(), mail)
    bench.table("One message in a large store", "store", "holding", "learn", "classify")
    for backend, new_db in places.items():
        large_stores(bench, backend, new_db, mail)


def many_documents(store: Store) -> None:
    chance = random.Random(1)
    words = [f"filler{number}" for number in range(5000)]
    for _ in range(50):
        store.learn_many(
            (chance.sample(words, 10), chance.choice(["ham", "spam"])) for _ in range(20_000)
        )


def many_rows(store: Store) -> None:
    """Made-up words that sort among the real ones, so that those lie as far apart as can be."""
    real = [row["feature"][:40] for row in store.sql("SELECT feature FROM counts")]
    chance = random.Random(1)

    def words() -> Iterator[str]:
        for stem in chance.choices(real, k=100_000):
            yield f"{stem}{chance.getrandbits(40):x}"

    for _ in range(10):
        store.learn_many((list(words()), category) for category in ["ham", "spam"] * 5)


def many_models(store: Store) -> None:
    user = other_model(store, "user0", create=True)
    user.learn_many(([f"filler{n}" for n in range(1000)], name) for name in ("ham", "spam"))
    for number in range(1, 1000):
        store.copy_model("user0", f"user{number}")


def large_stores(
    bench: Bench, backend: str, new_db: Callable[[], str], mail: list[tuple[Mail, str]]
) -> None:
    for name, grow in (
        ("a million documents", many_documents),
        ("ten million count rows", many_rows),
        ("a thousand models", many_models),
    ):
        with Store(new_db()) as small, Store(new_db()) as large:
            for store in small, large:
                store.learn_many(mail[:SMALL])
            grow(large)
            classifiers = Classifier(small), Classifier(large)
            spans: list[list[float]] = [[], [], [], []]
            for at in range(SMALL, len(mail), 2):
                # Each verdict follows a write, so no weight comes from the cache.
                for side, classifier in enumerate(classifiers):
                    start = time.perf_counter()
                    classifier.store.learn(*mail[at])
                    between = time.perf_counter()
                    classifier.classify(mail[at + 1][0])
                    spans[side].append(between - start)
                    spans[2 + side].append(time.perf_counter() - between)
        medians = list(map(statistics.median, spans))
        cells = (
            f"{duration(big)} ({big / little:.2f}×)" for little, big in (medians[:2], medians[2:])
        )
        bench.row(backend, name, *cells)


def during_import(bench: Bench, backend: str, db: str, mail: list[tuple[Mail, str]]) -> None:
    wal, done, sizes = Path(f"{db}-wal"), threading.Event(), [0]

    def cold_verdicts(store: Store, classifier: Classifier) -> float:
        def one(index: int) -> None:
            classifier.classify(mail[index][0])

        store.configure(alpha=1)  # a new generation, so the cache is empty
        return median_seconds(one, MESSAGES)

    def read() -> None:
        while not done.wait(0.002):
            veteran.classify(random.choice(mail)[0])
            with suppress(FileNotFoundError):
                sizes.append(os.path.getsize(wal))

    with Store(db) as store:
        store.learn_many([("lunch at noon", "ham"), ("cheap pills", "spam")])
        veteran = Classifier(store)
        cold_verdicts(store, veteran)  # its statements are prepared while the tables are tiny
        reader, waits = threading.Thread(target=read), []
        command = [NBSTORE, "import", f"{bench.mail}/train", f"{bench.mail}/test", "--db", db]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as importer:
            reader.start()
            while importer.poll() is None:
                waits.append(median_seconds(lambda _: store.learn("a single text", "ham"), 1))
                time.sleep(0.1)
        done.set()
        reader.join()
        assert importer.returncode == 0
        bench.row(
            backend, f"the longest of {len(waits)} single `learn`s during it", duration(max(waits))
        )
        if backend == "SQLite":
            bench.row(
                backend, "the largest WAL, with a reader always busy", f"{max(sizes) / 1e6:.0f} MB"
            )
            return
        started_tiny = cold_verdicts(store, veteran)

    def in_a_new_process() -> float:
        with Store(db) as fresh:
            return cold_verdicts(fresh, Classifier(fresh))

    bench.row(
        backend, "a verdict in a process started while the model was tiny", duration(started_tiny)
    )
    bench.row(backend, "a verdict on a new connection, just after it", duration(in_a_new_process()))
    shell(f"psql -Xq {db} -c 'VACUUM ANALYZE'")
    bench.row(backend, "the same after `VACUUM ANALYZE`", duration(in_a_new_process()))
