"""Strategies whose penalty is on a batch from the buffer of earlier examples."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from contreason.concepts.strategies.base import Step, Strategy
from contreason.concepts.strategies.distilling import Distilling
from contreason.settings.learners import Weight
from contreason.training.divergence import divergence

if TYPE_CHECKING:
    from torch import Tensor

    from contreason.concepts.learners.learner import Outputs


class Er(Strategy):
    """Experience replay: β · label loss."""

    replays = True

    class Options:
        beta: Weight = 1

    def penalty(self, step: Step) -> Tensor | float:
        if (replay := step.replay) is None:
            return 0.0
        beta: float = self.settings.beta
        return beta * step.learner.label_loss(replay.outputs, replay.examples)


class Der(Distilling):
    """Dark experience replay: α · the distance from the stored label distribution."""

    replays = True

    class Options:
        distance: Literal["squared", "kl"] = "squared"

    def penalty(self, step: Step) -> Tensor | float:
        replay = step.replay
        return 0.0 if replay is None else self.drift(replay.stored, replay.outputs)

    def drift(self, stored: Outputs, current: Outputs) -> Tensor:
        if self.settings.distance == "kl":
            return self.alpha * divergence(stored.labels, current.labels)
        return self.alpha * (current.labels.exp() - stored.labels.exp()).square().sum(1).mean()


class DerPlus(Der, Er):
    """DER++: the penalties of DER and ER, on one batch from the buffer or on one each."""

    class Options:
        separate_batches: bool = False

    def replay_batches(self) -> int:
        return 2 if self.settings.separate_batches else 1

    def penalty(self, step: Step) -> Tensor | float:
        if (replay := step.replay) is None:
            return 0.0
        size = len(replay.examples) // self.replay_batches()
        first, last = replay.rows(slice(size)), replay.rows(slice(-size, None))
        labels = Er.penalty(self, replace(step, replay=last))
        return self.drift(first.stored, first.outputs) + labels


class Cool(Distilling, Er):
    """COOL (Marconato et al., Equation 7): α · concept KL + β · label loss."""

    class Options:
        kl: Literal["stored_first", "current_first"] = "stored_first"

    def penalty(self, step: Step) -> Tensor | float:
        if (replay := step.replay) is None:
            return 0.0
        first, second = replay.stored.concepts, replay.outputs.concepts
        if self.settings.kl == "current_first":
            first, second = second, first
        return self.alpha * divergence(first, second) + super().penalty(step)
