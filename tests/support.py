"""What tests in several folders share. All sample mail here is model-written."""

import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from nbstore import Store
from nbstore.documents.feature_settings import FeatureSettings
from nbstore.documents.features import extract
from nbstore.documents.kinds import as_document

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
SAMPLE = ROOT / "scripts/sample"
NBSTORE = [sys.executable, "-m", "nbstore"]

WORDS = {
    "ham": "meeting agenda minutes lunch review draft budget schedule project notes team friday",
    "spam": "cheap pills casino winner prize lottery bonus discount offer jackpot loan unsubscribe",
    "travel": "flight hotel boarding passport luggage itinerary airport visa gate seat rail ticket",
}
FOR_WORKERS = 500  # messages in each of two folders: enough for workers to be started
COMMON = "the a to and of you for this with please your is"


def missing(what):
    """Skip for want of a program, or fail where every program has to be there."""
    if os.environ.get("NBSTORE_REQUIRE_ALL"):
        pytest.fail(f"{what}: not installed")
    pytest.skip(f"{what}: not installed")


def program(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or missing(name)


def text(category, number):
    """A text that is typical of a category, and the same for the same number."""
    chance = random.Random(f"{category}{number}")
    words = chance.choices(WORDS[category].split(), k=14) + chance.choices(COMMON.split(), k=8)
    chance.shuffle(words)
    return " ".join(words)


def message(category="ham", number=0, body=None, **headers):
    """A message that is typical of a category. Keywords replace or add header fields."""
    fields = {
        "From": f"sender{number % 3}@{category}.example",
        "To": "reader@example.org",
        "Subject": " ".join(text(category, number).split()[:3]),
        "Date": f"Mon, {number % 28 + 1} Jun 2020 10:{number // 28 % 60:02}:00 +0000",
        "Message-ID": f"<{category}-{number}@example.org>",
    } | {name.replace("_", "-"): value for name, value in headers.items()}
    header = "".join(f"{name}: {value}\n" for name, value in fields.items() if value is not None)
    body = text(category, number) + "\n" if body is None else body
    return header.encode() + b"\n" + (body if isinstance(body, bytes) else body.encode())


def features_of(given, **settings):
    return dict(extract(as_document(given), FeatureSettings(**settings)))


def write_folders(root, count=20, categories=("ham", "spam"), start=0):
    """Loose messages in a folder for each category."""
    for category in categories:
        (root / category).mkdir(parents=True, exist_ok=True)
        for number in range(start, start + count):
            (root / category / f"{number:05}.eml").write_bytes(message(category, number))
    return root


def nbstore(*arguments, stdin=b"", code=0, **more):
    """Run the command as a user would, and check its exit code."""
    done = subprocess.run(
        [*NBSTORE, *map(str, arguments)], input=stdin, capture_output=True, timeout=120, **more
    )
    assert code is None or done.returncode == code, done.stderr.decode(errors="replace")
    assert b"Traceback" not in done.stderr
    return done


def nbstore_json(*arguments, **more):
    return json.loads(nbstore(*arguments, "--json", **more).stdout)


def one_line(done):
    """The only line that a command wrote to standard error."""
    (line,) = done.stderr.decode().splitlines()
    return line


def execute(db, *statements):
    """Run SQL behind nbstore's back, and return the last statement's rows."""
    if "://" in db:
        import psycopg

        connection = psycopg.connect(db, autocommit=True)
    else:
        connection = sqlite3.connect(db, isolation_level=None)
    with closing(connection):
        for statement in statements:
            cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def views(store):
    """The model's rows in `counts` and `category_counts`. `store` may be a path or URL."""
    if not isinstance(store, Store):
        with Store(store, create=False) as opened:
            return views(opened)
    counts, totals = (
        [row for row in store.sql(f"SELECT * FROM {view}") if row["model"] == store.model]
        for view in ("counts", "category_counts")
    )
    return (
        {(r["feature"], r["category"]): (r["documents"], r["occurrences"]) for r in counts},
        {r["category"]: (r["documents"], r["occurrences"]) for r in totals},
    )


def recount(labelled):
    """What `views` should give for pairs of a list of features and a category."""
    counts, totals = {}, {}
    for features, category in labelled:
        bag = Counter(features)
        for table, key, times in [
            (totals, category, bag.total()),
            *((counts, (feature, category), times) for feature, times in bag.items()),
        ]:
            documents, occurrences = table.get(key, (0, 0))
            table[key] = documents + 1, occurrences + times
    return counts, totals
