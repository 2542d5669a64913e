"""The one training loop. An objective gives each step's loss; the loop owns the step."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from torch import Tensor

from contreason.diagnostics import InputError
from contreason.training.optimiser import Adam
from contreason.training.state import GlobalRandom, restore, state_of

Objective = Callable[[int], Tensor]
"""The loss at a step, counted from the start of the stage."""

TRAINING = "training"


class Progress(NamedTuple):
    """Stages count from 1. `step` and `steps` are over the whole `activity`."""

    stage: int
    stages: int
    step: int
    steps: int
    loss: float
    activity: str = TRAINING


Callback = Callable[[Progress], None]


class Keeper(Protocol):
    """Stores checkpoints. `saved` is the one to go on from, if any."""

    saved: dict[str, Any] | None

    def is_due(self) -> bool: ...

    def keep(self, state: dict[str, Any]) -> None: ...


class Watchers(NamedTuple):
    on_step: Callback | None = None
    keeper: Keeper | None = None


class Trainer:
    """Checkpoints are taken just before a step, so a resumed run needs only that stage's set-up."""

    def __init__(self, optimiser: Adam, lengths: list[int], watchers: Watchers) -> None:
        """`lengths` has the steps of each stage."""
        self._optimiser, self._lengths = optimiser, list(lengths)
        self._callback, self._keeper = watchers
        self._stage = self._step = self._done = 0
        self._total, self._start = sum(lengths), time.perf_counter()
        self._parts: dict[str, object] = {"optimiser": optimiser, "random": GlobalRandom()}
        self._saved = self._keeper.saved if self._keeper else None

    @property
    def progress(self) -> float:
        """From 0 at the first step to 1 after the last."""
        return self._done / self._total if self._total else 1.0

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._start

    @property
    def is_resuming(self) -> bool:
        """Whether the coming stage had begun before."""
        return self._saved is not None

    def stages_left(self, **parts: object) -> range:
        """Takes up a checkpoint, if any. `parts` are all that changes as the stages go by."""
        self._parts |= parts
        if self._saved:
            self._stage, self._step, self._done, self._lengths, spent = self._saved["place"]
            self._total, self._start = sum(self._lengths), self._start - spent
            restore(self._parts, self._saved)
        return range(self._stage, len(self._lengths))

    def run_stage(
        self, objective: Objective, more: Callable[[], int] | None = None, **own: object
    ) -> None:
        """`more` may add steps whenever they run out. `own` are parts that last only this stage."""
        parts, first = self._parts | own, self._step
        if self._saved:
            # The stage's set-up may have reset the optimiser, or drawn random numbers.
            restore(parts, self._saved)
            self._saved = None
        while self._step < self._lengths[self._stage] or (more and self._prolong(more())):
            if self._keeper and self._done and (self._step == first or self._keeper.is_due()):
                place = [self._stage, self._step, self._done, self._lengths, self.seconds]
                self._keeper.keep({"place": place, **state_of(parts)})
            self._take_step(objective)
        self._stage, self._step = self._stage + 1, 0

    def _prolong(self, steps: int) -> bool:
        self._lengths[self._stage] += steps
        self._total += steps
        return steps > 0

    def _take_step(self, objective: Objective) -> None:
        loss, stage = objective(self._step), self._stage + 1
        value = loss.item()
        if not math.isfinite(value):
            message = f"the loss is {value} at step {self._step + 1} of stage {stage}"
            raise InputError(message, None, "lower the rate: --set learning_rate=0.001")
        if loss.requires_grad:
            loss.backward()  # type: ignore[no-untyped-call]
            self._optimiser.step()
        self._step, self._done = self._step + 1, self._done + 1
        if self._callback:
            self._callback(Progress(stage, len(self._lengths), self._done, self._total, value))
