from __future__ import annotations

from torch import Tensor

from contreason.concepts.strategies.base import Step, Strategy


class Cool(Strategy):
    """COOL (Marconato et al., Equation 7): α · concept KL + β · label loss, on the buffer."""

    replays = True

    def penalty(self, step: Step) -> Tensor | float:
        if (replay := step.replay) is None:
            return 0.0
        first, second = replay.stored.concepts, replay.outputs.concepts
        if self.settings.kl == "current_first":
            first, second = second, first
        divergence = (first.exp() * (first - second)).sum((1, 2)).mean()
        labels = step.learner.label_loss(replay.outputs, replay.examples)
        return self.settings.alpha * divergence + self.settings.beta * labels
