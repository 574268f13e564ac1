"""Tables as sources: each row is a document."""

import os
import re
import shutil
import sys
import tempfile
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import orjson

from nbstore.documents.charsets import decode
from nbstore.documents.kinds import digested
from nbstore.errors import DocumentError, UsageError
from nbstore.ledger.entry import IMPORT, Labelled
from nbstore.names import checked
from nbstore.sources.items import STANDARD_INPUT, Found, Item, Skipped, shown
from nbstore.sources.packing import COMPRESSED_NAME
from nbstore.sources.records import Record, Records, records_in

_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".xlsx", ".xls", ".ods")
_END_OF_SOURCE = re.compile(r" (?:where|order by|limit) .*", re.IGNORECASE)


class Columns(NamedTuple):
    """The names that the user has given. Without them the usual ones are looked for."""

    text: tuple[str, ...] = ()
    category: str | None = None
    id: str | None = None
    id_prefix: str = ""


class Row(NamedTuple):
    source: str
    size: int
    text: str
    category: str | None
    id: str | None
    cells: Sequence[Any]

    def read(self) -> Iterator[Found]:
        text = unicodedata.normalize("NFC", self.text.replace("\r\n", "\n").replace("\r", "\n"))
        yield Found(self.source, digested(text), category=self.category, id=self.id)


class _Positions(NamedTuple):
    text: list[int]
    category: int | None
    id: int | None


def is_table(path: str, columns: Columns) -> bool:
    """Whether a path that the user has named is read as rows."""
    is_named_so = COMPRESSED_NAME.sub("", path).lower().endswith(_SUFFIXES)
    return (is_named_so or columns != Columns()) and not os.path.isdir(path)


class Table(NamedTuple):
    """Unless `is_labelled`, or given one `category`, its rows have none and may have no text."""

    path: str
    columns: Columns
    name: str = ""  # for a temporary file: where its rows came from
    category: str | None = None
    origin: str = IMPORT
    is_labelled: bool = False
    keeps_cells: bool = False
    respelled: tuple[tuple[str, str], ...] = ()  # categories, each with the name to learn it by

    def names(self) -> list[str]:
        """Those of its columns. Raises if one that is needed is missing."""
        with self._opened() as (names, _):
            return names

    def items(self) -> Iterator[Item]:
        name = self.name or shown(self.path)
        with self._opened() as (names, records):
            positions = self._positions(names) if names else None
            for record in records:
                is_blank = not any(
                    cell.strip() if isinstance(cell, str) else cell is not None
                    for cell in record.cells
                )
                if positions and not is_blank:
                    yield self._row(f"{name}:{record.line}", record, positions, len(names))

    def label(self, found: Found) -> Labelled:
        in_row = next((usual for name, usual in self.respelled if name == found.category), None)
        category = self.category or in_row or found.category
        assert category is not None
        source = found.source if self.name else os.path.abspath(found.source)
        return Labelled(found.document, category, self.origin, source, found.id, is_row=True)

    @contextmanager
    def _opened(self) -> Iterator[Records]:
        try:
            with records_in(self.path, self._is_header) as found:
                if found.names:
                    self._positions(found.names)
                yield found
        except DocumentError as error:
            raise DocumentError(f"cannot read {self.name or shown(self.path)}: {error}") from None

    def _is_header(self, names: Sequence[str]) -> bool:
        plain = set(map(_plain, names))
        needed = self._needed()
        return all(not plain.isdisjoint(map(_plain, choices)) for _, choices in needed)

    def _needed(self) -> list[tuple[str, tuple[str, ...]]]:
        """Each column that must be there: its option, and the names that it may have."""
        text, category, id, _ = self.columns
        needed: list[tuple[str, tuple[str, ...]]] = [("text", (name,)) for name in text or ["text"]]
        if self.is_labelled:
            needed.append(("category", (category,) if category else ("category", "label")))
        return [*needed, ("id", (id,))] if id else needed

    def _positions(self, names: Sequence[str]) -> _Positions:
        found: dict[str, list[int]] = {
            "text": [],
            "category": [],
            "id": self._matching(names, "id"),
        }
        for option, choices in self._needed():
            matching = next(filter(None, (self._matching(names, name) for name in choices)), None)
            if not matching:
                listed = ", ".join(name.strip()[:40] for name in names[:30])
                raise UsageError(
                    f"{self.name or shown(self.path)} has no column {choices[0]!r}, but {listed}; "
                    f"name one with --{option}-column"
                )
            found[option] = found[option] + matching if option == "text" else matching
        category, id = (next(iter(found[option]), None) for option in ("category", "id"))
        return _Positions(found["text"], category, id)

    def _matching(self, names: Sequence[str], wanted: str) -> list[int]:
        alike = [at for at, name in enumerate(names) if _plain(name) == _plain(wanted)]
        matching = [at for at in alike if names[at] == wanted] or alike
        if len(matching) > 1:
            raise UsageError(
                f"{self.name or shown(self.path)} has two columns {wanted!r}; rename one"
            )
        return matching

    def _row(self, source: str, record: Record, positions: _Positions, width: int) -> Row | Skipped:
        if isinstance(record.cells, str):
            return Skipped(source, record.cells, failed=True)
        cells = [*record.cells[:width], *[None] * (width - len(record.cells))]
        try:
            text = "\n".join(_as_text(cells[at]) for at in positions.text)
            id = None if positions.id is None else _as_text(cells[positions.id])
            id = checked("document id", self.columns.id_prefix + id) if id else None
            category = None if positions.category is None else _as_text(cells[positions.category])
            if category == "" or (not text.strip() and (category or self.category)):
                raise UsageError(f"it has no {'text' if category != '' else 'category'}")
            category = category and checked("category", unicodedata.normalize("NFC", category))
        except UsageError as error:
            return Skipped(source, str(error).partition(";")[0], failed=True)
        return Row(source, record.size, text, category, id, cells if self.keeps_cells else ())


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold())) or name


