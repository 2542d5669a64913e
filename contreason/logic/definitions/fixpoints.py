"""The least solution of Boolean equations, in which no cycle supports itself."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Hashable, Mapping
from typing import TypeVar

from contreason.knowledge.definitions.recursion import components
from contreason.logic.grounding.propositions import FALSE, TRUE, Propositions

Unknown = TypeVar("Unknown", bound=Hashable)
Terms = list[tuple[int, tuple[Unknown, ...]]]
"""A disjunction. Each term is the conjunction of a formula and of some unknowns."""

_CONSTANT = -1


def least_fixpoint(
    graph: Propositions, equations: Mapping[Unknown, Terms[Unknown]], spend: Callable[[int], None]
) -> dict[Unknown, int]:
    if not any(unknowns for terms in equations.values() for _, unknowns in terms):
        return {x: graph.any_of(formula for formula, _ in terms) for x, terms in equations.items()}

    def implying(unknown: Unknown) -> list[Unknown]:
        return [
            some[0] for formula, some in equations[unknown] if formula == TRUE and len(some) == 1
        ]

    # Unknowns that imply each other for certain are one.
    numbers = {x: n for n, group in enumerate(components(equations, implying)) for x in group}
    merged: dict[int, Terms[int]] = {}
    for unknown, terms in equations.items():
        renamed = ((f, tuple({numbers[x]: None for x in some})) for f, some in terms)
        merged.setdefault(own := numbers[unknown], []).extend(t for t in renamed if own not in t[1])
    is_linear = all(len(some) < 2 for terms in merged.values() for _, some in terms)
    solution = (_by_elimination if is_linear else _by_iteration)(graph, merged, spend)
    return {unknown: solution[number] for unknown, number in numbers.items()}


def _by_elimination(
    graph: Propositions, equations: Mapping[int, Terms[int]], spend: Callable[[int], None]
) -> dict[int, int]:
    """Gaussian elimination, where x = a or (b and x) gives x = a. The cheapest goes first."""
    rows: dict[int, dict[int, int]] = {unknown: {} for unknown in equations}
    readers: dict[int, dict[int, None]] = {unknown: {} for unknown in (*equations, _CONSTANT)}

    def add(unknown: int, read: int, formula: int) -> None:
        if read != unknown and formula != FALSE:
            rows[unknown][read] = graph.any_of((rows[unknown].get(read, FALSE), formula))
            readers[read][unknown] = None

    def cost(unknown: int) -> tuple[int, int]:
        return len(rows[unknown]) * len(readers[unknown]), unknown

    for unknown, terms in equations.items():
        for formula, some in terms:
            add(unknown, some[0] if some else _CONSTANT, formula)
    queue, eliminated = sorted(map(cost, equations)), {}
    while queue:
        estimate, unknown = heapq.heappop(queue)
        if unknown in eliminated or cost(unknown)[0] != estimate:
            continue
        spend(estimate)
        row = eliminated[unknown] = rows[unknown]
        for read in row:
            del readers[read][unknown]
        for reader in readers[unknown]:
            through = rows[reader].pop(unknown)
            for read, formula in row.items():
                add(reader, read, graph.all_of((through, formula)))
        for other in {*row, *readers[unknown]} - {_CONSTANT}:
            heapq.heappush(queue, cost(other))
    solution = {_CONSTANT: TRUE}
    for unknown, row in reversed(eliminated.items()):
        solution[unknown] = graph.any_of(graph.all_of((f, solution[x])) for x, f in row.items())
    return solution


def _by_iteration(
    graph: Propositions, equations: Mapping[int, Terms[int]], spend: Callable[[int], None]
) -> dict[int, int]:
    """From all false. A round adds nothing unless an unknown that is read early has become true."""
    read_early = {
        x for own, terms in equations.items() for _, some in terms for x in some if x > own
    }
    spend((len(read_early) + 1) * sum(map(len, equations.values())))
    solution = dict.fromkeys(equations, FALSE)
    for _ in range(len(read_early) + 1):
        for unknown in sorted(equations):
            solution[unknown] = graph.any_of(
                graph.all_of((formula, *map(solution.__getitem__, some)))
                for formula, some in equations[unknown]
            )
    return solution
