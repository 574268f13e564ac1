import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from nbstore import Classifier, Store
from nbstore.storage import access_to
from tests.support import NBSTORE, ROOT, message, recount, views


def features(id):
    return random.Random(id).choices([f"w{n}" for n in range(60)], k=25)


def write(store, seed):
    """Overlapping documents under conflicting labels, in an order of this writer's own."""
    chance = random.Random(seed)
    for _ in range(12):
        ids = [f"d{n}" for n in chance.sample(range(40), 6)]
        store.learn_many((features(id), chance.choice("abc"), id) for id in ids)
        store.forget(id=f"d{chance.randrange(40)}")


def read_until(store, done):
    classifier = Classifier(store, "multinomial")
    while not done.is_set():
        scores = classifier.classify(features("probe")).scores
        assert not scores or sum(scores.values()) == pytest.approx(1)
        assert store.check().ok


@pytest.mark.parametrize("writers", ["threads", "processes"])
def test_eight_writers_beside_readers_give_exact_counts(db, store, writers):
    script = f"from {__name__} import *; write(Store(sys.argv[1]), int(sys.argv[2]))"

    def writer(seed):
        if writers == "threads":
            return write(store, seed)
        return subprocess.run([sys.executable, "-c", script, db, str(seed)], check=True, cwd=ROOT)

    done = threading.Event()
    with ThreadPoolExecutor(10) as pool:
        readers = [pool.submit(read_until, store, done) for _ in range(2)]
        try:
            list(pool.map(writer, range(8)))
        finally:
            done.set()
        for reader in readers:
            reader.result()
    ledger = store.sql(
        "SELECT d.id, c.name FROM nbstore_documents d"
        " JOIN nbstore_categories c ON c.id = category_id"
    )
    assert len(ledger) > 20
    assert views(store) == recount((features(row["id"]), row["name"]) for row in ledger)


def test_four_processes_create_the_same_store(db, tmp_path):
    processes = []
    for number in range(4):
        (path := tmp_path / f"{number}.eml").write_bytes(message("ham", number))
        processes.append(subprocess.Popen([*NBSTORE, "learn", "ham", path, "--db", db]))
    assert [process.wait() for process in processes] == [0] * 4
    assert views(db)[1]["ham"][0] == 4


def test_threads_create_stores_at_once(new_db):
    def learn(db):
        with Store(db) as store:
            store.learn("word", "a")

    stores = [new_db(), new_db()]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(learn, stores * 3))
    assert [views(db) for db in stores] == [recount([(["word"], "a")] * 3)] * 2


def test_a_waiting_writer_goes_before_one_that_keeps_writing(db, store):
    store.learn("word", "a")
    with ThreadPoolExecutor(1) as pool, Store(db) as other:
        waiting = pool.submit(other.learn, "word", "b")
        for _ in range(20):
            with access_to(store).writing() as session:
                if len(session.model.categories) == 2:
                    break
                threading.Event().wait(0.1)
        else:
            pytest.fail("the single learn never had its turn")
        waiting.result()
