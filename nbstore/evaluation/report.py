"""An evaluation as one HTML page, with no script and nothing to fetch."""

import os
import stat
from collections.abc import Iterator
from importlib import resources
from string import Template
from xml.etree.ElementTree import Element, tostring

from nbstore.errors import UsageError
from nbstore.evaluation import charts, tables
from nbstore.evaluation.markup import element
from nbstore.evaluation.metrics import Metrics
from nbstore.evaluation.results import Measurements
from nbstore.evaluation.tables import Figure, Table
from nbstore.sources.folders import Path
from nbstore.sources.items import shown

_SQLITE = b"SQLite format 3\0"
_AXIS_NAME = 24
_TERMS = (
    "Accuracy counts the leading category, sure or not. Precision, recall and the confusion matrix "
    "count verdicts, so an unsure document lowers recall."
)


def check_path(path: Path) -> None:
    """Raise if a report cannot go here. Worth knowing before a long evaluation."""
    name = os.fspath(path)
    target = name if os.path.exists(name) else os.path.dirname(os.path.abspath(name))
    if not os.path.basename(name) or os.path.isdir(name) or not os.access(target, os.W_OK):
        raise UsageError(f"cannot write {shown(name)!r}; name a file in a folder that is writable")
    if os.path.isfile(name):
        with open(name, "rb") as file:
            if file.read(len(_SQLITE)) == _SQLITE:
                raise UsageError(f"{shown(name)} is a database; give the report another name")


def write(result: Measurements, path: Path) -> None:
    check_path(path)
    template = resources.files(__package__).joinpath("report.html").read_text("utf-8")
    body = tostring(element("main", *_sections(result)), "unicode", method="html")
    # The page names private folders and files.
    with open(path, "w", encoding="utf-8", opener=lambda p, f: os.open(p, f, 0o600)) as file:
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            os.fchmod(file.fileno(), 0o600)
        file.write(Template(template).substitute(body=body))


def _sections(result: Measurements) -> Iterator[Element]:
    yield element("h1", "nbstore evaluation")
    yield element("p", tables.headline(result))
    yield from (element("p", note, class_="note") for note in result.notes)
    yield element("div", _table(tables.methods(result)), *_roc(result), class_="row")
    yield element("p", _TERMS, class_="note")
    for name, metrics in result.methods.items():
        yield element(
            "details",
            element("summary", name),
            element("div", _table(tables.categories(metrics)), _histogram(metrics), class_="row"),
            _confusion(metrics),
            **({"open": ""} if name == result.method else {}),
        )
    if result.mislabelled:
        table = tables.mislabelled(result)
        yield _table(table._replace(title=f"{table.title}, by {result.method}"))


def _short(name: str) -> str:
    return name if len(name) <= _AXIS_NAME else name[: _AXIS_NAME - 1] + "…"


def _roc(result: Measurements) -> Iterator[Element]:
    if curves := {name: metrics.roc for name, metrics in result.methods.items() if metrics.roc}:
        first = result.methods[result.method]
        if len(first.categories) == 2:
            other, positive = map(_short, first.histograms)
            axes = f"{other} called {positive}", f"{positive} caught"
        else:
            axes = "wrong leaders above a cut-off", "right leaders above it"
        yield charts.roc("ROC curve", *axes, curves)


def _histogram(metrics: Metrics) -> Element:
    score, counts = "the leader's score", metrics.histograms
    if len(metrics.categories) == 2:
        score = "score, from {} to {}".format(*map(_short, counts))
        counts = dict(reversed(counts.items()))  # the first colour is the warning one
    return charts.histogram("Score histogram", score, counts)


def _cell(tag: str, value: str | int, like: str | int) -> Element:
    text = f"{value:,}" if isinstance(value, int) else value
    return element(tag, text, class_="number" if isinstance(like, int | Figure) else "text")


def _table(table: Table) -> Element:
    likes = table.rows[0] if table.rows else table.columns
    heads = (_cell("th", *pair) for pair in zip(table.columns, likes, strict=True))
    rows = (element("tr", *(_cell("td", value, value) for value in row)) for row in table.rows)
    parts = element("thead", element("tr", *heads)), element("tbody", *rows)
    return element("section", element("h2", table.title), element("table", *parts))


def _confusion(metrics: Metrics) -> Element:
    """The matrix, with each cell shaded by its share of the row."""
    table = tables.confusion(metrics)
    section = _table(table)
    if len(metrics.categories) <= tables.MATRIX_CATEGORIES:
        section.set("class", "matrix")
        rows = zip(section.findall(".//tbody/tr"), table.rows, strict=True)
        for at, (cells, row) in enumerate(rows):
            counts = [int(count) for count in row[1:]]
            for column, (cell, count) in enumerate(zip(cells[1:], counts, strict=True)):
                kind = "right" if column == at else "wrong" if column < len(counts) - 1 else "doubt"
                cell.set("class", f"number {kind if count else 'none'}")
                if count:
                    cell.set("style", f"--share:{0.1 + 0.5 * (count / sum(counts)) ** 0.5:.2f}")
    return section
