import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks

from nbstore import NBStoreError
from nbstore.estimator import Estimator
from tests.support import text

KINDS = ["ham", "spam", "travel"] * 12
TEXTS = [text(kind, number) for number, kind in enumerate(KINDS)]
# These are about the width, type and finiteness of a matrix of numbers, which a text is not.
NOT_FOR_TEXT = {
    "check_classifiers_train": "wants an error for a matrix of another width",
    "check_estimators_empty_data_messages": "wants an error for a matrix with no columns",
    "check_estimators_nan_inf": "wants an error for NaN in a matrix",
    "check_fit1d": "wants an error for one dimension, which texts have",
    "check_fit2d_predict1d": "wants an error for one dimension, which texts have",
    "check_n_features_in": "texts have no fixed number of features",
    "check_n_features_in_after_fitting": "texts have no fixed number of features",
    "check_estimators_partial_fit_n_features": "texts have no fixed number of features",
}


@pytest.mark.parametrize(
    "labels",
    [
        ("a", "b", "c"),
        (10, 2, -1),
        (1.0, 2.0, 3.0),
        ("unsure", "", "x" * 300),
        (True, False, False),
    ],
)
def test_labels_come_back_as_they_were_given(labels):
    y = np.array(labels * 12)
    fitted = Estimator().fit(TEXTS, y)
    assert fitted.predict(TEXTS).tolist() == y.tolist() and fitted.predict(TEXTS).dtype == y.dtype
    assert fitted.classes_[fitted.predict_proba(TEXTS).argmax(axis=1)].tolist() == y.tolist()


def test_it_works_in_a_pipeline_in_cross_validation_and_in_a_search():
    frame = pd.DataFrame({"text": TEXTS, "team": KINDS})
    assert cross_val_score(Estimator(), frame.text, frame.team, cv=3).min() == 1
    pipeline = make_pipeline(FunctionTransformer(lambda rows: rows[["text"]]), Estimator())
    grid = {"estimator__method": ["auto", "fisher"], "estimator__min_length": [1, 30]}
    search = GridSearchCV(pipeline, grid, cv=3, scoring="neg_log_loss").fit(frame, frame.team)
    assert search.best_params_["estimator__min_length"] == 1


def test_every_sample_counts_and_a_private_store_is_pickled():
    fitted = Estimator().fit(["a", "a"], [1, 1]).partial_fit(["b"], [0])
    copy = pickle.loads(pickle.dumps(fitted))
    assert copy.store_.categories() == {"0": 1, "1": 2} and copy.store_.settings["phrases"]
    assert (copy.predict_proba(["a b"]) == fitted.predict_proba(["a b"])).all()
    assert fitted.fit(["c"], [5]).store_.categories() == {"5": 1}


def test_a_stored_model_is_added_to_and_never_wiped(db, store):
    with pytest.raises(NotFittedError):
        Estimator(db).predict(TEXTS)
    estimators = [Estimator(db).fit(TEXTS, KINDS), Estimator(db), Estimator(db), Estimator(db)]
    with pytest.raises(NBStoreError, match="has 36 documents"):
        estimators[1].fit(TEXTS, KINDS)
    assert estimators[2].partial_fit(TEXTS[:1], KINDS[:1]).score(TEXTS, KINDS) == 1
    assert estimators[3].score(TEXTS, KINDS) == 1 and sum(store.categories().values()) == 37
    for each in estimators:
        each.store_.close()


class OnNumbers(Estimator):
    """scikit-learn's checks pass matrices of numbers, and skip an estimator that takes none."""

    def fit(self, X, y):
        return super().fit(as_texts(X), y)

    def partial_fit(self, X, y, classes=None):
        return super().partial_fit(as_texts(X), y, classes)

    def predict(self, X):
        return super().predict(as_texts(X))

    def predict_proba(self, X):
        return super().predict_proba(as_texts(X))

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.one_d_array = True, False
        tags.input_tags.string = False
        return tags


def as_texts(matrix):
    if hasattr(matrix, "toarray"):
        raise ValueError("sparse input is not supported")
    rows = np.asarray(matrix, float)
    return [" ".join(f"f{at}v{value * 2 + 99:.0f}" for at, value in enumerate(row)) for row in rows]


@estimator_checks.parametrize_with_checks(
    [OnNumbers()], expected_failed_checks=lambda _: NOT_FOR_TEXT
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)
