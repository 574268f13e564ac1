import pytest

from nbstore import Mail, NaiveBayes, Store, import_folders, schema
from nbstore.errors import NotFoundError, UsageError
from tests.support import message, nbstore, nbstore_json, recount, views, write_folders


@pytest.fixture
def small(store):
    store.learn_many([("a b", "one", "1"), ("b c", "two", "2"), ("d", "three", "3")])
    return store


def test_a_renamed_category_keeps_its_cut_offs_and_its_folder(store, tmp_path):
    import_folders(store, write_folders(tmp_path, 3))
    NaiveBayes(store).set_threshold("spam", 3)
    store.rename_category("spam", "junk")
    assert store.settings.cutoff("weighted", "junk") == 3
    assert import_folders(store, tmp_path).moved == 0
    assert store.categories() == {"ham": 3, "junk": 3}
    store.rename_category("junk", "spam")
    assert import_folders(store, tmp_path).categories == {"ham": 3, "spam": 3}


def test_merging_equals_having_learned_under_one_name(small):
    small.merge_category("one", "two")
    assert views(small) == recount([("ab", "two"), ("bc", "two"), ("d", "three")])
    assert small.forget(id="1") and small.check().ok


def test_a_deleted_category_may_be_imported_again(store, tmp_path):
    import_folders(store, write_folders(tmp_path, 3))
    store.delete_category("spam")
    assert store.categories() == {"ham": 3} and store.check().ok
    assert import_folders(store, tmp_path).learned == 3


@pytest.mark.parametrize(
    ("change", "names", "error"),
    [
        ("rename_category", ("one", "two"), UsageError),
        ("rename_category", ("one", "unsure"), UsageError),
        ("rename_category", ("typo", "new"), NotFoundError),
        ("merge_category", ("one", "one"), UsageError),
        ("merge_category", ("one", "typo"), NotFoundError),
        ("delete_category", ("typo",), NotFoundError),
        ("copy_model", ("default", "default"), UsageError),
        ("rename_model", ("typo", "new"), NotFoundError),
        ("delete_model", ("typo",), NotFoundError),
    ],
)
def test_a_wrong_name_changes_nothing(small, change, names, error):
    before = views(small), small.models()
    with pytest.raises(error):
        getattr(small, change)(*names)
    assert (views(small), small.models()) == before


def test_a_copy_is_whole_and_independent(db, store, tmp_path):
    store.configure(alpha=2)
    import_folders(store, write_folders(tmp_path, 3))
    store.forget(Mail(message("ham", 0)))
    store.copy_model("default", "copy")
    with Store(db, "copy") as copy:
        assert views(copy) == views(store) and copy.settings["alpha"] == 2
        assert import_folders(copy, tmp_path).learned == 0
        copy.forget(Mail(message("ham", 1)))
        assert copy.check().ok
    assert store.models() == {"copy": 4, "default": 5} and store.check().ok


def test_a_deleted_model_leaves_no_row(small):
    small.forget(id="1")
    small.delete_model("default")
    assert [small.sql(f"SELECT 1 FROM {table}") for table in schema.metadata.tables] == [
        [] for _ in schema.metadata.tables
    ]


def test_a_classifier_notices_another_model_under_the_same_name(store):
    classifier = NaiveBayes(store)
    store.learn_many([("x", "a"), ("y", "b")])
    assert classifier.classify("x").category == "a"
    store.delete_model("default")
    store.learn_many([("y", "a"), ("x", "b")])
    assert classifier.classify("x").category == "b"


def test_the_commands_ask_before_deleting(db, small):
    for answer in b"", b"n\n":
        assert (
            b"--yes"
            in nbstore("category", "delete", "one", "--db", db, stdin=answer, code=64).stderr
        )
    nbstore("model", "delete", "default", "--db", db, code=64)
    nbstore("category", "delete", "one", "--db", db, stdin=b"y\n")
    nbstore("category", "merge", "two", "three", "--db", db)
    nbstore("category", "--db", db, "rename", "three", "rest")
    assert nbstore_json("category", "list", "--db", db) == [{"category": "rest", "documents": 2}]
    nbstore("model", "copy", "default", "a", "--db", db)
    nbstore("model", "rename", "a", "b", "--db", db)
    nbstore("model", "delete", "default", "--yes", "--db", db)
    assert nbstore_json("model", "list", "--db", db) == [{"model": "b", "documents": 2}]
