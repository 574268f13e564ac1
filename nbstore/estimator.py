"""scikit-learn's interface. It needs the `sklearn` extra."""

import hashlib
import io
import logging
import os
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from nbstore.bulk.tables import PHRASES_ARE_ON, turn_phrases_on
from nbstore.classifiers.classifier import Classifier
from nbstore.documents.kinds import require_several
from nbstore.errors import NotFoundError, UsageError
from nbstore.names import checked
from nbstore.storage import Store, access_to

log = logging.getLogger("nbstore")


class Estimator(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier of texts, `Mail`s or lists of features, which counts every sample.

    Without `db` it has a private store, and can be pickled with it. With one, it learns into that
    store's `model`. The other parameters are settings, and None leaves one as the model has it.
    """

    store_: Store
    classes_: Any

    def __init__(
        self,
        db: str | os.PathLike[str] | None = None,
        model: str = "default",
        *,
        method: str | None = None,
        alpha: float | None = None,
        prior: str | None = None,
        min_count: int | None = None,
        strength: float | None = None,
        assumed: float | None = None,
        phrases: bool | None = None,
        min_length: int | None = None,
        max_length: int | None = None,
        digits: bool | None = None,
        stop_words: Sequence[str] | None = None,
        lemmatize: str | None = None,
    ) -> None:
        self.db, self.model, self.method = db, model, method
        self.alpha, self.prior, self.min_count = alpha, prior, min_count
        self.strength, self.assumed, self.phrases = strength, assumed, phrases
        self.min_length, self.max_length, self.digits = min_length, max_length, digits
        self.stop_words, self.lemmatize = stop_words, lemmatize

    def fit(self, X: Iterable[Any], y: Any) -> Self:
        """Learn from nothing. A stored model that has documents is refused, never wiped."""
        documents, labels = _samples(X, y)
        self._open(create=True)
        if count := sum(self.store_.categories().values()):
            raise UsageError(
                f"the model {self.model!r} has {count:,} documents, and fit would have to wipe "
                "them; use partial_fit, or an Estimator without db"
            )
        self.classes_ = np.unique(labels)
        return self._learn(documents, labels)

    def partial_fit(self, X: Iterable[Any], y: Any, classes: Any = None) -> Self:
        """Learn more. `classes` need not be given: a new label may come at any time."""
        documents, labels = _samples(X, y)
        if not hasattr(self, "store_"):
            self._open(create=True)
        known = [labels, *([] if classes is None else [np.asarray(classes)])]
        self.classes_ = np.unique(np.concatenate([*known, getattr(self, "classes_", labels)]))
        return self._learn(documents, labels)

    def predict(self, X: Iterable[Any]) -> Any:
        """The leader for each document, sure or not."""
        verdicts = self._verdicts(X)
        places = self._places()
        return self.classes_[[places[verdict.best] for verdict in verdicts]]

    def predict_proba(self, X: Iterable[Any]) -> Any:
        verdicts = self._verdicts(X)
        places = self._places()
        scores = np.zeros((len(verdicts), len(places)))
        for row, verdict in zip(scores, verdicts, strict=True):
            row[[places[name] for name in verdict.scores]] = list(verdict.scores.values())
            if not row.any():  # Fisher's scores do not sum to one, and may all be nothing
                row[places[verdict.best]] = 1
        return scores / scores.sum(axis=1, keepdims=True)

    def _open(self, *, create: bool) -> None:
        store = Store(self.db or ":memory:", self.model, create=create)
        store.stats()  # raises if the model is missing
        if hasattr(self, "store_"):
            self.store_.close()
        self.store_, self._classifier = store, Classifier(store)

    def _learn(self, documents: list[Any], labels: Any) -> Self:
        store, given = self.store_, self.get_params()
        settings = {k: v for k, v in given.items() if v is not None and k not in ("db", "model")}
        store.configure(settings)
        if turn_phrases_on(store, documents):
            log.info(PHRASES_ARE_ON)
        names = {label: _category(label) for label in self.classes_.tolist()}
        store.learn_many(zip(documents, map(names.__getitem__, labels.tolist()), strict=True))
        self._add_stored_classes()
        return self

    def _add_stored_classes(self) -> None:
        """A stored model may have categories that this estimator was never given."""
        classes = getattr(self, "classes_", np.array([], object))
        stored = access_to(self.store_).model().with_base().category_names.values()
        if more := sorted(set(stored) - set(map(_category, classes.tolist()))):
            is_numbers = classes.dtype.kind in "iu" and all(n.lstrip("-").isdigit() for n in more)
            if is_numbers:
                self.classes_ = np.union1d(classes, list(map(int, more)))
            else:
                self.classes_ = np.array(sorted([*classes.tolist(), *more], key=str), object)

    def _places(self) -> dict[str | None, int]:
        return {_category(label): at for at, label in enumerate(self.classes_.tolist())}

    def _verdicts(self, texts: Iterable[Any]) -> list[Any]:
        check_is_fitted(self)
        verdicts = self._classifier.classify_many(_documents(texts))
        self._add_stored_classes()
        return verdicts

    def __sklearn_is_fitted__(self) -> bool:
        """A stored model that has documents needs no fitting."""
        if self.db and not hasattr(self, "store_"):
            try:
                self._open(create=False)
                self._add_stored_classes()
            except NotFoundError:
                return False
        return hasattr(self, "classes_") and hasattr(self, "store_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.input_tags.one_d_array = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        state.pop("_classifier", None)
        if (store := state.pop("store_", None)) and not self.db:
            store.dump(dump := io.BytesIO())
            state["_dump"] = dump.getvalue()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        dump = state.pop("_dump", None)
        super().__setstate__(state)
        if dump:
            self._open(create=True)
            self.store_.load(io.BytesIO(dump))


def _category(label: object) -> str:
    """A label's own text, unless no category can be called so."""
    try:
        return checked("category", str(label))
    except UsageError:
        return f"label {hashlib.sha256(ascii(label).encode()).hexdigest()[:16]}"


def _documents(texts: Any) -> list[Any]:
    shape: tuple[int, ...] = getattr(texts, "shape", ())
    if len(shape) == 2:
        if shape[1] != 1 or hasattr(texts, "toarray"):
            raise UsageError(f"X has {shape[1]} columns; pass one column of texts, not vectorised")
        texts = np.asarray(texts)[:, 0]
    require_several(texts, "an Estimator", "frame.text")
    return list(texts)


def _samples(texts: Any, y: Any) -> tuple[list[Any], Any]:
    if y is None:
        raise UsageError("Estimator requires y to be passed, but the target y is None")
    documents, labels = _documents(texts), column_or_1d(y, warn=True)
    if labels.dtype != object:
        check_classification_targets(labels)
    elif missing := [
        at
        for at, label in enumerate(labels)
        if str(label) in ("None", "nan", "<NA>") and not isinstance(label, str)
    ]:
        raise UsageError(f"at position {missing[0]}: the label is missing")
    if len(documents) != len(labels) or not documents:
        raise UsageError(
            f"X has {len(documents)} samples and y has {len(labels)}; give as many, and some"
        )
    return documents, labels
