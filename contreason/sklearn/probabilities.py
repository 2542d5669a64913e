"""Any scikit-learn classifier's beliefs, as log-probabilities of the shape (rows, classes)."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from contreason.diagnostics import InputError, listing, warn, warning
from contreason.sklearn.labels import Labels

Floats = NDArray[np.float64]
_FOLDS, _PROBED = 5, 1000
_LEAST = 1e-30
"""In place of a probability of 0, since a strict rule may leave only that class."""


def log_probabilities(estimator: Any, given: Any, classes: NDArray[Any]) -> Floats:
    """A column for each of the `classes`, although a fold's estimator may know only some."""
    known = np.asarray(getattr(estimator, "classes_", classes))
    if len(strange := known[~np.isin(known, classes)]):
        raise InputError(f"the estimator has classes that y lacks: {listing(map(str, strange))}")
    scores_pairs = "ovo" in [
        value for name, value in estimator.get_params().items() if name.endswith("function_shape")
    ]
    if hasattr(estimator, "predict_proba"):
        found = estimator.predict_proba(given)
    elif hasattr(estimator, "decision_function") and not (scores_pairs and len(known) > 2):
        scores = estimator.decision_function(given)
        found = softmax(np.column_stack([0 * scores, scores]) if scores.ndim == 1 else scores, 1)
    else:
        found = np.reshape(estimator.predict(given), (-1, 1)) == known
    if np.isnan(found).any():
        raise InputError(f"{type(estimator).__name__} gives probabilities that are NaN")
    probabilities = np.zeros((len(found), len(classes)))
    probabilities[:, np.searchsorted(classes, known)] = found
    return np.log(np.maximum(probabilities, _LEAST))


def out_of_fold(estimator: Any, given: Any, labels: Labels, seed: int) -> Floats:
    """NaN where the other folds have only one class. A class may have just one row."""
    y, order = labels.y, np.random.default_rng(seed).permutation(len(labels.positions))
    order = order[np.argsort(labels.positions[order], kind="stable")]
    logits = np.full((len(y), len(labels.classes)), np.nan)
    for fold in range(min(_FOLDS, len(y))):
        unseen = order[fold::_FOLDS]
        seen = np.setdiff1d(order, unseen)
        if len(np.unique(labels.positions[seen])) > 1:
            fitted = clone(estimator).fit(_safe_indexing(given, seen), y[seen])
            rows = _safe_indexing(given, unseen)
            logits[unseen] = log_probabilities(fitted, rows, labels.classes)
    return logits


def warn_of_threshold(estimator: Any, given: Any, classes: NDArray[Any]) -> None:
    """A decision is the likeliest class, so it would drop the estimator's threshold unnoticed."""
    rows = _safe_indexing(given, np.arange(0, given.shape[0], 1 + given.shape[0] // _PROBED))
    logits = log_probabilities(estimator, rows, classes)
    is_predicted = np.reshape(estimator.predict(rows), (-1, 1)) == classes
    if (logits.max(1) - np.where(is_predicted, logits, -np.inf).max(1) > 1e-6).any():
        message = "the estimator does not always predict its likeliest class, but decisions do"
        hint = "put a threshold outside: FixedThresholdClassifier(Classifier(...), threshold=0.3)"
        warn([warning(message, None, hint)])
