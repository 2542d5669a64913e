from __future__ import annotations

from contreason.concepts.strategies.base import Strategy


class Naive(Strategy):
    """Goes on training on each new stage, and does nothing about forgetting."""
