import pytest

from nbstore import Mail, NaiveBayes
from tests.support import execute, message, nbstore, one_line, views


@pytest.fixture
def trained(store):
    store.learn_many((Mail(message(c, n)), c) for c in ("ham", "spam") for n in range(10))
    return store


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE nbstore_feature_counts SET documents = documents + 1 WHERE feature = 'cheap'",
        "UPDATE nbstore_feature_counts SET occurrences = 0 WHERE feature = 'cheap'",
        "UPDATE nbstore_feature_counts SET weight = 1",
        "DELETE FROM nbstore_feature_counts WHERE feature = 'cheap'",
        "DELETE FROM nbstore_feature_counts",
        "INSERT INTO nbstore_feature_counts VALUES (1, 'invented', 1, 1, 1, 1)",
        "INSERT INTO nbstore_feature_counts VALUES (1, '', 99, 0, 0, 0)",
        "UPDATE nbstore_categories SET presences = 3",
        "UPDATE nbstore_categories SET documents = 0 WHERE name = 'ham'",
        "INSERT INTO nbstore_categories VALUES (9, 1, 'invented', 1, 1, 1, 1)",
        "UPDATE nbstore_models SET vocabulary = 1",
    ],
)
def test_an_edit_by_hand_is_found_and_repaired(db, trained, edit):
    classifier = NaiveBayes(trained, "multinomial")
    before = views(trained), classifier.classify("cheap lunch")
    assert trained.check().ok
    execute(db, edit)
    assert not trained.check().ok
    assert trained.check(repair=True).repaired
    assert trained.check().ok
    assert (views(trained), classifier.classify("cheap lunch")) == before


def test_a_lost_category_comes_back_under_a_name_that_says_so(db, trained):
    execute(db, "DELETE FROM nbstore_categories WHERE name = 'spam'")
    trained.check(repair=True)
    assert trained.categories() == {"ham": 10, "recovered-2": 10}


def test_a_damaged_record_is_dropped_by_a_repair(db, trained):
    id = Mail(message("spam", 3)).id
    execute(db, f"UPDATE nbstore_documents SET features = 'junk' WHERE id = '{id}'")
    assert id in trained.check().examples[0]
    trained.check(repair=True)
    assert trained.check().ok and trained.categories() == {"ham": 10, "spam": 9}


def test_the_command_names_the_difference_and_exits_non_zero(db, trained):
    assert b"20 documents" in nbstore("check", "--db", db).stdout
    execute(db, "DELETE FROM nbstore_feature_counts WHERE feature = 'cheap'")
    done = nbstore("check", "--db", db, code=65)
    assert b"'cheap' in 'spam' has no row" in done.stdout and "--repair" in one_line(done)
    nbstore("check", "--repair", "--db", db)
    assert trained.check().ok