def _as_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, list | dict):
        raise UsageError("it has a list or an object where text should be")
    is_whole = isinstance(cell, float) and cell.is_integer()  # as pandas writes a column with gaps
    return "" if cell is None else orjson.dumps(int(cell) if is_whole else cell).decode()


@contextmanager
def table_at(path: str, columns: Columns) -> Iterator[Table]:
    """A table is read more than once, so what comes through a pipe is kept in a file meanwhile."""
    if path != STANDARD_INPUT and not (os.path.exists(path) and not os.path.isfile(path)):
        yield Table(path, columns)
        return
    with (
        tempfile.NamedTemporaryFile(prefix="nbstore-") as file,
        open(
            sys.stdin.fileno() if path == STANDARD_INPUT else path,
            "rb",
            closefd=path != STANDARD_INPUT,
        ) as pipe,
    ):
        shutil.copyfileobj(pipe, file)
        file.flush()
        yield Table(file.name, columns, name=shown(path))


@contextmanager
def table_of(
    rows: Iterable[Sequence[Any]], query: str, where: str, columns: Columns
) -> Iterator[Table]:
    """A query's result, whose first row has the names. It is read to its end at once, as an open
    cursor on SQLite would keep us from writing."""
    rows = iter(rows)
    names = next(rows)
    with tempfile.NamedTemporaryFile(prefix="nbstore-") as file:
        # A row of nulls is no document, and still gives an empty result its names.
        for row in _or_nulls(rows, len(names)):
            file.write(
                orjson.dumps(dict(zip(names, row, strict=True)), default=_cell_as_text) + b"\n"
            )
        file.flush()
        # Another condition on the same table does not make it another source.
        name = where + _END_OF_SOURCE.sub("", " ".join(query.split()))[:200]
        yield Table(file.name, columns, name=shown(name))


def _or_nulls(rows: Iterator[Sequence[Any]], width: int) -> Iterator[Sequence[Any]]:
    yield next(rows, [None] * width)
    yield from rows


def _cell_as_text(cell: object) -> str:
    return decode(bytes(cell)) if isinstance(cell, bytes | memoryview) else str(cell)
