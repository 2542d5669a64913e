"""The values that strict rules force. Unlike a probability, that takes no circuit."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from contreason.logic.grounding.components import connected, propagate
from contreason.logic.sat.solver import Solver
from contreason.logic.theory import Theory

_MOST_TESTED = 2000


def forced_values(solver: Solver, given: Sequence[int], variables: Iterable[int]) -> dict[int, int]:
    """The variables that have one value in every model of `given`, which must have a model."""
    graph, variables = solver.propositions, list(variables)
    forced = solver.model(given, variables) or {}
    for variable in variables:
        if variable in forced:
            other = solver.model([*given, -graph.test(variable, forced[variable])], forced)
            forced = {v: value for v, value in forced.items() if not other or other[v] == value}
    return forced


def entailed_values(theory: Theory) -> dict[int, int]:
    """In a very large part of the theory, only what follows one step at a time is found."""
    graph = theory.graph
    values, rest = propagate(graph, theory.strict)
    for part in connected([constraint.formula for constraint in rest], graph.variables_in):
        if len(variables := graph.variables_in(whole := graph.all_of(part))) <= _MOST_TESTED:
            values.update(forced_values(Solver(graph), [whole], variables))
    return values
