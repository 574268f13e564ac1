"""Every other command, on a small model and on one ten times the size, on both databases."""

import csv
import gzip
import mailbox
import os
import random
import shlex
from collections.abc import Iterator
from pathlib import Path

from scripts.benchmarks.harness import NBSTORE, Bench, Job, duration, files_under, shell

SIZES = (1000, 10_000)


def sample(bench: Bench, half: str, size: int) -> Path:
    root = bench.scratch / f"{half}{size}"
    if not root.exists():
        for path in random.Random(0).sample(files_under(bench.mail / half), size):
            (root / path.parent.name).mkdir(parents=True, exist_ok=True)
            os.link(path, root / path.parent.name / path.name)
    return root


def exports(bench: Bench, size: int) -> dict[str, Path]:
    """So many documents in each form that `import` takes. The rows come last."""
    home, mbox, packed, rows = (
        bench.scratch / name
        for name in (f"Maildir{size}", f"Takeout{size}.mbox", f"packed{size}", f"rows{size}.csv")
    )
    if not home.exists():
        takeout = mailbox.mbox(mbox)
        for path in files_under(sample(bench, "train", size)):
            is_spam, raw = path.parent.name == "spam", path.read_bytes()
            for folder, name, data in (
                (home / (".Junk/cur" if is_spam else "cur"), f"{path.name}:2,S", raw),
                (packed / path.parent.name, f"{path.name}.gz", gzip.compress(raw, 1)),
            ):
                folder.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(data)
            labels = b"Spam" if is_spam else b"Inbox,Opened"
            message = raw.partition(b"\n")[2] if raw.startswith(b"From ") else raw
            takeout.add(b"X-GM-THRID: 1\nX-Gmail-Labels: %s\n%s" % (labels, message))
        takeout.close()
        with (bench.corpus("short-texts") / "banking77-train.csv").open(newline="") as file:
            header, *every = csv.reader(file)
        with rows.open("w", newline="") as file:
            csv.writer(file).writerows([header, *random.Random(0).sample(every, size)])
    return {
        "labelled folders": sample(bench, "train", size),
        "the same, compressed": packed,
        "a home Maildir": home,
        "Google Takeout": mbox,
        "short rows": rows,
    }


def jobs(bench: Bench, db: str, size: int) -> Iterator[tuple[str, Job]]:
    nbstore, dump = f"{NBSTORE} --db {db}", bench.scratch / f"{size}.jsonl"
    one = files_under(bench.corpus("spamassassin") / "test" / "spam")[0]
    shell(f"{nbstore} import {sample(bench, 'train', size)} && {nbstore} dump >{dump}")
    drop = f"{nbstore} model delete other --yes 2>&1; true"

    yield "`--help`", Job(f"{nbstore} --help")
    yield "`import` them again", Job(f"{nbstore} import {sample(bench, 'train', size)}")
    for name, path in exports(bench, size).items():
        yield f"`import` {name}", Job(f"{nbstore} import {path} --model other 2>&1", before=drop)
    rows = bench.scratch / f"rows{size}.csv"
    yield "`classify --csv` as many rows", Job(f"{nbstore} classify --csv {rows} --model other")
    yield "`classify` as many messages", Job(f"{nbstore} classify {sample(bench, 'test', size)}")
    yield "`filter` one", Job(f"{nbstore} filter <{one}")
    yield "`classify --explain` one", Job(f"{nbstore} classify --explain {one}")
    yield "`learn` one", Job(f"{nbstore} learn spam {one}", before=f"{nbstore} forget {one}")
    yield "`forget` one", Job(f"{nbstore} forget {one}", before=f"{nbstore} learn spam {one}")
    for command in "status", "top", "trace free", "check", "dump", "evaluate", "tune --dry-run":
        yield f"`{command}`", Job(f"{nbstore} {command} 2>&1")
    for view in "counts", "probabilities", "telling_features", "learned_documents":
        query = shlex.quote(f"SELECT * FROM {view} WHERE model = 'default'")
        yield f"`sql`, all of `{view}`", Job(f"{nbstore} sql --csv {query}")
    load = f"{nbstore} load {dump} --model other"
    yield "`load`", Job(load, before=drop)
    yield (
        "`expire` about half",
        Job(f"{nbstore} expire --keep {size // 4} --model other", before=f"{drop}; {load}"),
    )


def run(bench: Bench) -> None:
    columns = {}
    for size in SIZES:
        columns[f"SQLite, {size:,}"] = jobs(bench, f"{bench.scratch}/commands{size}.db", size)
    for size in SIZES:
        columns[f"Postgres, {size:,}"] = jobs(bench, bench.postgres.new_database(), size)
    bench.table("Other commands, by documents learned", "command", *columns)
    for row in zip(*columns.values(), strict=True):
        usages = bench.side_by_side(*(job for _, job in row), runs=min(bench.runs, 3), memory=False)
        bench.row(row[0][0], *(duration(usage.seconds) for usage in usages))
