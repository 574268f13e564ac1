import io
import tempfile
import threading
from collections import Counter

import pytest

from nbstore import Classifier, NBStoreError, Store, evaluate
from nbstore.classifiers import held_out
from nbstore.evaluation import evaluating, splits, trials
from nbstore.evaluation.trials import Bench
from nbstore.methods import METHODS
from tests.support import message, write_folders


@pytest.fixture
def memory():
    with Store(":memory:") as opened:
        yield opened


def test_folders_are_split_two_to_one_with_every_method_side_by_side(tmp_path):
    result = evaluate(write_folders(tmp_path, 15))
    assert (result.scheme, result.documents, result.tested) == ("split", 30, 10)
    assert tuple(result.methods) == tuple(METHODS)
    found = result.methods["multinomial"]
    assert (found.accuracy, found.one_minus_auc) == (1, 0)
    assert found.confusion == {"ham": {"ham": 5}, "spam": {"spam": 5}}


def test_folds_give_the_verdicts_of_a_model_that_never_learned_them(memory, overlapping):
    documents = overlapping(60, ("a", "b", "c"))
    memory.learn_many(documents)
    expected = {name: Counter() for name in "abc"}
    for fold in splits.folds(Bench(memory, None, 1).examples, 3, seed=4):
        held = {example.id for example in fold}
        with Store(":memory:") as fresh:
            fresh.learn_many(each for each in documents if each[2] not in held)
            for features, category, _ in (each for each in documents if each[2] in held):
                expected[category][Classifier(fresh, "bernoulli").classify(features).category] += 1
    found = evaluate(memory, folds=3, seed=4, methods="bernoulli").methods["bernoulli"]
    assert found.confusion == expected
    assert found.accuracy < 1


def test_copies_cannot_vouch_for_each_other_across_folds(memory):
    memory.learn_many(([f"word{n}"], "ab"[n % 2]) for n in range(12) for _ in range(3))
    assert evaluate(memory, folds=3, methods="mixed").methods["mixed"].unsure == 1
    assert "36 documents have the same features" in evaluate(memory, methods="mixed").notes[0]


def test_file_names_and_duplicate_files_change_nothing(tmp_path, overlapping):
    for number, (features, category, _) in enumerate(overlapping(40)):
        for name in f"one/{category}/{number}", f"two/{category}/{99 - number}":
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(" ".join(features))
        (tmp_path / f"two/{category}/copy{number}").write_text(" ".join(features))
    one, two = (evaluate(tmp_path / name, methods="mixed") for name in ("one", "two"))
    assert one.methods == two.methods
    assert two.notes == ["Copies of another document, counted once: 40."]


def test_a_mislabelled_document_heads_the_list(tmp_path):
    (write_folders(tmp_path) / "ham/stray.eml").write_bytes(message("spam", 99))
    (suspect,) = evaluate(tmp_path, folds=3, methods="multinomial").mislabelled
    assert (suspect.category, suspect.best) == ("ham", "spam")
    assert suspect.source == str(tmp_path / "ham/stray.eml")


def test_the_store_is_unchanged_and_no_copy_is_left(store, overlapping, tmp_path, monkeypatch):
    def state():
        store.dump(dump := io.BytesIO())
        return dump.getvalue(), store.stats().generation, store.models()

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    store.learn_many(overlapping(12))
    store.configure(method="fisher")
    before = state()
    for how in {}, {"folds": 2}, {"test_share": 0.5}:
        assert evaluate(store, settings={"alpha": 0.5}, **how).method == "fisher"
    assert state() == before
    assert not list(tmp_path.iterdir())


def test_slices_of_any_size_give_the_same_result(memory, overlapping, monkeypatch):
    def confusions():
        results = (evaluate(memory, methods="all", **how) for how in ({}, {"folds": 2}))
        return [metrics.confusion for result in results for metrics in result.methods.values()]

    memory.learn_many(overlapping(90))
    at_once = confusions()
    monkeypatch.setattr(held_out, "_ROWS_AT_ONCE", 200)
    assert confusions() == at_once


def test_a_large_model_gets_its_own_method_unless_sampled(memory, overlapping, monkeypatch):
    monkeypatch.setattr(evaluating, "_AFFORDABLE_ROWS", 500)
    memory.learn_many(overlapping(40))
    memory.configure(method="binary")
    result = evaluate(memory)
    assert list(result.methods) == ["binary"]
    assert "--method all" in result.notes[0]
    sampled = evaluate(memory, sample=6)
    assert (sampled.tested, sampled.documents, len(sampled.methods)) == (6, 40, len(METHODS))


def test_one_tiny_category_is_a_note_and_not_an_error(memory, overlapping):
    memory.learn_many([*overlapping(12), (["ham1"], "tiny")])
    result = evaluate(memory, folds=3, methods="mixed")
    assert result.methods["mixed"].categories["tiny"].recall == 0
    assert "tiny" in result.notes[0]
    assert "tiny" not in [suspect.category for suspect in result.mislabelled]


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ({"folds": 4}, "too few documents for 4 folds"),
        ({"folds": 1}, "2 folds or more"),
        ({"folds": 2, "test_share": 0.5}, "not both"),
        ({"test_share": 1}, "between 0 and 1"),
        ({"test_share": float("nan")}, "between 0 and 1"),
        ({"folds": 2, "sample": 4}, "a sample is for"),
        ({"sample": 0}, "2 documents or more"),
        ({"methods": ["svm"]}, "no method 'svm'"),
        ({"settings": {"digits": False}}, "evaluate the folders"),
    ],
)
def test_bad_input_names_its_cause(memory, overlapping, how, words):
    memory.learn_many(overlapping(6))
    with pytest.raises(NBStoreError, match=words):
        evaluate(memory, **how)


@pytest.mark.parametrize("has_thread", [False, True], ids=["forked", "spawned"])
def test_workers_give_the_figures_of_one_process(memory, overlapping, monkeypatch, has_thread):
    def figures(workers):
        return [
            evaluate(memory, methods="all", workers=workers, **how) for how in ({}, {"folds": 2})
        ]

    memory.learn_many(overlapping(90))
    monkeypatch.setattr(trials, "_ROWS_OF_A_TASK", 2000)
    monkeypatch.setattr(threading, "active_count", lambda: 1 + has_thread)
    assert figures(2) == figures(1)
