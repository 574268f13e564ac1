"""Renaming, merging, copying and deleting whole categories and models."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Integer, Table, bindparam, select

from nbstore import schema
from nbstore.errors import UsageError
from nbstore.schema import categories, documents, feature_counts, forgotten, senders, unreviewed
from nbstore.storage import bases, withheld
from nbstore.storage import model as models
from nbstore.storage.counts import COUNTS, TOTALS, add_on_conflict, recount_vocabulary
from nbstore.storage.dialects import Dialect, in_model
from nbstore.storage.model import Model
from nbstore.storage.transaction import Transaction

_OLD, _NEW, _TARGET = (bindparam(name, type_=Integer) for name in ("old", "new", "target"))


@dataclass(frozen=True)
class _Delete:
    """The model's rows in a table, or those of its category :old."""

    table: Table
    of_category: bool = False

    def __call__(self, _: Dialect) -> Any:
        if self.table is schema.models:
            return self.table.delete().where(self.table.c.id == bindparam("model"))
        statement = self.table.delete().where(in_model(self.table))
        if self.of_category:
            column = self.table.c["id" if self.table is categories else "category_id"]
            return statement.where(column == _OLD)
        return statement


@dataclass(frozen=True)
class _Copy:
    """The model's rows in a table, into the model :target with its own category ids."""

    table: Table

    def __call__(self, _: Dialect) -> Any:
        table = self.table
        values: dict[str, Any] = {**dict(table.c.items()), "model_id": _TARGET}
        if table is categories:
            del values["id"]
        elif "category_id" in values:
            old, new = categories.alias(), categories.alias()
            values["category_id"] = (
                select(new.c.id)
                .where(old.c.id == table.c.category_id, new.c.model_id == _TARGET)
                .where(new.c.name == old.c.name)
                .scalar_subquery()
            )
        rows = select(*values.values()).where(in_model(table))
        return table.insert().from_select(list(values), rows)


def _rename_category(_: Dialect) -> Any:
    return categories.update().where(categories.c.id == _OLD).values(name=bindparam("new_name"))


def _merge_counts(dialect: Dialect) -> Any:
    counts = feature_counts.c
    rows = select(counts.model_id, counts.feature, _NEW, *counts[COUNTS])
    return add_on_conflict(
        dialect, rows.where(in_model(feature_counts), counts.category_id == _OLD)
    )


def _merge_totals(_: Dialect) -> Any:
    old = categories.alias()
    sums = {
        name: categories.c[name] + select(old.c[name]).where(old.c.id == _OLD).scalar_subquery()
        for name in TOTALS
    }
    return categories.update().where(categories.c.id == _NEW).values(sums)


def _merge_documents(_: Dialect) -> Any:
    mine = in_model(documents), documents.c.category_id == _OLD
    return documents.update().where(*mine).values(category_id=_NEW)


def rename_category(transaction: Transaction, model: Model, old: str, new: str) -> None:
    category = model.category(old)
    if any(other.name == new for other in model.categories):
        raise UsageError(f"the category {new!r} exists; merge into it, or choose another name")
    transaction.run(_rename_category, old=category.id, new_name=new)
    _follow(transaction, model, old, new)


def merge_category(transaction: Transaction, model: Model, old: str, into: str) -> None:
    ids = {"model": model.id, "old": model.category(old).id, "new": model.category(into).id}
    if old == into:
        raise UsageError(f"cannot merge {old!r} into itself; name two categories")
    for query in _merge_counts, _merge_totals, _merge_documents:
        transaction.run(query, **ids)
    for table in feature_counts, categories:
        transaction.run(_Delete(table, of_category=True), **ids)
    _follow(transaction, model, old, into)


def _follow(transaction: Transaction, model: Model, old: str, new: str) -> None:
    withheld.follow_category(transaction, model, old, new)
    models.save(transaction, model._replace(settings=model.settings.following(old, new)))


def delete_category(transaction: Transaction, model: Model, name: str) -> None:
    category = model.category(name)
    for table in feature_counts, documents, categories:
        transaction.run(_Delete(table, of_category=True), model=model.id, old=category.id)
    transaction.run(recount_vocabulary, model=model.id)
    models.save(transaction, model._replace(settings=model.settings.following(name, None)))


def _require_free(transaction: Transaction, name: str) -> None:
    if models.load(transaction, name).id:
        raise UsageError(f"the model {name!r} exists; delete it first, or choose another name")


def rename_model(transaction: Transaction, old: str, new: str) -> None:
    model = models.load(transaction, old).required()
    _require_free(transaction, new)
    models.save(transaction, model._replace(name=new))


def copy_model(transaction: Transaction, old: str, new: str) -> None:
    model = models.load(transaction, old).required()
    _require_free(transaction, new)
    target = models.create(transaction, new)
    for table in categories, feature_counts, documents, forgotten, senders, unreviewed:
        transaction.run(_Copy(table), model=model.id, target=target.id)
    transaction.run(recount_vocabulary, model=target.id)
    models.save(transaction, model._replace(id=target.id, name=new))


def delete_model(transaction: Transaction, name: str) -> None:
    model = models.load(transaction, name).required()
    bases.require_no_base(transaction, model, "it cannot be deleted")
    for table in schema.metadata.tables.values():
        transaction.run(_Delete(table), model=model.id)
