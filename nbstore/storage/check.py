"""Recounting a model from its ledger."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from heapq import merge
from itertools import groupby
from operator import itemgetter
from typing import Any

from sqlalchemy import bindparam, column, literal_column, select, table, tuple_

from nbstore import schema
from nbstore.errors import StoreError
from nbstore.ledger.sums import Tallies
from nbstore.schema import categories, feature_counts
from nbstore.storage import entries
from nbstore.storage import model as models
from nbstore.storage.counts import COUNTS, TOTALS, unpacked_counts
from nbstore.storage.dialects import Dialect, in_model
from nbstore.storage.model import Model
from nbstore.storage.rows import DeleteRow, PutRow
from nbstore.storage.sqlite import sqlite_statements
from nbstore.storage.transaction import Query, Row, Transaction

_EXAMPLES = 50


@dataclass
class CheckResult:
    """How many things differ from the ledger, and the first of them in words."""

    documents: int = 0
    differences: int = 0
    examples: list[str] = field(default_factory=list)
    repaired: bool = False

    @property
    def ok(self) -> bool:
        return not self.differences

    def note(self, difference: str) -> None:
        self.differences += 1
        if len(self.examples) < _EXAMPLES:
            self.examples.append(difference)


def _page_of_counts(_: Dialect) -> Any:
    key = feature_counts.c["feature", "category_id"]
    after = tuple_(*key) > tuple_(bindparam("feature"), bindparam("category"))
    rows = select(*key, *feature_counts.c[COUNTS]).where(in_model(feature_counts), after)
    return rows.order_by(*key).limit(literal_column("5000"))


def _set_vocabulary(_: Dialect) -> Any:
    mine = schema.models.c.id == bindparam("model")
    return schema.models.update().where(mine).values(vocabulary=bindparam("size"))


def _add_to_scratch(dialect: Dialect) -> Any:
    pairs, names = dialect.pairs(), ("feature", "category", *COUNTS)
    rows = select(pairs.c.key, bindparam("category"), *unpacked_counts(pairs.c.value))
    return table("sums", *map(column, names)).insert().from_select(names, rows)


class Checker:
    """Compares the counts with the ledger's sum and, if asked, makes them equal."""

    def __init__(self, transaction: Transaction, model: Model, *, repair: bool) -> None:
        self._transaction, self._model, self._repair = transaction, model, repair
        self._names = model.category_names
        self._totals: dict[int, list[int]] = {}
        self.result = CheckResult()

    def run(self) -> CheckResult:
        # The recount may not fit in memory, so it is summed and sorted in a nameless scratch file.
        try:
            with closing(sqlite3.connect("")) as scratch:
                vocabulary = self._compare_counts(self._recount(scratch))
        except sqlite3.OperationalError as error:
            raise StoreError(
                f"cannot recount: {error}; make sure that the disks have space"
            ) from None
        self._compare_categories()
        model = self._model
        if vocabulary != model.vocabulary:
            self.result.note(f"the vocabulary is {model.vocabulary}; the ledger says {vocabulary}")
        if self._repair and not self.result.ok:
            self._transaction.run(_set_vocabulary, model=model.id, size=vocabulary)
            models.save(self._transaction, model)
            self.result.repaired = True
        return self.result

    def _recount(self, connection: sqlite3.Connection) -> Iterable[Row]:
        connection.execute("CREATE TABLE sums (feature, category, documents, occurrences, weight)")
        scratch = Transaction(connection, sqlite_statements())
        tallies = Tallies()
        for row in entries.every_row(self._transaction, self._model):
            entry = entries.as_entry(row, str(row[1]))  # by id, as the category may be gone
            try:
                tallies.add(entry.category, entry.origin, entry.bag())
                self.result.documents += 1
            except StoreError:
                self.result.note(f"the record of document {entry.id!r} is damaged")
                if self._repair:
                    entries.delete(self._transaction, self._model, [entry.id])
            if tallies.is_full:
                self._spill(tallies, scratch)
        self._spill(tallies, scratch)
        return connection.execute(
            "SELECT feature, category, sum(documents), sum(occurrences), sum(weight)"
            " FROM sums GROUP BY feature, category ORDER BY feature, category"
        )

    def _spill(self, tallies: Tallies, scratch: Transaction) -> None:
        for each in tallies.take():
            category = int(each.category)
            totals = self._totals.setdefault(category, [0] * len(TOTALS))
            for index, name in enumerate(TOTALS):
                totals[index] += getattr(each, name)
            scratch.run(_add_to_scratch, category=category, pairs=each.pairs)

    def _stored(self) -> Iterator[Row]:
        feature, category = "", -1
        while rows := self._transaction.rows(
            _page_of_counts, model=self._model.id, feature=feature, category=category
        ):
            yield from rows
            feature, category = rows[-1][:2]

    def _compare_counts(self, recounted: Iterable[Row]) -> int:
        """Walk both sorted lists side by side. Returns the size of the true vocabulary."""
        both = merge(
            ((row[:2], True, row[2:]) for row in recounted),
            ((row[:2], False, row[2:]) for row in self._stored()),
            key=itemgetter(0),
        )
        vocabulary, last = 0, None
        for (feature, category), sides in groupby(both, itemgetter(0)):
            counts = {is_true: values for _, is_true, values in sides}
            true, stored = counts.get(True), counts.get(False)
            if true and feature != last:
                vocabulary, last = vocabulary + 1, feature
            if true != stored:
                self._differs(f"{feature!r} in {self._name(category)!r}", COUNTS, stored, true)
                if self._repair:
                    key = {"model_id": self._model.id, "feature": feature, "category_id": category}
                    values = dict(zip(COUNTS, true or (), strict=False))
                    query: Query = PutRow(feature_counts) if true else DeleteRow(feature_counts)
                    self._transaction.run(query, **key, **values)
        return vocabulary

    def _compare_categories(self) -> None:
        stored = {c.id: [getattr(c, name) for name in TOTALS] for c in self._model.categories}
        for id in sorted(stored.keys() | self._totals.keys()):
            true = self._totals.get(id)
            if true == stored.get(id):
                continue
            self._differs(f"the category {self._name(id)!r}", TOTALS, stored.get(id), true)
            if self._repair and true:
                row = {"id": id, "model_id": self._model.id, "name": self._name(id)}
                self._transaction.run(
                    PutRow(categories), **row, **dict(zip(TOTALS, true, strict=True))
                )
            elif self._repair:
                self._transaction.run(DeleteRow(categories), id=id)

    def _name(self, category: int) -> str:
        return self._names.get(category, f"recovered-{category}")

    def _differs(self, what: str, names: tuple[str, ...], stored: Any, true: Any) -> None:
        def words(values: Any) -> str:
            pairs = zip(names, values or (), strict=False)
            return ", ".join(f"{name} {value}" for name, value in pairs) or "no row"

        self.result.note(f"{what} has {words(stored)}; the ledger says {words(true)}")
