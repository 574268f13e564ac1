"""Reading a dump, which merges it with what a model has."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import orjson

from nbstore.documents.kinds import DIGESTS, Features, checked_bag
from nbstore.errors import DocumentError, NBStoreError, UsageError
from nbstore.ledger.batch import Batch
from nbstore.ledger.correspondence import Sender
from nbstore.ledger.entry import ORIGINS, Labelled
from nbstore.ledger.precedence import Rule, outlives
from nbstore.names import checked
from nbstore.settings import BASE, FEATURE_DEFAULTS, Settings
from nbstore.storage import bases, entries, expiry, learning
from nbstore.storage import model as models
from nbstore.storage.counts import CountWriter, delete_empty_categories
from nbstore.storage.dumping import FORMAT, LABEL
from nbstore.storage.model import Model
from nbstore.storage.transaction import Row, Transaction

_FORGOTTEN_HERE = "forgotten"
_FORGOTTEN_AT_ONCE = 4000
Records = Iterator[tuple[int, Any]]  # each with the number of its line


def load(
    transaction: Transaction,
    lines: Iterable[bytes | str],
    into: str | None,
    lock: Callable[[list[str]], None],
) -> Counter[str]:
    """Read a dump's model into this one or, with None, each into the model of its name."""
    records, outcomes, following = _records(lines), Counter[str](), None
    for number, header in records:
        if following == 0:
            raise _damaged(f"line {number} is damaged (it follows the end line)")
        with _blaming_line(number):
            _require_known_format(header)
            following = _whole(header.get("following", 0))
            name, base = into or checked("model", header["model"]), header["settings"].get(BASE)
        if following and into:
            raise UsageError("the dump has several models; load it with --all-models")
        lock([name, base] if isinstance(base, str) else [name])
        outcomes += _Loader(transaction, name).load(number, header, records)
    if following != 0:
        raise _damaged(f"it lacks its last {following} models" if following else "it is empty")
    return outcomes


def _require_known_format(header: Any) -> None:
    if "nbstore_dump" not in header:
        raise DocumentError("this is no dump; give a file that `nbstore dump` wrote")
    if not 1 <= _whole(header["nbstore_dump"]) <= FORMAT:
        raise DocumentError("the dump is from a newer release; upgrade nbstore")


@contextmanager
def _blaming_line(number: int, *, is_header: bool = True) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        if is_header and isinstance(error, NBStoreError):
            raise
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise _damaged(f"line {number} is damaged ({cause})") from None


