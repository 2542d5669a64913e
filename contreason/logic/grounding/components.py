"""What can be settled before compiling: forced values, and which constraints are independent."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from contreason.logic.grounding.propositions import TRUE, Constraint, Propositions

Item = TypeVar("Item")


def split(graph: Propositions, constraints: Iterable[Constraint]) -> list[Constraint]:
    return [Constraint(part, c.rule) for c in constraints for part in graph.conjuncts(c.formula)]


def propagate(
    graph: Propositions, constraints: Iterable[Constraint]
) -> tuple[dict[int, int], list[Constraint]]:
    """The values that consistent constraints force one by one, and what is left of them."""
    values: dict[int, int] = {}
    waiting: dict[int, Constraint] = {}
    watchers: dict[int, list[int]] = {}
    pending, serial = split(graph, constraints), 0
    while pending:
        woken: list[int] = []
        for formula, rule in pending:
            for part in graph.conjuncts(graph.restrict(formula, values)):
                if forced := graph.as_assignment(part):
                    values.setdefault(*forced)
                    woken += watchers.pop(forced[0], ())
                    continue
                serial += 1
                waiting[serial] = Constraint(part, rule)
                for variable in graph.variables_in(part):
                    queue = woken if variable in values else watchers.setdefault(variable, [])
                    queue.append(serial)
        pending = [waiting.pop(number) for number in woken if number in waiting]
    return values, [c for c in dict.fromkeys(waiting.values()) if c.formula != TRUE]


def unopposed(graph: Propositions, wishes: dict[int, int], formulas: list[int]) -> dict[int, int]:
    """Those wished-for values that together satisfy every formula in which one of them occurs.

    If each wish is a default, every model kept grants these: to do so can only break fewer.
    """
    wishes = dict(wishes)
    readers: dict[int, list[int]] = {}
    for formula in formulas if wishes else ():
        for variable in filter(wishes.__contains__, graph.variables_in(formula)):
            readers.setdefault(variable, []).append(formula)
    pending = list(dict.fromkeys(formula for some in readers.values() for formula in some))
    while pending:
        formula = pending.pop()
        if graph.restrict(formula, wishes) != TRUE:
            for variable in filter(wishes.__contains__, graph.variables_in(formula)):
                del wishes[variable]
                pending += readers[variable]
    return wishes


def independent(
    graph: Propositions, constraints: Sequence[Constraint], variables: Sequence[int]
) -> list[tuple[list[Constraint], list[int]]]:
    """The constraints and some variables, in parts that share no variable."""
    items: list[Constraint | int] = [*constraints, *variables]
    scope = graph.variables_in
    groups = connected(items, lambda i: [i] if isinstance(i, int) else scope(i.formula))
    return [
        ([i for i in group if isinstance(i, Constraint)], [i for i in group if isinstance(i, int)])
        for group in groups
    ]


def connected(
    items: Sequence[Item], touches: Callable[[Item], Iterable[Hashable]]
) -> list[list[Item]]:
    """The items in groups, such that no two groups touch the same thing."""
    leaders = list(range(len(items)))
    first_to_touch: dict[Hashable, int] = {}

    def leader(number: int) -> int:
        while leaders[number] != number:
            leaders[number] = leaders[leaders[number]]
            number = leaders[number]
        return number

    for number, item in enumerate(items):
        for thing in touches(item):
            leaders[leader(number)] = leader(first_to_touch.setdefault(thing, number))
    groups: dict[int, list[Item]] = {}
    for number, item in enumerate(items):
        groups.setdefault(leader(number), []).append(item)
    return list(groups.values())
