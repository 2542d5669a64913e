"""Learns columns of labels, with early stopping and calibration on validation rows."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from contreason.knowledge.row_rules import as_row_rules, is_bound, supervised_rules
from contreason.language import syntax as ast
from contreason.models.classifier import MEMBERS
from contreason.rules.interpretation import Interpretation
from contreason.rules.labels.classifiers import PRIOR_WEIGHT, Head
from contreason.rules.labels.loss import LabelLoss, SquaredError
from contreason.rules.labels.weighing import weigh
from contreason.semantics.grounding.frame import Frame, Scope
from contreason.settings.training import LOSS_NAMES
from contreason.training.objective import Objective
from contreason.training.optimiser import Adam

_RATE = 0.01
HOLDING = ", with distillation of the old beliefs"
_BATCH = 256
_BIAS_RATE, _BIAS_STEPS = 0.4, 60
_LINEAR_PRIOR, _HIDDEN_PRIOR = 0.4, 1.5
"""The precisions of the weights' Gaussian priors."""

_SLACK = 0.015
_SCARCE = 4
"""With so few rows for each further symbol of a classifier, its dropout is at the highest."""

_PATIENCE, _MOST_ROUNDS, _LEAST_ROUND, _MOST_VALIDATED = 8, 100, 20, 8192


class Holding(NamedTuple):
    """A `penalty` on leaving old beliefs, and how many `rounds` of validation a revision gets."""

    penalty: Callable[[], Tensor | float]
    rounds: int


class LabelObjective(Objective):
    """loss = −mean log P(a row's labels) + ‖weights‖² / n + Σ (default's weight − 2)² / 2n + L

    n counts the labelled rows, so the priors carry a model with few labels and fade with many.
    For a function, P is Gaussian.
    Where strict rules tie several symbols together, P is conditioned on them. `L` is the chosen
    semantics' loss on the rules that link rows. Each member of a classifier validates on its own
    fifth of the rows, and the weights that do best there are kept.

    Args:
        heads: The classifiers to train.
        holdings: For the key of each that a lesson revises, what holds its old beliefs.
        until_learned: Whether to ask for more steps while the validation loss falls.
    """

    def __init__(
        self,
        interpretation: Interpretation,
        heads: Sequence[Head],
        holdings: Mapping[str, Holding],
        *,
        until_learned: bool,
    ) -> None:
        self._interpretation, self._until_learned = interpretation, until_learned
        kb, is_plain = interpretation.source, interpretation.settings.defaults == "plain"
        rules = [r for r in supervised_rules(kb) if r.name in interpretation.training.rules]
        linking = (
            rule.name
            for rule in rules
            if not (rule.is_label or is_bound(kb, rule))
            and (isinstance(as_row_rules(kb, rule), str) or (is_plain and rule.kind == "default"))
        )
        self._clauses = interpretation.clauses(linking)
        self._fits = [_Fit(interpretation, head, holdings.get(head.key)) for head in heads]
        self._distils = bool(holdings)

    @property
    def name(self) -> str:
        logical = LOSS_NAMES[self._interpretation.settings.semantics]
        further = f", and the {logical} on other rules" * bool(self._clauses)
        kinds = ("squared error" if fit.head.is_function else "cross-entropy" for fit in self._fits)
        return f"{' and '.join(sorted({*kinds}))} of the labels" + further + HOLDING * self._distils

    @property
    def learning_rate(self) -> float:
        return min(fit.rate for fit in self._fits)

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
        self._interpretation.row_model.forget()