class _Loader:
    """Reads one model of a dump."""

    def __init__(self, transaction: Transaction, name: str) -> None:
        self._transaction, self._name = transaction, name
        self._batch = Batch(None)
        self._forgotten: dict[str, Row] = {}
        self._horizon = 0
        self._senders: dict[str, Sender] = {}
        self.outcomes: Counter[str] = Counter()

    def load(self, first: int, header: dict[str, Any], records: Records) -> Counter[str]:
        with _blaming_line(number := first):
            self._take_header(header)
        for number, record in records:
            with _blaming_line(number, is_header=False):
                if "end" in record:
                    if record["end"] != number - first + 1:
                        raise ValueError(f"it should be line {first + record['end'] - 1}")
                    return self._finish()
                if "forgotten" in record:
                    times = _whole(record["received"]), _whole(record["forgotten"])
                    self._forgotten[record["id"]] = (checked("document id", record["id"]), *times)
                else:
                    self._take_document(record)
            if self._batch.fullness >= 1 or len(self._forgotten) >= _FORGOTTEN_AT_ONCE:
                self._write()
        raise _damaged(f"it is cut short after line {number}")

    def _finish(self) -> Counter[str]:
        self._write()
        learning.note_senders(self._transaction, self._model(), self._senders.items())
        model = self._model()
        self._transaction.run(delete_empty_categories, model=model.id)
        # The dump's own documents may lie behind its horizon, so that comes last.
        model = model._replace(horizon=max(model.horizon, self._horizon))
        models.save(self._transaction, model)
        expiry.bound_forgotten(self._transaction, model)
        return self.outcomes

    def _model(self) -> Model:
        return models.load(self._transaction, self._name)

    def _take_header(self, record: dict[str, Any]) -> None:
        self._horizon = _whole(record["horizon"])
        self._senders = {
            checked("sender", address): Sender(*(_whole(times[key]) for key in Sender._fields))
            for address, times in record.get("senders", {}).items()
        }
        theirs, model = Settings().changed(record["settings"]), self._model()
        if not model.id:
            model = models.create(self._transaction, self._name)
        if model.categories and (different := theirs.features_unlike(model.settings)):
            raise UsageError(
                f"the dump and the model {self._name!r} differ in {different}, so their "
                "features do not match; load it into a new model with --model"
            )
        gained = {k: v for k, v in theirs.stored.items() if k not in model.settings.stored}
        gained |= {key: theirs.stored.get(key) for key in FEATURE_DEFAULTS}
        gained["allow"] = sorted(theirs.allow | model.settings.allow) or None
        if gained.get(BASE) == self._name:  # a user's corrections, merged into their base
            del gained[BASE]
        if gained.get(BASE) and not models.load(self._transaction, gained[BASE]).id:
            raise UsageError(f"the dump stands on the model {gained[BASE]!r}; load that one first")
        bases.configure(self._transaction, model, gained)
        # Queries sum in the order of the ids, so keeping it keeps every score to the last bit.
        counts = CountWriter(self._transaction, model)
        for name in record["categories"]:
            counts.category_id(checked("category", name))

    def _take_document(self, record: dict[str, Any]) -> None:
        id, category, origin, received, learned, extractor, source = (record[key] for key in LABEL)
        is_storable = source is None or (isinstance(source, str) and "\0" not in source)
        if origin not in ORIGINS or not is_storable:
            raise ValueError("its origin or source cannot be stored")
        if not isinstance(record["features"], dict) or _whole(extractor) > 2**30:
            raise ValueError("its features or extractor cannot be stored")
        digest = id if checked("document id", id).startswith(DIGESTS) else None
        document = Features(checked_bag(record["features"]), extractor, digest)
        times = _whole(received), _whole(learned)
        labelled = Labelled(document, checked("category", category), origin, source, id, *times)
        self._batch.add(labelled, document.bag)

    def _write(self) -> None:
        transaction = self._transaction
        outcomes = learning.learn(transaction, self._model(), self._batch, Rule.MERGE)
        self.outcomes.update(map(str, outcomes))
        self._batch = Batch(None)

        model, theirs = self._model(), self._forgotten
        for id, entry in entries.find(transaction, model, theirs, features=False).items():
            if outlives(entry, theirs[id][2]):
                del theirs[id]
        ours = entries.forgotten_among(transaction, model, theirs)
        if gone := learning.forget(transaction, model, theirs):
            self.outcomes[_FORGOTTEN_HERE] += len(gone)
        later = (row for id, row in theirs.items() if row[2] > ours.get(id, -1))
        entries.mark_forgotten(transaction, model, later)
        self._forgotten = {}


def _records(lines: Iterable[bytes | str]) -> Iterator[tuple[int, Any]]:
    number = 1
    try:
        for line in lines:
            if line.strip():
                yield number, orjson.loads(line)
                number += 1
    except (orjson.JSONDecodeError, UnicodeDecodeError):
        start = "it does not start as a dump in UTF-8 does"
        raise _damaged(start if number == 1 else f"line {number} is damaged or cut short") from None


def _whole(value: Any) -> int:
    if type(value) is not int or abs(value) >= 2**62:
        raise ValueError(f"{value!r:.30} is no whole number in range")
    return value


def _damaged(cause: str) -> DocumentError:
    return DocumentError(f"nothing was loaded, as {cause}; make the dump again")
