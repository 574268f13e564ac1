"""A model as JSON Lines: the backup, the move to another database, and the merge."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import orjson

from nbstore.documents.kinds import DIGESTS, Features, checked_bag
from nbstore.errors import DocumentError, NBStoreError, UsageError
from nbstore.ledger.batch import Batch
from nbstore.ledger.correspondence import Sender
from nbstore.ledger.entry import ORIGINS, Labelled
from nbstore.ledger.precedence import Rule, outlives
from nbstore.names import checked
from nbstore.settings import FEATURE_DEFAULTS, Settings
from nbstore.storage import entries, expiry, learning, senders
from nbstore.storage import model as models
from nbstore.storage.counts import CountWriter, delete_empty_categories
from nbstore.storage.model import Model
from nbstore.storage.transaction import Row, Transaction

FORMAT = 2
FORGOTTEN_HERE = "forgotten"
_LABEL = ("id", "category", "origin", "received", "learned", "extractor", "source")


def dump(transaction: Transaction, model: Model) -> Iterator[bytes]:
    def line(**record: Any) -> bytes:
        return orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)

    yield line(
        nbstore_dump=FORMAT,
        model=model.name,
        settings=model.settings.stored,
        horizon=model.horizon,
        categories=[category.name for category in sorted(model.categories)],
        senders={a: known._asdict() for a, known in senders.every(transaction, model).items()},
    )
    lines = 1
    for entry in entries.every(transaction, model):
        lines += 1
        yield line(**dict(zip(_LABEL, entry, strict=False)), features=entry.bag())
    for id, received, when in entries.all_forgotten(transaction, model):
        lines += 1
        yield line(id=id, received=received, forgotten=when)
    # A dump that was cut short between two lines would look whole without this.
    yield line(end=lines + 1)


class Loader:
    """Reads a dump into a model within one transaction."""

    def __init__(self, transaction: Transaction, name: str) -> None:
        self._transaction, self._name = transaction, name
        self._batch = Batch(None)
        self._forgotten: dict[str, Row] = {}
        self._horizon = 0
        self._senders: dict[str, Sender] = {}
        self.outcomes: Counter[str] = Counter()

    def load(self, lines: Iterable[bytes | str]) -> Counter[str]:
        number, ended = 0, False
        for number, record in _records(lines):
            try:
                if ended:
                    raise ValueError("it follows the end line")
                if number == 1:
                    self._take_header(record)
                elif ended := "end" in record:
                    if record["end"] != number:
                        raise ValueError(f"it should be line {record['end']}")
                elif "forgotten" in record:
                    times = _whole(record["received"]), _whole(record["forgotten"])
                    self._forgotten[record["id"]] = (checked("document id", record["id"]), *times)
                else:
                    self._take_document(record)
            except (KeyError, TypeError, ValueError, AttributeError) as error:
                if number == 1 and isinstance(error, NBStoreError):
                    raise
                cause = f"it lacks {error}" if isinstance(error, KeyError) else error
                raise _damaged(f"line {number} is damaged ({cause})") from None
            if self._batch.fullness >= 1 or len(self._forgotten) >= 4000:
                self._write()
        if not ended:
            raise _damaged(f"it is cut short after line {number}" if number else "it is empty")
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
        if "nbstore_dump" not in record:
            raise DocumentError("this is no dump; give a file that `nbstore dump` wrote")
        if not 1 <= _whole(record["nbstore_dump"]) <= FORMAT:
            raise DocumentError("the dump is from a newer release; upgrade nbstore")
        self._horizon = _whole(record["horizon"])
        self._senders = {
            checked("sender", address): Sender(*(_whole(times[key]) for key in Sender._fields))
            for address, times in record.get("senders", {}).items()
        }
        theirs, model = Settings().changed(record["settings"]), self._model()
        ours = model.settings.stored
        if not model.categories:
            ours = {key: value for key, value in ours.items() if key not in FEATURE_DEFAULTS}
        elif different := theirs.features_unlike(model.settings):
            raise UsageError(
                f"the dump and the model {self._name!r} differ in {different}, so their "
                "features do not match; load it into a new model with --model"
            )
        models.save(self._transaction, model._replace(settings=Settings(theirs.stored | ours)))
        # Queries sum in the order of the ids, so keeping it keeps every score to the last bit.
        counts = CountWriter(self._transaction, model)
        for name in record["categories"]:
            counts.category_id(checked("category", name))

    def _take_document(self, record: dict[str, Any]) -> None:
        id, category, origin, received, learned, extractor, source = (record[key] for key in _LABEL)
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
            self.outcomes[FORGOTTEN_HERE] += len(gone)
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
