from __future__ import annotations

from contreason.concepts.learner import Learner
from contreason.concepts.strategies.base import Strategy


class Restart(Strategy):
    """Starts each stage from new weights."""

    def begin(self, learner: Learner, stage: int) -> None:
        if stage:
            learner.restart()
