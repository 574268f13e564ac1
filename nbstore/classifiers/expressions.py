"""The pieces that the methods' queries are written in."""

from typing import Any

from sqlalchemy import ColumnElement, Double, Subquery, bindparam, cast, func

Number = ColumnElement[Any]


def parameter(name: str) -> Number:
    """A number from `Method.parameters`, such as the setting `alpha`."""
    return cast(bindparam(name, type_=Double), Double)


def over_feature(value: Number, counts: Subquery) -> Number:
    """The sum of a value over all rows of the same feature."""
    # In a fixed order, or Postgres rounds a sum differently from one batch to the next.
    order = counts.c.get("category")
    return func.sum(value).over(partition_by=counts.c.feature, order_by=order, rows=(None, None))


def ln(value: Number) -> Number:
    return func.ln(value, type_=Double)


def sqrt(value: Number) -> Number:
    return func.sqrt(value, type_=Double)


def tagged(feature: Number, tag: str) -> ColumnElement[bool]:
    """Whether a feature starts with `tag:`. LIKE would ignore case on SQLite alone."""
    return (feature >= f"{tag}:") & (feature < f"{tag};")
