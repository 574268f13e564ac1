"""How often each method is right about documents that it has not learned."""

import heapq
import math
import os
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from typing import Any

from nbstore.bulk.importing import Import
from nbstore.bulk.summary import Summary
from nbstore.bulk.tables import turn_phrases_on
from nbstore.bulk.workers import Workers
from nbstore.documents.kinds import Given, require_several
from nbstore.errors import UsageError
from nbstore.evaluation import report, splits
from nbstore.evaluation.metrics import measure
from nbstore.evaluation.results import FOLDS, LEAVE_ONE_OUT, SPLIT, Measurements, Suspect
from nbstore.evaluation.trials import Bench, Example, Progress, Trial
from nbstore.methods import METHODS
from nbstore.settings import Settings
from nbstore.sources.folders import Folders, Path, Request
from nbstore.storage import Model, Store

ALL = "all"
Pairs = Iterable[tuple[Given, Any]]
# Rows of counts read for each method, up to which leaving documents out tries every method.
_AFFORDABLE_ROWS = 10_000_000


@dataclass(frozen=True)
class Evaluation(Measurements):
    def write_report(self, path: Path) -> None:
        """Write one self-contained HTML page, which only its owner can read."""
        report.write(self, path)


def evaluate(
    source: Store | Folders | Pairs | Request,
    *,
    methods: str | Iterable[str] | None = None,
    test_share: float | None = None,
    folds: int | None = None,
    sample: int | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    mislabelled: int = 10,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Measure a store's model, what `import_folders` takes, or pairs of a document and a category.

    A store has each document left out in turn, or a `sample` of them; the others have a third held
    out. `test_share` or `folds` chooses otherwise. `settings` lie over the store's, or the
    defaults. No store is changed.
    """
    is_store = isinstance(source, Store)
    by_split = test_share is not None or not is_store
    scheme = FOLDS if folds is not None else SPLIT if by_split else LEAVE_ONE_OUT
    _check(scheme, test_share, folds, sample)
    named = _named(methods)
    given = Settings().changed(settings or {})

    if isinstance(source, Store):
        bench, notes = Bench(source, progress, workers), list[str]()
    else:
        bench, notes = _learned(source, given, workers, progress)
    model, examples = bench.model, bench.examples
    chosen = model.settings.changed(settings or {})
    if chosen.features != model.settings.features:
        raise UsageError("a store's features are made already; evaluate the folders instead")

    if folds is not None:
        parts = splits.folds(examples, folds, seed)
    elif by_split:
        parts = [splits.held_out(examples, test_share or 1 / 3, seed)]
    else:
        parts = [splits.sample(examples, sample, seed)]
    tested = list(chain.from_iterable(parts))
    notes += _caveats(model, examples, scheme, folds or 2)

    own = chosen["method"]
    if not named and scheme == LEAVE_ONE_OUT and not _is_affordable(model, len(tested)):
        named = [own]
        notes.append(f"Only {own} was tried, as the model is large. --method all compares them.")
    every = own, *METHODS
    names = list(dict.fromkeys(chain(*(every if n == ALL else [n] for n in named or [ALL]))))
    candidates = [chosen.changed({"method": name}) for name in names]
    with closing(bench):
        if scheme == LEAVE_ONE_OUT:
            trials = bench.left_out("Scoring", candidates, tested)
        else:
            trials = bench.held_out("Scoring", candidates, parts)

    roles = model.roles
    measured = {n: measure(list(t), bench.names, roles) for n, t in zip(names, trials, strict=True)}
    suspects = _suspects(tested, trials[0], mislabelled)
    return Evaluation(
        scheme, folds, seed, len(examples), len(tested), names[0], measured, suspects, notes
    )


def _learned(
    source: Folders | Pairs | Request,
    settings: Settings,
    workers: int | None,
    progress: Progress | None,
) -> tuple[Bench, list[str]]:
    """Documents in a store of their own, which is gone again once it has been read."""
    with (
        tempfile.TemporaryDirectory(prefix="nbstore-") as private,
        Store(os.path.join(private, "store.db")) as store,
    ):
        store.configure(settings.stored)
        if isinstance(source, str | os.PathLike | Mapping):
            source = Request.of(source)
        if isinstance(source, Request):
            advance = (lambda size: progress("Reading", size, None)) if progress else None
            with Workers(workers) as pool:
                summary = Import(source, pool).run(store, advance, is_model_named=True)
            notes = list(_skipped(summary))
        else:
            notes = []
            _learn_pairs(store, source)
        if store.settings["phrases"] and not settings["phrases"]:
            notes.append("The texts are short, so the setting `phrases` was on.")
        return Bench(store, progress, workers), notes


def _learn_pairs(store: Store, given: Pairs) -> None:
    """Each gets its position as its id, so that a seed always holds out the same ones."""
    require_several(given, "evaluate", "zip(frame.text, frame.category)")
    pairs = [pair if isinstance(pair, str) else (*pair, at)[:3] for at, pair in enumerate(given)]
    turn_phrases_on(store, (pair[0] for pair in pairs))
    store.learn_many(pairs)


def _check(scheme: str, test_share: float | None, folds: int | None, sample: int | None) -> None:
    if folds is not None and test_share is not None:
        raise UsageError("give either a test share or a number of folds, not both")
    if folds is not None and folds < 2:
        raise UsageError(f"there must be 2 folds or more, not {folds}")
    if test_share is not None and not 0 < test_share < 1:
        raise UsageError(f"the test share must be between 0 and 1, such as 0.25, not {test_share}")
    if sample is not None and scheme != LEAVE_ONE_OUT:
        raise UsageError("a sample is for leaving out a store's documents; use a test share here")
    splits.check_sample(sample)


def _named(methods: str | Iterable[str] | None) -> list[str]:
    named = [methods] if isinstance(methods, str) else list(methods or ())
    for name in named:
        if name not in (*METHODS, ALL):
            raise UsageError(f"there is no method {name!r}; use {', '.join(METHODS)} or {ALL}")
    return named


def _is_affordable(model: Model, tested: int) -> bool:
    features = model.presences / model.documents
    # A document's typical feature has a row in about half of the categories.
    return tested * features * (1 + len(model.categories) / 2) <= _AFFORDABLE_ROWS


def _skipped(summary: Summary) -> Iterator[str]:
    if summary.known:
        yield f"Copies of another document, counted once: {summary.known:,}."
    for reason, count in summary.reasons.most_common():
        yield f"Skipped, {reason}: {count:,}."
    for failure in summary.failures[:10]:
        yield f"Could not read {failure.source}: {failure.reason}."
    for clash in summary.clashes[:10]:
        yield f"{clash.source} is under {clash.category}, but counts as {clash.kept_by}."


def _caveats(model: Model, examples: Sequence[Example], scheme: str, least: int) -> Iterator[str]:
    if small := [category.name for category in model.categories if category.documents < least]:
        listed = ", ".join(small[:10]) + (", ..." if small[10:] else "")
        yield f"Too small to measure well, with fewer than {least} documents: {listed}."
    if scheme == LEAVE_ONE_OUT:
        sets = Counter(example.twin for example in examples)
        if twins := sum(size for size in sets.values() if size > 1):
            yield (
                f"{twins:,} documents have the same features as another, which stays learned and "
                "flatters the result. --folds keeps them together."
            )


def _suspects(tested: Sequence[Example], trial: Trial, limit: int) -> list[Suspect]:
    wrong = (
        (judged.gap, judged.log_gap, example, judged)
        for example, judged in zip(tested, trial, strict=True)
        # A tie says nothing against a label, and nor does being the last of a category.
        if judged.best != judged.label and -math.inf < judged.log_gap < 0
    )
    return [
        Suspect(example.id, example.source, example.category, judged.best, judged.score)
        for _, _, example, judged in heapq.nsmallest(limit, wrong)
    ]
