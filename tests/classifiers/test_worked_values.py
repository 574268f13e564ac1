"""The examples of Segaran's Programming Collective Intelligence and Harrington's Machine Learning
in Action."""

import math

import pytest

from nbstore import Fisher, NaiveBayes, Store

SEGARAN = [
    ("Nobody owns the water.", "good"),
    ("the quick rabbit jumps fences", "good"),
    ("the quick brown fox jumps", "good"),
    ("buy pharmaceuticals now", "bad"),
    ("make quick money at the online casino", "bad"),
]


@pytest.fixture
def reopened(db):
    with Store(db) as store:
        store.configure(min_length=3, max_length=19)
        store.learn_many(SEGARAN)
    with Store(db) as store:
        yield store


def test_weighted_scores(reopened):
    explanation = NaiveBayes(reopened).explain("quick rabbit")
    before_normalising = {name: math.exp(x) for name, x in explanation.log_scores.items()}
    assert before_normalising == pytest.approx({"good": 0.15625, "bad": 0.05}, abs=1e-12)
    assert explanation.verdict.category == "good"
    assert explanation.verdict.scores["good"] == pytest.approx(0.15625 / 0.20625, abs=1e-12)


def test_a_stored_threshold_holds_back_a_narrow_lead(db, reopened):
    assert NaiveBayes(reopened).classify("quick money").category == "bad"
    NaiveBayes(reopened).set_threshold("bad", 3)
    with Store(db) as store:
        verdict = NaiveBayes(store).classify("quick money")
        assert (verdict.category, verdict.best) == (None, "bad") and "threshold" in verdict.reason
        assert NaiveBayes(store, "multinomial").classify("quick money").category == "bad"
        store.learn_many(SEGARAN * 10)
        assert NaiveBayes(store).classify("quick money").category == "bad"


def test_fisher_scores(reopened):
    scores = Fisher(reopened).classify("quick rabbit").scores
    assert scores == pytest.approx({"good": 0.78013986589, "bad": 0.356335962833}, abs=1e-11)
    # With one feature the score is its weighted q, and with no assumption that is q itself.
    q = Fisher(reopened, strength=1e-10).classify("quick").scores["good"]
    assert q == pytest.approx(4 / 7, abs=1e-9)


@pytest.mark.parametrize(("minimum", "winner"), [(None, "bad"), (0.8, "good"), (0.4, "bad")])
def test_fisher_minimums(db, reopened, minimum, winner):
    Fisher(reopened).set_minimum("bad", minimum)
    with Store(db) as store:
        verdict = Fisher(store).classify("quick money")
    assert (verdict.category, verdict.best) == (winner, "bad")


def test_the_probabilities_view(reopened):
    reopened.learn("the quick brown fox jumps over lazy dog", "good")
    reopened.learn("make quick money the online cassino", "bad")
    rows = reopened.sql("SELECT * FROM probabilities")
    found = {
        (r["feature"], r["category"]): (r["probability"], r["weighted_probability"]) for r in rows
    }
    assert found["quick", "good"] == pytest.approx((0.75, 0.708333333333), abs=1e-12)
    assert found["rabbit", "bad"] == (0, 0.25)
    assert len(rows) == len(found) == 2 * reopened.stats().features


def test_the_view_follows_the_stored_strength_and_assumption(reopened):
    reopened.configure(strength=3, assumed=0.2)
    (row,) = reopened.sql(
        "SELECT * FROM probabilities WHERE feature = 'rabbit' AND category = 'bad'"
    )
    log_score = NaiveBayes(reopened).explain("rabbit").log_scores["bad"]
    assert row["weighted_probability"] == pytest.approx(0.15) == math.exp(log_score) / 0.4


def test_harringtons_verdicts(store):
    posts = {
        "0": "my dog has flea problems help please / my dalmation is so cute i love him"
        " / mr licks ate my steak how to stop him",
        "1": "maybe not take him to dog park stupid / stop posting stupid worthless garbage"
        " / quit buying worthless dog food stupid",
    }
    store.learn_many((post, name) for name in posts for post in posts[name].split("/"))
    verdicts = NaiveBayes(store, "binary").classify_many(["love my dalmation", "stupid garbage"])
    assert [verdict.category for verdict in verdicts] == ["0", "1"]
