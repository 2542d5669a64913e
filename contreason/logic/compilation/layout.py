"""A diagram laid out so that each random assignment can share its probability among its models.

The random variables, and whatever they determine, lie above a frontier. Each assignment then has
one path down to the frontier, and its models are the paths on from the node that it reaches.
"""

from __future__ import annotations

import heapq
from collections.abc import Collection, Sequence
from itertools import accumulate, count
from math import log2
from typing import NamedTuple

from contreason.logic.compilation.compiler import compile_diagram
from contreason.logic.compilation.diagrams import Diagram
from contreason.logic.grounding.propositions import Constraint, Propositions
from contreason.logic.limits import Limits


class Layout(NamedTuple):
    variables: list[int]
    diagram: Diagram
    frontier: int


def lay_out(
    graph: Propositions,
    constraints: Sequence[Constraint],
    random: Collection[int],
    limits: Limits,
    *,
    also: Sequence[int] = (),
    last: Sequence[int] = (),
) -> Layout:
    """`also` are variables that the diagram must have; those in `last` are its lowest levels.

    Constraints that come from no rule, such as a query's, have no say in the order.
    """
    shaping = variable_order(graph, [c.formula for c in constraints if c.rule])
    others = [v for c in constraints if not c.rule for v in graph.variables_in(c.formula)]
    order = [*(v for v in dict.fromkeys([*shaping, *others, *also]) if v not in last), *last]
    diagram = compile_diagram(graph, constraints, order, limits)
    given = {level for level, variable in enumerate(order) if variable in random}
    frontier = max(given, default=-1) + 1
    if len(given) < frontier:
        free = sorted(level for level in diagram.undetermined(given) if level < frontier)
        if free:
            above = [order[level] for level in sorted(set(range(frontier)).difference(free))]
            order = [*above, *(order[level] for level in free), *order[frontier:]]
            diagram, frontier = compile_diagram(graph, constraints, order, limits), len(above)
    return Layout(order, diagram, frontier)


_MOST_IN_A_NARROW_FORMULA = 6


def variable_order(graph: Propositions, formulas: Sequence[int]) -> list[int]:
    """The order decides a diagram's size. This one keeps each formula's variables close together.

    A depth-first walk suits trees and a breadth-first one suits grids; the narrower is taken.
    """
    scopes = [graph.variables_in(formula) for formula in formulas]
    orders = [_walk(graph, scopes, direction) for direction in (-1, 1)]
    return min(orders, key=lambda order: _estimated_size(graph, scopes, order))


def _walk(graph: Propositions, scopes: list[list[int]], direction: int) -> list[int]:
    """Wide formulas lay down their own order; narrow ones are finished as soon as they begin."""
    wide = sorted((s for s in scopes if len(s) > _MOST_IN_A_NARROW_FORMULA), key=len, reverse=True)
    # The columns of a sum must stay in turn, whatever else is said of their digits.
    pinned = {variable for scope in wide for variable in scope if graph.sizes[variable] > 2}
    missing = [len(scope) for scope in scopes]
    narrow: dict[int, list[int]] = {}
    for number, scope in enumerate(scopes):
        for variable in scope if len(scope) <= _MOST_IN_A_NARROW_FORMULA else ():
            narrow.setdefault(variable, []).append(number)
    placed: dict[int, None] = {}
    begun: list[tuple[int, int, int]] = []
    clock = count()

    def place(variable: int) -> None:
        if variable not in placed:
            placed[variable] = None
            time = direction * next(clock)
            for number in narrow.get(variable, ()):
                missing[number] -= 1
                rank = (time, missing[number]) if direction < 0 else (missing[number], time)
                heapq.heappush(begun, (*rank, number))

    for start in (variable for scope in wide + scopes for variable in scope):
        place(start)
        while begun:
            for variable in scopes[heapq.heappop(begun)[-1]]:
                if variable not in pinned:
                    place(variable)
    return list(placed)


def _estimated_size(graph: Propositions, scopes: list[list[int]], order: list[int]) -> float:
    """A level must remember each variable above it that shares a formula with one below."""
    level = {variable: number for number, variable in enumerate(order)}
    needed_until = dict(level)
    for scope in scopes:
        if len(scope) <= _MOST_IN_A_NARROW_FORMULA:
            last = max((level[variable] for variable in scope), default=0)
            needed_until.update({v: max(needed_until[v], last) for v in scope})
    changes = [0.0] * len(order)
    for variable, last in needed_until.items():
        changes[level[variable]] += log2(graph.sizes[variable])
        changes[last] -= log2(graph.sizes[variable])
    return sum(2.0 ** min(bits, 900) for bits in accumulate(changes))
