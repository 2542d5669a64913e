from __future__ import annotations

from torch import Tensor

from contreason.concepts.strategies.base import Step, Strategy


class Der(Strategy):
    """Dark experience replay: α · Σ (p(y) − stored p(y))² over the labels, on the buffer."""

    replays = True

    def penalty(self, step: Step) -> Tensor | float:
        if step.replay is None:
            return 0.0
        now, then = step.replay.outputs.labels.exp(), step.replay.stored.labels.exp()
        return self.settings.alpha * (now - then).square().sum(1).mean()
