"""The one training loop: it walks the stages, takes each step, and keeps checkpoints."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import torch

from contreason.diagnostics import InputError
from contreason.training.objective import Objective
from contreason.training.optimiser import Adam
from contreason.training.state import GlobalRandom, restore, state_of

MOST_KEPT_BY_STAGE = 2000
"""Stages times weight tensors. Past that, checkpoints would cost more than the stages they save."""
_LARGEST_KEPT_BLOCK = 31 * 2**20


class Progress(NamedTuple):
    """Stages count from 1. `step` and `steps` are over the whole `activity`."""

    stage: int
    stages: int
    step: int
    steps: int
    loss: float
    activity: str = "training"


Callback = Callable[[Progress], None]


class CheckpointStore(Protocol):
    """`saved` is the checkpoint to go on from, if any."""

    saved: dict[str, Any] | None

    def is_due(self) -> bool: ...

    def keep(self, state: dict[str, Any]) -> None: ...


class Hooks(NamedTuple):
    on_step: Callback | None = None
    checkpoints: CheckpointStore | None = None


class Trainer:
    """Checkpoints are taken just before a step, so a resumed run needs only that stage's set-up."""

    def __init__(self, optimiser: Adam, lengths: list[int], hooks: Hooks) -> None:
        """`lengths` has the steps of each stage."""
        self._optimiser, self._lengths = optimiser, list(lengths)
        self._on_step, self._checkpoints = hooks
        self._stage = self._step = self._done = 0
        self._total, self._start = sum(lengths), time.perf_counter()

    @property
    def progress(self) -> float:
        """From 0 at the first step to 1 after the last."""
        return self._done / self._total if self._total else 1.0

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._start

    def fit(
        self,
        objective_of: Callable[[int], Objective],
        changing: Mapping[str, object] | None = None,
        *,
        before: Callable[[int], None] = lambda stage: None,
        after: Callable[[int, Objective], None] = lambda stage, objective: None,
    ) -> str:
        """Minimises each stage's objective in turn, and gives the name of the last.

        Stages count from 0. `before` is not called again for a stage that is resumed. `changing` is
        all that changes as the stages go by, under its keys in a checkpoint.
        """
        # Once glibc has freed a block this large, it keeps smaller ones for the next step, and no
        # longer hands them back to the system.
        torch.empty(_LARGEST_KEPT_BLOCK, dtype=torch.uint8)
        lasting = {"optimiser": self._optimiser, "random": GlobalRandom(), **(changing or {})}
        if saved := self._checkpoints and self._checkpoints.saved:
            self._stage, self._step, self._done, self._lengths, spent = saved["place"]
            self._total, self._start = sum(self._lengths), self._start - spent
            restore(lasting, saved)
        name = "none"
        for stage in range(self._stage, len(self._lengths)):
            if not saved:
                before(stage)
            objective = objective_of(stage)
            parts = lasting | objective.checkpointed()
            if saved:
                # The stage's set-up may have reset the optimiser, or drawn random numbers.
                restore(parts, saved)
            self._run_stage(objective, parts)
            after(stage, objective)
            saved, name = None, objective.name
        return name

    def _run_stage(self, objective: Objective, parts: Mapping[str, object]) -> None:
        is_small = len(self._optimiser) * len(self._lengths) <= MOST_KEPT_BY_STAGE
        first, checkpoints = self._step if is_small else None, self._checkpoints
        while self._step < self._lengths[self._stage] or self._prolong(objective.more_steps()):
            if checkpoints and self._done and (self._step == first or checkpoints.is_due()):
                place = [self._stage, self._step, self._done, self._lengths, self.seconds]
                checkpoints.keep({"place": place, **state_of(parts)})
            self._take_step(objective)
        self._stage, self._step = self._stage + 1, 0

    def _prolong(self, steps: int) -> bool:
        self._lengths[self._stage] += steps
        self._total += steps
        return steps > 0

    def _take_step(self, objective: Objective) -> None:
        loss, stage = objective.loss(self._step, self.progress), self._stage + 1
        value = loss.item()
        if not math.isfinite(value):
            message = f"the loss is {value} at step {self._step + 1} of stage {stage}"
            raise InputError(message, None, "lower the rate: --set learning_rate=0.001")
        if loss.requires_grad:
            loss.backward()  # type: ignore[no-untyped-call]
            self._optimiser.step()
        self._step, self._done = self._step + 1, self._done + 1
        if self._on_step:
            self._on_step(Progress(stage, len(self._lengths), self._done, self._total, value))
