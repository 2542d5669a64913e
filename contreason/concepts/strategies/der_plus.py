from __future__ import annotations

from torch import Tensor

from contreason.concepts.strategies.base import Step
from contreason.concepts.strategies.der import Der


class DerPlus(Der):
    """DER++: DER's penalty and ER's, on one batch from the buffer."""

    def penalty(self, step: Step) -> Tensor | float:
        if step.replay is None:
            return 0.0
        labels = step.learner.label_loss(step.replay.outputs, step.replay.examples)
        return super().penalty(step) + self.settings.beta * labels
