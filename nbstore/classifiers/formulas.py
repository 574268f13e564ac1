"""What a method's formula is written in.

A formula is plain arithmetic on columns of counts. The columns are SQL's when it gives verdicts,
and NumPy's when it scores documents as if they had not been learned.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Double, case, func

Number = Any  # a column of SQL, or an array
Columns = Any  # has each column as an attribute
Total = Callable[[Number], Number]
OfFeature = Callable[[Columns, Total], dict[str, Number]]


class Counts(ABC):
    """A row for each feature in each category that has seen it.

    The columns are `feature`, `category`, `documents`, `occurrences` and `weight`.
    """

    @abstractmethod
    def rows(self) -> Columns: ...

    @abstractmethod
    def with_totals(self) -> Columns:
        """The rows, with their category's `category_documents` and `category_weight`."""

    @abstractmethod
    def with_feature(self, values: OfFeature) -> Columns:
        """The same again, with values of the feature as a whole.

        `values` gets the columns so far, and a function that sums over the feature's rows.
        """

    @abstractmethod
    def by_feature(self, values: OfFeature) -> Columns:
        """One row for each feature, with `feature` and those values.

        What they sum must be in proportion to the counts, as a category may come in two rows.
        """

    @abstractmethod
    def parameter(self, name: str) -> Number:
        """A number from `Method.parameters`, such as the setting `alpha`."""

    @abstractmethod
    def has_tag(self, row: Columns, *tags: str) -> Number:
        """Whether the feature starts with one of these and a colon. "" stands for no tag."""


class Weights(NamedTuple):
    """What a formula gives.

    A row adds `own` to one sum: a category's, named by its id, or one of the method's private
    sums, named -1, -2 and so on. `shared` is the same on all rows of a feature, and is added once.
    """

    row: Columns
    sum: Number
    own: Number
    shared: Number | None = None


Formula = Callable[[Counts], Weights]


def ln(value: Number) -> Number:
    if isinstance(value, ColumnElement):
        return func.ln(value, type_=Double)
    return value.__array_namespace__().log(value)


def sqrt(value: Number) -> Number:
    if isinstance(value, ColumnElement):
        return func.sqrt(value, type_=Double)
    return value.__array_namespace__().sqrt(value)


def where(condition: Number, then: Number, otherwise: Number) -> Number:
    if isinstance(condition, ColumnElement):
        return case((condition, then), else_=otherwise)
    return condition.__array_namespace__().where(condition, then, otherwise)
