import os

from nbstore.batching import batched
from nbstore.bulk.reading import tasks_of
from nbstore.bulk.workers import Workers
from nbstore.sources.files import File
from tests.support import FOR_WORKERS


def process_of(_):
    return os.getpid()


def files(count):
    return ((None, File(str(number), 250, 0)) for number in range(count))


def test_batches_are_cut_by_number_or_by_size():
    assert list(batched(iter("abcde"), 2)) == [["a", "b"], ["c", "d"], ["e"]]
    assert list(batched(["a", "bbbb", "cc", "d"], 3, len)) == [["a", "bbbb"], ["cc", "d"]]
    assert list(batched([], 2)) == []


def test_workers_keep_the_order_and_read_only_a_little_ahead():
    items = files(100_000)
    with Workers(2) as workers:
        results = workers.map(process_of, tasks_of(items, None))
        paths = [item.path for _ in range(3) for _, item in next(results)[0].items]
    assert paths == list(map(str, range(len(paths))))
    assert int(next(items)[1].path) < 30_000


def test_only_a_large_job_starts_processes():
    def processes(count):
        with Workers(2) as workers:
            return {process for _, process in workers.map(process_of, tasks_of(files(count), None))}

    assert processes(FOR_WORKERS) == {os.getpid()}
    assert os.getpid() not in processes(2 * FOR_WORKERS)
