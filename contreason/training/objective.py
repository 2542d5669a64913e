"""What a stage of training minimises."""

from __future__ import annotations

from abc import ABC, abstractmethod

from torch import Tensor


class Objective(ABC):
    """The loss of one stage. Each subclass states its formula in its docstring."""

    @property
    @abstractmethod
    def name(self) -> str:
        """In the field's words, as the commands print it."""

    @property
    def learning_rate(self) -> float | None:
        """The learning rate that suits it, if it has one of its own."""
        return None

    @abstractmethod
    def loss(self, step: int, progress: float) -> Tensor:
        """`step` counts from the stage's start. `progress` goes from 0 to 1 over all stages."""

    def more_steps(self) -> int:
        """How many steps to add, asked whenever the stage's run out."""
        return 0

    def finish(self) -> None:  # noqa: B027
        """Is called after the stage's last step."""

    def checkpointed(self) -> dict[str, object]:
        """What changes from step to step, under its keys in a checkpoint."""
        return {}
