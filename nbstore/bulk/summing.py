"""A worker's part of an import: a task's documents, labelled and summed."""

from typing import NamedTuple

from nbstore.bulk.reading import Task, features_of
from nbstore.bulk.superseding import Reading
from nbstore.documents.kinds import is_empty
from nbstore.ledger.batch import Batch
from nbstore.ledger.correspondence import Written
from nbstore.sources.items import Found, LabelledSource, Skipped


class Summed(NamedTuple):
    batch: Batch
    positions: list[int]  # of each entry's item in the task
    skipped: list[Skipped]
    written: list[Written]
    readings: list[Reading]  # of every document, if they are asked for
    found: int = 0


def read_and_sum(task: Task, *, with_readings: bool = False) -> Summed:
    result, count = Summed(Batch(task.settings), [], [], [], []), 0

    def take(position: int, source: LabelledSource, found: Found) -> Skipped | None:
        labelled = source.label(found)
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
            if isinstance(found, Skipped):
                result.skipped.append(found)
            elif is_empty(found.document):
                result.skipped.append(Skipped(found.source, "empty"))
            else:
                count += 1
                if with_readings:
                    result.readings.append(Reading.of(found))
                if skipped := take(position, source, found):
                    result.skipped.append(skipped)
    result.batch.close()
    return result._replace(found=count)
