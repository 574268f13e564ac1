"""Run nbstore and its peers side by side, and print the results as Markdown."""

import argparse
import os
import platform
import sqlite3
from importlib import import_module
from pathlib import Path

from scripts.benchmarks.harness import CORPORA, Bench

SECTIONS = (
    "replay",
    "accuracy",
    "padding",
    "reading",
    "ablation",
    "speed",
    "commands",
    "scale",
    "watch",
    "serve",
    "users",
)

parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)} (default: all)")
parser.add_argument("--runs", type=int, default=5, help="runs behind each median")
parser.add_argument(
    "--corpora",
    type=Path,
    default=Path(__file__).parents[3] / "shared" / "corpora",
    help="the folder with the corpora's archives; docs/accuracy.md describes them",
)
arguments = parser.parse_args()
if unknown := set(arguments.sections) - set(SECTIONS):
    parser.error(f"there is no section {min(unknown)}")
for name in CORPORA:
    if not (arguments.corpora / f"{name}.tar.xz").exists():
        parser.error(f"{arguments.corpora} has no {name}.tar.xz; name the folder with --corpora")

print(
    f"{os.cpu_count()} cores, Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}"
)
with Bench(arguments.corpora, arguments.runs) as bench:
    for section in arguments.sections or SECTIONS:
        import_module(f"scripts.benchmarks.{section}").run(bench)
