"""The default method."""

import math

from sqlalchemy import Subquery, select

from nbstore.classifiers.method import (
    Method,
    Scores,
    Sums,
    Weights,
    ln,
    normalised,
    over_feature,
    parameter,
)
from nbstore.storage.model import Model


class Auto(Method):
    name = "auto"

    @staticmethod
    def query(counts: Subquery) -> Weights:
        rate = counts.c.weight / counts.c.category_weight
        share = rate / over_feature(rate, counts)
        seen = over_feature(counts.c.documents, counts)
        rows = select(counts.c.feature, counts.c.category, (seen * share).label("x")).subquery()
        return Weights(rows.c.feature, rows.c.category, ln(1 + rows.c.x * parameter("categories")))

    def combine(self, sums: Sums) -> Scores:
        logs = [value / math.sqrt(sums.known or 1) for value in self.evidence(sums)]
        return Scores(normalised(logs), logs)

    def decide(self, scores: Scores, leader: int, sums: Sums) -> int | str:
        return leader if scores.values[leader] > 0.9 else "no category is clearly ahead"


def auto_for(model: Model) -> type[Method]:
    return Auto
