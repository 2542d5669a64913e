"""What a continual strategy is given, and what it decides."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from contreason.diagnostics import InputError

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
            `learner(examples)` gives outputs, and `learner.measure(examples)` gives them in
            evaluation mode, without gradients.
        examples: A batch of the current stage. `examples[rows]` picks some of them.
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
        if type(self).offered_rows is not Strategy.offered_rows:
            message = f"{type(self).__name__} chooses the rows for a buffer"
            if not self.replays:
                raise InputError(f"{message}, but has none", None, "give it 'replays = True'")
            if settings.store != "stage":
                message += ", which is filled at every step in this run"
                raise InputError(message, None, "pass --set store=stage")

    def replay_batches(self) -> int:
        """How many batches are drawn from the buffer for a step, and joined in its `replay`."""
        return 1

    def begin(self, learner: BaseLearner, stage: int) -> None:
        """Called before each `stage`, counted from 0. The `learner` is a `torch.nn.Module`."""

    def penalty(self, step: Step) -> Tensor | float:
        """A scalar, added to the loss on the batch of this `step`. The trainer takes the step."""
        return 0.0

    def offered_rows(self, learner: BaseLearner, examples: Examples) -> Tensor | slice:
        """Which of a stage's `examples` are offered to the buffer, once `learner` has learned them.

        They are given as row numbers or a mask. By default, all are offered.
        """
        return slice(None)

    def end(self, learner: BaseLearner, examples: Examples) -> None:
        """Called after each stage, with the trained `learner` and its training `examples`."""

    def state_dict(self) -> dict[str, Any]:
        """What a checkpoint keeps: tensors, numbers and text, in lists, tuples and dicts."""
        return {name: value for name, value in vars(self).items() if name != "settings"}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Takes up again the `state` that `state_dict` gave."""
        vars(self).update(state)


def offered_by(strategy: Strategy, learner: BaseLearner, examples: Examples) -> Examples:
    if not len(examples):
        return examples
    rows = strategy.offered_rows(learner, examples)
    try:
        is_selection = examples.labels[rows].dim() == 1
    except (IndexError, TypeError):
        is_selection = False
    if not is_selection:
        name, count = type(strategy).__name__, len(examples)
        hint = f"return a tensor of one dimension: row numbers below {count}, or a mask"
        raise InputError(f"offered_rows of {name} gives no rows of the stage", None, hint)
    return examples[rows]
