"""A mail host: many users' small models on one shared base, and large messages at once."""

import os
import random
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from nbstore import Classifier, Mail, Store, import_folders
from nbstore.spamd.models import Models
from nbstore.storage import other_model
from scripts.benchmarks.harness import Bench, duration, files_under, median_seconds, megabytes
from scripts.servers.spamd import Served, request

USERS, CORRECTIONS, VERDICTS = 1000, 20, 1000
LARGE, LARGE_BYTES = 40, 45_000_000


def _size(store: Store, db: str) -> int:
    if "://" in db:
        return int(store.sql("SELECT pg_database_size(current_database()) AS size")[0]["size"])
    return os.path.getsize(db)


def _host(bench: Bench, db: str) -> list[str]:
    paths = files_under(bench.corpus("trec-later"))
    mail = [(Mail(path.read_bytes()), path.parent.name) for path in paths]
    chance = random.Random(0)
    with Store(db) as store:
        empty = _size(store, db)
        import_folders(store, bench.corpus("trec-pilot") / "train")
        import_folders(store, bench.corpus("trec-pilot") / "test")
        base = _size(store, db) - empty
        for user in range(USERS):
            own = other_model(store, f"user{user}", create=True)
            own.configure(base=store.model)
            own.learn_many(chance.sample(mail, CORRECTIONS))
        users = _size(store, db) - empty - base

        models, new = Models(store, None, per_user=True), chance.sample(mail, VERDICTS)

        def timed(verdict: Callable[[int, Mail], object]) -> float:
            return median_seconds(lambda at: verdict(at, new[at][0]), VERDICTS)

        cold = timed(lambda _, message: Classifier(store).classify(message))
        in_turn = timed(lambda at, m: models.ask(f"user{at % USERS}", lambda by: by.classify(m)))
    return [
        f"{base / 1e6:.0f} MB",
        f"{users / 1e6:.0f} MB, {users / USERS / CORRECTIONS / 1e3:.1f} kB a message",
        f"1/{USERS * base / users:.0f}",
        duration(cold),
        f"{duration(in_turn)}, {in_turn / cold:.2f} times as long",
    ]


def _peak_with_large_messages(bench: Bench, db: Path) -> float:
    line = b"QUJDREVGR0hJSktMTU5PUFFSU1RVVldYWVphYmNkZWZnaGlqa2xtbm9wcXJzdHV2d3h5ejAxMjM0\n"
    header = b"Subject: large\nContent-Type: application/pdf\nContent-Transfer-Encoding: base64\n\n"
    asked = request("PROCESS", header + line * (LARGE_BYTES // len(line)))
    peak = 0.0
    with (
        Served(bench.scratch / "log", "--db", db, "--socket", bench.scratch / "large") as server,
        ThreadPoolExecutor(LARGE) as clients,
    ):
        replies = [clients.submit(lambda: len(server.ask(asked))) for _ in range(LARGE)]
        while not all(reply.done() for reply in replies):
            peak = max(peak, megabytes(server.process.pid))
            time.sleep(0.02)
    assert min(reply.result() for reply in replies) > LARGE_BYTES - 100
    return peak


def run(bench: Bench) -> None:
    title = f"{USERS:,} users with {CORRECTIONS} corrections each, on a base of 10,000 messages"
    columns = "the base", "the users", "of what copies take", "the base, cold", "users in turn"
    bench.table(title, "database", *columns)
    bench.row("SQLite", *_host(bench, str(file := bench.scratch / "host.db")))
    bench.row("Postgres", *_host(bench, bench.postgres.new_database()))
    peak = _peak_with_large_messages(bench, file)
    print(
        f"\n{LARGE} messages of {LARGE_BYTES // 10**6} MB at once: `serve` peaks at {peak:.0f} MB."
    )
