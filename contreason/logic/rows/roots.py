"""The values of a function at which a comparison in a rule turns from true to false."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, product

import numpy as np
from numpy.typing import NDArray

from contreason.knowledge.crisp import Crisp
from contreason.knowledge.relations import Ids
from contreason.knowledge.row_rules import ROW, RowRule
from contreason.language import syntax as ast
from contreason.logic.rows.evidence import Rows, functions_in

Numbers = NDArray[np.float64]

_MOST_BRANCHES, _TRISECTIONS = 64, 80
_STEPS = 4.0 ** np.array([*range(-3, 8), *range(8, 120, 8)])
_MARGIN = 1e-9
"""How far inside a bound such as `>` a value is put, as a share of its size or its scale."""


def turning_points(
    rows: Rows, rules: list[RowRule], name: str, scale: float
) -> Iterator[tuple[Ids, Numbers]]:
    """Rows, each with a value of the function at which a comparison turns, or just beside that."""
    tests = {
        (gap, rule.row): None
        for rule in rules
        for node in ast.walk(rule.shape.body)
        if isinstance(node, ast.Comparison) and name in functions_in(node)
        for gap in islice(_branches(ast.Arithmetic("-", node.left, node.right)), _MOST_BRANCHES)
    }
    for gap, row in (test for test in tests if name in functions_in(test[0])):
        chosen = np.flatnonzero((rows.identities == row) | (row is None))
        for found, roots in _roots(rows.part(chosen), gap, name, scale):
            margin = _MARGIN * np.maximum(np.abs(roots), scale)
            yield from ((chosen[found], roots + side * margin) for side in (0, -1, 1))


def _branches(term: ast.Term) -> Iterator[ast.Term]:
    """What it comes to on each side of each `abs`, `min` and `max`."""
    if not functions_in(term) or isinstance(term, ast.Column):
        yield term
    elif isinstance(term, ast.Call) and term.function in ("min", "max"):
        yield from (branch for argument in term.arguments for branch in _branches(argument))
    elif isinstance(term, ast.Call):
        first, *others = term.arguments
        for branch in _branches(ast.Arithmetic("-", first, others[0]) if others else first):
            yield from (branch, ast.Arithmetic("*", ast.Value(-1), branch))
    elif isinstance(term, ast.Arithmetic):
        sides = (islice(_branches(side), _MOST_BRANCHES) for side in (term.left, term.right))
        yield from (replace(term, left=left, right=right) for left, right in product(*sides))
    else:
        yield term


def _roots(rows: Rows, gap: ast.Term, name: str, scale: float) -> Iterator[tuple[Ids, Numbers]]:
    """On each side of the current value, the first change of sign, narrowed down to one float."""
    crisp, current = Crisp(rows.kb), rows.values[name][:, 0]

    def at(chosen: Ids, values: Numbers) -> Numbers:
        others = {f"#{other}": some[chosen, 0] for other, some in rows.values.items()}
        context = {ROW.name: rows.ids[chosen], **others, f"#{name}": values}
        return np.broadcast_to(crisp.value(gap, context), values.shape)

    def signs(chosen: Ids, values: Numbers) -> Numbers:
        return np.nan_to_num(np.sign(at(chosen, values)), nan=2)

    everyone, unit = np.arange(len(current)), np.maximum(scale, 1e-6 * np.abs(current))
    own = signs(everyone, current)
    yield everyone[own == 0], current[own == 0]
    for side in (-1, 1):
        ladder = current + side * np.append(0, _STEPS)[:, None] * unit
        if _is_curved(gap):
            # The sign may change and change back between two rungs, so the nearest turn is a rung.
            rung = np.nan_to_num(own * at(everyone, ladder), nan=np.inf).argmin(0)
            rung = rung.clip(1, len(ladder) - 2)
            low, high = ladder[rung - 1, everyone], ladder[rung + 1, everyone]
            for _ in range(_TRISECTIONS):
                first, second = (2 * low + high) / 3, (low + 2 * high) / 3
                is_early = own * at(everyone, first) < own * at(everyone, second)
                low, high = np.where(is_early, low, first), np.where(is_early, second, high)
            ladder = side * np.sort(side * np.vstack([ladder, low]), 0)
        changes = signs(everyone, ladder) != own
        if not len(found := np.flatnonzero(changes.any(0) & (own != 0))):
            continue
        rung = changes[:, found].argmax(0)
        near, far = _ordered(ladder[rung - 1, found]), _ordered(ladder[rung, found])
        while (
            (middle := (near >> 1) + (far >> 1) + (near & far & 1)) != np.minimum(near, far)
        ).any():
            is_same = signs(found, _ordered(middle).view(np.float64)) == own[found]
            near, far = np.where(is_same, middle, near), np.where(is_same, far, middle)
        roots = _ordered(far).view(np.float64)
        yield found, np.where(np.abs(roots) < 1e-300, 0.0, roots)


def _is_curved(term: ast.Term) -> bool:
    operations = (node for node in ast.walk(term) if isinstance(node, ast.Arithmetic))
    return any(
        {"^": left or right, "*": left and right, "/": right}.get(node.operator)
        for node in operations
        for left, right in [(functions_in(node.left), functions_in(node.right))]
    )


def _ordered(floats: NDArray[np.generic]) -> Ids:
    """Floats as whole numbers in the same order, and back."""
    bits = np.ascontiguousarray(floats).view(np.int64)
    return np.where(bits < 0, np.iinfo(np.int64).min - bits, bits)
