"""An objective whose learning rate falls as its stage ends."""

from __future__ import annotations

from torch import Tensor

from contreason.training.objective import Objective
from contreason.training.optimiser import Adam


class Annealed(Objective):
    """loss = the `inner` loss. The rate stays for half of the `steps`, and then falls evenly to 0.

    Args:
        inner: What is minimised.
        optimiser: The stage's, at its full rate.
        steps: The stage's length.
    """

    def __init__(self, inner: Objective, optimiser: Adam, steps: int) -> None:
        self._inner, self._optimiser, self._steps = inner, optimiser, steps
        self._rate = optimiser.rate

    @property
    def name(self) -> str:
        return self._inner.name

    def loss(self, step: int, progress: float) -> Tensor:
        self._optimiser.rate = self._rate * min(1, 2 * (1 - step / self._steps))
        return self._inner.loss(step, progress)

    def finish(self) -> None:
        self._inner.finish()

    def checkpointed(self) -> dict[str, object]:
        return self._inner.checkpointed()
