import math
from concurrent.futures import ThreadPoolExecutor

import pytest

from nbstore import Classifier, Fisher, Mail, NaiveBayes, Store
from nbstore.classifiers import scorer
from nbstore.errors import UsageError
from nbstore.methods import METHODS
from nbstore.storage import access_to
from tests.support import message, nbstore, text


@pytest.fixture
def trained(store):
    store.learn_many((text(c, n), c) for c in ("ham", "spam", "travel") for n in range(30))
    return store


def unsure_because(store, document):
    verdicts = [Classifier(store, method).classify(document) for method in METHODS]
    assert [verdict.category for verdict in verdicts] == [None] * len(METHODS)
    (reason,) = {verdict.reason for verdict in verdicts}
    return reason


def test_every_method_says_why_it_cannot_tell(store):
    assert "nothing" in unsure_because(store, "word")
    assert Classifier(store).classify("word").best is None
    store.learn("word", "a")
    assert "one category" in unsure_because(store, "word")
    store.learn("word", "b")
    assert "tied" in unsure_because(store, "word")
    assert "knows none" in unsure_because(store, "stranger") == unsure_because(store, "")


def test_a_model_of_empty_documents_is_unsure(store):
    store.learn_many([("", "a"), ("", "b")])
    assert "knows none" in unsure_because(store, "word")


def test_every_method_tells_clear_cases(trained):
    for method in METHODS:
        verdicts = Classifier(trained, method).classify_many(
            text(c, 99) for c in trained.categories()
        )
        assert [(v.category, v.method) for v in verdicts] == [
            (c, method) for c in trained.categories()
        ]


def test_single_bulk_and_explained_verdicts_are_identical(trained):
    documents = [f"{text('ham', n)} {text('spam', n)}" for n in range(8)] + [Mail(message())]
    for method in METHODS:
        bulk = Classifier(trained, method).classify_many(documents)
        single = Classifier(trained, method)
        assert bulk == [single.classify(document) for document in reversed(documents)][::-1]
        assert bulk == [single.explain(document).verdict for document in documents]


def test_a_cache_too_small_for_the_work_changes_no_verdict_in_any_thread(trained, monkeypatch):
    documents = [text(c, n) for c in ("ham", "spam", "travel") for n in range(40)]
    expected = Classifier(trained).classify_many(documents)
    monkeypatch.setattr(scorer, "_CACHE_BYTES", 5000)
    classifier = Classifier(trained)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(classifier.classify, documents)) == expected


def test_another_process_s_training_shows_in_the_next_verdict(db, trained):
    classifier = NaiveBayes(trained)
    assert classifier.classify("zebra").category is None
    nbstore("learn", "travel", "--db", db, stdin=b"zebra")
    assert classifier.classify("zebra").category == "travel"


def test_a_hundred_thousand_words_neither_underflow_nor_pass_a_limit(store):
    words = [f"w{n}" for n in range(100_000)]
    store.learn_many([(" ".join(words), "long"), ("w1 other", "long"), ("w1 short", "short")])
    store.learn(" ".join(f"x{n}" for n in range(100_000)), "short")
    for method in "auto", "weighted", "multinomial", "fisher":
        verdict = Classifier(store, method).classify(" ".join(words))
        assert verdict.best == "long" and verdict.score > 0.5, method
        assert all(map(math.isfinite, verdict.scores.values()))


def test_any_number_of_categories(store):
    store.learn_many((f"common only{n}", f"c{n}") for n in range(1200))
    for method in METHODS:
        verdict = Classifier(store, method).classify("common only777")
        assert (verdict.best, len(verdict.scores)) == ("c777", 1200)


def test_an_explanation_has_the_deciding_features_with_counts_and_overlap(store):
    store.learn_many(
        [("cheap pills the", "spam"), ("cheap the", "spam"), ("lunch the", "ham"), ("the", "ham")]
    )
    explanation = Fisher(store).explain("cheap cheap lunch the stranger")
    assert [(clue.feature, clue.documents) for clue in explanation.features] == [
        ("cheap", {"ham": 0, "spam": 2}),
        ("lunch", {"ham": 1, "spam": 0}),
        ("the", {"ham": 2, "spam": 2}),
    ]
    influences = [clue.influence for clue in explanation.features]
    assert influences == pytest.approx([math.log(5), -math.log(3), 0])
    assert explanation.overlap == {"ham": 0.5, "spam": 0.5}
    assert len(Fisher(store).explain("cheap lunch", limit=1).features) == 1


def test_stored_settings_apply_unless_overridden(trained):
    expected = NaiveBayes(trained, "binary", alpha=0.1).classify("cheap lunch hotel")
    trained.configure(method="binary", alpha=0.1)
    assert Classifier(trained).classify("cheap lunch hotel") == expected
    assert Classifier(trained, alpha=1).classify("cheap lunch hotel") != expected
    assert Classifier(trained, "auto").classify("cheap").method == "auto"


@pytest.mark.parametrize(
    "make",
    [
        lambda store: Classifier(store, "typo"),
        lambda store: NaiveBayes(store, "fisher"),
        lambda store: NaiveBayes(store, alpha=0),
        lambda store: NaiveBayes(store, alpha=float("nan")),
        lambda store: NaiveBayes(store, min_length=3),
        lambda store: NaiveBayes(store).set_threshold("a", 0.5),
        lambda store: Fisher(store).set_minimum("a", 2),
        lambda store: Fisher(store).classify_many("one text"),
    ],
)
def test_a_wrong_option_is_refused(store, make):
    with pytest.raises(UsageError):
        make(store)


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"bernoulli"}))
def test_a_verdict_reads_only_the_rows_of_its_features(tmp_path, method):
    def steps():
        """How many instructions SQLite runs for one verdict."""
        taken = []
        with access_to(store).database.connect() as transaction:
            transaction.connection.execute("ANALYZE")
            transaction.connection.set_progress_handler(lambda: taken.append(1), 1)
        Classifier(store, method).classify(text("spam", 99))
        transaction.connection.set_progress_handler(None, 1)
        return len(taken)

    with Store(tmp_path / "store.db") as store:
        store.learn_many((text(c, n), c) for c in ("ham", "spam", "travel") for n in range(30))
        few = steps()
        store.learn([f"filler{number}" for number in range(20_000)], "ham")
        assert 0 < steps() < 1.5 * few
