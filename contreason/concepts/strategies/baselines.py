"""The bounds between which a continual strategy lies."""

from __future__ import annotations

from typing import TYPE_CHECKING

from contreason.concepts.strategies.base import Strategy

if TYPE_CHECKING:
    from contreason.concepts.learners.learner import BaseLearner


class Naive(Strategy):
    """Goes on training on each new stage, and does nothing about forgetting."""


class Restart(Strategy):
    """Starts each stage from new weights."""

    def begin(self, learner: BaseLearner, stage: int) -> None:
        if stage:
            learner.restart()


class Offline(Strategy):
    """The upper bound: all stages' examples at once, for as many steps as the others take."""

    pools_stages = True
