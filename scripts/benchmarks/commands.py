"""Every other command, on a small model and on one ten times the size, on both databases."""

import os
import random
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from nbstore.methods import METHODS
from scripts.benchmarks.harness import NBSTORE, Bench, Job, duration, files_under, shell

SIZES = (1000, 10_000)
RECIPES = re.findall(
    r"```sql\n(.*?)```", (Path(__file__).parents[2] / "docs/sql.md").read_text(), re.S
)


def sample(bench: Bench, half: str, size: int) -> Path:
    root = bench.scratch / f"{half}{size}"
    if not root.exists():
        for path in random.Random(0).sample(files_under(bench.mail / half), size):
            (root / path.parent.name).mkdir(parents=True, exist_ok=True)
            os.link(path, root / path.parent.name / path.name)
    return root


def jobs(bench: Bench, db: str, size: int) -> Iterator[tuple[str, Job]]:
    nbstore, dump = f"{NBSTORE} --db {db}", bench.scratch / f"{size}.jsonl"
    one = files_under(bench.corpus("spamassassin") / "test" / "spam")[0]
    shell(f"{nbstore} import {sample(bench, 'train', size)} && {nbstore} dump >{dump}")
    drop = f"{nbstore} model delete other --yes 2>&1; true"

    yield "`--help`", Job(f"{nbstore} --help")
    for method in METHODS:
        command = f"{nbstore} classify --method {method} {sample(bench, 'test', size)}"
        yield f"`classify` as many, `{method}`", Job(command)
    yield "`classify` one", Job(f"{nbstore} classify {one}")
    yield "`classify --explain` one", Job(f"{nbstore} classify --explain {one}")
    yield "`learn` one", Job(f"{nbstore} learn spam {one}", before=f"{nbstore} forget {one}")
    yield "`forget` one", Job(f"{nbstore} forget {one}", before=f"{nbstore} learn spam {one}")
    for command in "stats", "top", "check", "dump", "evaluate --method auto", "tune --dry-run":
        yield f"`{command}`", Job(f"{nbstore} {command}")
    for view in "counts", "category_counts", "probabilities":
        yield f"`sql`, all of `{view}`", Job(f"{nbstore} sql --csv 'SELECT * FROM {view}'")
    for number, recipe in enumerate(RECIPES, 1):
        yield f"`sql`, recipe {number}", Job(f"{nbstore} sql {shlex.quote(recipe)}")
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
