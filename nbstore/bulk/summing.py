"""A worker's part of an import: labelled items to batches."""

from typing import NamedTuple
from urllib.parse import unquote

from nbstore.documents import files
from nbstore.documents.features import EXTRACTOR_VERSION, FeatureSettings
from nbstore.documents.files import Item, Skipped
from nbstore.documents.folders import Labelled
from nbstore.documents.mail import Mail
from nbstore.documents.reading import Read, read_in_groups, size_of
from nbstore.names import UNSURE
from nbstore.storage.batch import Batch, Entry, Outcome, now

Found = tuple[Labelled, Item | Skipped]


class Task(NamedTuple):
    found: list[Found]
    origin: str
    settings: FeatureSettings | None  # None asks for ids alone
    room: float  # the load at which a batch ends

    def size(self) -> int:
        return sum(size_of(item) for _, item in self.found)


class Summed(NamedTuple):
    batches: list[Batch]
    positions: list[int]  # of each entry's item in the task
    skipped: list[Skipped]


def read_and_sum(task: Task) -> Summed:
    """The entries and sums of a task, with nothing left for the writer to add up."""
    result, met = Summed([Batch(task.settings)], [], []), set[str]()
    for group in read_in_groups([item for _, item in task.found], task.settings):
        if (batch := result.batches[-1]).load >= task.room:
            batch.close()
            result.batches.append(batch := Batch(task.settings))
        entries, bags = [], []
        for read in group:
            if isinstance(read, Skipped):
                result.skipped.append(read)
            elif isinstance(entry := _entry(task, read), Skipped):
                result.skipped.append(entry)
            else:
                entries.append(entry)
                # The writer would only have to take a second copy out of the sum again.
                bags.append(None if entry.id in met else read.bag)
                met.add(entry.id)
                result.positions.append(read.position)
        batch.add_many(entries, bags)
    result.batches[-1].close()
    return result


def _entry(task: Task, read: Read) -> Entry | Skipped:
    position, item, mail, _ = read
    source, learned = task.found[position][0], now()
    if reason := _unfit(mail, item, source):
        return Skipped(item.source, reason)
    received = mail.received or min(item.modified or learned, learned // 10**6)
    name = None if item.source == files.STANDARD_INPUT else files.shown(item.source)
    label = source.category, task.origin, received, learned, EXTRACTOR_VERSION, name
    return Entry(mail.id, *label, None, True)


def _unfit(mail: Mail, item: Item, source: Labelled) -> str | None:
    if mail.text is not None and not mail.text.strip():
        return "empty"
    if source.in_mailbox and mail.stamp and not files.was_read(item, mail):
        # It lies where our verdict put it, and nobody has looked at it.
        verdict = unquote(mail.stamp)
        if verdict == source.category or (verdict == UNSURE and source.is_inbox):
            return Outcome.UNCONFIRMED.value
    return None
