import zlib

import pytest

from nbstore import Mail, Store
from nbstore.errors import DocumentError, UsageError
from nbstore.ledger import entry, sums
from tests.support import execute, message, recount, views


def test_text_is_counted_by_document_and_by_occurrence(store):
    store.learn("Cheap cheap pills", "spam")
    store.learn("cheap flights", "spam")
    assert views(store) == recount(
        [(["cheap", "cheap", "pills"], "spam"), (["cheap", "flights"], "spam")]
    )
    assert [
        store.count("cheap", "spam"),
        store.count("cheap", "ham"),
        store.count("x", "spam"),
    ] == [2, 0, 0]


def test_own_features_are_stored_as_given(store):
    features = [
        "Two Words",
        "",
        "it's",
        '"; DROP TABLE counts; --',
        "%(model)s",
        "\\u0000",
        "日本\n",
        "12",
        "😀" * 500,
    ]
    store.learn(features, "x'y")
    assert views(store) == recount([(features, "x'y")])
    assert all(store.count(feature, "x'y") == 1 for feature in features)
    assert store.check().ok


def test_a_mapping_gives_occurrences(store):
    store.learn({"a": 3}, "x")
    assert views(store)[0] == {("a", "x"): (1, 3)}


@pytest.mark.parametrize(
    "document",
    [
        b"raw",
        7,
        None,
        [1],
        [["a"]],
        ["a\0"],
        ["\ud800"],
        ["x" * 501],
        {"a": 0},
        {"a": 1.5},
        {"a": 10**7},
    ],
)
def test_a_bad_document_leaves_nothing_of_its_batch(store, document):
    with pytest.raises(DocumentError):
        store.learn_many([("fine", "ham"), (document, "spam")])
    assert views(store) == ({}, {})


@pytest.mark.parametrize("category", ["", "unsure", "Unsure", None, 1.5, "a\0", "x" * 251])
def test_a_bad_category_is_refused(store, category):
    with pytest.raises(UsageError, match="categor"):
        store.learn("text", category)


def test_nul_and_surrogates_in_text_only_separate_words(store):
    store.learn("one\0two\udc80three", "x")
    assert views(store) == recount([(["one", "two", "three"], "x")])


def test_a_string_counts_anew_unless_it_has_an_id(store):
    assert store.learn("hello", "a") != store.learn("hello", "a")
    assert store.learn("hello", "a", id="one") == store.learn("hello", "a", id="one") == "one"
    assert store.count("hello", "a") == 3


def test_learning_a_mail_again_changes_nothing(store):
    id = store.learn(Mail(message()), "ham")
    before = views(store), store.stats()
    delivered = b"Received: from relay.example by mx.example; 1 Jul 2020 10:00 +0000\n" + message()
    assert store.learn(Mail(delivered), "ham") == id
    assert (views(store), store.stats()) == before


def test_a_known_id_moves_and_other_content_replaces_it(store):
    store.learn("a b", "one", id="x")
    store.learn("a b", "two", id="x")
    assert views(store) == recount([(["a", "b"], "two")])
    store.learn("b c", "two", id="x")
    assert views(store) == recount([(["b", "c"], "two")])
    assert store.stats().features == 2


def test_the_last_word_in_a_batch_stands(store):
    store.learn_many([("a", "one", "x"), ("b", "two", "x"), ("c", "one", "y"), ("c", "one", "y")])
    assert views(store) == recount([(["b"], "two"), (["c"], "one")])


def test_forgetting_needs_a_mail_or_an_id(store):
    id = store.learn("hello", "a")
    store.learn(Mail(message()), "a")
    with pytest.raises(UsageError, match="id="):
        store.forget("hello")
    assert store.forget(id=id) and store.forget(Mail(message()))
    assert not store.forget(id=id)
    assert views(store) == ({}, {})
    assert store.stats().features == 0


def test_models_are_separate(db):
    with Store(db, "alice") as alice, Store(db, model="bob") as bob:
        alice.learn("a", "x", id="same")
        bob.learn("b", "x", id="same")
        alice.forget(id="same")
        assert (views(alice), views(bob)) == (({}, {}), recount([(["b"], "x")]))


def test_counts_are_exact_past_what_one_tally_holds(store):
    heavy = [({"a": 3_999_999}, "x", f"heavy{n}") for n in range(6)]
    many = [(["a"], "x", f"light{n}") for n in range(2 * sums.MOST_DOCUMENTS + 300)]
    store.learn_many(heavy + many)
    assert views(store)[0] == {("a", "x"): (6 + len(many), 6 * 3_999_999 + len(many))}
    assert store.check().ok
    store.forget_many(id for *_, id in heavy + many[1:])
    assert views(store) == recount([(["a"], "x")])


def test_the_ledger_keeps_no_word_order(db, store):
    store.learn_many([("the secret plan", "a"), ("plan the secret", "a")])
    assert (
        len({bytes(row[0]) for row in execute(db, "SELECT features FROM nbstore_documents")}) == 1
    )


def test_feature_settings_cannot_change_under_learned_documents(store):
    store.configure(min_length=3)
    id = store.learn("an owl", "a")
    with pytest.raises(UsageError, match="min_length"):
        store.configure(min_length=1, alpha=2)
    assert (store.settings["min_length"], store.settings["alpha"]) == (3, 1)
    store.forget(id=id)
    store.configure(min_length=None)
    assert store.settings["min_length"] == 1


def test_a_batch_made_with_other_feature_settings_is_refused(store):
    def pairs():
        yield "an owl", "a"
        store.configure(min_length=3)

    with pytest.raises(Exception, match="changed meanwhile"):
        store.learn_many(pairs())
    assert views(store) == ({}, {})


def test_a_document_is_the_same_however_its_record_was_compressed(store, db, monkeypatch):
    store.learn("cheap pills " * 3 + "now", "spam", id="one")
    ledger = execute(db, "SELECT learned, features FROM nbstore_documents")
    monkeypatch.setattr(entry, "packed", lambda bag: zlib.compress(sums.as_json(bag).encode(), 0))
    store.learn("cheap pills " * 3 + "now", "spam", id="one")
    assert execute(db, "SELECT learned, features FROM nbstore_documents") == ledger
    store.learn("cheap pills", "spam", id="one")
    assert views(store) == recount([(["cheap", "pills"], "spam")])


def test_a_bare_string_is_not_a_list_of_ids(store):
    store.learn_many(("word", "a", id) for id in "123")
    with pytest.raises(UsageError, match="several ids"):
        store.forget_many("123")
    assert store.categories() == {"a": 3}


def test_a_large_batch_keeps_the_vocabulary_exact_beside_another_model(db, store):
    words = [f"w{number}" for number in range(9000)]
    with Store(db, "other") as other:
        other.learn(["elsewhere"], "a")
    store.learn(["gone", "w1"], "a", id="replaced")
    store.learn_many([(words[:6000], "a", "replaced"), (words[3000:], "b")])
    assert store.stats().features == 9000
    assert store.check().ok
