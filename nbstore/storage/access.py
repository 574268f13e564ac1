"""How nbstore's own code reaches a model."""

from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, TypeVar

from sqlalchemy import Table

from nbstore.ledger.batch import Batch
from nbstore.ledger.correspondence import Sender, Written
from nbstore.ledger.entry import IMPORT, Entry, Outcome
from nbstore.ledger.precedence import Rule
from nbstore.names import checked
from nbstore.schema import unreviewed
from nbstore.storage import entries, learning, opening, reports, rows, senders, withheld
from nbstore.storage import model as models
from nbstore.storage.database import Database
from nbstore.storage.model import Model
from nbstore.storage.transaction import Query, Row, Transaction

Result = TypeVar("Result")


class Session:
    """One transaction on one model."""

    def __init__(self, transaction: Transaction, name: str, *, must_exist: bool) -> None:
        self.transaction, self._name, self._must_exist = transaction, name, must_exist

    @cached_property
    def model(self) -> Model:
        """The model as it was when the session first asked for it."""
        model = models.load(self.transaction, self._name)
        return model.required() if self._must_exist else model

    def resume(self, model: Model) -> bool:
        """Take an earlier snapshot for `model`, unless something has been written since."""
        if is_current := models.version(self.transaction, self._name) == model.version:
            self.model = model
        return is_current

    def rows(self, query: Query, /, **parameters: Any) -> list[Row]:
        """The rows of a query, in which `in_model` means this model."""
        return self.transaction.rows(query, model=self.model.id, **parameters)

    def value(self, query: Query, /, **parameters: Any) -> Any:
        return self.transaction.value(query, model=self.model.id, **parameters)

    def run(self, query: Query, /, **parameters: Any) -> Any:
        return self.transaction.run(query, model=self.model.id, **parameters)

    def put(self, table: Table, values: Iterable[Row]) -> None:
        """Insert or replace rows, given without the model's id."""
        rows.put(self.transaction, table, self.model.id, values)

    def delete(self, table: Table, keys: Iterable[Row]) -> None:
        rows.delete(self.transaction, table, self.model.id, keys)

    def learn(self, batch: Batch, rule: Rule = Rule.USUAL) -> list[Outcome]:
        """Apply a batch to the ledger and the counts, and say what became of each entry."""
        outcomes = learning.learn(self.transaction, self.model, batch, rule)
        del self.model
        return outcomes

    def preview(self, batch: Batch, rule: Rule = Rule.USUAL) -> list[Outcome]:
        """What `learn` would answer, even for a batch whose features have not been read."""
        outcomes = learning.plan(self.transaction, self.model, batch, rule).outcomes
        return [Outcome.LEARNED if outcome is Outcome.UNREAD else outcome for outcome in outcomes]

    def wanting_features(self, new: Sequence[Entry]) -> set[str]:
        """The ids of those entries that cannot be learned unless their features are read."""
        return learning.wanting_features(self.transaction, self.model, new)

    def withdraw(self, ids: Collection[str], origin: str | None = None) -> dict[str, Entry]:
        """Take documents out as if they had never been learned: all, or those of one origin."""
        known = learning.withdraw(self.transaction, self.model, ids, origin)
        del self.model
        return known

    def withhold(self, labels: Mapping[str, Collection[str]], origin: str = IMPORT) -> None:
        """For each id, say anew which categories this origin and weaker ones must not give it."""
        withheld.replace(self.transaction, self.model, labels, origin)

    def unreviewed(self) -> dict[str, str]:
        """The id of each document whose label is due for review, with its group."""
        return entries.due_for_review(self.transaction, self.model)

    def review_later(self, ids: Iterable[str], due: int) -> None:
        self.put(unreviewed, ((id, "", due) for id in ids))

    def mark_reviewed(self, ids: Iterable[str]) -> None:
        entries.mark_reviewed(self.transaction, self.model, ids)

    def note_written(self, letters: Iterable[Written]) -> None:
        learning.note_senders(self.transaction, self.model, senders.of_letters(letters))
        del self.model

    def senders(self, addresses: Collection[str] | None) -> dict[str, Sender]:
        """What is known of these addresses, or of all."""
        if addresses is None:
            return senders.every(self.transaction, self.model)
        return senders.find(self.transaction, self.model, addresses)

    def put_senders(self, known: Mapping[str, Sender]) -> None:
        senders.put(self.transaction, self.model, known)

    def entries(self, ids: Collection[str], *, features: bool = True) -> dict[str, Entry]:
        return entries.find(self.transaction, self.model, ids, features=features)

    def all_entries(self) -> Iterator[Entry]:
        return entries.every(self.transaction, self.model)

    def has_mail(self) -> bool:
        return entries.has_mail(self.transaction, self.model)

    def read_before(self, version: int) -> Iterator[Entry]:
        return entries.read_before(self.transaction, self.model, version)

    def count_rows(self, features: Collection[str] | None) -> Iterable[Row]:
        """Each feature, category id and `COUNTS` of these features, or of all."""
        return reports.count_rows(self.transaction, self.model, features)

    def documents_with(
        self, features: Collection[str], *, in_base: bool = False
    ) -> dict[str, dict[str, int]]:
        """For each known feature, how many documents have it in each category that has seen it."""
        base = [self.model.base] if in_base and self.model.base else []
        return reports.documents_with(self.transaction, [self.model, *base], features)


