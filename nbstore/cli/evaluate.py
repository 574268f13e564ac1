"""evaluate and tune."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from nbstore.cli import options
from nbstore.cli.output import say, say_json, say_table
from nbstore.cli.progress import stages
from nbstore.cli.rows import RowOptions, row_options
from nbstore.methods import METHODS

if TYPE_CHECKING:
    from nbstore.evaluation.tables import Table
    from nbstore.evaluation.trials import Progress

_seed_option = click.option("--seed", type=int, default=0, help="Choose other documents.")


@click.command("evaluate")
@click.argument("sources", nargs=-1, metavar="[ROOT | TABLE | CATEGORY=PATH ...]")
@click.option(
    "--method",
    "methods",
    multiple=True,
    type=click.Choice([*METHODS, "all"]),
    help="Try this method. May be repeated; the first is shown in detail.",
)
@click.option("--test-share", type=float, metavar="SHARE", help="Hold out this share, as 0.25.")
@click.option("--folds", type=int, metavar="K", help="Hold out each of K folds in turn.")
@click.option("--sample", type=int, metavar="N", help="Leave out only N of the model's documents.")
@_seed_option
@click.option(
    "--mislabelled",
    type=click.IntRange(0),
    default=10,
    metavar="N",
    help="List N documents whose labels look wrong.  [default: 10]",
)
@click.option("--report", metavar="FILE", help="Also write a self-contained HTML page.")
@options.scoring_options
@options.workers_option
@options.json_option
@options.store_options
@row_options
def evaluate_command(
    sources: tuple[str, ...], rows: RowOptions, report: str | None, as_json: bool, **choices: Any
) -> None:
    """Measure how often each method is right. It never changes the store.

    Labelled folders and rows are split two to one, and need no store. With neither, each
    document that the model has learned is scored as if it had been forgotten.

    \b
    Example:
      nbstore evaluate --report report.html
      nbstore evaluate --folds 5 ham=mail/good spam=mail/junk
    """
    from nbstore.evaluation import tables
    from nbstore.evaluation.evaluating import evaluate
    from nbstore.evaluation.report import check_path
    from nbstore.settings import SCORING_DEFAULTS
    from nbstore.sources.folders import Request

    if report is not None:
        check_path(report)
    given = {key: value for key in SCORING_DEFAULTS if (value := choices.pop(key)) is not None}
    # A store or a model named on the command line has to exist, or a typo would mean defaults.
    is_named = {"nbstore.db", "nbstore.model"} & click.get_current_context().meta.keys()
    request = Request(*options.roots_and_named(sources)).with_tables(rows.table, rows.queried())
    is_needed = not (sources or rows.query) or (is_named and not rows.query)
    store = options.open_store() if is_needed else options.open_store_or_empty()
    with _long_job() as progress:
        result = evaluate(
            request if sources or rows.query else store,
            settings=store.settings.stored | given | {"base": None},
            progress=progress,
            **choices,
        )

    if report is not None:
        result.write_report(report)
    if as_json:
        say_json(result)
        return
    say(tables.headline(result))
    first, by = result.methods[result.method], f", by {result.method}"
    _say(tables.methods(result))
    for table in tables.categories(first), tables.confusion(first), tables.mislabelled(result):
        _say(table._replace(title=table.title + by))
    _say_lines(result.notes)


@click.command("tune")
@click.option(
    "--false-alarm-rate",
    type=float,
    metavar="RATE",
    help="The rate to stay within.  [default: 0.001 for ham and spam, else 0.03]",
)
@click.option("--dry-run", is_flag=True, help="Show what would be stored.")
@click.option(
    "--sample",
    type=int,
    metavar="N",
    help="Leave out only N documents.  [default: enough for the rate]",
)
@_seed_option
@options.workers_option
@options.json_option
@options.store_options
def tune_command(as_json: bool, **choices: Any) -> None:
    """Choose and store the method, its parameters and its cut-offs.

    It catches as much as it can within a false-alarm rate. With ham and spam, that is the share
    of ham called spam; in any other model, the share of sure verdicts that are wrong. The present
    settings stay unless they miss the rate or others are clearly better.

    \b
    Example:
      nbstore tune --false-alarm-rate 0.005 --dry-run
    """
    from nbstore.evaluation import tables
    from nbstore.evaluation.tuning import tune

    with _long_job() as progress:
        result = tune(options.open_store(), progress=progress, **choices)
    if as_json:
        say_json(result)
        return
    say(f"Wanted: at most {result.wanted * 100:g}% {result.false_alarm}.")
    _say(tables.before_and_after(result))
    _say(tables.changes(result))
    unstored = "Nothing was stored: this is a dry run." if result.changes else "Nothing changed."
    _say_lines([*result.notes, "Stored." if result.stored else unstored])


def _say(table: "Table") -> None:
    from nbstore.evaluation.tables import Figure

    if not table.rows:
        return
    columns = []
    for column in zip(table.columns, *table.rows, strict=True):
        width = max(len(str(cell)) for cell in column)
        is_figures = isinstance(column[1], Figure)
        columns.append([str(cell).rjust(width) for cell in column] if is_figures else column)
    names, *rows = zip(*columns, strict=True)
    _say_lines([f"{table.title}:"])
    say_table(names, rows)


def _say_lines(lines: list[str]) -> None:
    for line in ["", *lines] if lines else []:
        say(line)


@contextmanager
def _long_job() -> Iterator["Progress | None"]:
    """On a terminal, a bar for each stage. SIGTERM unwinds, so that no temporary file stays."""

    def stop(number: int, _: object) -> None:
        if os.getpid() != parent:
            os._exit(128 + number)
        sys.exit(128 + number)

    parent, usual = os.getpid(), signal.signal(signal.SIGTERM, stop)
    try:
        with stages() as advance:
            yield advance
    finally:
        signal.signal(signal.SIGTERM, usual)
