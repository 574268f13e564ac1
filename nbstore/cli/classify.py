"""classify."""

import os
import sys
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from nbstore.cli import options, progress
from nbstore.cli.output import complain, say, say_csv, say_json, say_table
from nbstore.cli.rows import RowOptions, row_options
from nbstore.errors import UsageError
from nbstore.names import UNSURE
from nbstore.sources.finding import places
from nbstore.sources.items import STANDARD_INPUT, Skipped, Source, shown
from nbstore.sources.rows import Row, Table

if TYPE_CHECKING:
    from nbstore.classifiers.classifier import Classifier
    from nbstore.classifiers.verdict import Explanation, Verdict


def _classifier(scoring: dict[str, Any]) -> "Classifier":
    from nbstore.classifiers.classifier import Classifier

    return Classifier(options.open_store(), **scoring)


@click.command("classify")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--text", help="Classify this text.")
@click.option("--explain", is_flag=True, help="Show the features that decided.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV: each row with its verdict.")
@options.method_option
@options.scoring_options
@options.workers_option
@options.json_option
@options.store_options
@row_options
def classify_command(
    paths: tuple[str, ...],
    text: str | None,
    explain: bool,
    workers: int | None,
    as_json: bool,
    as_csv: bool,
    rows: RowOptions,
    **scoring: Any,
) -> None:
    """Give a verdict on files, folders, rows, a text or standard input.

    \b
    Example:
      nbstore classify --json mail/unsorted
      nbstore classify --csv new.csv --model tickets
      nbstore classify --explain --text "cheap pills"
    """
    if as_csv and (as_json or explain):
        raise UsageError("--csv goes with neither --json nor --explain")
    if text is not None and (paths or rows.query):
        raise UsageError("give either --text or paths, not both")
    if not (paths or rows.query or text is not None):
        paths = (STANDARD_INPUT,)
    sources: list[Source] = [*(rows.table(p.path) or p for p in places(paths)), *rows.queried()]
    if text is not None:
        results = _of_text(text, explain, scoring)
    elif explain:
        results = _explained(sources, scoring)
    else:
        results = _classified(_with_cells(sources) if as_csv else sources, workers, scoring)

    skipped: list[Skipped] = []
    judged = _without_skipped(results, paths, skipped)
    if as_csv:
        _print_csv(_names_of(sources), judged)
    for result in judged:
        (_print_json if as_json else _print)(result)
    if skipped:
        raise click.exceptions.Exit(os.EX_NOINPUT)


class _Result(NamedTuple):
    source: str
    verdict: "Verdict"
    row: Row | None = None
    explanation: "Explanation | None" = None


def _without_skipped(
    results: Iterable[_Result | Skipped], named: Collection[str], skipped: list[Skipped]
) -> Iterator[_Result]:
    for result in results:
        if isinstance(result, _Result):
            yield result
        elif result.failed or result.source in named:
            complain(f"skipped {shown(result.source)}: {result.reason}; check the file")
            skipped[:] = [result]


def _of_text(text: str, explain: bool, scoring: dict[str, Any]) -> Iterator[_Result | Skipped]:
    found = _classifier(scoring).explain(text) if explain else None
    yield _Result(
        "--text", found.verdict if found else _classifier(scoring).classify(text), None, found
    )


def _explained(sources: list[Source], scoring: dict[str, Any]) -> Iterator[_Result | Skipped]:
    from nbstore.classifiers.classifier import judge_of

    judge = judge_of(_classifier(scoring))
    for item in (item for source in sources for item in source.items()):
        for each in item.read():
            if isinstance(each, Skipped):
                yield each
            else:
                found = judge.explanation(each.document)
                yield _Result(shown(each.source), found.verdict, _row_of(item), found)


def _classified(
    sources: list[Source], workers: int | None, scoring: dict[str, Any]
) -> Iterator[_Result | Skipped]:
    from nbstore.bulk.classifying import Classification
    from nbstore.bulk.workers import Workers

    # On a terminal, the verdicts themselves show the progress.
    tables = [s.path for s in sources if isinstance(s, Table) and not sys.stdout.isatty()]
    with Workers(workers) as pool, progress.over_paths("Classifying", tables) as advance:
        job = Classification(sources, pool)
        job.start()
        for item, each in job.with_items(_classifier(scoring), advance):
            yield (
                each
                if isinstance(each, Skipped)
                else _Result(shown(each[0]), each[1], _row_of(item))
            )


def _row_of(item: object) -> Row | None:
    return item if isinstance(item, Row) else None


def _with_cells(sources: list[Source]) -> list[Source]:
    return [s._replace(keeps_cells=True) if isinstance(s, Table) else s for s in sources]


def _names_of(sources: list[Source]) -> list[str]:
    """The columns that `--csv` repeats."""
    each = {tuple(s.names()) if isinstance(s, Table) else ("source",) for s in sources}
    if len(each) > 1:
        raise UsageError("--csv needs the same columns in all that it reads; run it for each")
    return list(each.pop() if each else ["source"])


def _print_csv(names: list[str], results: Iterator[_Result]) -> None:
    def cells(result: _Result) -> list[Any]:
        verdict, given = result.verdict, result.row.cells if result.row else [result.source]
        return [*given, verdict.category or UNSURE, verdict.best, round(verdict.score, 4)]

    added = [f"nbstore_{name}" if name in names else name for name in ("verdict", "best", "score")]
    rows = map(cells, results)
    first = list(islice(rows, 1))  # a fault then comes before any output
    say_csv(chain([names + added], first, rows), has_numbers_as_text=True)


def _print_json(result: _Result) -> None:
    source, verdict, explanation = result.source, result.verdict, result.explanation
    line: dict[str, Any] = {
        "source": source,
        "category": verdict.category,
        "best": verdict.best,
        "scores": verdict.scores,
    }
    if result.row and result.row.id:
        line["id"] = result.row.id
    if verdict.reason:
        line["reason"] = verdict.reason
    if verdict.spared:
        line["spared"] = verdict.spared
    if explanation:
        line |= {key: getattr(explanation, key) for key in ("features", "overlap", "log_scores")}
    say_json(line)


def _print(result: _Result) -> None:
    source, verdict, explanation = result.source, result.verdict, result.explanation
    if verdict.category is not None:
        say(f"{source}: {verdict.category} ({verdict.scores[verdict.category]:.4f})")
    else:
        leader = f" (best: {verdict.best}, {verdict.score:.4f})" if verdict.best else ""
        say(f"{source}: {UNSURE}{leader}: {verdict.reason}")
    if explanation and verdict.scores:
        names = sorted(
            explanation.log_scores, key=explanation.log_scores.__getitem__, reverse=True
        )[:4]
        rows = [
            [clue.feature, round(clue.influence, 2), *(clue.documents[name] for name in names)]
            for clue in explanation.features
        ]
        say_table(["feature", "influence", *names], rows)
        say("overlap: " + ", ".join(f"{name} {explanation.overlap[name]:.0%}" for name in names))
