from __future__ import annotations

from contreason.concepts.strategies.base import Strategy


class Offline(Strategy):
    """The upper bound: all stages' examples at once, for as many steps as the others take."""

    pools_stages = True
