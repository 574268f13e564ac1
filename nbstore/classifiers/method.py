"""What every method is made of."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from sqlalchemy import ColumnElement, Double, Subquery, bindparam, cast, func

from nbstore.settings import Settings
from nbstore.storage.model import Model

Number = ColumnElement[Any]
# For each category: how many features of the vocabulary have each document count.
Histograms = dict[int, dict[int, int]]


class Weights(NamedTuple):
    """The result of a method's query: a row for each feature in each category that has seen it.

    A feature's weight is `rest` in every category, plus `own` in the row's. `rest` and `extra`
    are the same on all rows of a feature.
    """

    feature: Number
    category: Number
    own: Number
    rest: Number | None = None
    extra: Number | None = None


class Sums(NamedTuple):
    """`Weights` summed over one document. `own` is in the order of the model's categories."""

    features: int
    known: int
    rest: float
    extra: float
    own: list[float]


class Scores(NamedTuple):
    """`logs` keep the order where `values` have all reached 0 or 1."""

    values: list[float]
    logs: list[float]


class Method(ABC):
    """One method, for one generation of one model."""

    name: ClassVar[str]
    counts_repeats: ClassVar[bool] = False
    needs_histograms: ClassVar[bool] = False

    def __init__(self, model: Model, histograms: Histograms) -> None:
        self.model = model
        self.settings: Settings = model.settings
        self.names = [category.name for category in model.categories]
        self.cutoffs = [self.settings.cutoff(self.name, name) for name in self.names]

    @staticmethod
    @abstractmethod
    def query(counts: Subquery) -> Weights:
        """The aggregate query, over the columns that `evidence.counts` describes."""

    def evidence(self, sums: Sums) -> list[float]:
        """The features' share of each category's log score. It adds up feature by feature."""
        return [sums.rest + own for own in sums.own]

    @abstractmethod
    def combine(self, sums: Sums) -> Scores: ...

    @abstractmethod
    def decide(self, scores: Scores, leader: int, sums: Sums) -> int | str:
        """The index of the winning category, or the reason to be unsure."""


def parameter(name: str) -> Number:
    """A setting such as `alpha`, or `categories`: how many there are."""
    return cast(bindparam(name, type_=Double), Double)


def over_feature(value: Number, counts: Subquery) -> Number:
    """The sum of a value over all rows of the same feature."""
    # In a fixed order, or Postgres rounds a sum differently from one batch to the next.
    order = counts.c.get("category")
    return func.sum(value).over(partition_by=counts.c.feature, order_by=order, rows=(None, None))


def ln(value: Number) -> Number:
    return func.ln(value, type_=Double)


def normalised(logs: Sequence[float]) -> list[float]:
    top = max(logs)
    values = [math.exp(value - top) for value in logs]
    total = sum(values)
    return [value / total for value in values]
