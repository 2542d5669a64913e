from __future__ import annotations

from contreason.concepts.strategies.base import Strategy
from contreason.settings.learners import Weight


class Distilling(Strategy):
    """Holds the learner's outputs near earlier ones, with the weight α."""

    class Options:
        alpha: Weight = 2

    @property
    def alpha(self) -> float:
        return float(self.settings.alpha)
