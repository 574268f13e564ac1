"""Many items to their features."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nbstore.documents import files
from nbstore.documents.features import Bag, FeatureSettings, extract
from nbstore.documents.files import Item, Skipped
from nbstore.documents.mail import Mail

# Doing one step for a few dozen messages before the next is a fifth faster than doing every step
# for one message, as the code for a step stays in the processor's caches.
_AT_ONCE = 50


class Read(NamedTuple):
    position: int  # of its item; an mbox gives several documents
    item: Item
    mail: Mail
    bag: Bag | None


def read_in_groups(
    items: Sequence[Item | Skipped], settings: FeatureSettings | None
) -> Iterator[list[Read | Skipped]]:
    """The documents in these items, in order. Without `settings`, no features are extracted."""
    for start in range(0, len(items), _AT_ONCE):
        found = [
            (position, document)
            for position, item in enumerate(items[start : start + _AT_ONCE], start)
            for document in files.read(item)
        ]
        yield [
            document if isinstance(document, Skipped) else _extracted(position, *document, settings)
            for position, document in found
        ]


def _extracted(
    position: int, item: Item, mail: Mail, settings: FeatureSettings | None
) -> Read | Skipped:
    try:
        return Read(position, item, mail, extract(mail, settings) if settings else None)
    except Exception as error:  # one message must never stop the rest
        return files.failure(item.source, error)
