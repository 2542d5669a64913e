"""Learns columns of labels, with early stopping and calibration on validation rows."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from contreason.knowledge.row_rules import as_row_rules, supervised_rules
from contreason.language import syntax as ast
from contreason.logic.rows.defaults import votes
from contreason.logic.rows.evidence import Rows
from contreason.models.classifier import MEMBERS
from contreason.rules.classifiers import PRIOR_WEIGHT, Head
from contreason.rules.decisions import Decider
from contreason.rules.interpretation import Interpretation
from contreason.rules.likelihood import Likelihood
from contreason.semantics.grounding.frame import Frame, Scope
from contreason.settings.training import LOSS_NAMES
from contreason.tables.labels import UNKNOWN
from contreason.training.objective import Objective
from contreason.training.optimiser import Adam

RATE = 0.01
_BATCH = 256
_BIAS_RATE, _BIAS_STEPS = 0.4, 60
_LINEAR_PRIOR, _HIDDEN_PRIOR = 0.4, 1.5
"""The precisions of the weights' Gaussian priors."""

_SCARCE = 4
"""With so few rows for each further symbol of a classifier, its dropout is at the highest."""

_PATIENCE, _MOST_ROUNDS, _LEAST_ROUND, _MOST_VALIDATED = 8, 100, 20, 8192


class LabelObjective(Objective):
    """loss = −mean log P(a row's labels) + ‖weights‖² / n + Σ (default's weight − 2)² / 2n + L

    n counts the labelled rows, so the priors carry a model with few labels and fade with many.
    Where strict rules tie several symbols together, P is conditioned on them. `L` is the chosen
    semantics' loss on the rules that link rows. Each member of a classifier validates on its own
    fifth of the rows, and the weights that do best there are kept.

    Args:
        heads: The classifiers to train.
        until_learned: Whether to ask for more steps while the validation loss falls.
    """

    def __init__(
        self, interpretation: Interpretation, heads: Sequence[Head], *, until_learned: bool
    ) -> None:
        self._interpretation, self._until_learned = interpretation, until_learned
        kb, is_plain = interpretation.source, interpretation.settings.defaults == "plain"
        rules = [r for r in supervised_rules(kb) if r.name in interpretation.training.rules]
        linking = (
            rule.name
            for rule in rules
            if not rule.is_label
            and (isinstance(as_row_rules(kb, rule), str) or (is_plain and rule.kind == "default"))
        )
        self._clauses = interpretation.clauses(linking)
        self._fits = [_Fit(interpretation, head, rules) for head in heads]

    @property
    def name(self) -> str:
        logical = LOSS_NAMES[self._interpretation.settings.semantics]
        return "cross-entropy of the labels" + f", and the {logical} on other rules" * bool(
            self._clauses
        )

    def loss(self, step: int, progress: float) -> Tensor:
        losses = [fit.loss(step) for fit in self._fits if not fit.has_stopped]
        if self._clauses and losses:
            frame = _LearningFrame(self._interpretation.training_frame(progress), self._fits)
            losses.append(self._interpretation.semantics.loss(self._clauses, frame) * MEMBERS)
        return sum(losses, torch.zeros(())) / MEMBERS

    def more_steps(self) -> int:
        going = (fit.round for fit in self._fits if not fit.has_stopped)
        return max(going, default=0) if self._until_learned else 0

    def checkpointed(self) -> dict[str, object]:
        return {f"validation of {fit.head.key}": fit for fit in self._fits}

    def finish(self) -> None:
        for fit in self._fits:
            fit.finish()
        self._interpretation.forget_tables()


