"""The progress bar, on standard error."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

from rich import progress as bars
from rich.console import Console

from contreason.diagnostics import Diagnostic, printable
from contreason.experiments.sweeps import Observer

if TYPE_CHECKING:
    from contreason.training.loop import Callback, Progress

_WARM_UP = 5
_SECONDS_BETWEEN_LINES = 10


class ProgressBar(Observer):
    """If the first steps show that the work will be long, it says how long."""

    def __init__(self) -> None:
        columns = (
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(bar_width=24),
            bars.TaskProgressColumn(),
            bars.TimeRemainingColumn(elapsed_when_finished=True),
        )
        self._bar = bars.Progress(
            *columns, console=Console(stderr=True), refresh_per_second=4, redirect_stdout=False
        )
        self._task = self._bar.add_task("", total=None, visible=False)
        self._activity, self._steps_seen, self._clock = "", 0, 0.0
        self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def warn(self, warnings: Sequence[Diagnostic]) -> None:
        for warning in warnings:
            self._bar.console.out(warning, highlight=False)

    def start(self, name: str, left: int = 1) -> Callback:
        self._activity = ""

        def show(at: Progress) -> None:
            if at.activity != self._activity:
                self._activity = at.activity
                self._bar.reset(self._task, visible=True)
            if at.activity != "training":
                self._show(at.activity, at.step, at.steps)
                return
            self._estimate((at.steps - at.step) + at.steps * (left - 1))
            if at.step % 10 == 1 or at.step == at.steps:
                text = f"{printable(name)}: stage {at.stage}/{at.stages}, loss {at.loss:.3f}"
                self._show(text, at.step, at.steps)

        return show

    def count(self, done: int, total: int, things: str = "runs") -> None:
        if not done or things != self._activity:
            self._activity = things
            self._bar.reset(self._task, visible=True)
        self._show(f"{done:,} of {total:,} {things}", done, total)

    def _show(self, text: str, done: int, total: int) -> None:
        self._bar.start()
        self._bar.update(self._task, description=text, completed=done, total=total)
        # A log shows no bar until it has ended, so it gets a line now and then.
        is_due = time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES
        if is_due and not self._bar.console.is_interactive:
            self._bar.console.out(f"{text} ({done / max(total, 1):.0%})", highlight=False)
            self._last_line = time.monotonic()

    def _estimate(self, steps_left: int) -> None:
        self._steps_seen += 1
        if self._steps_seen == _WARM_UP:
            self._clock = time.monotonic()
        elif self._steps_seen == 3 * _WARM_UP:
            minutes = (time.monotonic() - self._clock) / (2 * _WARM_UP) * steps_left / 60
            if minutes >= 3:
                estimate = f"This will take about {minutes:.0f} minutes."
                self._bar.console.out(estimate, highlight=False)
