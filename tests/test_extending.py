"""A new method or a new source needs no change anywhere else."""

import sys
from typing import NamedTuple

from nbstore import Classifier, evaluate, methods
from nbstore.bulk.importing import Import
from nbstore.bulk.workers import Workers
from nbstore.classifiers.formulas import Weights, sqrt
from nbstore.classifiers.method import Method, Scores, normalised
from nbstore.documents.kinds import digested
from nbstore.ledger.entry import IMPORT, Labelled
from nbstore.sources.folders import Plan, Request
from nbstore.sources.items import Found
from tests.support import text


def roots(counts):
    row = counts.rows()
    return Weights(row, row.category, sqrt(row.documents))


class Votes(Method):
    formulas = (roots,)

    def combine(self, sums):
        return Scores(normalised(sums.own), sums.own)

    def decide(self, scores, leader):
        return leader if scores.values[leader] > (self.cutoff(leader) or 0) else "too close"


def test_a_method_is_a_class_and_a_line(store, monkeypatch):
    monkeypatch.setitem(sys.modules, "nbstore.classifiers.votes", sys.modules[__name__])
    listing = methods.Listing("votes.Votes", methods.MINIMUM, None)
    monkeypatch.setitem(methods.METHODS, "votes", listing)
    store.learn_many((text(c, n), c) for c in ("ham", "spam") for n in range(9))
    store.configure({"method": "votes", "minimum.votes.ham": 1})
    assert Classifier(store).classify("cheap pills").category == "spam"
    assert Classifier(store).classify("lunch").reason == "too close"
    assert evaluate(store).methods["votes"].accuracy == 1


class Line(NamedTuple):
    text: str
    size: int = 1

    def read(self):
        yield Found("a line", digested(self.text))


class Lines(NamedTuple):
    category: str
    path: str = "nowhere"

    def items(self):
        return (Line(text(self.category, number)) for number in range(3))

    def label(self, found):
        return Labelled(found.document, self.category, IMPORT)


class RequestForLines(Request):
    def plan(self, *_):
        return Plan((Lines("ham"), Lines("spam")), [])


def test_a_source_is_items_and_their_labels(store):
    summaries = [Import(RequestForLines([], []), Workers(1)).run(store) for _ in range(2)]
    assert [(each.learned, each.known) for each in summaries] == [(6, 0), (0, 6)]
