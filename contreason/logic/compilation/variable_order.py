"""The order of a diagram's variables, which decides its size."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from itertools import accumulate, count
from math import log2

from contreason.logic.grounding.propositions import Propositions

_MOST_IN_A_NARROW_FORMULA = 6


def variable_order(graph: Propositions, formulas: Sequence[int]) -> list[int]:
    """Keeps the variables of each formula close together.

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