class Access:
    """One model of an open database. With `create`, the first write makes a missing model."""

    def __init__(self, database: Database, name: str, *, create: bool) -> None:
        self.database, self.name, self._create = database, checked("model", name), create

    @property
    def timeout(self) -> float:
        return self.database.timeout

    def model(self) -> Model:
        with self.database.connect() as transaction:
            return Session(transaction, self.name, must_exist=not self._create).model

    @contextmanager
    def reading(self, *, steady: bool = False) -> Iterator[Session]:
        """One snapshot. It never waits for a writer.

        A caller's transaction may be no snapshot. There, `steady` keeps the writers out.
        """
        with self.database.read() as transaction:
            if steady and self.database.callers:
                self.database.lock(transaction, [self.name])
            yield Session(transaction, self.name, must_exist=not self._create)

    def read(self, work: Callable[[Session], Result]) -> Result:
        """What `work` makes of one state of the model, even in a caller's transaction."""
        while True:
            with self.reading() as session:
                if not self.database.callers:
                    return work(session)
                before = session.model.version
                try:
                    result = work(session)
                except LookupError:
                    if models.version(session.transaction, self.name) == before:
                        raise
                else:
                    if models.version(session.transaction, self.name) == before:
                        return result

    @contextmanager
    def writing(self, *others: str) -> Iterator[Session]:
        """One transaction, as the only writer of the model and of these others."""
        with self.writing_models(self.name, *others) as transaction:
            session = Session(transaction, self.name, must_exist=not self._create)
            if not session.model.id:
                session.model = models.create(transaction, self.name)
            yield session

    @contextmanager
    def writing_models(self, *names: str) -> Iterator[Transaction]:
        with self.database.write(*(checked("model", name) for name in names)) as transaction:
            # A newer release may have upgraded the store since it was opened.
            opening.require_current(self.database.name, transaction.value(opening.stored_revision))
            yield transaction

    def learn(self, batch: Batch, rule: Rule = Rule.USUAL) -> list[Outcome]:
        if not batch.entries:
            return []
        batch.close()  # before the transaction, which other writers may be waiting for
        with self.writing() as session:
            return session.learn(batch, rule)

    def user_query(self, sql: str, parameters: Mapping[str, Any] | None = None) -> Generator[Row]:
        """Run a user's SELECT, refusing any write. The first row has the column names."""
        return self.database.user_query(sql, parameters)
