"""A worker's part of an import: labelled items to batches."""

from itertools import zip_longest
from typing import NamedTuple
from urllib.parse import unquote

from nbstore.documents import files
from nbstore.documents.features import EXTRACTOR_VERSION, FeatureSettings
from nbstore.documents.files import Item, Skipped
from nbstore.documents.folders import Labelled
from nbstore.documents.mail import Mail
from nbstore.documents.reading import read_in_groups, size_of
from nbstore.names import UNSURE
from nbstore.storage.batch import Batch, Entry, Outcome, now, packed

Found = tuple[Labelled, Item | Skipped]


class Task(NamedTuple):
    found: list[Found]
    origin: str
    settings: FeatureSettings | None  # None asks for ids alone

    def size(self) -> int:
        return sum(size_of(item) for _, item in self.found)


class Summed(NamedTuple):
    batches: list[Batch]
    positions: list[int]  # of each entry's item in the task
    skipped: list[Skipped]


def read_and_sum(task: Task) -> Summed:
    """The entries and sums of a task, with nothing left for the writer to add up."""
    batch, learned = Batch(task.settings), now()
    result = Summed([batch], [], [])
    for group in read_in_groups([item for _, item in task.found], task.settings):
        if batch.is_full():
            batch.close()
            result.batches.append(batch := Batch(task.settings))
        fit = []
        for document in group:
            if isinstance(document, Skipped):
                result.skipped.append(document)
                continue
            source = task.found[document.position][0]
            if reason := _unfit(document.mail, document.item, source):
                result.skipped.append(Skipped(document.item.source, reason))
            else:
                fit.append((source.category, document))
        bags = [(category, each.bag) for category, each in fit if each.bag is not None]
        for category, bag in bags:
            batch.tally(category, bag)
        for (category, document), features in zip_longest(fit, [packed(bag) for _, bag in bags]):
            position, item, mail, _ = document
            received = mail.received or min(item.modified or learned, learned // 10**6)
            name = None if item.source == files.STANDARD_INPUT else files.shown(item.source)
            label = category, task.origin, received, learned, EXTRACTOR_VERSION, name
            batch.entries.append(Entry(mail.id, *label, features, True))
            result.positions.append(position)
    batch.close()
    return result


def _unfit(mail: Mail, item: Item, source: Labelled) -> str | None:
    if mail.text is not None and not mail.text.strip():
        return "empty"
    if source.in_mailbox and mail.stamp and not files.was_read(item, mail):
        # It lies where our verdict put it, and nobody has looked at it.
        verdict = unquote(mail.stamp)
        if verdict == source.category or (verdict == UNSURE and source.is_inbox):
            return Outcome.UNCONFIRMED.value
    return None
