"""What `evaluate` and `tune` answer."""

from dataclasses import dataclass
from typing import Any

from nbstore.evaluation.cutoffs import Rates
from nbstore.evaluation.metrics import Metrics

SPLIT, FOLDS, LEAVE_ONE_OUT = "split", "folds", "leave-one-out"


@dataclass(frozen=True)
class Suspect:
    """A document labelled `category` that looks like `best`, whose score this is."""

    id: str
    source: str | None
    category: str
    best: str
    score: float


@dataclass(frozen=True)
class Measurements:
    """`tested` of the `documents` were scored by each of `methods`.

    `method` is the first of them, and the one that found the `mislabelled`.
    """

    scheme: str
    folds: int | None
    seed: int
    documents: int
    tested: int
    method: str
    methods: dict[str, Metrics]
    mislabelled: list[Suspect]
    notes: list[str]


@dataclass(frozen=True)
class Change:
    """A setting's values. None is a cut-off that is not set."""

    before: Any
    after: Any


@dataclass(frozen=True)
class Tuning:
    """`before` and `after` come from leaving out `tested` of the model's `documents` in turn.

    `false_alarm` and `caught` say in words what those rates count. `supported` is false when
    there are too few documents to vouch for the `wanted` rate.
    """

    wanted: float
    false_alarm: str
    caught: str
    documents: int
    tested: int
    supported: bool
    method: Change
    before: Rates
    after: Rates
    changes: dict[str, Change]
    stored: bool
    notes: list[str]
