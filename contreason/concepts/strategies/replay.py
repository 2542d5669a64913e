"""Strategies whose penalty is on a batch from the buffer of earlier examples."""

from torch import Tensor

from contreason.concepts.strategies.base import Replay, Step, Strategy
from contreason.training.distillation import divergence


class Er(Strategy):
    """Experience replay: β · label loss."""

    replays = True

    def penalty(self, step: Step) -> Tensor | float:
        if (replay := step.replay) is None:
            return 0.0
        drift = self.settings.alpha * self.drift(replay)
        return drift + self.settings.beta * self.label_loss(step, replay)

    def drift(self, replay: Replay) -> Tensor | float:
        """How far the outputs have moved from the stored ones."""
        return 0.0

    def label_loss(self, step: Step, replay: Replay) -> Tensor | float:
        return step.learner.label_loss(replay.outputs, replay.examples)


class DerPlus(Er):
    """DER++: α · Σ (p(y) − stored p(y))² over the labels + β · label loss."""

    def drift(self, replay: Replay) -> Tensor:
        return (replay.outputs.labels.exp() - replay.stored.labels.exp()).square().sum(1).mean()


class Der(DerPlus):
    """Dark experience replay: α · Σ (p(y) − stored p(y))² alone."""

    def label_loss(self, step: Step, replay: Replay) -> float:
        return 0.0


class Cool(Er):
    """COOL (Marconato et al., Equation 7): α · concept KL + β · label loss."""

    def drift(self, replay: Replay) -> Tensor:
        first, second = replay.stored.concepts, replay.outputs.concepts
        if self.settings.kl == "current_first":
            first, second = second, first
        return divergence(first, second)
