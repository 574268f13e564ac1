"""What users call."""

import copy
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import IO, Any, Self

from nbstore.batching import batched
from nbstore.documents.features import extract
from nbstore.documents.kinds import Given, Mail, checked_bag
from nbstore.errors import StoreError, UsageError
from nbstore.ledger.batch import Batch
from nbstore.ledger.entry import Labelled
from nbstore.names import checked
from nbstore.settings import BASE, Settings
from nbstore.storage import (
    bases,
    dumping,
    expiry,
    given,
    learning,
    loading,
    naming,
    opening,
    reports,
)
from nbstore.storage import model as models
from nbstore.storage.access import Access
from nbstore.storage.check import Checker, CheckResult
from nbstore.storage.given import Name, Time

_EXPIRED_AT_ONCE = 2000


class Store:
    """One model in a SQLite file or a Postgres database. Safe to share between threads.

    `target` is a path, a SQLAlchemy URL or an Engine. On a SQLAlchemy Connection, everything joins
    the caller's transaction, and the store is for that thread alone. A store and a model that do
    not exist are made, unless `create` is false. A write waits up to `timeout` seconds.
    """

    def __init__(
        self,
        target: opening.Target,
        model: str = "default",
        *,
        create: bool = True,
        timeout: float = 60,
    ) -> None:
        checked("model", model)
        self._database = opening.open_database(target, create=create, timeout=timeout)
        self._access = Access(self._database, model, create=create)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Store({self._database.name!r}, model={self.model!r})"

    @property
    def model(self) -> str:
        return self._access.name

    def close(self) -> None:
        self._database.close()

    def learn(
        self,
        document: Given,
        category: Name,
        *,
        id: Name | None = None,
        received: Time | None = None,
        source: str | None = None,
    ) -> str:
        """Learn a text, a `Mail` or a list of features, and return its id.

        A known id moves to this category, and other content replaces what it had. Without `id`,
        a `Mail` is known by its digest, and anything else counts anew each time.
        """
        return _learn(self._access, [given.labelled(document, category, id, received, source)])[0]

    def learn_many(
        self,
        pairs: Iterable[Sequence[Any]],
        *,
        received: Time | Iterable[Time | None] | None = None,
        source: str | Iterable[str | None] | None = None,
    ) -> list[str]:
        """Learn each (document, category), all or nothing, and return their ids.

        An id, `received` and `source` may follow in each tuple. As arguments, the last two are
        one value for all, or one for each.
        """
        return _learn(self._access, given.each_labelled(pairs, received, source))

    def forget(self, document: Mail | None = None, *, id: Name | None = None) -> bool:
        """Take a document out and keep it out of later imports. False if it was not known."""
        if id is None:
            if not isinstance(document, Mail):
                raise UsageError(
                    "only a Mail is known by its content; pass the id= that learn gave"
                )
            id = document.id
        return bool(self.forget_many([id]))

    def forget_many(self, ids: Iterable[Name]) -> list[str]:
        """Forget these ids in one transaction, and return those that were known."""
        if isinstance(ids, str | bytes) or hasattr(ids, "columns") or not isinstance(ids, Iterable):
            raise UsageError("forget_many needs several ids; use forget(id=...) for one")
        wanted = [given.as_name("document id", id) for id in ids]
        with self._access.writing() as session:
            return learning.forget(session.transaction, session.model, wanted)

    def count(self, feature: str, category: Name) -> int:
        """How many documents of this category have this feature."""
        wanted = checked_bag([feature])
        counts = self._access.read(lambda session: session.documents_with(wanted))
        return counts.get(feature, {}).get(str(category), 0)

    def categories(self) -> dict[str, int]:
        """The number of documents in each category."""
        return {category.name: category.documents for category in self._access.model().categories}

    def stats(self) -> reports.Stats:
        return reports.stats(self._access.model())

    def top(self, limit: int = 10, category: str | None = None) -> list[reports.Telling]:
        """The most telling features of each category, or of one."""
        return self._access.read(lambda s: reports.top(s.transaction, s.model, limit, category))

    def trace(self, feature: str, category: str | None = None) -> list[reports.Holder]:
        """The documents that hold a feature, in every category or in one, the oldest first."""
        (wanted,) = checked_bag([feature])
        return self._access.read(
            lambda s: reports.holders(s.transaction, s.model, wanted, category)
        )

    def sql(
        self, query: str, parameters: Mapping[str, Any] | None = None, /, **more: Any
    ) -> list[dict[str, Any]]:
        """The rows of one read-only SELECT, in which `:name` stands for a parameter."""
        if not isinstance(parameters, Mapping | None):
            raise UsageError("give the parameters by name, and write each as :name in the query")
        names, *rows = self._access.user_query(query, {**(parameters or {}), **more})
        return [dict(zip(names, row, strict=True)) for row in rows]

    @property
    def settings(self) -> Settings:
        return self._access.model().settings

    def configure(self, changes: Mapping[str, Any] | None = None, /, **more: Any) -> None:
        """Store settings; None restores a default. Feature settings need an empty model."""
        changes = {**(changes or {}), **more}
        # The base must not be deleted meanwhile.
        with self._access.writing(*filter(None, [changes.get(BASE)])) as session:
            before = session.model
            settings = bases.configure(session.transaction, before, changes)
            learning.trust(session.transaction, before, settings.allow - before.settings.allow)

    def check(self, *, repair: bool = False) -> CheckResult:
        """Recount from the ledger and report what differs. `repair` restores the counts."""
        with self._access.writing() if repair else self._access.reading(steady=True) as session:
            if damage := self._database.damage(session.transaction):
                raise StoreError(
                    f"the store {self._database.name} is damaged ({damage}); "
                    "load a dump into a new one"
                )
            return Checker(session.transaction, session.model, repair=repair).run()

    def expire(
        self,
        *,
        before: datetime | timedelta | None = None,
        keep: int | None = None,
        dry_run: bool = False,
    ) -> dict[str, int]:
        """Forget what was received before a time (or longer ago than an age), and all but the
        newest `keep` documents of each category. Returns how many each category lost."""
        if (before is None and keep is None) or (keep or 0) < 0:
            raise UsageError("say what to expire: give an age, or a number to keep")
        if isinstance(before, timedelta):
            before = datetime.now(UTC) - before
        cutoff = None if before is None else int(before.timestamp())
        with self._access.reading() as session:
            documents = session.model.documents
            due = expiry.due(session.transaction, session.model, cutoff, keep)
        if dry_run:
            return dict(Counter(due.values()))

        # Oldest first and a slice at a time, so that other writers get their turns.
        lost = Counter[str]()
        for ids in batched(due, _EXPIRED_AT_ONCE):
            lost.update(due[id] for id in self.forget_many(ids))
        with self._access.writing() as session:
            expiry.bound_forgotten(session.transaction, session.model)
        self._database.shrink(thoroughly=lost.total() * 10 > documents)
        return dict(lost)

    def dump(self, file: IO[bytes], *, all_models: bool = False) -> None:
        """Write the model, or all, from one snapshot, as JSON Lines, to a file opened with 'wb'."""
        with self._access.reading(steady=True) as session:
            transaction = session.transaction
            names = reports.model_sizes(transaction) if all_models else ()
            chosen = [models.load(transaction, name) for name in names] or [session.model]
            file.writelines(dumping.dump(transaction, chosen))

    def load(self, file: Iterable[bytes | str], *, all_models: bool = False) -> dict[str, int]:
        """Merge a dump into the model, all or nothing. Returns what became of its documents.

        With `all_models`, each model in the dump goes into the model of its name.
        """
        with self._access.writing_models() as transaction:
            lock = partial(self._database.lock, transaction)
            return dict(loading.load(transaction, file, None if all_models else self.model, lock))

    def rename_category(self, old: str, new: str) -> None:
        checked("category", new)
        with self._access.writing() as session:
            naming.rename_category(session.transaction, session.model, old, new)

    def merge_category(self, old: str, into: str) -> None:
        with self._access.writing() as session:
            naming.merge_category(session.transaction, session.model, old, into)

    def delete_category(self, name: str) -> None:
        with self._access.writing() as session:
            naming.delete_category(session.transaction, session.model, name)

    def models(self) -> dict[str, int]:
        """The number of documents in each model of the store."""
        with self._database.read() as transaction:
            return reports.model_sizes(transaction)

    def copy_model(self, old: str, new: str) -> None:
        with self._access.writing_models(old, new) as transaction:
            naming.copy_model(transaction, old, new)

    def rename_model(self, old: str, new: str) -> None:
        with self._access.writing_models(old, new) as transaction:
            naming.rename_model(transaction, old, new)

    def delete_model(self, name: str) -> None:
        with self._access.writing_models(name) as transaction:
            naming.delete_model(transaction, name)
        self._database.shrink(thoroughly=False)


def access_to(store: Store) -> Access:
    return store._access


def other_model(store: Store, name: str, *, create: bool = False) -> Store:
    """Another model of the same store, on the same connections."""
    other = copy.copy(store)
    other._access = Access(store._database, name, create=create)
    return other


def _learn(access: Access, documents: Iterable[Labelled]) -> list[str]:
    access.database.expect_write()
    settings = access.model().settings.features
    batch = Batch(settings)
    ids = [batch.add(each, extract(each.document, settings)).id for each in documents]
    access.learn(batch)
    return ids
