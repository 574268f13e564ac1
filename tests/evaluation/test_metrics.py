import random

import pytest
from sklearn import metrics as oracle

from nbstore.evaluation.metrics import area_above, measure, roc_curve
from nbstore.evaluation.trials import Judged
from nbstore.roles import Roles


def test_the_area_is_scikit_learns_even_with_ties():
    chance = random.Random(1)
    truth = [chance.random() < 0.3 for _ in range(300)]
    ranks = [chance.randrange(6) + positive for positive in truth]
    area = area_above(roc_curve(zip(ranks, truth, strict=True)))
    assert area == pytest.approx(1 - oracle.roc_auc_score(truth, ranks), abs=1e-12)


def test_log_scores_rank_documents_whose_scores_have_saturated():
    judged = [
        Judged("spam", "spam", "spam", 1.0, 900.0, 1.0, 900.0),
        Judged("ham", "spam", "spam", 1.0, 800.0, -1.0, -800.0),
    ]
    assert measure(judged, ["ham", "spam"], Roles()).one_minus_auc == 0


def test_precision_and_recall_are_scikit_learns_with_unsure_as_a_miss():
    chance, names = random.Random(2), ["a", "b", "c"]
    judged = []
    for _ in range(200):
        label, best = chance.choices(names, k=2)
        judged.append(Judged(label, best, chance.choice([best, None]), 0.5, 1.0, 0.0, 0.0))
    labels, called = [j.label for j in judged], [j.called or "unsure" for j in judged]
    found = measure(judged, names, Roles())

    columns = oracle.precision_recall_fscore_support(labels, called, labels=names)
    for name, precision, recall, _, count in zip(names, *columns, strict=True):
        assert tuple(vars(found.categories[name]).values()) == (count, precision, recall)
    assert found.accuracy == oracle.accuracy_score(labels, [j.best for j in judged])
    assert found.unsure == called.count("unsure") / 200
    assert found.one_minus_auc is None
    assert sum(found.histograms["right"]) == round(found.accuracy * 200)


def test_a_share_of_nothing_is_none():
    found = measure([Judged("a", "a", None, 0.5, 0.0, 0.0, 0.0)], ["a", "b"], Roles())
    assert (found.sure_accuracy, found.one_minus_auc, found.roc) == (None, None, [])
    assert (found.categories["b"].precision, found.categories["b"].recall) == (None, None)


def test_the_curve_that_is_kept_stays_small_and_keeps_its_shape():
    chance = random.Random(3)
    gaps = [chance.uniform(-0.3, 1) for _ in range(10_000)]
    judged = [Judged("ab"[i % 2], "a", "a", 1.0, 1.0, gap, gap) for i, gap in enumerate(gaps)]
    found = measure(judged, ["a", "b"], Roles())
    assert len(found.roc) < 700
    assert area_above(found.roc) == pytest.approx(found.one_minus_auc, abs=1e-3)
