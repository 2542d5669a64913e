"""Ground formulas to a decision diagram, by way of the cache and the PySDD process."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from contreason.cache import cached
from contreason.logic.compilation.diagrams import Diagram
from contreason.logic.grounding.propositions import TRUE, Constraint, Propositions
from contreason.logic.limits import BudgetError, Limits

_CACHE_FORMAT = "circuits-1"


class _OverBudgetError(Exception):
    def __init__(self, passed: str, constraint: int) -> None:
        self.passed, self.constraint = passed, constraint


def compile_diagram(
    graph: Propositions, constraints: Sequence[Constraint], order: Sequence[int], limits: Limits
) -> Diagram:
    """Constraints of the same structure, whatever their variables, are compiled once."""
    level = {variable: number for number, variable in enumerate(order)}
    # From the bottom up, each constraint is joined on without copying what is below it.
    scopes = {c.formula: [level[v] for v in graph.variables_in(c.formula)] for c in constraints}
    constraints = sorted(constraints, key=lambda c: -min(scopes[c.formula], default=0))
    numbers = {TRUE: TRUE, -TRUE: -TRUE}
    nodes: list[object] = []
    for constraint in constraints:
        for node in graph.parts_first(constraint.formula, numbers):
            if node in graph.parts:
                nodes.append([numbers[part] for part in graph.parts[node]])
            else:
                variable, value = graph.tests[node]
                nodes.append({"level": level[variable], "value": value})
            numbers[node], numbers[-node] = len(nodes) + 1, -len(nodes) - 1
    sizes = [graph.sizes[variable] for variable in order]
    job = json.dumps([sizes, nodes, [numbers[c.formula] for c in constraints]])
    try:
        return _diagram(job, tuple(sizes), limits)
    except _OverBudgetError as error:
        blamed = [c.rule for c in constraints[: error.constraint + 1] if c.rule]
        raise BudgetError(limits, error.passed, blamed[-1] if blamed else None) from None


@lru_cache(maxsize=1024)
def _diagram(job: str, sizes: tuple[int, ...], limits: Limits) -> Diagram:
    levels = json.loads(cached(_CACHE_FORMAT, job, lambda: _WORKER.compile(job, limits)))
    if sum(map(len, levels)) > limits.nodes:
        raise _OverBudgetError("nodes", len(job))
    return Diagram(sizes, levels)


class _Worker:
    """Started on first use, kept for the next job, and killed on any failure or interrupt."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._process: subprocess.Popen[str] | None = None
        self._lock = threading.Lock()

    def compile(self, job: str, limits: Limits) -> str:
        with self._lock:
            try:
                return self._exchange(job, limits)
            except BaseException:
                self.stop()
                raise

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with contextlib.suppress(BrokenPipeError), process:
                process.kill()

    def _exchange(self, job: str, limits: Limits) -> str:
        if (process := self._process) is None or process.poll() is not None:
            self.stop()
            process = self._start()
        start, constraint = time.monotonic(), 0
        with contextlib.suppress(BrokenPipeError):
            request = f"[{job},{limits.nodes},{limits.memory_mb},{limits.seconds}]"
            print(request, file=process.stdin, flush=True)
        for line in process.stdout or ():
            if line == "null\n":
                raise _OverBudgetError("nodes", constraint)
            if line.endswith("]\n"):
                return line
            constraint = int(line) if line.strip().isdigit() else constraint
        if sys.platform == "win32":
            is_late = time.monotonic() - start >= limits.seconds
        else:
            is_late = process.wait() == -signal.SIGPROF
        raise _OverBudgetError("seconds" if is_late else "memory_mb", constraint)

    def _start(self) -> subprocess.Popen[str]:
        command = [sys.executable, "-P", str(Path(__file__).with_name("sdd_worker.py"))]
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,
            env={**os.environ, "OMP_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"},
        )
        if self._process.stdout is None or not self._process.stdout.readline():
            raise RuntimeError(f"PySDD did not start; to see why, run: {' '.join(command)}")
        return self._process


_WORKER = _Worker()
atexit.register(_WORKER.stop)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_WORKER.forget)
