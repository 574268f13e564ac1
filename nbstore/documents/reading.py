"""Many items to their features."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nbstore.batching import batched
from nbstore.documents import files
from nbstore.documents.features import Bag, FeatureSettings, extract_many
from nbstore.documents.files import Item, Skipped
from nbstore.documents.mail import Mail

# Doing one step for a hundred messages before the next is a fifth faster than doing every step
# for one message, as the code for a step stays in the processor's caches.
_GROUP_SIZE = 500_000
# Opening a file and reading its header cost about as much as this many bytes of its text.
_SIZE_OF_ANY = 2000


class Read(NamedTuple):
    position: int  # of its item; an mbox gives several documents
    item: Item
    mail: Mail
    bag: Bag | None


def size_of(item: Item | Skipped) -> int:
    """The work of reading an item, as a number of bytes."""
    return _SIZE_OF_ANY + (item.size if isinstance(item, Item) else 0)


def read_in_groups(
    items: Sequence[Item | Skipped], settings: FeatureSettings | None
) -> Iterator[list[Read | Skipped]]:
    """The documents in these items, in order. Without `settings`, no features are extracted."""
    start = 0
    for group in batched(items, _GROUP_SIZE, size_of):
        found = [
            (position, document)
            for position, item in enumerate(group, start)
            for document in files.read(item)
        ]
        start += len(group)
        mails = [document[1] for _, document in found if not isinstance(document, Skipped)]
        bags = iter(_bags(mails, settings) if settings else [None] * len(mails))
        read: list[Read | Skipped] = []
        for position, document in found:
            if isinstance(document, Skipped):
                read.append(document)
            elif isinstance(bag := next(bags), Exception):
                read.append(files.failure(document[0].source, bag))
            else:
                read.append(Read(position, *document, bag))
        yield read


def _bags(mails: list[Mail], settings: FeatureSettings) -> Sequence[Bag | Exception]:
    try:
        return extract_many(mails, settings)
    except Exception as error:  # one message must never stop the rest
        return [_bags([mail], settings)[0] for mail in mails] if mails[1:] else [error]
