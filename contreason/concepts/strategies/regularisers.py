"""Strategies whose penalty holds the learner near an earlier state of itself."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from contreason.concepts.strategies.base import Step, Strategy
from contreason.concepts.strategies.distilling import Distilling
from contreason.settings.learners import Weight
from contreason.settings.training import Count, Share
from contreason.training.divergence import divergence

if TYPE_CHECKING:
    from torch import Tensor

    from contreason.concepts.examples import Examples
    from contreason.concepts.learners.learner import BaseLearner


class Ewc(Strategy):
    """Online elastic weight consolidation: λ · Σ F (θ − θ*)², with F ← γ F + the stage's Fisher.

    That is the mean of the squared gradients of log p(label), each `weighted` by p(label) or not.
    """

    class Options:
        ewc_lambda: Weight = 0.7
        ewc_gamma: Share = 1
        fisher: Literal["empirical", "weighted"] = "empirical"
        fisher_examples: Count = 200

    _fisher: Tensor | None = None

    def penalty(self, step: Step) -> Tensor | float:
        if self._fisher is None:
            return 0.0
        drift = _flat(step.learner.parameters()) - self._anchor
        return float(self.settings.ewc_lambda) * (self._fisher * drift.square()).sum()

    def end(self, learner: BaseLearner, examples: Examples) -> None:
        import torch

        parameters = list(learner.parameters())
        self._anchor = _flat(parameters).detach()
        chosen = torch.randperm(len(examples))[: self.settings.fisher_examples]
        fisher = torch.zeros_like(self._anchor)
        learner.eval()
        for row in chosen.view(-1, 1):
            likelihood = learner(examples[row]).labels[0, examples.labels[row]]
            gradients = torch.autograd.grad(likelihood, parameters, materialize_grads=True)
            weight = likelihood.detach().exp() if self.settings.fisher == "weighted" else 1
            fisher += weight * _flat(gradients).square() / len(chosen)
        learner.train()
        earlier = 0 if self._fisher is None else self.settings.ewc_gamma * self._fisher
        self._fisher = fisher + earlier


def _flat(tensors: Iterable[Tensor]) -> Tensor:
    import torch

    return torch.cat([tensor.reshape(-1) for tensor in tensors])


class Lwf(Distilling):
    """Learning without forgetting: α · KL(earlier ‖ current) of softened label distributions.

    They are over `all` labels, or renormalised over those that the `earlier` stages had.
    """

    class Options:
        temperature: Annotated[float, Field(gt=0, le=1000)] = 2
        distilled_labels: Literal["all", "earlier"] = "all"

    _earlier: dict[str, Tensor] | None = None
    _labels: tuple[int, ...] = ()

    def end(self, learner: BaseLearner, examples: Examples) -> None:
        self._earlier = {name: tensor.clone() for name, tensor in learner.state_dict().items()}
        if self.settings.distilled_labels == "earlier":
            self._labels = tuple(sorted({*self._labels, *examples.labels.tolist()}))

    def penalty(self, step: Step) -> Tensor | float:
        import torch

        if self._earlier is None:
            return 0.0
        step.learner.eval()
        with torch.no_grad():
            earlier = torch.func.functional_call(step.learner, self._earlier, (step.examples,))
        step.learner.train()
        columns = list(self._labels) or slice(None)
        then, now = (
            (outputs.labels[:, columns] / self.settings.temperature).log_softmax(1)
            for outputs in (earlier, step.outputs)
        )
        return self.alpha * divergence(then, now)
