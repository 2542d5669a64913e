"""Continual reasoning: first-order knowledge, compiled for neural networks and taught in stages.

The names in `__all__` are the public API. Each is imported on first use, so that torch is loaded
only by those that need it.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from contreason.concepts.strategies.base import Step, Strategy
    from contreason.concepts.task_run import TaskRun, open_task_run
    from contreason.curriculum.planning import plan
    from contreason.diagnostics import InputError
    from contreason.experiments.kinds import shortcuts
    from contreason.experiments.running import run_task
    from contreason.experiments.sweeps import Sweep
    from contreason.knowledge.base import KnowledgeBase
    from contreason.knowledge.loading.assembly import load, parse
    from contreason.logic.checking import check
    from contreason.logic.limits import Limits
    from contreason.logic.reasoner import Reasoner
    from contreason.report.page import write_report
    from contreason.rules.model import Model
    from contreason.rules.run import Run, open_run, train
    from contreason.semantics.exact.circuit import Circuit

_HOMES = {
    "Circuit": "semantics.exact.circuit",
    "InputError": "diagnostics",
    "KnowledgeBase": "knowledge.base",
    "Limits": "logic.limits",
    "Model": "rules.model",
    "Reasoner": "logic.reasoner",
    "Run": "rules.run",
    "Step": "concepts.strategies.base",
    "Strategy": "concepts.strategies.base",
    "Sweep": "experiments.sweeps",
    "TaskRun": "concepts.task_run",
    "check": "logic.checking",
    "load": "knowledge.loading.assembly",
    "open_run": "rules.run",
    "open_task_run": "concepts.task_run",
    "parse": "knowledge.loading.assembly",
    "plan": "curriculum.planning",
    "run_task": "experiments.running",
    "shortcuts": "experiments.kinds",
    "train": "rules.run",
    "write_report": "report.page",
}
__all__ = [
    "Circuit",
    "InputError",
    "KnowledgeBase",
    "Limits",
    "Model",
    "Reasoner",
    "Run",
    "Step",
    "Strategy",
    "Sweep",
    "TaskRun",
    "check",
    "load",
    "open_run",
    "open_task_run",
    "parse",
    "plan",
    "run_task",
    "shortcuts",
    "train",
    "write_report",
]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'contreason' has no attribute '{name}'")
    return getattr(import_module(f"contreason.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
