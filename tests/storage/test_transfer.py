import io
import json

import pytest

from nbstore import Classifier, Mail, Store, import_folders
from nbstore.errors import DocumentError, UsageError
from nbstore.methods import METHODS
from tests.support import message, nbstore, one_line, recount, text, views, write_folders


def dumped(store):
    file = io.BytesIO()
    store.dump(file)
    return file.getvalue().splitlines(keepends=True)


def verdicts(db):
    with Store(db) as store:
        return [Classifier(store, method).classify(text("spam", 99)) for method in METHODS]


@pytest.fixture
def other(new_db):
    with Store(new_db()) as store:
        yield store


def test_sqlite_to_postgres_to_sqlite_changes_nothing(postgres, tmp_path):
    stores = [str(tmp_path / "first.db"), postgres.new_database(), str(tmp_path / "last.db")]
    with Store(stores[0]) as store:
        store.configure({"stop_words": ["the"], "threshold.weighted.spam": 2})
        import_folders(store, write_folders(tmp_path / "mail", 12, ("ham", "spam", "travel")))
        store.learn(["line\u2028break", "\x85"], "ham")
        store.forget(Mail(message("ham", 1)))
    dumps = [nbstore("dump", "--db", stores[0]).stdout]
    for db in stores[1:]:
        nbstore("load", "-", "--db", db, stdin=dumps[-1])
        dumps.append(nbstore("dump", "--db", db).stdout)
        assert views(db) == views(stores[0])
        for ours, theirs in zip(verdicts(db), verdicts(stores[0]), strict=True):
            assert ours.scores == pytest.approx(theirs.scores, abs=1e-9)
    assert dumps[0] == dumps[1] == dumps[2]
    assert verdicts(stores[2]) == verdicts(stores[0])


def test_merging_two_overlapping_halves_equals_learning_the_whole(store, other, new_db, tmp_path):
    import_folders(store, write_folders(tmp_path / "one", 12))
    import_folders(other, write_folders(tmp_path / "two", 12, start=8))
    assert store.load(dumped(other)) == {"learned": 16, "already known": 8}
    with Store(new_db()) as whole:
        import_folders(whole, write_folders(tmp_path / "all", 20))
        assert views(store) == views(whole)
    assert store.check().ok


def test_a_correction_beats_an_import_then_the_later_label_wins_in_either_order(
    store, other, tmp_path
):
    one, two, three, four = (Mail(message("ham", n)) for n in range(4))
    store.learn(one, "corrected")
    store.learn(two, "earlier")
    store.learn(three, "ham")
    store.learn(four, "ham")
    store.forget(three)
    store.forget(four)
    import_folders(other, write_folders(tmp_path, 4, ["ham"]))
    other.learn(two, "later")
    other.learn(four, "revived")
    ours, theirs = dumped(store), dumped(other)
    store.load(theirs)
    other.load(ours)
    for merged in store, other:
        assert merged.categories() == {"corrected": 1, "later": 1, "revived": 1}
        assert import_folders(merged, tmp_path).learned == 0
        assert merged.check().ok
    assert views(store) == views(other)


def test_the_models_own_settings_win_and_the_dump_adds_the_rest(store, other):
    store.configure(alpha=2)
    other.configure(alpha=3, prior="uniform", min_length=3)
    store.load(dumped(other))
    assert store.settings.stored == {"alpha": 2, "prior": "uniform", "min_length": 3}


def test_other_feature_settings_refuse_to_merge(store, other):
    store.learn("an owl", "a")
    other.configure(min_length=3)
    other.learn("an owl", "a")
    with pytest.raises(UsageError, match="differ in min_length"):
        store.load(dumped(other))
    assert store.categories() == {"a": 1}


def altered(line, **changes):
    return json.dumps(json.loads(line) | changes).encode()


@pytest.mark.parametrize(
    "damage",
    [
        lambda lines: lines[:-1],
        lambda lines: [*lines[:2], lines[2][:30]],
        lambda lines: lines[:1] + lines[2:],
        lambda lines: lines + lines,
        lambda lines: [],
        lambda lines: [b"[1]"],
        lambda lines: [b"hello"],
        lambda lines: [altered(lines[0], nbstore_dump=3), *lines[1:]],
        *(
            lambda lines, change=change: [*lines[:2], altered(lines[2], **change), *lines[3:]]
            for change in [
                {"features": {"a": -1}},
                {"features": "text"},
                {"category": "unsure"},
                {"received": "today"},
                {"origin": "other"},
                {"source": 5},
                {"id": None},
            ]
        ),
    ],
)
def test_a_damaged_dump_loads_nothing(store, damage):
    with Store(":memory:") as source:
        source.configure(alpha=3)
        source.learn_many([("a", "x"), ("b", "y"), ("c", "y")])
        lines = damage(dumped(source))
    store.learn(["kept"], "x")
    with pytest.raises(DocumentError):
        store.load(lines)
    assert views(store) == recount([(["kept"], "x")]) and store.settings["alpha"] == 1


def test_a_dump_cut_short_after_many_batches_is_one_line_and_loads_nothing(db, store):
    with Store(":memory:") as source:
        source.learn_many(([f"w{n}"], "x") for n in range(4500))
        cut = b"".join(dumped(source))[:-200]
    store.learn(["kept"], "x")
    assert "cut short" in one_line(nbstore("load", "-", "--db", db, stdin=cut, code=65))
    assert views(store) == recount([(["kept"], "x")])


def test_a_dump_is_one_snapshot_while_others_write(db, store, other):
    store.learn_many(([f"w{n}"], "x", f"{n:04}") for n in range(1200))
    before = views(store)

    class Meddling(io.BytesIO):
        def writelines(self, lines):
            for number, line in enumerate(lines):
                if number == 1:
                    with Store(db) as writer:
                        writer.forget(id="1100")
                        writer.learn(["new"], "y", id="9999")
                self.write(line)

    store.dump(file := Meddling())
    other.load(file.getvalue().splitlines())
    assert views(other) == before != views(store)
