import os

from nbstore.batching import batched
from nbstore.bulk.workers import Workers
from nbstore.documents.files import Item
from nbstore.documents.reading import size_of
from tests.support import FOR_WORKERS


def process_of(_):
    return os.getpid()


def test_batches_are_cut_by_number_or_by_size():
    assert list(batched(iter("abcde"), 2)) == [["a", "b"], ["c", "d"], ["e"]]
    assert list(batched(["a", "bbbb", "cc", "d"], 3, len)) == [["a", "bbbb"], ["cc", "d"]]
    assert list(batched([], 2)) == []


def test_chunks_keep_the_order_and_shrink_near_the_end():
    chunks = list(Workers(2).chunks(range(3000), 8_000_000, lambda _: 10_000))
    assert [thing for chunk in chunks for thing in chunk] == list(range(3000))
    assert list(map(len, chunks)) == [800, 800, 700, 400, 200, 100]


def test_chunks_read_only_a_little_ahead():
    things = iter(range(10_000))
    next(Workers(2).chunks(things, 3_000_000, lambda _: 1_000_000))
    assert next(things) == 6


def test_only_a_large_job_starts_processes():
    def processes(count):
        with Workers(2) as workers:
            chunks = workers.chunks([Item("message", 250)] * count, 3_000_000, size_of)
            results = workers.map(process_of, chunks, lambda chunk: sum(map(size_of, chunk)))
            return {process for _, process in results}

    assert processes(FOR_WORKERS) == {os.getpid()}
    assert os.getpid() not in processes(2 * FOR_WORKERS)
