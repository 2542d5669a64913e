"""What a continual strategy is given, and what it decides."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from torch import Tensor

    from contreason.concepts.examples import Examples
    from contreason.concepts.learners.learner import BaseLearner, Outputs


@dataclass(frozen=True)
class Replay:
    """Examples from the buffer, the learner's outputs on them now, and those that were stored."""

    examples: Examples
    outputs: Outputs
    stored: Outputs

    def rows(self, rows: slice) -> Replay:
        return Replay(self.examples[rows], self.outputs.rows(rows), self.stored.rows(rows))


@dataclass(frozen=True)
class Step:
    """What a strategy sees of one step.

    Args:
        learner: The network in training, with its `label_loss` and `concept_loss`.
        examples: A batch of the current stage.
        outputs: Its log-probabilities. `concepts` has the shape (examples, inputs, values of all
            concepts), and `labels` (examples, combinations of labels).
        replay: A batch from the buffer, or `None` while that is empty.
    """

    learner: BaseLearner
    examples: Examples
    outputs: Outputs
    replay: Replay | None


class Strategy:
    """A way to forget less: loss = label loss + concept loss + `penalty(step)`.

    A nested class `Options` declares its own settings, each with a type and a default.

    Args:
        settings: Those of the run, with the options of this strategy and the built-in ones.
    """

    replays: ClassVar[bool] = False
    """Whether the trainer keeps a buffer, and gives each step a `replay`."""
    pools_stages: ClassVar[bool] = False
    """Whether it learns all stages' examples at once, as only an upper bound may."""

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    def replay_batches(self) -> int:
        """How many batches are drawn from the buffer for a step, and joined in its `replay`."""
        return 1

    def begin(self, learner: BaseLearner, stage: int) -> None:
        """Called before each `stage`, counted from 0. The `learner` is a `torch.nn.Module`."""

    def penalty(self, step: Step) -> Tensor | float:
        """A scalar, added to the loss on the batch of this `step`. The trainer takes the step."""
        return 0.0

    def end(self, learner: BaseLearner, examples: Examples) -> None:
        """Called after each stage, with the trained `learner` and its training `examples`."""

    def state_dict(self) -> dict[str, Any]:
        """What a checkpoint keeps: tensors, numbers and text, in lists, tuples and dicts."""
        return {name: value for name, value in vars(self).items() if name != "settings"}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Takes up again the `state` that `state_dict` gave."""
        vars(self).update(state)
