"""Each method against scikit-learn or SciPy, on the same features."""

import math
import random
from collections import Counter

import numpy as np
import pytest
from scipy.stats import chi2
from sklearn.feature_extraction import DictVectorizer
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB

from nbstore import Classifier, Fisher, NaiveBayes, Store
from nbstore.classifiers.fisher import chi_squared_survival
from nbstore.methods import METHODS


def documents(count, seed, categories="abcd"):
    chance = random.Random(seed)
    labels = chance.choices(categories, weights=range(1, len(categories) + 1), k=count)
    return [
        (
            Counter(
                f"w{int(chance.expovariate(0.03)) + ord(c) % 7 * 3}"
                for _ in range(chance.randint(1, 40))
            ),
            c,
        )
        for c in labels
    ]


TRAIN, TEST = documents(120, 1), [bag for bag, _ in documents(40, 2)]


@pytest.mark.parametrize(
    "options", [{}, {"alpha": 0.01, "prior": "uniform"}, {"alpha": 2.5, "min_count": 4}]
)
def test_naive_bayes_equals_scikit_learn(store, options):
    store.learn_many(TRAIN)
    totals = sum((bag for bag, _ in TRAIN), Counter())
    kept = {feature: 1 for feature, n in totals.items() if n >= options.get("min_count", 1)}
    vectorizer = DictVectorizer(sparse=False).fit([kept])
    learned, asked = vectorizer.transform([bag for bag, _ in TRAIN]), vectorizer.transform(TEST)
    settings = {"alpha": options.get("alpha", 1), "fit_prior": "prior" not in options}
    for variant, oracle, x, y in [
        ("multinomial", MultinomialNB, learned, asked),
        ("mixed", MultinomialNB, learned, asked > 0),
        ("binary", MultinomialNB, learned > 0, asked > 0),
        ("bernoulli", BernoulliNB, learned, asked),
        ("complement", ComplementNB, learned, asked),
    ]:
        expected = oracle(**settings).fit(x, [label for _, label in TRAIN]).predict_proba(y)
        verdicts = NaiveBayes(store, variant, **options).classify_many(TEST)
        ours = np.array([list(verdict.scores.values()) for verdict in verdicts])
        assert abs(ours - expected).max() < 1e-9, variant


def test_fisher_equals_scipy(store):
    store.learn_many(TRAIN)
    sizes = Counter(label for _, label in TRAIN)
    d = Counter((feature, label) for bag, label in TRAIN for feature in bag)

    def w(feature, category):
        seen = sum(d[feature, c] for c in sizes)
        rates = sum(d[feature, c] / sizes[c] for c in sizes) or 1
        return (2 * 0.3 + seen * d[feature, category] / sizes[category] / rates) / (2 + seen)

    for bag, verdict in zip(
        TEST, Fisher(store, strength=2, assumed=0.3).classify_many(TEST), strict=True
    ):
        expected = {
            c: chi2.sf(-2 * sum(math.log(w(f, c)) for f in bag), 2 * len(bag)) for c in sizes
        }
        assert verdict.scores == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("n", [1, 2, 30, 800, 100_000])
@pytest.mark.parametrize("share", [0.01, 0.7, 0.999, 1, 1.001, 1.3, 9])
def test_chi_squared_holds_for_long_documents(n, share):
    expected = chi2.sf(2 * share * n, 2 * n)
    assert chi_squared_survival(share * n, n) == pytest.approx(expected, rel=1e-9, abs=1e-300)


@pytest.mark.parametrize("categories", ["ab", "abcd", ["ham", "spam"]])
def test_sqlite_and_postgres_agree_on_every_score(postgres, tmp_path, categories):
    letters = dict(zip("abcd", categories, strict=False))
    with Store(tmp_path / "s.db") as one, Store(postgres.new_database()) as other:
        for store in one, other:
            store.learn_many((bag, letters[c]) for bag, c in documents(120, 3, "".join(letters)))
        for method in METHODS:
            verdicts = (Classifier(store, method).classify_many(TEST) for store in (one, other))
            for ours, theirs in zip(*verdicts, strict=True):
                assert ours.scores == pytest.approx(theirs.scores, abs=1e-9)
                assert (ours.category, ours.best) == (theirs.category, theirs.best)
