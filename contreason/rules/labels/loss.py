"""One classifier's loss on its training rows, given some rules about those rows."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from contreason.language import syntax as ast
from contreason.logic.rows.bounded_labels import labels_within_bounds
from contreason.logic.rows.defaults import votes
from contreason.logic.rows.evidence import Rows
from contreason.models.classifier import MEMBERS
from contreason.rules.interpretation import Interpretation
from contreason.rules.labels.classifiers import Head
from contreason.rules.labels.likelihood import Likelihood
from contreason.tables.labels import UNKNOWN

_LEAST_VARIANCE = 1e-6


class LabelLoss:
    """Adds the defaults' votes to the classifier's outputs, and conditions on the strict rules.

    Args:
        counts: Whether a rule takes part.
    """

    def __init__(
        self, interpretation: Interpretation, head: Head, counts: Callable[[ast.Statement], bool]
    ) -> None:
        self.head, self._interpretation = head, interpretation
        kb, classifiers = interpretation.source, interpretation.classifiers
        everyone = Rows.all_of(kb, head.sort)
        decider, self.votes = interpretation.decider(head.sort).among(counts), {}
        for name in head.columns:
            if weights := classifiers.default_weights(name, decider):
                theory = decider.theory_of[name]
                premises = {p: self._visible(p) for p in classifiers.premises(name, decider)}
                kinds, table = votes(theory, name, theory.patterns(everyone), premises)
                self.votes[name] = weights, self._tensor(kinds), self._tensor(table).float()
        self.default_weights = [weight for weights, *_ in self.votes.values() for weight in weights]
        obeyed = decider.among(
            lambda rule: (
                rule.kind != "default"
                and rule.name in interpretation.training.rules
                and all(atom.symbol in head.columns for atom in kb.learned_atoms(rule.formula))
            )
        )
        labels = {name: self._tensor(self._visible(name)) for name in head.columns}
        self.likelihood = Likelihood(labels, obeyed, everyone)
        numbered = head.per_symbol(torch.arange(1, head.classifier.bias.shape[-1] + 1))
        self._outputs = torch.cat([*numbered.values()]).to(interpretation.population.device)
        self.rows, self.folds = self._tensor(head.rows), self._tensor(head.folds)

    def features(self, rows: Tensor) -> Tensor:
        return self._interpretation.networks.rows(self.head.sort, rows)

    def out_of_fold(self, chosen: Tensor) -> tuple[Tensor, Tensor]:
        """For these places in `rows`: the outputs and the bias of a member that never saw each."""
        members = self.folds[chosen]
        members = torch.where((members >= 0) & (members < MEMBERS), members, chosen % MEMBERS)
        classifier = self.head.classifier.eval()
        outputs = classifier(self.features(self.rows[chosen]))[members, torch.arange(len(chosen))]
        return outputs, classifier.bias[members, 0]

    def logits(self, outputs: Tensor, rows: Tensor) -> Tensor:
        """Of all symbols' values, side by side. That of a predicate's false is 0."""
        logits = functional.pad(outputs, (1, 0)).index_select(-1, self._outputs)
        for name, (weights, kinds, table) in self.votes.items():
            places = self.likelihood.places[name]
            cast = torch.stack([*weights]) @ table[kinds[rows]]
            logits = logits + functional.pad(cast, (places.start, len(self._outputs) - places.stop))
        return logits

    def of_symbol(self, name: str, outputs: Tensor, rows: Tensor) -> Tensor:
        """What a `Frame` would give for it: the logit of each value."""
        return self.logits(outputs, rows)[:, self.likelihood.places[name]]

    def validation(self, outputs: Tensor, rows: Tensor) -> Tensor:
        """What early stopping watches, for each of some alternative outputs."""
        return self(outputs, rows).mean(1)

    def variance(self, validated: float | None) -> float:
        """By which the loss is divided to be a log-likelihood, given the best `validation`."""
        return 1.0

    def __call__(self, outputs: Tensor, rows: Tensor) -> Tensor:
        """−log P(labels) of each row, from outputs of the shape (any, rows or 1, outputs)."""
        return self.likelihood.losses(self.logits(outputs, rows), rows)

    def _visible(self, symbol: str) -> np.ndarray:
        labels = np.array(self._interpretation.source.symbols[symbol].labels)
        labels[list(self._interpretation.held_out[self.head.sort])] = UNKNOWN
        return labels

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, device=self._interpretation.population.device)


class SquaredError(LabelLoss):
    """A function's: Gaussian, with the variance that the validation rows show.

    Args:
        counts: Whether a rule takes part. A label that breaks one moves to its bound.
    """

    def __init__(
        self, interpretation: Interpretation, head: Head, counts: Callable[[ast.Statement], bool]
    ) -> None:
        super().__init__(interpretation, head, lambda rule: False)
        self._magnitudes, kb = interpretation.networks.magnitudes, interpretation.source
        targets = torch.from_numpy(labels_within_bounds(kb, head.key, filter(counts, kb.trainable)))
        standard = self._magnitudes.standardised(head.key, None, targets)
        self._targets = standard.float().to(interpretation.population.device)

    def of_symbol(self, name: str, outputs: Tensor, rows: Tensor) -> Tensor:
        return self._magnitudes.restored(name, outputs)

    def validation(self, outputs: Tensor, rows: Tensor) -> Tensor:
        """The root of the mean squared error, in standard deviations of the labels."""
        return (outputs - self._targets[rows]).square().mean((1, 2)).sqrt()

    def variance(self, validated: float | None) -> float:
        return 1.0 if validated is None else min(1.0, max(_LEAST_VARIANCE, validated**2))

    def __call__(self, outputs: Tensor, rows: Tensor) -> Tensor:
        return (outputs - self._targets[rows]).square().sum(-1) / 2
