"""A personal model on a shared one."""

import io

import pytest

from nbstore import Classifier, Mail, NBStoreError, Store
from nbstore.methods import METHODS
from nbstore.storage import access_to
from tests.support import message, nbstore, nbstore_json, one_line, text, views
from tests.watching.users import train


@pytest.fixture
def own(db, store):
    train(store)
    with Store(db, "alice") as personal:
        personal.configure(base="default")
        yield personal


@pytest.mark.parametrize("options", [{}, {"min_count": 30}])
@pytest.mark.parametrize("method", METHODS)
def test_an_empty_one_scores_as_its_base_and_follows_its_training(store, own, method, options):
    personal, shared = Classifier(own, method, **options), Classifier(store, method, **options)
    for _ in range(2):
        for document in Mail(message("spam")), text("travel", 1), "cheap lunch":
            mine, theirs = personal.explain(document), shared.explain(document)
            assert mine.log_scores == pytest.approx(theirs.log_scores, abs=1e-9)
            assert mine.verdict.scores == pytest.approx(theirs.verdict.scores, abs=1e-9)
            assert [c.documents for c in mine.features] == [c.documents for c in theirs.features]
        train(store, ["travel"])


@pytest.mark.parametrize("method", [name for name in METHODS if name != "auto"])
def test_a_verdict_is_that_of_the_sum_with_its_own_counts_scaled(store, own, method):
    lessons = [(text("travel", 1), "travel"), (text("spam", 2) + " novel", "ham")]
    own.learn_many(lessons)
    with Store(":memory:") as both:
        train(both)
        both.learn_many(lessons * access_to(own).model().scale)
        for document in text("travel", 3), "cheap novel lunch":
            mine, summed = (Classifier(each, method).explain(document) for each in (own, both))
            assert mine.log_scores == pytest.approx(summed.log_scores, abs=1e-9)


def test_one_correction_counts_for_that_user_alone(db, store, own):
    mail, before = Mail(message("spam", 1000)), views(store)
    with Store(db, "bob") as other:
        other.configure(base="default")
        own.learn(mail, "ham")
        verdicts = [Classifier(each).classify(mail).category for each in (own, other, store)]
    assert verdicts[0] != "spam" and verdicts[1:] == ["spam", "spam"]
    assert (own.categories(), views(store), own.check().ok) == ({"ham": 1}, before, True)


def test_it_inherits_scoring_settings_and_allow(store, own):
    store.configure({"method": "fisher", "allow": "a.example", "folder.Trips": "travel"})
    own.configure(allow="b.example")
    classifier = Classifier(own)
    for sender in "x@a.example", "x@b.example":
        verdict = classifier.classify(Mail(message("spam", From=sender)))
        assert (verdict.method, verdict.spared) == ("fisher", "allowed")
    own.configure(method="auto")
    assert classifier.classify("cheap").method == "auto"


def test_the_rules_of_a_base(db, store, own):
    with Store(db, "bob") as other:
        other.configure(digits=False)
        other.learn("word", "ham")
        for attempt, complaint in [
            (lambda: other.configure(base="alice"), "a base has none itself"),
            (lambda: other.configure(base="bob"), "a base has none itself"),
            (lambda: other.configure(base="nobody"), "there is no model"),
            (lambda: other.configure(base="default"), "must not differ in digits"),
            (lambda: own.configure(min_length=5), "must not differ in min_length"),
            (lambda: store.configure(base="bob"), "is the base of 'alice'"),
            (lambda: store.delete_model("default"), "is the base of 'alice'"),
        ]:
            with pytest.raises(NBStoreError, match=complaint):
                attempt()
    store.rename_model("default", "site")
    assert own.settings["base"] == "site"
    assert Classifier(own).classify(Mail(message("spam"))).category == "spam"
    own.configure(base=None)
    store.delete_model("site")


def test_its_dump_has_only_its_own_and_needs_the_base(own, new_db):
    own.learn("word", "ham")
    own.dump(dump := io.BytesIO())
    with Store(new_db(), "alice") as empty:
        with pytest.raises(NBStoreError, match="stands on the model 'default'"):
            empty.load(dump.getvalue().splitlines())
        assert empty.models() == {}
    assert len(dump.getvalue().splitlines()) == 3


def test_a_whole_store_is_dumped_loaded_checked_and_expired(db, store, own, new_db):
    own.learn("word", "ham")
    assert "only 'default' of 2 models" in one_line(nbstore("dump", "--db", db))
    dump, target = nbstore("dump", "--all-models", "--db", db).stdout, new_db()
    load = "load", "-", "--db", target
    assert "--all-models" in one_line(nbstore(*load, stdin=dump, code=64))
    first_only = b"".join(dump.splitlines(keepends=True)[:82])
    assert "lacks its last 1" in one_line(nbstore(*load, "--all-models", stdin=first_only, code=65))
    assert nbstore(*load, "--all-models", stdin=dump).stdout == b"81 learned\n"
    assert nbstore("dump", "--all-models", "--db", target).stdout == dump

    everywhere = "--all-models", "--db", target
    assert [result["ok"] for result in nbstore_json("check", *everywhere).values()] == [True] * 2
    assert nbstore_json("status", *everywhere)["alice"]["categories"] == {"ham": 1}
    expired = nbstore("expire", "--keep", 0, *everywhere).stdout.decode().splitlines()
    assert expired[:2] == ["model alice:", "1 expired"] and "80 expired" in expired
