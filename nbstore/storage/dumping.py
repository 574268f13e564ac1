"""Models as JSON Lines: the backup, and the move to another database."""

from collections.abc import Iterator, Sequence
from typing import Any

import orjson

from nbstore.storage import entries, senders
from nbstore.storage.model import Model
from nbstore.storage.transaction import Transaction

FORMAT = 2
LABEL = ("id", "category", "origin", "received", "learned", "extractor", "source")


def dump(transaction: Transaction, models: Sequence[Model]) -> Iterator[bytes]:
    """One model after another, each base before those that stand on it."""
    for done, model in enumerate(sorted(models, key=lambda model: model.base is not None), 1):
        yield from _lines_of(transaction, model, following=len(models) - done)


def _lines_of(transaction: Transaction, model: Model, following: int) -> Iterator[bytes]:
    def line(**record: Any) -> bytes:
        return orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)

    yield line(
        nbstore_dump=FORMAT,
        model=model.name,
        following=following,
        settings=model.settings.stored,
        horizon=model.horizon,
        categories=[category.name for category in sorted(model.categories)],
        senders={a: known._asdict() for a, known in senders.every(transaction, model).items()},
    )
    lines = 1
    for entry in entries.every(transaction, model):
        lines += 1
        yield line(**dict(zip(LABEL, entry, strict=False)), features=entry.bag())
    for id, received, when in entries.all_forgotten(transaction, model):
        lines += 1
        yield line(id=id, received=received, forgotten=when)
    # A dump that was cut short between two lines would look whole without this.
    yield line(end=lines + 1)
