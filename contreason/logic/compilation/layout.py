"""A diagram laid out so that each random assignment can share its probability among its models.

The random variables, and whatever they determine, lie above a frontier. Each assignment then has
one path down to the frontier, and its models are the paths on from the node that it reaches.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from contreason.logic.compilation.compiler import compile_diagram
from contreason.logic.compilation.diagrams import Diagram
from contreason.logic.compilation.variable_order import variable_order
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
    others = graph.scope(c.formula for c in constraints if not c.rule)
    order = graph.locality.regrouped(list(dict.fromkeys([*shaping, *others, *also])))
    order = [*(variable for variable in order if variable not in last), *last]
    return with_frontier(graph, constraints, order, random, limits)


def with_frontier(
    graph: Propositions,
    constraints: Sequence[Constraint],
    order: list[int],
    random: Collection[int],
    limits: Limits,
) -> Layout:
    """In this order, but for the variables that must move below the frontier."""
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
