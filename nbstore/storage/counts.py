"""Adding documents to the counts and taking them out, with every total kept in step."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Integer,
    bindparam,
    func,
    literal_column,
    select,
    true,
)

from nbstore.ledger.entry import Entry
from nbstore.ledger.sums import DOCUMENTS_SHIFT, WEIGHT_SHIFT, Sum, Tallies
from nbstore.schema import categories, feature_counts, models
from nbstore.storage.dialects import Dialect, in_model
from nbstore.storage.model import Model
from nbstore.storage.transaction import Transaction

COUNTS = ("documents", "occurrences", "weight")
TOTALS = (*COUNTS, "presences")
# A batch of so many rows counts the vocabulary afresh, instead of looking each of its features up.
# That saves a tenth of importing 10,000 short rows, and a fifth on Postgres.
_LEAST_FOR_RECOUNT, _SHARE_FOR_RECOUNT = 5000, 1 / 4


def unpacked_counts(value: ColumnElement[Any]) -> list[ColumnElement[int]]:
    """The `COUNTS` in one of a tally's integers."""

    def bits(low: int, high: int) -> ColumnElement[int]:
        shifted = value.op(">>", return_type=BigInteger)(literal_column(str(low)))
        return shifted.op("&", return_type=BigInteger)(literal_column(str((1 << high - low) - 1)))

    return [bits(DOCUMENTS_SHIFT, 63), bits(0, WEIGHT_SHIFT), bits(WEIGHT_SHIFT, DOCUMENTS_SHIFT)]


def _add_to_counts(dialect: Dialect) -> Any:
    pairs = dialect.pairs()
    model, category, sign = (bindparam(n, type_=Integer) for n in ("model", "category", "sign"))
    counts = (count * sign for count in unpacked_counts(pairs.c.value))
    return add_on_conflict(dialect, select(model, pairs.c.key, category, *counts).where(true()))


def add_on_conflict(dialect: Dialect, rows: Any) -> Any:
    """Add rows of a model id, a feature, a category id and the `COUNTS` to the counts."""
    insert = dialect.insert(feature_counts).from_select(
        ["model_id", "feature", "category_id", *COUNTS], rows
    )
    sums = {name: feature_counts.c[name] + insert.excluded[name] for name in COUNTS}
    return insert.on_conflict_do_update(index_elements=feature_counts.primary_key, set_=sums)


def _insert_category(_: Dialect) -> Any:
    return (
        categories.insert()
        .values(model_id=bindparam("model"), name=bindparam("name"), **dict.fromkeys(TOTALS, 0))
        .inline()
    )


def _category_id(_: Dialect) -> Any:
    return select(categories.c.id).where(
        in_model(categories), categories.c.name == bindparam("name")
    )


def _add_to_category(_: Dialect) -> Any:
    sums = {name: categories.c[name] + bindparam(f"more_{name}") for name in TOTALS}
    return categories.update().where(categories.c.id == bindparam("category")).values(sums)


def delete_empty_categories(_: Dialect) -> Any:
    return categories.delete().where(in_model(categories), categories.c.documents <= 0)


def _add_to_vocabulary(_: Dialect) -> Any:
    return (
        models.update()
        .where(models.c.id == bindparam("model"))
        .values(
            vocabulary=models.c.vocabulary + bindparam("more"), generation=models.c.generation + 1
        )
    )


def recount_vocabulary(_: Dialect) -> Any:
    features = select(feature_counts.c.feature).where(in_model(feature_counts)).distinct()
    size = select(func.count()).select_from(features.subquery()).scalar_subquery()
    return models.update().where(models.c.id == bindparam("model")).values(vocabulary=size)


def _count_present(dialect: Dialect) -> Any:
    return dialect.count_present()


def _delete_empty_counts(dialect: Dialect) -> Any:
    return dialect.delete_empty_counts()


class CountWriter:
    """The changes of one transaction to one model's counts. Call `finish` before the commit."""

    def __init__(self, transaction: Transaction, model: Model) -> None:
        self._transaction, self._model = transaction, model.id
        self._category_ids = {category.name: category.id for category in model.categories}
        self._added, self._removed = Tallies(), Tallies()
        self._vocabulary, self._will_recount = model.vocabulary, False
        self._has_removed = False
        self._new_features = 0

    def category_id(self, name: str) -> int:
        if name not in self._category_ids:
            self._transaction.run(_insert_category, model=self._model, name=name)
            found = self._transaction.value(_category_id, model=self._model, name=name)
            self._category_ids[name] = found
        return self._category_ids[name]

    def add(self, entry: Entry) -> None:
        self._tally(self._added, entry)

    def remove(self, entry: Entry) -> None:
        self._tally(self._removed, entry)

    def add_summed(self, sums: list[Sum]) -> None:
        rows = sum(each.features for each in sums)
        self._will_recount |= rows >= max(_LEAST_FOR_RECOUNT, self._vocabulary * _SHARE_FOR_RECOUNT)
        self._write(sums, 1)

    def finish(self) -> None:
        self._flush()
        if self._has_removed:
            self._transaction.run(delete_empty_categories, model=self._model)
        self._transaction.run(_add_to_vocabulary, model=self._model, more=self._new_features)
        if self._will_recount:
            self._transaction.run(recount_vocabulary, model=self._model)

    def _tally(self, tallies: Tallies, entry: Entry) -> None:
        tallies.add(entry.category, entry.origin, entry.bag())
        if tallies.is_full:
            self._flush()

    def _flush(self) -> None:
        # Additions go first: a removal may be of a document that this transaction added.
        self._write(self._added.take(), 1)
        self._write(self._removed.take(), -1)

    def _write(self, sums: list[Sum], sign: int) -> None:
        run = self._transaction.run
        for each in sums:
            category = self.category_id(each.category)
            totals = {f"more_{total}": sign * getattr(each, total) for total in TOTALS}
            run(_add_to_category, category=category, **totals)
            these = {"model": self._model, "pairs": each.pairs}
            if sign > 0:
                self._new_features += self._absent(each)
                run(_add_to_counts, category=category, sign=sign, **these)
            else:
                run(_add_to_counts, category=category, sign=sign, **these)
                run(_delete_empty_counts, **these)
                self._new_features -= self._absent(each)
                self._has_removed = True

    def _absent(self, summed: Sum) -> int:
        """How many of these features the model lacks, unless all are to be counted anyway."""
        if self._will_recount:
            return 0
        present = self._transaction.value(_count_present, model=self._model, pairs=summed.pairs)
        return summed.features - int(present)