class _Fit:
    """One classifier's labels, and its weights: averaged over the last round, and the best."""

    def __init__(self, interpretation: Interpretation, head: Head, holding: Holding | None) -> None:
        self.head, self._interpretation, self._holding = head, interpretation, holding
        kb, device = interpretation.source, interpretation.population.device
        # Later lessons lie over the classifier, so withdrawing one leaves no trace in it.
        layer = kb.symbols[head.key].layer
        kind = SquaredError if head.is_function else LabelLoss
        self.losses = kind(interpretation, head, lambda r: kb.layer_of.get(r.name, 0) <= layer)
        self._rows, self._folds = self.losses.rows, self.losses.folds
        self._members = torch.arange(MEMBERS, device=device)[:, None]
        self._noise = min(1, _SCARCE * (len(head.columns) - 1) / len(head.rows))
        self.rate = _RATE / (1 + 2 * self._noise)
        self._batch = min(
            int(_BATCH / (1 + self._noise)), interpretation.settings.batch, len(head.rows)
        )
        self.round = min(max(_LEAST_ROUND, len(head.rows) // self._batch // 2), 5 * _LEAST_ROUND)
        self._weights = self.losses.default_weights
        self._parameters: list[Tensor] = [*head.classifier.parameters(), *self._weights]
        self._is_trained = bool(head.classifier.bias.any())
        self._most_rounds = holding.rounds if holding and self._is_trained else _MOST_ROUNDS
        if not self._is_trained:
            if len(head.columns) > 1:
                self._fit_bias()
            # At the network's rate, it would learn to cancel a wrong default before that gave way.
            weigh(self.losses, self._weights)
        self._state: dict[str, Any] = {"losses": [], "scale": float(head.classifier.scale)}
        self._state |= {name: self._copies() for name in ("averaged", "best")}

    @property
    def has_stopped(self) -> bool:
        losses = self._state["losses"]
        earlier, recent = losses[:-_PATIENCE], losses[-_PATIENCE:]
        is_flat = bool(earlier) and min(recent) > 0.998 * min(earlier) - 1e-4
        return is_flat or len(losses) >= self._most_rounds

    def loss(self, step: int) -> Tensor:
        """Summed over the members."""
        with torch.no_grad():
            torch._foreach_lerp_(
                self._state["averaged"], self._parameters, 1 / min(step + 1, self.round)
            )
        if (step or self._is_trained) and step % self.round == 0:
            self._validate()
        count, classifier = len(self._rows), self.head.classifier.train()
        chosen = torch.arange(count)
        if count > self._batch:
            chosen = torch.randint(count, (self._batch,), generator=self._interpretation.generator)
        rows = self._rows[chosen]
        losses = self.losses(self.outputs(rows), rows)
        # What many symbols have in common can only be learned in the hidden layers.
        linear = _LINEAR_PRIOR * len(self.head.columns) * (1 + 10 * self._noise)
        hidden = _HIDDEN_PRIOR * (1 + self._noise)
        priors = linear * classifier.linear.square().sum()
        priors = priors + hidden * sum(w.square().sum() for w in classifier.weights)
        priors = priors + MEMBERS * sum((w - PRIOR_WEIGHT).square().sum() for w in self._weights)
        variance = self.losses.variance(min(self._state["losses"], default=None))
        drift = self._holding.penalty() if self._holding else 0
        fit = (losses * self._learns(chosen)).sum() / len(rows) + drift
        return fit / variance + priors / (2 * count)

    def outputs(self, rows: Tensor) -> Tensor:
        classifier = self.head.classifier
        outputs: Tensor = classifier(self.losses.features(rows), self._noise)
        return outputs + classifier.bias

    def finish(self) -> None:
        self._validate()
        with torch.no_grad():
            torch._foreach_copy_(self._parameters, self._state["best"])
            self.head.classifier.scale.fill_(self._state["scale"])

    def state_dict(self) -> dict[str, Any]:
        return self._state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._state = state

    def _fit_bias(self) -> None:
        """With hundreds of symbols, the layers would otherwise be spent on the base rates."""
        bias = self.head.classifier.bias
        chosen = slice(None, None, 1 + len(self._rows) // (8 * _BATCH))
        rows, learns = self._rows[chosen], self._learns(chosen)
        optimiser = Adam([bias], _BIAS_RATE)
        for _ in range(_BIAS_STEPS):
            loss = (self.losses(bias, rows) * learns).sum() + bias.square().sum() / 50
            bias.grad = torch.autograd.grad(loss, bias)[0]
            optimiser.step()

    def _learns(self, chosen: Tensor | slice) -> Tensor:
        """For each member and each of these training rows, whether it may learn from it."""
        return (self._folds[chosen] != self._members) & (self._folds[chosen] < MEMBERS)

    @torch.no_grad()
    def _validate(self) -> None:
        """Scores the averaged weights, each row by the member that has not learned from it."""
        state, current = self._state, self._copies()
        torch._foreach_copy_(self._parameters, state["averaged"])
        chosen = (self._folds >= 0).nonzero()[:, 0]
        chosen = chosen[:: 1 + len(chosen) // _MOST_VALIDATED]
        rows, (outputs, bias) = self._rows[chosen], self.losses.out_of_fold(chosen)
        # The scales near the last one are enough, and a prior keeps few rows from choosing wildly.
        scales = [state["scale"] * step for step in (0.8, 1, 1.25)]
        losses = self.losses.validation(torch.stack([outputs * s + bias for s in scales]), rows)
        losses += losses.new_tensor(scales).log().square() / len(rows)
        # An ensemble averages out its members' noise, so it does best a little after they do.
        slack = 1 + _SLACK * self._noise
        if (least := float(losses.min())) < slack * min(state["losses"], default=torch.inf):
            state["best"], state["scale"] = self._copies(), scales[int(losses.argmin())]
        state["losses"].append(least)
        torch._foreach_copy_(self._parameters, current)

    def _copies(self) -> list[Tensor]:
        return [parameter.detach().clone() for parameter in self._parameters]


class _LearningFrame(Frame):
    """Runs the classifiers that are being trained, where a `Frame` would look their results up."""

    def __init__(self, frame: Frame, fits: Collection[_Fit]) -> None:
        super().__init__(frame.networks, frame.population, frame.sampling, frame.progress)
        self._fits = {name: fit for fit in fits for name in fit.head.columns}

    def _atom(self, use: ast.Atom | ast.Apply, scope: Scope, *, squashed: bool) -> Tensor:
        if (fit := self._fits.get(use.symbol)) is None:
            return super()._atom(use, scope, squashed=squashed)
        rows, places = torch.unique(self.axes(use.arguments, scope)[0].ids, return_inverse=True)
        logits = fit.losses.of_symbol(use.symbol, fit.outputs(rows).mean(0), rows)[places]
        logits = logits if isinstance(use, ast.Apply) else logits[..., 1] - logits[..., 0]
        return logits.sigmoid() if squashed else logits