class _Fit:
    """One classifier's labels, and its weights: averaged over the last round, and the best."""

    def __init__(
        self, interpretation: Interpretation, head: Head, rules: Sequence[ast.Statement]
    ) -> None:
        self.head, self._interpretation = head, interpretation
        kb, classifiers = interpretation.source, interpretation.classifiers
        device, everyone = interpretation.population.device, range(len(kb.sorts[head.sort]))
        self._labels = {name: self._tensor(self._visible(name)) for name in head.columns}
        decider, self._votes = interpretation.decider(head.sort), {}
        for name in head.columns:
            if weights := classifiers.default_weights(name, decider):
                theory = decider.theory_of[name]
                premises = {p: self._visible(p) for p in classifiers.premises(name, decider)}
                patterns = theory.patterns(Rows.stored(kb, everyone))
                kinds, table = map(self._tensor, votes(theory, name, patterns, premises))
                self._votes[name] = weights, kinds, table.float()
        strict = (
            r
            for r in rules
            if r.kind != "default"
            and all(a.symbol in head.columns for a in kb.learned_atoms(r.formula))
        )
        obeyed = Decider(kb, head.sort, strict, interpretation.settings.limits)
        self.likelihood = Likelihood(self._labels, obeyed, Rows.stored(kb, everyone))
        numbered = head.per_symbol(torch.arange(1, head.classifier.bias.shape[-1] + 1))
        self._outputs = torch.cat([*numbered.values()]).to(device)
        self._rows = self._tensor(head.rows)
        self._folds = self._tensor(_folds(self._labels, kb.sorts[head.sort].splits, head.rows))
        self._members = torch.arange(MEMBERS, device=device)[:, None]
        self._batch = min(_BATCH, interpretation.settings.batch, len(head.rows))
        self.round = min(max(_LEAST_ROUND, len(head.rows) // self._batch // 2), 5 * _LEAST_ROUND)
        self._noise = min(1, _SCARCE * (len(head.columns) - 1) / len(head.rows))
        self._weights = [weight for weights, *_ in self._votes.values() for weight in weights]
        self._parameters: list[Tensor] = [*head.classifier.parameters(), *self._weights]
        if len(head.columns) > 1 and not head.classifier.bias.any():
            self._fit_bias()
        self._state: dict[str, Any] = {"losses": [], "scale": 1.0}
        self._state |= {name: self._copies() for name in ("averaged", "best")}

    @property
    def has_stopped(self) -> bool:
        losses = self._state["losses"]
        earlier, recent = losses[:-_PATIENCE], losses[-_PATIENCE:]
        is_flat = bool(earlier) and min(recent) > 0.998 * min(earlier) - 1e-4
        return is_flat or len(losses) >= _MOST_ROUNDS

    def loss(self, step: int) -> Tensor:
        """Summed over the members."""
        with torch.no_grad():
            torch._foreach_lerp_(
                self._state["averaged"], self._parameters, 1 / min(step + 1, self.round)
            )
        if step and step % self.round == 0:
            self._validate()
        count, classifier = len(self._rows), self.head.classifier.train()
        chosen = torch.arange(count)
        if count > self._batch:
            chosen = torch.randint(count, (self._batch,), generator=self._interpretation.generator)
        rows = self._rows[chosen]
        losses = self._losses(self.outputs(rows), rows)
        # What many symbols have in common can only be learned in the hidden layers.
        priors = _LINEAR_PRIOR * len(self.head.columns) * classifier.linear.square().sum()
        priors = priors + _HIDDEN_PRIOR * (1 + self._noise) * sum(w.square().sum() for w in classifier.weights)
        priors = priors + MEMBERS * sum((w - PRIOR_WEIGHT).square().sum() for w in self._weights)
        return (losses * self._learns(chosen)).sum() / len(rows) + priors / (2 * count)

    def outputs(self, rows: Tensor) -> Tensor:
        classifier = self.head.classifier
        outputs: Tensor = classifier(self._interpretation.networks.rows(self.head.sort, rows), self._noise)
        return outputs + classifier.bias

    def logits(self, outputs: Tensor, rows: Tensor) -> Tensor:
        """Of all symbols' values, side by side. That of a predicate's false is 0."""
        logits = functional.pad(outputs, (1, 0)).index_select(-1, self._outputs)
        for name, (weights, kinds, table) in self._votes.items():
            places, cast = (
                self.likelihood.places[name],
                torch.stack([*weights]) @ table[kinds[rows]],
            )
            logits = logits + functional.pad(cast, (places.start, len(self._outputs) - places.stop))
        return logits

    def finish(self) -> None:
        self._validate()
        with torch.no_grad():
            torch._foreach_copy_(self._parameters, self._state["best"])
            self.head.classifier.scale.fill_(self._state["scale"])

    def state_dict(self) -> dict[str, Any]:
        return self._state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._state = state

    def _losses(self, outputs: Tensor, rows: Tensor) -> Tensor:
        return self.likelihood.losses(self.logits(outputs, rows), rows)

    def _fit_bias(self) -> None:
        """With hundreds of symbols, the layers would otherwise be spent on the base rates."""
        bias, chosen = self.head.classifier.bias, slice(None, None, 1 + len(self._rows) // (8 * _BATCH))
        rows, learns = self._rows[chosen], self._learns(chosen)
        optimiser = Adam([bias], _BIAS_RATE)
        for _ in range(_BIAS_STEPS):
            loss = (self._losses(bias, rows) * learns).sum() + bias.square().sum() / 50
            bias.grad = torch.autograd.grad(loss, bias)[0]
            optimiser.step()

    def _learns(self, chosen: Tensor | slice) -> Tensor:
        """For each member and each of these training rows, whether it may learn from it."""
        return (self._folds[chosen] != self._members) & (self._folds[chosen] < MEMBERS)

    @torch.no_grad()
    def _validate(self) -> None:
        """Scores the averaged weights, each row by the member that has not learned from it."""
        classifier, state, current = self.head.classifier.eval(), self._state, self._copies()
        torch._foreach_copy_(self._parameters, state["averaged"])
        chosen = (self._folds >= 0).nonzero()[:, 0]
        chosen = chosen[:: 1 + len(chosen) // _MOST_VALIDATED]
        rows, members = self._rows[chosen], self._folds[chosen]
        members = torch.where(members < MEMBERS, members, chosen % MEMBERS)
        bias = classifier.bias[members, 0]
        outputs = self.outputs(rows)[members, torch.arange(len(rows))] - bias
        # The scales near the last one are enough, and a prior keeps few rows from choosing wildly.
        scales = [state["scale"] * step for step in (0.8, 1, 1.25)]
        losses = self._losses(torch.stack([outputs * scale + bias for scale in scales]), rows).mean(
            1
        )
        losses += losses.new_tensor(scales).log().square() / len(rows)
        if (least := float(losses.min())) < min(state["losses"], default=torch.inf):
            state["best"], state["scale"] = self._copies(), scales[int(losses.argmin())]
        state["losses"].append(least)
        torch._foreach_copy_(self._parameters, current)

    def _visible(self, symbol: str) -> np.ndarray:
        labels = np.array(self._interpretation.source.symbols[symbol].labels)
        labels[list(self._interpretation.held_out[self.head.sort])] = UNKNOWN
        return labels

    def _copies(self) -> list[Tensor]:
        return [parameter.detach().clone() for parameter in self._parameters]

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, device=self._interpretation.population.device)


def _folds(labels: dict[str, Tensor], splits: Sequence[str | None], rows: np.ndarray) -> np.ndarray:
    """The member that validates on each row: `MEMBERS` for all of them, and −1 for none.

    The rows of each class take turns, so rows that are added later move no earlier one.
    """
    if any(stated := [splits[row] == "validation" for row in rows]) and not all(stated):
        return np.where(stated, MEMBERS, -1)
    classes = next(iter(labels.values())).cpu().numpy()[rows]
    folds = np.empty(len(rows), np.int64)
    for value in np.unique(classes):
        folds[classes == value] = (np.arange((classes == value).sum()) + value) % MEMBERS
    return folds


class _LearningFrame(Frame):
    """Runs the classifiers that are being trained, where a `Frame` would look their results up."""

    def __init__(self, frame: Frame, fits: Collection[_Fit]) -> None:
        super().__init__(frame.networks, frame.population, frame.sampling, frame.progress)
        self._fits = {name: fit for fit in fits for name in fit.head.columns}

    def _atom(self, use: ast.Atom | ast.Apply, scope: Scope, *, squashed: bool) -> Tensor:
        if (fit := self._fits.get(use.symbol)) is None:
            return super()._atom(use, scope, squashed=squashed)
        rows, places = torch.unique(self.axes(use.arguments, scope)[0].ids, return_inverse=True)
        logits = fit.logits(fit.outputs(rows).mean(0), rows)
        logits = logits[:, fit.likelihood.places[use.symbol]][places]
        logits = logits if isinstance(use, ast.Apply) else logits[..., 1] - logits[..., 0]
        return logits.sigmoid() if squashed else logits
