"""Budgets for grounding and compiling."""

from __future__ import annotations

from dataclasses import dataclass

from contreason.arguments import check_arguments
from contreason.diagnostics import InputError, Span
from contreason.language.syntax import Statement

FLAGS = {
    "groundings": "--max-groundings",
    "nodes": "--max-nodes",
    "memory_mb": "--max-memory",
    "seconds": "--max-seconds",
}


@dataclass(frozen=True)
class Limits:
    """How much exact reasoning may spend: passing a budget raises `InputError`.

    Args:
        groundings: Tuples that joins try, and values that arithmetic lists, in all.
        nodes: Nodes of one circuit.
        memory_mb: Megabytes for compiling one circuit; enforced on Linux only.
        seconds: CPU time for compiling one circuit; on Windows, time on the clock.
    """

    groundings: int = 1_000_000
    nodes: int = 1_000_000
    memory_mb: int = 2048
    seconds: float = 20

    def __post_init__(self) -> None:
        check_arguments(Limits, vars(self))
        for name, flag in FLAGS.items():
            if not 0 < getattr(self, name) < 1e12:
                raise InputError(f"the limit '{name}' ({flag}) must lie between 0 and 10^12")


QUICK = Limits(groundings=20_000, nodes=50_000, seconds=2)
"""For the reasoning behind warnings."""


class TooHardError(InputError):
    """Exact reasoning gave up. What only warns, or has another way to answer, may go on."""


class BudgetError(TooHardError):
    def __init__(self, limits: Limits, passed: str, rule: Statement | None) -> None:
        amount = f"{getattr(limits, passed):,} {passed.replace('memory_mb', 'MB of memory')}"
        self.subject = f"'{rule.name}'" if rule else "this formula"
        otherwise = ", or train with --semantics fuzzy --defaults plain"
        if rule and rule.kind == "define":
            otherwise = ", or see whether this definition derives new numbers without end"
        super().__init__(
            f"exact reasoning passes its budget of {amount} at {self.subject}",
            rule.span if rule else None,
            f"raise it with {FLAGS[passed]}{otherwise}",
        )
        self._amount, self._flag = amount, FLAGS[passed]

    def in_definition(self, predicate: str, span: Span | None) -> InputError:
        """No semantics does without a defined predicate's circuit."""
        message = f"the derivations of '{predicate}' pass the budget of {self._amount}"
        hint = f"raise it with {self._flag}, or let a fixed predicate pick the cases in the body"
        return InputError(message, span, hint)
