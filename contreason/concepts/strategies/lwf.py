from __future__ import annotations

import torch
from torch import Tensor

from contreason.concepts.examples import Examples
from contreason.concepts.learner import Learner
from contreason.concepts.strategies.base import Step, Strategy


class Lwf(Strategy):
    """Learning without forgetting: α · KL(earlier ‖ current) of softened label distributions."""

    _earlier: dict[str, Tensor] | None = None

    def end(self, learner: Learner, examples: Examples) -> None:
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
        divergence: Tensor = (then.exp() * (then - now)).sum(1).mean()
        return self.settings.alpha * divergence
