"""Strategies whose penalty holds the learner near an earlier state of itself."""

from __future__ import annotations

from collections.abc import Iterable

import torch
from torch import Tensor

from contreason.concepts.examples import Examples
from contreason.concepts.learner import BaseLearner
from contreason.concepts.strategies.base import Step, Strategy
from contreason.settings.learners import LearnerSettings
from contreason.training.distillation import divergence


class Ewc(Strategy):
    """Online elastic weight consolidation: λ · Σ F (θ − θ*)², with F ← γ F + the stage's Fisher."""

    def __init__(self, settings: LearnerSettings) -> None:
        super().__init__(settings)
        self._fisher: Tensor | None = None
        self._anchor = torch.zeros(())

    def penalty(self, step: Step) -> Tensor | float:
        if self._fisher is None:
            return 0.0
        drift = _flat(step.learner.parameters()) - self._anchor
        return self.settings.ewc_lambda * (self._fisher * drift.square()).sum()

    def end(self, learner: BaseLearner, examples: Examples) -> None:
        parameters = list(learner.parameters())
        self._anchor = _flat(parameters).detach()
        chosen = torch.randperm(len(examples))[: self.settings.fisher_examples]
        fisher = torch.zeros_like(self._anchor)
        learner.eval()
        for row in chosen.view(-1, 1):
            likelihood = learner(examples[row]).labels[0, examples.labels[row]]
            gradients = torch.autograd.grad(likelihood, parameters, materialize_grads=True)
            fisher += _flat(gradients).square() / len(chosen)
        learner.train()
        earlier = 0 if self._fisher is None else self.settings.ewc_gamma * self._fisher
        self._fisher = fisher + earlier


def _flat(tensors: Iterable[Tensor]) -> Tensor:
    return torch.cat([tensor.reshape(-1) for tensor in tensors])


class Lwf(Strategy):
    """Learning without forgetting: α · KL(earlier ‖ current) of softened label distributions."""

    _earlier: dict[str, Tensor] | None = None

    def end(self, learner: BaseLearner, examples: Examples) -> None:
        self._earlier = {name: tensor.clone() for name, tensor in learner.state_dict().items()}

    def penalty(self, step: Step) -> Tensor | float:
        if self._earlier is None:
            return 0.0
        step.learner.eval()
        with torch.no_grad():
            earlier = torch.func.functional_call(step.learner, self._earlier, (step.examples,))
        step.learner.train()
        then, now = (
            (outputs.labels / self.settings.temperature).log_softmax(1)
            for outputs in (earlier, step.outputs)
        )
        return self.settings.alpha * divergence(then, now)
