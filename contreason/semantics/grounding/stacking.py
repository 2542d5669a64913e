"""Clauses that differ only in their predicates become one, with a dimension for them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import NamedTuple

from contreason.language import syntax as ast
from contreason.semantics.grounding.clauses import Clause
from contreason.semantics.grounding.frame import Frame

LEAST_STACKED = 8
MOST_GROUNDINGS = 2**16
"""Of a whole stack. Past that, the arithmetic costs more than the calls that a stack saves."""


class _Shape(NamedTuple):
    """Clauses of one `number` are the same but for their `symbols`. A stack takes `most`."""

    number: int
    symbols: tuple[str, ...]
    most: int


def stacked(clauses: Sequence[Clause], frame: Frame) -> list[Clause]:
    """The clauses that stay alone, in their order, and then the stacks of the others."""
    if len(clauses) < LEAST_STACKED or len(frame.networks.forms) < LEAST_STACKED:
        return list(clauses)
    recalled = None if frame.networks.training else frozenset(frame.networks.memories)
    key = ("shape", id(frame.population), recalled, *frame.sampling[:2])
    groups: dict[int, list[Clause]] = {}
    for clause in clauses:
        if key not in clause.cache:
            clause.cache[key] = _shape_of(clause, frame)
        if shape := clause.cache[key]:
            groups.setdefault(shape.number, []).append(clause)
    stacks = []
    for group in (group for group in groups.values() if len(group) >= LEAST_STACKED):
        parts = -(-len(group) // group[0].cache[key].most)
        for part in range(parts):
            alike = group[part * len(group) // parts : (part + 1) * len(group) // parts]
            columns = zip(*(clause.cache[key].symbols for clause in alike), strict=True)
            stacks.append(replace(alike[0], alike=alike, symbols={c[0]: c for c in columns}))
    taken = {clause for stack in stacks for clause in stack.alike}
    return [*(clause for clause in clauses if clause not in taken), *stacks]


def _shape_of(clause: Clause, frame: Frame) -> _Shape | None:
    kb, symbols = frame.kb, dict[str, int]()

    def anonymous(node: ast.Tree) -> ast.Tree | None:
        if type(node) is ast.Atom and frame.can_stack(node.symbol):
            return ast.Atom(f"#{symbols.setdefault(node.symbol, len(symbols))}", node.arguments)
        return None

    if clause.targets is not None or clause.rows * LEAST_STACKED > MOST_GROUNDINGS:
        return None
    if not clause.is_plain(frame):
        return None
    formula = ast.rewrite(clause.formula, anonymous)
    if not symbols:
        return None
    columns = ((n, c.sort, *c.ids.tolist()) for n, c in clause.columns.items())
    forms = (frame.networks.forms[name] for name in symbols)
    shape = (formula, clause.statements[0].p, clause.is_mean, *frame.sampling[:2], *columns, *forms)
    shapes = frame.population.shapes
    if shape not in shapes:
        # What the closure settles of a predicate is looked up in a table of all its atoms.
        atoms = max(prod(map(len, kb.argument_sorts(name))) for name in symbols)
        most = MOST_GROUNDINGS // max(clause.rows * clause.groundings(frame), atoms // 16)
        shapes[shape] = len(shapes), most
    number, most = shapes[shape]
    return _Shape(number, tuple(symbols), most) if most >= LEAST_STACKED else None
