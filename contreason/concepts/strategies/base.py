"""What a continual strategy is given, and what it decides."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor

from contreason.concepts.examples import Examples
from contreason.concepts.learner import Learner, Outputs
from contreason.settings.learners import LearnerSettings


@dataclass(frozen=True)
class Replay:
    """Examples from the buffer, the learner's outputs on them now, and those that were stored."""

    examples: Examples
    outputs: Outputs
    stored: Outputs


@dataclass(frozen=True)
class Step:
    """A batch of the current stage. `replay` is `None` while the buffer is empty."""

    learner: Learner
    examples: Examples
    outputs: Outputs
    replay: Replay | None


class Strategy:
    """Adds a penalty to each step's loss. The trainer owns the step and the buffer."""

    replays: ClassVar[bool] = False
    """Whether the trainer keeps a buffer, and gives each step a `replay`."""
    pools_stages: ClassVar[bool] = False
    """Whether it learns all stages' examples at once, as only an upper bound may."""

    def __init__(self, settings: LearnerSettings) -> None:
        self.settings = settings

    def begin(self, learner: Learner, stage: int) -> None:
        """Called before each stage. Stages count from 0."""

    def penalty(self, step: Step) -> Tensor | float:
        """Added to the loss on the labels and annotated concepts of the current batch."""
        return 0.0

    def end(self, learner: Learner, examples: Examples) -> None:
        """Called after each stage, with its training examples."""

    def state_dict(self) -> dict[str, Any]:
        """What a checkpoint keeps: tensors, numbers and text, in lists, tuples and dicts."""
        return {name: value for name, value in vars(self).items() if name != "settings"}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Takes up again what `state_dict` gave."""
        vars(self).update(state)
