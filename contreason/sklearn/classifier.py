"""The scikit-learn protocol: parameters, checks of the input, and rows that have no decision."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_classifier
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    validate_data,
)

from contreason.diagnostics import InputError, warn, warning
from contreason.knowledge.base import KnowledgeBase
from contreason.rules.deciding.new_rows import new_rows
from contreason.rules.deciding.row_model import Decided
from contreason.rules.run import train
from contreason.sklearn import knowledge
from contreason.sklearn.clashes import allowed_classes, clashes
from contreason.sklearn.columns import FILE, Columns, as_table, without_lines
from contreason.sklearn.knowledge import SORT, TARGET
from contreason.sklearn.labels import Labels
from contreason.sklearn.network import Network
from contreason.sklearn.overlay import Overlay
from contreason.sklearn.probabilities import Floats, warn_of_threshold
from contreason.tables.files.frames import DataFrame
from contreason.tables.labels import UNKNOWN, Positions


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier that learns from labels and from rules, and never breaks a strict rule.

    Args:
        rules: `.fol` statements over the columns of `X` and the concept `y`, as one string or a
            list, such as `"rule Age(X) < 1 -> y(X) = 1"`. An array's columns are `x0`, `x1`, ...
        estimator: A scikit-learn classifier to lay the rules over, in place of the network.
        on_clash: What a prediction does about a row for which the strict rules leave no class:
            `"error"` raises a `ValueError`, and `"warn"` decides it without the strict rules.
        hidden: The widths of the network's hidden layers; by default, two of 64 or 256.
        steps: How many steps the network trains for; by default, until it stops improving.
        random_state: Seeds the network, or the folds on which an estimator's defaults are weighed.

    Attributes:
        classes_: The labels, in the order of the columns of `predict_proba`.
        default_weights_: What each default adds to the logit of its class. The prior is 2.
        estimator_: The fitted clone of `estimator`, or `None`.
        n_features_in_: The number of columns.
        feature_names_in_: Their names, if they have any.
    """

    def __init__(
        self,
        rules: str | Sequence[str] = "",
        *,
        estimator: Any = None,
        on_clash: Literal["error", "warn"] = "error",
        hidden: Sequence[int] | None = None,
        steps: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.rules = rules
        self.estimator = estimator
        self.on_clash = on_clash
        self.hidden = hidden
        self.steps = steps
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:  # noqa: N803
        """Learns from all rows.

        Args:
            X: A data frame of pandas or Polars, or an array, of the shape (rows, columns).
            y: Each row's class: whole numbers, Booleans or text.
        """
        self.__dict__.pop("_model", None)
        rules, seed = self._checked_rules(), self._seed()
        columns, labels = self._columns(X, reset=True), Labels.of(y)
        check_consistent_length(columns.given, labels.positions)
        with _faults_in_cells():
            kb = self._knowledge(rules, columns, labels)
        self.classes_ = labels.classes
        model: Network | Overlay
        if self.estimator is None:
            chosen: dict[str, Any] = {"hidden": self.hidden, "steps": self.steps}
            chosen = {name: value for name, value in chosen.items() if value is not None}
            model = Network(train(kb, holdout=0, seed=seed, **chosen))
            self.estimator_ = None
        else:
            self.estimator_ = clone(self.estimator).fit(columns.given, labels.y)
            warn_of_threshold(self.estimator_, columns.given, self.classes_)
            model = Overlay(kb, self.estimator_, self.classes_)
        allowed = allowed_classes(model.decider, labels.positions)
        if isinstance(model, Overlay):
            model.weigh_defaults(columns.given, labels, allowed, seed)
        self.default_weights_ = model.default_weights()
        self._model = model
        return self

    def predict(self, X: Any) -> NDArray[Any]:  # noqa: N803
        """Each row's decision: the likeliest class that the strict rules allow.

        Args:
            X: Rows with the columns that `fit` was given.
        """
        positions, _ = self._outcomes(X)
        return np.take(self.classes_, positions)

    def predict_proba(self, X: Any) -> Floats:  # noqa: N803
        """Of the shape (rows, classes), given the strict rules. A class they rule out has 0.

        Args:
            X: Rows with the columns that `fit` was given.
        """
        _, probabilities = self._outcomes(X)
        return probabilities

    def explain(self, X: Any) -> list[str]:  # noqa: N803
        """Each row's reason: the rules that decide it or clash on it, and the cells they read.

        Args:
            X: Rows with the columns that `fit` was given.
        """
        rows, _, explainer = self._decide(X)
        texts = (explainer.explain(TARGET, row, f"row {row}").text for row in range(len(rows.ids)))
        learner = "network" if self.estimator_ is None else "estimator"
        return [text.replace("the network decides", f"the {learner} decides", 1) for text in texts]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        if _has_tags(self.estimator):
            inner = get_tags(self.estimator)
            for name in ("allow_nan", "string", "positive_only", "sparse"):
                setattr(tags.input_tags, name, getattr(inner.input_tags, name))
        return tags

    def _checked_rules(self) -> str:
        """Checks the other parameters too, which scikit-learn leaves until `fit`."""
        if self.on_clash not in ("error", "warn"):
            raise InputError(f"""'on_clash' takes "error" or "warn", not {self.on_clash!r}""")
        if self.estimator is not None:
            if not (_has_tags(self.estimator) and is_classifier(self.estimator)):
                message = f"'estimator' takes a scikit-learn classifier, not {self.estimator!r}"
                raise InputError(message)
            if self.hidden is not None or self.steps is not None:
                warn([warning("'hidden' and 'steps' have no effect with an estimator")])
        lines: Any = self.rules if isinstance(self.rules, list | tuple) else [self.rules]
        for line in (line for line in lines if not isinstance(line, str)):
            message = f"'rules' takes a string or a list of strings, not {line!r}"
            is_estimator = hasattr(line, "fit")
            hint = "pass it as estimator=" if is_estimator else 'for a file: include "rules.fol"'
            raise InputError(message, None, hint)
        for line in (line for line in lines if re.fullmatch(r'[^"#\n]+\.fol', line)):
            message = "'rules' takes statements, not the name of a file"
            raise InputError(message, None, f'write: include "{line}"')
        return "\n".join(lines)

    def _seed(self) -> int:
        generator = check_random_state(self.random_state)
        is_seed = isinstance(self.random_state, Integral)
        return int(self.random_state if is_seed else generator.randint(2**31 - 1))  # type: ignore[arg-type]

    def _columns(self, given: Any, *, reset: bool) -> Columns:
        if not isinstance(given, DataFrame):
            sparse = "csr" if issparse(given) and self.estimator is not None else False
            given = check_array(given, sparse, dtype=None, ensure_all_finite=False, estimator=self)
        elif not min(given.shape):
            raise InputError(f"X needs at least one row and one column, but has {given.shape}")
        validate_data(self, given, reset=reset, skip_check_array=True)
        return Columns.of(given, getattr(self, "feature_names_in_", None))

    def _knowledge(self, rules: str, columns: Columns, labels: Labels) -> KnowledgeBase:
        by_network = self.estimator is None
        read = knowledge.knowledge_for_network if by_network else knowledge.knowledge_for_estimator
        try:
            kb = read(rules, columns, labels)
        except InputError as error:
            if any(fault.span and fault.span.file != FILE for fault in error.diagnostics):
                error.add_note(knowledge.vocabulary(columns, labels))
                if not hasattr(self, "feature_names_in_"):
                    error.add_note('A Pipeline keeps names after .set_output(transform="pandas").')
            raise
        if rules and TARGET in columns.titles:
            message = "the column 'y' of X is a feature, but in a rule y(X) is the label"
            warn([warning(message, None, "drop the column if it holds the labels, or rename it")])
        return kb

    def _decide(self, given: Any) -> Decided:
        check_is_fitted(self)
        columns, model = self._columns(given, reset=False), self._model
        training = model.kb.sorts[SORT].tables[0]
        with _faults_in_cells():
            frame = columns.frame({t for t in columns.titles if training.find(t) is not None})
            rows, _, _ = new_rows(model.kb, as_table(frame), model.decider)
            return model.decide(rows, columns.given)

    def _outcomes(self, given: Any) -> tuple[Positions, Floats]:
        _, decisions, _ = decided = self._decide(given)
        values, probabilities = decisions.values[TARGET], decisions.probabilities[TARGET]
        if (undecided := values == UNKNOWN).any():
            message = clashes(decided)
            if self.on_clash == "error":
                hint = 'make one of them a default, or pass on_clash="warn" to decide without them'
                raise InputError(message, None, hint)
            warn([warning(message, None, "such a row is decided without the strict rules")])
            probabilities[undecided] = decisions.beliefs[TARGET][undecided]
            values[undecided] = probabilities[undecided].argmax(1)
        return values, probabilities


@contextmanager
def _faults_in_cells() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        error.diagnostics = tuple(without_lines(error.diagnostics))
        error.args = (error.diagnostics,)
        raise


def _has_tags(estimator: Any) -> bool:
    return hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
