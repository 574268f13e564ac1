"""classify and filter."""

import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from nbstore.cli import options
from nbstore.cli.output import broken_installation, complain, say, say_json, say_table
from nbstore.errors import NBStoreError, UsageError
from nbstore.names import UNSURE

if TYPE_CHECKING:
    from nbstore.classifiers.classifier import Classifier
    from nbstore.classifiers.verdict import Explanation, Verdict
    from nbstore.sources.items import Skipped


def _classifier(scoring: dict[str, Any]) -> "Classifier":
    from nbstore.classifiers.classifier import Classifier

    return Classifier(options.open_store(), **scoring)


@click.command("classify")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--text", help="Classify this text.")
@click.option("--explain", is_flag=True, help="Show the features that decided.")
@options.method_option
@options.scoring_options
@options.workers_option
@options.json_option
@options.store_options
def classify_command(
    paths: tuple[str, ...],
    text: str | None,
    explain: bool,
    workers: int | None,
    as_json: bool,
    **scoring: Any,
) -> None:
    """Give a verdict on files, folders, a text or standard input.

    \b
    Example:
      nbstore classify --json mail/unsorted
      nbstore classify --explain --text "cheap pills"
    """
    from nbstore.classifiers.verdict import Explanation
    from nbstore.sources.items import STANDARD_INPUT, Skipped, shown

    if text is None:
        results = _of_paths(list(paths) or [STANDARD_INPUT], explain, workers, scoring)
    elif paths:
        raise UsageError("give either --text or paths, not both")
    else:
        classifier = _classifier(scoring)
        results = iter([("--text", (classifier.explain if explain else classifier.classify)(text))])
    failed, show = False, _print_json if as_json else _print
    for result in results:
        if not isinstance(result, Skipped):
            source, found = shown(result[0]), result[1]
            if isinstance(found, Explanation):
                show(source, found.verdict, found)
            else:
                show(source, found, None)
        elif result.failed or result.source in (paths or [STANDARD_INPUT]):
            complain(f"skipped {shown(result.source)}: {result.reason}; check the file")
            failed = True
    if failed:
        raise click.exceptions.Exit(os.EX_NOINPUT)


def _of_paths(
    paths: list[str], explain: bool, workers: int | None, scoring: dict[str, Any]
) -> Iterator["tuple[str, Verdict | Explanation] | Skipped"]:
    from nbstore.bulk.classifying import Classification
    from nbstore.bulk.workers import Workers
    from nbstore.sources.finding import places
    from nbstore.sources.items import Found, documents_in

    sources = places(paths)
    if explain:
        from nbstore.classifiers.classifier import judge_of

        judge = judge_of(_classifier(scoring))
        for each in documents_in(sources):
            if isinstance(each, Found):
                yield each.source, judge.explanation(each.document)
            else:
                yield each
        return
    with Workers(workers) as pool:
        job = Classification(sources, pool)
        job.start()
        yield from job.run(_classifier(scoring))


def _print_json(source: str, verdict: "Verdict", explanation: "Explanation | None") -> None:
    line: dict[str, Any] = {
        "source": source,
        "category": verdict.category,
        "best": verdict.best,
        "scores": verdict.scores,
    }
    if verdict.reason:
        line["reason"] = verdict.reason
    if verdict.spared:
        line["spared"] = verdict.spared
    if explanation:
        line |= {key: getattr(explanation, key) for key in ("features", "overlap", "log_scores")}
    say_json(line)


def _print(source: str, verdict: "Verdict", explanation: "Explanation | None") -> None:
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


@click.command("filter")
@options.method_option
@options.scoring_options
@options.store_options
def filter_command(**scoring: Any) -> None:
    """Copy one message from standard input, adding an X-NBStore header.

    It exits 0 for every verdict. If the store cannot be used, the message is copied unchanged
    and the exit code is 75, so that a mail server tries again.

    \b
    Example:
      nbstore filter < message.eml > stamped.eml
    """
    message, failure = sys.stdin.buffer.read(), None
    try:
        from nbstore.stamp import filter_message

        message = filter_message(_classifier(scoring), message)
    except NBStoreError as error:
        failure = str(error)
    except ImportError as error:
        failure = broken_installation(error)
    try:
        unwritten = memoryview(message)
        while unwritten:
            unwritten = unwritten[os.write(sys.stdout.fileno(), unwritten) :]
    except OSError as error:
        failure = f"cannot write the message: {error.strerror}; deliver it again"
    if failure:
        complain(failure)
        raise click.exceptions.Exit(os.EX_TEMPFAIL)
