"""A definition as clauses. Each variable and each constant has a numbered slot."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from contreason.diagnostics import InputError, Span
from contreason.knowledge.definitions.values import (
    Calculation,
    Free,
    Operand,
    Values,
    slots_in,
)
from contreason.language import syntax as ast


class Call(NamedTuple):
    """A defined or fixed atom. If it is `negated`, it holds where it has no answer."""

    predicate: str
    slots: tuple[int, ...]
    span: Span | None = None
    negated: bool = False


class Test(NamedTuple):
    """One that `values.solutions` knows."""

    operator: str
    operands: tuple[Operand, ...]
    span: Span | None = None

    @property
    def slots(self) -> tuple[int, ...]:
        return tuple(slot for operand in self.operands for slot in slots_in(operand))


class Within(NamedTuple):
    """Its one slot holds a member of the domain."""

    domain: str
    slots: tuple[int]


class Condition(NamedTuple):
    """Any other formula, such as a learned atom or a test of columns.

    It is about `individuals`, each a variable with its slot and sort. There is one of the `cases`
    for each way to fill the slots in `values`, which it reads as numbers or a concept's values.
    Where a calculation may give other values than the file names, `further` makes their cases.
    The slots in `equated` then have values that nothing can list, as in `A = Age(X)`.
    """

    cases: Mapping[Values, ast.Formula]
    values: tuple[int, ...]
    individuals: tuple[tuple[str, int, str], ...]
    span: Span | None = None
    further: Callable[[Values], ast.Formula] | None = None
    equated: tuple[int, ...] = ()

    @property
    def slots(self) -> tuple[int, ...]:
        return (*self.values, *(slot for _, slot, _ in self.individuals))


Goal = Call | Test | Within | Condition


class Variable(NamedTuple):
    name: str
    span: Span | None
    domain: str | None


class Choice(NamedTuple):
    """The clause needs its definition's `number`-th head to be chosen, for these `slots`."""

    number: int
    chances: tuple[Operand, ...]
    slots: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Clause:
    """`start` has the constants, and a `Free` in the slot of each of the `variables`."""

    definition: ast.Definition
    predicate: str
    head: tuple[int, ...]
    goals: tuple[Goal, ...]
    start: Values
    variables: Mapping[int, Variable]
    choice: Choice | None = None

    def unbound(self, slot: int, span: Span | None = None) -> InputError:
        name, written, _ = self.variables[slot]
        hint = "bind it first, by an atom that is not under 'not'"
        name = "_" if name.strip("0123456789") == "_" else name
        return InputError(f"the variable '{name}' is unbound here", span or written, hint)

    def ordered(self, bound: Collection[int]) -> tuple[Goal, ...]:
        """The goals as they are best tried. A variable that no atom binds takes its domain."""
        if self.definition.is_prolog:
            return self.goals
        known = {*bound, *(slot for slot, v in enumerate(self.start) if type(v) is not Free)}
        waiting, order = list(self.goals), list[Goal]()
        needed = [*self.head, *(self.choice.slots if self.choice else ())]
        while waiting or not known.issuperset(needed):
            prepared = ((n, _prepared(goal, known)) for n, goal in enumerate(waiting))
            ready = [(self._cost(waiting[n], g, known), n, g) for n, g in prepared if g]
            taken: dict[int, Goal]
            if ready:
                least, first, goal = min(ready)
                # Goals that bind nothing leave the others' costs as they are, so all go at once.
                is_test = known.issuperset(goal.slots)
                taken = {n: g for c, n, g in ready if c == least and (is_test or n == first)}
            else:
                slots = [*(slot for goal in waiting for slot in goal.slots), *needed]
                taken = {-1: self._listing(slots, known)}
            waiting = [goal for n, goal in enumerate(waiting) if n not in taken]
            order += taken.values()
            known.update(order[-1].slots)
        return tuple(order)

    def _cost(self, written: Goal, goal: Goal, known: set[int]) -> float:
        """Tests come first, then atoms that join on what is known, and whole domains last."""
        if known.issuperset(goal.slots):
            return 2 if isinstance(goal, Call | Condition) else 0
        if isinstance(goal, Call):
            return 5 if known.isdisjoint(goal.slots) else 3 + (goal.predicate == self.predicate) / 2
        if not isinstance(written, Test):
            return (6.5 if goal.further else 4) if isinstance(goal, Condition) else 7
        # Solving `N = M + 1` for `M` could go on for ever, where no domain stops it.
        is_inverted = goal is not written and goal.slots[0] not in written.operands
        is_endless = is_inverted and self.variables[goal.slots[0]].domain in (
            None,
            ast.IMPLICIT_DOMAIN,
        )
        return 6 if is_endless or written.operator == "between" else 1

    def _listing(self, slots: list[int], known: set[int]) -> Within:
        unknown = [slot for slot in slots if slot not in known]
        for slot in unknown:
            if domain := self.variables[slot].domain:
                return Within(domain, (slot,))
        raise self.unbound(unknown[0])


def _prepared(goal: Goal, known: set[int]) -> Goal | None:
    """The goal as it can be tried now, if it can."""
    unknown = [slot for slot in goal.slots if slot not in known]
    match goal:
        case Call(negated=False) | Within():
            return goal
        case Condition() if set(unknown) <= set(goal.values):
            return goal
        case Test("=" | "between") if unknown == [goal.operands[0]]:
            return goal
        case Test("=") if len(unknown) == 1:
            return goal
        case Test("=:=", sides) if len(unknown) == 1:
            solved = _solved(unknown[0], *sides) or _solved(unknown[0], *sides[::-1])
            return solved and goal._replace(operator="is", operands=(unknown[0], solved[0]))
    return None if unknown else goal


def _solved(slot: int, side: Operand, other: Operand) -> tuple[Operand] | None:
    """What the slot must be for both sides to be equal, if only `+` and `-` are in the way."""
    if isinstance(side, int) or side.operator not in "+-":
        return (other,) if side == slot else None
    left, right = side.operands
    if side.operator == "+":
        left, right = (left, right) if slot in slots_in(left) else (right, left)
        return _solved(slot, left, Calculation("-", (other, right)))
    if slot in slots_in(left):
        return _solved(slot, left, Calculation("+", (other, right)))
    return _solved(slot, right, Calculation("-", (left, other)))
