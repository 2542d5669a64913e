"""The rules over the user's estimator, in place of the network."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import cross_entropy

from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.loading.assembly import reassembled
from contreason.knowledge.loading.sources import Layer
from contreason.logic.limits import Limits
from contreason.logic.rows.defaults import defaults_about, votes
from contreason.logic.rows.evidence import Rows
from contreason.rules.deciding.decisions import Decider
from contreason.rules.deciding.reasons import Explainer
from contreason.rules.deciding.row_model import Decided
from contreason.rules.labels.classifiers import PRIOR_WEIGHT
from contreason.rules.labels.weighing import fit_weights
from contreason.sklearn.knowledge import SORT, TARGET
from contreason.sklearn.labels import Labels
from contreason.sklearn.probabilities import Floats, log_probabilities, out_of_fold
from contreason.tables.features import Feature

_Stored = tuple[Layer, tuple[Feature, ...], Any, NDArray[Any], list[float]]


class Overlay:
    """logit(class) = log P(class) by the estimator + Σ weight of each default for that class"""

    def __init__(self, kb: KnowledgeBase, estimator: Any, classes: NDArray[Any]) -> None:
        self.kb, self.estimator, self._classes = kb, estimator, classes
        self.decider = Decider(kb, SORT, kb.trainable, Limits())
        rules = self.decider.theory_of.get(TARGET)
        defaults = map(rules.written, defaults_about(rules, TARGET)) if rules else ()
        self._names = [default.statement.name for default in defaults]
        self._weights = [PRIOR_WEIGHT] * len(self._names)

    def default_weights(self) -> dict[str, float]:
        return dict(zip(self._names, self._weights, strict=True))

    def decide(self, rows: Rows, given: Any) -> Decided:
        logits = log_probabilities(self.estimator, given, self._classes)
        if self._weights:
            cast = self._votes(rows)
            logits = self._open_to_doubt(logits, cast) + np.array(self._weights) @ cast
        decisions = self.decider.decide(rows, {TARGET: torch.from_numpy(logits)})
        return Decided(rows, decisions, Explainer(self.decider, rows, decisions, {TARGET: {}}))

    def weigh_defaults(
        self, given: Any, labels: Labels, allowed: NDArray[np.bool_], seed: int
    ) -> None:
        """An estimator looks too sure on its own training rows, so it is asked out of fold."""
        if not self._weights:
            return
        everyone = np.arange(len(labels.positions))
        cast = self._votes(Rows.stored(self.kb, everyone))
        logits = self._open_to_doubt(out_of_fold(self.estimator, given, labels, seed), cast)
        usable = allowed[everyone, labels.positions] & ~np.isnan(logits[:, 0])
        own = torch.from_numpy(np.where(allowed, logits, -np.inf)[usable])
        voted, wanted = torch.tensor(cast[usable]).to(own), torch.tensor(labels.positions[usable])
        weights = own.new_tensor(self._weights).requires_grad_()
        fit_weights(
            [weights], lambda: cross_entropy(own + weights @ voted, wanted, reduction="sum")
        )
        self._weights = weights.tolist()

    def _votes(self, rows: Rows) -> NDArray[np.bool_]:
        """In the shape (rows, defaults, classes)."""
        rules = self.decider.theory_of[TARGET]
        kinds, table = votes(rules, TARGET, rules.patterns(rows), {})
        return table[kinds]

    def _open_to_doubt(self, logits: Floats, cast: NDArray[np.bool_]) -> Floats:
        """No weight moves a tree's certainty, and n labels support no odds beyond about n to 1."""
        least = -np.log(len(self.kb.sorts[SORT]) + len(self._classes))
        return np.where(np.any(cast, (1, 2))[:, None], np.maximum(logits, least), logits)

    def __getstate__(self) -> _Stored:
        features = self.kb.sorts[SORT].encoding
        return self.kb.layers[0], features, self.estimator, self._classes, self._weights

    def __setstate__(self, state: _Stored) -> None:
        layer, features, estimator, classes, weights = state
        Overlay.__init__(self, reassembled([layer], {SORT: features}), estimator, classes)
        self._weights = weights
