"""The door to a model's counts."""

import copy
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import IO, TYPE_CHECKING, Any, Self

from nbstore.batching import batched
from nbstore.documents.features import Document, extract, extractor_of
from nbstore.documents.mail import Mail
from nbstore.errors import StoreError, UsageError
from nbstore.names import checked
from nbstore.settings import Settings
from nbstore.storage import expiry, learning, naming, opening, reports
from nbstore.storage import model as models
from nbstore.storage.batch import CORRECTION, Batch, Entry, Outcome, now
from nbstore.storage.learning import Rule
from nbstore.storage.model import Model
from nbstore.storage.transaction import Transaction

if TYPE_CHECKING:
    from nbstore.storage.check import CheckResult

_EXPIRED_AT_ONCE = 2000


class Store:
    """One model in a SQLite file or a Postgres database. Safe to share between threads.

    `target` is a path, a SQLAlchemy URL or an Engine. A store and a model that do not exist are
    made, unless `create` is false. A write waits `timeout` seconds for its turn.
    """

    def __init__(
        self,
        target: opening.Target,
        model: str = "default",
        *,
        create: bool = True,
        timeout: float = 60,
    ) -> None:
        self.model = checked("model", model)
        self.database = opening.open_database(target, create=create, timeout=timeout)
        self._create = create

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Store({self.database.name!r}, model={self.model!r})"

    def close(self) -> None:
        self.database.close()

    def learn(
        self,
        document: Document,
        category: str,
        *,
        id: str | None = None,
        received: datetime | None = None,
    ) -> str:
        """Learn a text, a `Mail` or a list of features, and return its id.

        A known id moves to this category, and other content replaces what it had. Without `id`,
        a `Mail` is known by its digest, and anything else counts anew each time.
        """
        return self._learn([(document, category, id)], received)[0]

    def learn_many(
        self, pairs: Iterable[tuple[Document, str] | tuple[Document, str, str | None]]
    ) -> list[str]:
        """Learn each (document, category) or (document, category, id), all or nothing."""
        return self._learn(pairs, None)

    def _learn(self, pairs: Iterable[Any], received: datetime | None) -> list[str]:
        settings = self.settings.features
        batch = Batch(settings)
        for pair in pairs:
            if isinstance(pair, str) or len(pair) not in (2, 3):
                raise UsageError("learn_many needs pairs of a document and a category")
            batch.add(_entry(received, *pair), extract(pair[0], settings))
        self.apply(batch)
        return [entry.id for entry in batch.entries]

    def forget(self, document: Mail | None = None, *, id: str | None = None) -> bool:
        """Take a document out and keep it out of later imports. False if it was not known."""
        if id is None:
            if not isinstance(document, Mail):
                raise UsageError(
                    "only a Mail is known by its content; pass the id= that learn gave"
                )
            id = document.id
        return bool(self.forget_many([id]))

    def forget_many(self, ids: Iterable[str]) -> list[str]:
        """Forget these ids in one transaction, and return those that were known."""
        wanted = [checked("document id", id) for id in ids]
        with self.writing() as (transaction, model):
            return learning.forget(transaction, model, wanted)

    def count(self, feature: str, category: str) -> int:
        """How many documents of this category have this feature."""
        with self.reading() as (transaction, model):
            found = reports.documents_with(
                transaction, model, extract([feature], model.settings.features)
            )
        return found.get(feature, {}).get(category, 0)

    def categories(self) -> dict[str, int]:
        """The number of documents in each category."""
        return {category.name: category.documents for category in self.snapshot().categories}

    def stats(self) -> reports.Stats:
        return reports.stats(self.snapshot())

    def top(self, limit: int = 10, category: str | None = None) -> list[reports.Telling]:
        """The most telling features of each category, or of one."""
        with self.reading() as (transaction, model):
            wanted = None if category is None else model.category(category).name
            found = reports.top(transaction, model, limit)
        return [telling for telling in found if wanted in (None, telling.category)]

    def sql(self, query: str) -> list[dict[str, Any]]:
        """The rows of one read-only SELECT."""
        names, *rows = self.database.user_query(query)
        return [dict(zip(names, row, strict=True)) for row in rows]

    @property
    def settings(self) -> Settings:
        return self.snapshot().settings

    def configure(self, changes: Mapping[str, Any] | None = None, /, **more: Any) -> None:
        """Store settings; None restores a default. Feature settings need an empty model."""
        with self.writing() as (transaction, model):
            settings = model.settings.changed({**(changes or {}), **more})
            shaping = settings.features_unlike(model.settings)
            if shaping and model.categories:
                raise UsageError(
                    f"{shaping} would not apply to the {model.documents:,} documents "
                    f"already learned; set it on a new model and import them there"
                )
            models.save(transaction, model._replace(settings=settings))

    def check(self, *, repair: bool = False) -> "CheckResult":
        """Recount from the ledger and report what differs. `repair` restores the counts."""
        from nbstore.storage.check import Checker

        with self.writing() if repair else self.reading() as (transaction, model):
            if damage := self.database.damage(transaction):
                raise StoreError(
                    f"the store {self.database.name} is damaged ({damage}); "
                    "load a dump into a new one"
                )
            return Checker(transaction, model, repair=repair).run()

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
        with self.reading() as (transaction, start):
            due = expiry.due(transaction, start, cutoff, keep)
        if dry_run:
            return dict(Counter(due.values()))

        # Oldest first and a slice at a time, so that other writers get their turns.
        lost = Counter[str]()
        for ids in batched(due, _EXPIRED_AT_ONCE):
            lost.update(due[id] for id in self.forget_many(ids))
        with self.writing() as (transaction, model):
            expiry.bound_forgotten(transaction, model)
        self.database.shrink(thoroughly=lost.total() * 10 > start.documents)
        return dict(lost)

    def dump(self, file: IO[bytes]) -> None:
        """Write the model from one snapshot, as JSON Lines, to a file opened with 'wb'."""
        from nbstore.storage import transfer

        with self.reading() as (transaction, model):
            file.writelines(transfer.dump(transaction, model))

    def load(self, file: Iterable[bytes | str]) -> dict[str, int]:
        """Merge a dump into the model, all or nothing. Returns what became of its documents."""
        from nbstore.storage import transfer

        with self.writing() as (transaction, _):
            return dict(transfer.Loader(transaction, self.model).load(file))

    def rename_category(self, old: str, new: str) -> None:
        with self.writing() as (transaction, model):
            naming.rename_category(transaction, model, old, checked("category", new))

    def merge_category(self, old: str, into: str) -> None:
        with self.writing() as (transaction, model):
            naming.merge_category(transaction, model, old, into)

    def delete_category(self, name: str) -> None:
        with self.writing() as (transaction, model):
            naming.delete_category(transaction, model, name)

    def models(self) -> dict[str, int]:
        """The number of documents in each model of the store."""
        with self.database.read() as transaction:
            return reports.model_sizes(transaction)

    def copy_model(self, old: str, new: str) -> None:
        with self._whole_model(old, new) as (transaction, model):
            naming.copy_model(transaction, model, new)

    def rename_model(self, old: str, new: str) -> None:
        with self._whole_model(old, new) as (transaction, model):
            naming.rename_model(transaction, model, new)

    def delete_model(self, name: str) -> None:
        with self._whole_model(name) as (transaction, model):
            naming.delete_model(transaction, model)
        self.database.shrink(thoroughly=False)

    # What follows is for nbstore's other modules, and is no part of the public API.

    def with_model(self, model: str, *, create: bool = False) -> Self:
        """Another model of the same store, on the same connections."""
        other = copy.copy(self)
        other.model, other._create = checked("model", model), create
        return other

    def state(self, transaction: Transaction) -> Model:
        model = models.load(transaction, self.model)
        return model if self._create else model.required()

    def snapshot(self) -> Model:
        with self.database.connect() as transaction:
            return self.state(transaction)

    @contextmanager
    def reading(self) -> Iterator[tuple[Transaction, Model]]:
        with self.database.read() as transaction:
            yield transaction, self.state(transaction)

    @contextmanager
    def writing(self) -> Iterator[tuple[Transaction, Model]]:
        with self.database.write(self.model) as transaction:
            # A newer release may have upgraded the store since it was opened.
            opening.require_current(self.database.name, transaction.value(opening.stored_revision))
            model = self.state(transaction)
            yield transaction, model if model.id else models.create(transaction, self.model)

    def apply(self, batch: Batch, rule: Rule = Rule.RANK) -> list[Outcome]:
        if not batch.entries:
            return []
        batch.close()  # before the turn, which other writers may be waiting for
        with self.writing() as (transaction, model):
            return learning.learn(transaction, model, batch, rule)

    def preview(self, batch: Batch, rule: Rule) -> list[Outcome]:
        """What `apply` would answer, for a batch whose features have not been read."""
        with self.reading() as (transaction, model):
            outcomes = learning.plan(transaction, model, batch, rule)[0]
        return [Outcome.LEARNED if outcome is Outcome.UNREAD else outcome for outcome in outcomes]

    def wanting_features(self, entries: list[Entry]) -> set[str]:
        with self.reading() as (transaction, model):
            return learning.wanting_features(transaction, model, entries)

    @contextmanager
    def _whole_model(self, *names: str) -> Iterator[tuple[Transaction, Model]]:
        with self.database.write(*(checked("model", name) for name in names)) as transaction:
            yield transaction, models.load(transaction, names[0]).required()


def _entry(
    when: datetime | None, document: Document, category: str, id: str | None = None
) -> Entry:
    learned, received, is_digest = now(), None, False
    if isinstance(document, Mail):
        id = document.id if id is None else id
        received, is_digest = document.received, id == document.id
    elif id is None:
        id = "r1:" + os.urandom(16).hex()
    received = int(when.timestamp()) if when else received or learned // 10**6
    names = checked("document id", id), checked("category", category)
    return Entry(
        *names, CORRECTION, received, learned, extractor_of(document), None, None, is_digest
    )
