"""A worker's part of an import: a task's documents, labelled and summed."""

from typing import NamedTuple

from nbstore.bulk.reading import Task, features_of
from nbstore.documents.kinds import is_empty
from nbstore.ledger.batch import Batch
from nbstore.ledger.correspondence import Written
from nbstore.sources.items import Found, LabelledSource, Skipped


class Summed(NamedTuple):
    batch: Batch
    positions: list[int]  # of each entry's item in the task
    skipped: list[Skipped]
    written: list[Written]


def read_and_sum(task: Task) -> Summed:
    result = Summed(Batch(task.settings), [], [], [])

    def take(position: int, source: LabelledSource, found: Found) -> Skipped | None:
        labelled = (
            Skipped(found.source, "empty") if is_empty(found.document) else source.label(found)
        )
        if isinstance(labelled, Skipped):
            return labelled
        if isinstance(labelled, Written):
            result.written.append(labelled)
            return Skipped(found.source, "sent, so read only for its recipients")
        bag = None if task.settings is None else features_of(found, task.settings)
        if isinstance(bag, Skipped):
            return bag
        result.batch.add(labelled, bag)
        result.positions.append(position)
        return None

    for position, (source, item) in enumerate(task.items):
        for found in item.read():
            if skipped := found if isinstance(found, Skipped) else take(position, source, found):
                result.skipped.append(skipped)
    result.batch.close()
    return result
