import random

import pytest

from nbstore import Classifier, Mail
from tests.support import WORDS, message, text


def mixed(number, *categories):
    return " ".join(text(category, number) for category in categories)


def test_a_barely_trained_model_has_the_right_leader_but_is_unsure(store):
    store.learn_many([("cheap pills now", "spam"), ("lunch on friday", "ham")])
    verdict = Classifier(store).classify("cheap pills")
    assert (verdict.category, verdict.best) == (None, "spam") and "too few" in verdict.reason


@pytest.mark.parametrize(
    "categories", [("ham", "spam"), ("ham", "travel"), ("ham", "spam", "travel")]
)
def test_clear_cases_are_sure_a_mixture_is_not_and_scores_sum_to_one(store, categories):
    store.learn_many((text(c, n), c) for c in categories for n in range(40))
    classifier = Classifier(store)
    assert [classifier.classify(text(c, 99)).category for c in categories] == list(categories)
    verdict = classifier.classify(" ".join(WORDS[category] for category in categories[:2]))
    assert verdict.category is None and "not above" in verdict.reason
    assert sum(verdict.scores.values()) == pytest.approx(1)
    clues = classifier.explain(text(categories[1], 99)).features
    assert all(clue.influence > 0 and clue.documents["ham"] == 0 for clue in clues[:5])


def test_other_categories_do_not_change_the_spam_score(store):
    store.learn_many((Mail(message(c, n)), c) for c in ("ham", "spam", "travel") for n in range(15))
    asked = Mail(message("spam", 99, body=mixed(99, "spam", "travel")))
    before = Classifier(store).classify(asked).scores["spam"]
    store.merge_category("travel", "ham")
    store.rename_category("spam", "Junk")
    assert Classifier(store).classify(asked).scores["Junk"] == pytest.approx(before, abs=1e-12)


@pytest.mark.parametrize("other", ["spam", "travel"])
def test_long_documents_keep_their_ranking(store, other):
    words = {name: [f"{name}{n}" for n in range(3000)] for name in ("ham", other)}
    chance = random.Random(0)
    store.learn_many((chance.sample(words[name], 600), name) for name in words for _ in range(30))
    documents = [words[other][:size] + words["ham"][:10] for size in (20, 100, 1000, 3000)]
    scores = [verdict.scores[other] for verdict in Classifier(store).classify_many(documents)]
    assert scores == sorted(set(scores)) and scores[-1] < 1


def test_a_stored_minimum_replaces_the_usual_one(store):
    store.learn_many((text(c, n), c) for c in ("ham", "spam") for n in range(40))
    store.configure({"minimum.auto.spam": 1, "minimum.auto.ham": 0})
    verdicts = Classifier(store).classify_many([text("spam", 99), "lunch"])
    assert [verdict.category for verdict in verdicts] == [None, "ham"]


@pytest.mark.parametrize("method", ["auto", "complement", "fisher", "weighted"])
def test_with_no_known_feature_the_largest_category_leads(store, method):
    store.learn_many([("one", "a"), ("two", "b"), ("two", "b"), ("three", "c")])
    verdict = Classifier(store, method).classify("unheard of")
    assert (verdict.category, verdict.best) == (None, "b")
    assert method != "auto" or verdict.score == pytest.approx(0.5)


def test_one_setting_gives_every_category_a_cutoff(store):
    store.learn_many((text(c, n), c) for c in ("ham", "travel") for n in range(40))
    store.configure({"minimum.auto": 1, "minimum.auto.ham": 0.5})
    verdicts = Classifier(store).classify_many([text("ham", 99), text("travel", 99)])
    assert [verdict.category for verdict in verdicts] == ["ham", None]
