"""Results as rows and words, the same for the terminal and the page."""

from collections import Counter
from typing import NamedTuple

from nbstore.evaluation.metrics import Metrics
from nbstore.evaluation.results import FOLDS, SPLIT, Measurements, Tuning
from nbstore.names import UNSURE

# Past this a matrix cannot be read, and it grows with the square of the categories.
MATRIX_CATEGORIES = 30
_COMMONEST = 30
_SHORT_NAMES = 60


class Figure(str):
    """A formatted number, which stands on the right of its column."""


class Table(NamedTuple):
    title: str
    columns: list[str]
    rows: list[list[str | int]]


def percent(share: float | None, decimals: int = 2) -> Figure:
    return Figure("-" if share is None else f"{share:.{decimals}%}")


def headline(result: Measurements) -> str:
    tested, documents, seed = f"{result.tested:,}", f"{result.documents:,}", result.seed
    if result.scheme == SPLIT:
        learned = result.documents - result.tested
        return f"Learned {learned:,} documents and tested on {tested} others (seed {seed})."
    if result.scheme == FOLDS:
        return f"Tested {documents} documents in {result.folds} folds (seed {seed})."
    if result.tested < result.documents:
        return f"Left out each of a sample of {tested} among {documents} documents (seed {seed})."
    return f"Left out each of {documents} documents in turn."


def methods(result: Measurements) -> Table:
    has_auc = result.methods[result.method].one_minus_auc is not None
    columns = ["method", "accuracy", "unsure", "right when sure", *["1-AUC"] * has_auc]
    rows: list[list[str | int]] = [
        [
            name,
            *map(percent, (each.accuracy, each.unsure, each.sure_accuracy)),
            *[percent(each.one_minus_auc, 3)] * has_auc,
        ]
        for name, each in result.methods.items()
    ]
    return Table("Methods", columns, rows)


def categories(metrics: Metrics) -> Table:
    rows: list[list[str | int]] = [
        [name, each.documents, percent(each.precision), percent(each.recall)]
        for name, each in metrics.categories.items()
    ]
    return Table("Categories", ["category", "documents", "precision", "recall"], rows)


def confusion(metrics: Metrics) -> Table:
    names = list(metrics.confusion)
    if len(names) > MATRIX_CATEGORIES:
        return _commonest_errors(metrics)
    heads = labels = names
    if len("".join(names)) > _SHORT_NAMES:
        heads = [str(number) for number in range(1, len(names) + 1)]
        labels = [f"{head:>2} {name}" for head, name in zip(heads, names, strict=True)]
    rows: list[list[str | int]] = [
        [label, *(row[verdict] for verdict in (*names, UNSURE))]
        for label, row in zip(labels, metrics.confusion.values(), strict=True)
    ]
    return Table("Confusion matrix", ["label \\ verdict", *heads, UNSURE], rows)


def _commonest_errors(metrics: Metrics) -> Table:
    errors = Counter[tuple[str, str]]()
    for label, row in metrics.confusion.items():
        errors.update({(label, v): n for v, n in row.items() if v not in (label, UNSURE)})
    rows: list[list[str | int]] = [[*pair, n] for pair, n in errors.most_common(_COMMONEST)]
    return Table("Commonest confusions", ["label", "verdict", "documents"], rows)


def mislabelled(result: Measurements) -> Table:
    rows: list[list[str | int]] = [
        [each.category, each.best, Figure(f"{each.score:.4f}"), each.source or each.id]
        for each in result.mislabelled
    ]
    return Table("Most likely mislabelled", ["label", "looks like", "score", "document"], rows)


def before_and_after(result: Tuning) -> Table:
    columns = [
        [
            Figure(method),
            Figure(f"{rates.false_alarms:,} of {rates.chances:,}"),
            *map(percent, (rates.false_alarm_rate, rates.caught, rates.unsure, rates.accuracy)),
        ]
        for method, rates in (
            (result.method.before, result.before),
            (result.method.after, result.after),
        )
    ]
    names = ["method", "false alarms", result.false_alarm, result.caught, "unsure", "accuracy"]
    rows: list[list[str | int]] = [list(row) for row in zip(names, *columns, strict=True)]
    title = f"Left out {result.tested:,} of {result.documents:,} documents in turn"
    return Table(title, ["", "before", "after"], rows)


def _setting(value: object) -> str:
    if isinstance(value, float) and not 0.9999 < value < 1:  # there the last digits matter
        return f"{value:.6g}"
    return "not set" if value is None else str(value)


def changes(result: Tuning) -> Table:
    rows: list[list[str | int]] = [
        [key, _setting(each.before), _setting(each.after)] for key, each in result.changes.items()
    ]
    return Table("Settings", ["setting", "before", "after"], rows)
