"""`auto` against a plain reading of docs/methods.md, on categories of uneven size."""

from collections import Counter
from math import exp, isqrt, log, sqrt
from statistics import pstdev

import pytest

from nbstore import Classifier, Store

LEARNED = {
    "spam": [
        "cheap cheap pills now subject:offer from:x.example",
        "cheap loan start:dear to:me mime:text/html url:x.example",
    ],
    "ham": [
        "lunch now subject:lunch from:a.example to:me",
        "minutes of the the lunch start:hi mime:text/plain",
        "cheap lunch subject:offer from:a.example",
        "agenda mark:? exclamations:none reply:quote",
        "the agenda for lunch now url:a.example start:dear",
    ],
    "travel": ["cheap flight subject:flight", "flight hotel hotel hotel now", "the hotel"],
}
ASKED = [
    "cheap pills lunch unknown subject:offer from:a.example url:x.example",
    "cheap start:dear start:hi to:me mime:text/html mime:text/plain subject:lunch from:x.example",
    "the cheap hotel hotel now",
    "pills mark:? exclamations:none reply:quote url:a.example",
]


class Counted:
    """Each feature's `weight` in each category, scaled to a mean of 1 a presence."""

    def __init__(self, learned):
        self.sizes = {name: len(texts) for name, texts in learned.items()}
        self.weight = {name: Counter() for name in learned}
        self.documents, self.occurrences = Counter(), Counter()
        for name, texts in learned.items():
            for bag in (Counter(text.split()) for text in texts):
                self.weight[name].update({f: isqrt(4096**2 // len(bag)) for f in bag})
                self.documents.update(bag.keys())
                self.occurrences.update(bag)
        total = sum(weights.total() for weights in self.weight.values())
        self.least_share = 1 / total
        self.share = {name: weights.total() / total for name, weights in self.weight.items()}
        for weights in self.weight.values():
            for feature in weights:
                weights[feature] *= self.documents.total() / total

    def known(self, text):
        return set(text.split()) & self.documents.keys()


def spam_score(learned, text):
    rest = [each for name, texts in learned.items() if name != "spam" for each in texts]
    counted = Counted({"spam": learned["spam"], "ham": rest})
    ps, ph = (counted.share[side] or counted.least_share for side in ("spam", "ham"))
    sums = Counter()
    for feature in counted.known(text):
        ws, wh = counted.weight["spam"][feature], counted.weight["ham"][feature]
        odds = log((ws + 0.075) / (wh + 0.075) * ph / ps)
        tag = feature.partition(":")[0] if ":" in feature else ""
        is_easily_added = odds <= 0 and tag in ("start", "mark", "exclamations", "reply")
        group = "words" if not tag or is_easily_added else "header"
        sums[group, odds > 0] += abs(odds) / 3 if tag == "subject" else abs(odds)
    words = log((2 + sums["words", True]) / (2 + sums["words", False]))
    header = log((8 + sums["header", True]) / (8 + sums["header", False]))
    has_header = any(group == "header" for group, _ in sums)
    votes = (words + 3.1 * header if has_header else 2.75 * words) - 0.5
    ns, nh = counted.sizes["spam"], counted.sizes["ham"]
    doubt = 0.46 + 2.3 * sqrt(1 / nh + 1 / ns) + (0.06 if ns > nh else 0.015) * log(ns / nh) ** 2
    return 1 / (1 + exp(-votes / doubt))


def topic_scores(learned, text):
    counted, count = Counted(learned), len(learned)
    totals, all_importance = dict.fromkeys(learned, 0.0), 0.0
    for feature in counted.known(text):
        documents = counted.documents[feature]
        weights = {name: counted.weight[name][feature] for name in learned}
        rates = [weights[name] / counted.share[name] for name in learned]
        importance = sum(rate**2 for rate in rates) / sum(rates) ** 2
        importance *= counted.occurrences[feature] ** 0.25 * sqrt(sum(weights.values()) / documents)
        importance *= 2 if feature.startswith("subject:") else 1
        all_importance += importance
        for name, share in counted.share.items():
            points = log(1 + 5 * weights[name] / sqrt(documents * share))
            totals[name] += importance * (points - 0.35 * log(share + 0.1 / count))
    length = counted.documents.total() / sum(counted.sizes.values())
    novelty = 0.01 + len(counted.documents) / counted.documents.total()
    noise = 0.41 * (1 - 2 / count) * (length / count) ** 0.1 * pstdev(totals.values())
    noise += 1.4 * novelty**0.85 * sqrt(all_importance)
    gaps = {name: (total - max(totals.values())) / noise for name, total in totals.items()}
    return shares({name: exp(gap / sqrt(1 + (gap / 30) ** 2)) for name, gap in gaps.items()})


def shares(values, of=1):
    return {name: of * value / sum(values.values()) for name, value in values.items()}


def expected_scores(learned, text):
    if "spam" not in learned:
        return topic_scores(learned, text)
    spam = spam_score(learned, text)
    others = topic_scores(learned, text) if len(learned) > 2 else {"ham": 1, "spam": 0}
    del others["spam"]
    return {"spam": spam, **shares(others, of=1 - spam)}


def classifier_of(store, learned):
    store.learn_many((text.split(), name) for name, texts in learned.items() for text in texts)
    return Classifier(store)


@pytest.mark.parametrize(
    "names",
    [
        {"ham": "ham", "spam": "spam"},
        {"ham": "spam", "spam": "ham"},
        {"ham": "ham", "spam": "spam", "travel": "travel"},
        {"ham": "ham", "travel": "travel"},
        {"ham": "ham", "offers": "spam", "travel": "travel"},
    ],
    ids=str,
)
def test_the_scores_are_those_of_the_docs(store, names):
    learned = {name: LEARNED[like] for name, like in names.items()}
    classifier = classifier_of(store, learned)
    for text in ASKED:
        found = classifier.classify(text.split()).scores
        assert found == pytest.approx(expected_scores(learned, text), abs=1e-12)


@pytest.mark.parametrize("empty", ["spam", "ham"])
def test_a_side_may_have_only_empty_documents(store, empty):
    learned = {"ham": LEARNED["ham"], "spam": LEARNED["spam"], empty: [""]}
    found = classifier_of(store, learned).classify(ASKED[0].split()).scores["spam"]
    assert found == pytest.approx(spam_score(learned, ASKED[0]), rel=1e-9)


def test_a_clue_of_spam_is_its_log_odds(store):
    classifier = classifier_of(store, {"spam": ["a b from:x c"], "ham": ["d e from:y f"]})
    clues = classifier.explain(["a", "b", "c", "d", "from:x", "from:y"]).features
    odds = log(1.075 / 0.075)
    expected = {"a": odds, "b": odds, "c": odds, "d": -odds, "from:x": odds, "from:y": -odds}
    assert {clue.feature: clue.influence for clue in clues} == pytest.approx(expected)


def test_a_clue_of_spam_among_topics_is_set_against_the_best_of_them(store):
    classifier = classifier_of(store, {"spam": ["a b"], "ham": ["c d"], "travel": ["e f"]})
    (clue,) = classifier.explain(["a"]).features
    assert clue.influence == pytest.approx(log(1.075 / 0.075 * 2))


@pytest.mark.parametrize(
    ("names", "cutoffs"),
    [
        (("ham", "spam"), (0.8, 0.96)),
        (("ham", "spam", "travel"), (0.92, 0.96, 0.92)),
        (("ham", "travel"), (0.92, 0.92)),
    ],
)
def test_the_usual_cutoffs(names, cutoffs):
    with Store(":memory:") as store:
        classifier = classifier_of(store, {n: [f"{n} a", *names, n, n, "d"] for n in names})
        for name, cutoff in zip(names, cutoffs, strict=True):
            assert (
                classifier.classify([name]).reason == f"the score of {name} is not above {cutoff}"
            )


def test_a_category_needs_five_documents_to_be_sure():
    words = "flight hotel gate seat"
    with Store(":memory:") as store:
        classifier = classifier_of(store, {"ham": ["lunch at noon"] * 5, "travel": [words] * 4})
        verdict = classifier.classify(words)
        assert verdict.score > 0.99 and "too few documents of travel" in verdict.reason
        store.learn(words, "travel")
        assert classifier.classify(words).category == "travel"
        store.configure({"minimum.auto.travel": classifier.classify(words).score})
        assert classifier.classify(words).category is None
