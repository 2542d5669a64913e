from __future__ import annotations

from torch import Tensor

from contreason.concepts.strategies.base import Step, Strategy


class Er(Strategy):
    """Experience replay: β · label loss on the buffer."""

    replays = True

    def penalty(self, step: Step) -> Tensor | float:
        if step.replay is None:
            return 0.0
        return self.settings.beta * step.learner.label_loss(
            step.replay.outputs, step.replay.examples
        )
