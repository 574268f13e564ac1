"""Leaving a document out gives the scores that really forgetting it gives."""

from collections import Counter

import pytest

from nbstore import Classifier, evaluate
from nbstore.classifiers.held_out import HeldOut
from nbstore.methods import METHODS
from nbstore.storage import access_to

EDGES = [
    (["only", "here", "here", "ham1"], "lonely", "the last of its category"),
    (["unheard", "of"], "ham", "no feature is known"),
    ([], "spam", "no features"),
    (["twice", "twice", "thrice"], "ham", "takes features under the minimum count"),
    (["twice", "thrice", "thrice", "spam1"], "spam", "so does this"),
]


def assert_same_as_forgetting(store, documents, **options):
    classifiers = [Classifier(store, method, **options) for method in METHODS]
    for features, category, id in documents:
        with access_to(store).reading() as session:
            held_out = HeldOut(session, session.entries([id]).values(), whole=True)
        candidates = [store.settings.changed({"method": m, **options}) for m in METHODS]
        (alone,), (as_a_fold,) = (
            list(how([0], candidates)) for how in (held_out.each_alone, held_out.together)
        )
        assert store.forget(id=id)
        for classifier, ((verdict, scores),) in zip(
            classifiers * 2, alone + as_a_fold, strict=True
        ):
            real = classifier.explain(features)
            assert verdict.scores == pytest.approx(real.verdict.scores, abs=1e-12), (id, verdict)
            assert scores.logs == pytest.approx(list(real.log_scores.values()), abs=1e-10)
            assert (verdict.category, verdict.best, verdict.reason) == (
                real.verdict.category,
                real.verdict.best,
                real.verdict.reason,
            )
        store.learn(features, category, id=id)


@pytest.mark.parametrize(
    "options",
    [{}, {"min_count": 3}, {"alpha": 0.05, "prior": "uniform", "strength": 0.3, "assumed": 0.4}],
    ids=str,
)
def test_every_method_scores_as_if_the_document_were_forgotten(store, overlapping, options):
    documents = overlapping(18) + EDGES
    store.learn_many(documents)
    assert_same_as_forgetting(store, documents[:3] + EDGES, **options)


@pytest.mark.parametrize("min_count", [1, 2])
def test_leaving_out_may_leave_one_category_or_none(store, min_count):
    documents = [(["a", "b", "b"], "ham", "1"), (["b", "c", "c"], "spam", "2")]
    store.learn_many(documents)
    assert_same_as_forgetting(store, documents, min_count=min_count)
    store.forget(id="2")
    assert_same_as_forgetting(store, documents[:1], min_count=min_count)


def test_evaluate_counts_the_verdicts_that_forgetting_gives(store, overlapping):
    documents = overlapping(15, ("a", "b", "c")) + EDGES[:1]
    store.learn_many(documents)
    store.configure({"min_count": 2, "threshold.mixed.a": 20})
    result = evaluate(store)

    classifiers = {method: Classifier(store, method) for method in METHODS}
    expected = {method: {name: Counter() for name in store.categories()} for method in METHODS}
    for features, category, id in documents:
        store.forget(id=id)
        for method, classifier in classifiers.items():
            expected[method][category][classifier.classify(features).category or "unsure"] += 1
        store.learn(features, category, id=id)
    assert {method: each.confusion for method, each in result.methods.items()} == expected
