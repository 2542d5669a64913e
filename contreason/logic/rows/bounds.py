"""Moves a row's function values as little as it takes to obey the strict rules about that row.

A rule's truth changes only where two sides of a comparison meet. So the candidates for a value are
the roots of those comparisons, and each candidate is tested against the rules themselves.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from contreason.diagnostics import Diagnostic, listing, warning
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.crisp import Crisp
from contreason.knowledge.relations import Ids
from contreason.knowledge.row_rules import ROW, RowRule, as_bounds
from contreason.knowledge.shapes import Shape, is_defeasible
from contreason.language import syntax as ast
from contreason.language.boolean import Truths
from contreason.logic.rows.evidence import Rows, truths_on
from contreason.tables.labels import UNKNOWN

Numbers = NDArray[np.float64]
Further = Callable[[Ids, Rows], Numbers]
"""For rows at these places, with other values: what the rules that also read predicates cost."""

_BEAM, _ROWS_AT_ONCE, _MOST_BRANCHES = 12, 4096, 64
_STEPS = 4.0 ** np.array([*range(-3, 8), *range(8, 120, 8)])
_TRISECTIONS = 80
_MARGIN = 1e-9
"""How far inside a bound such as `>` a value is put, as a share of its size or its scale."""


def as_evidence(formula: ast.Formula, kb: KnowledgeBase) -> ast.Formula:
    """With each function read as a column of the row, and so each comparison true or false."""

    def change(node: ast.Tree) -> ast.Tree | None:
        if isinstance(node, ast.SmoothComparison):
            left, right = (ast.rewrite(side, change) for side in (node.left, node.right))
            return ast.Comparison("~=" if node.operator == "=" else node.operator, left, right)
        if isinstance(node, ast.Apply) and kb.symbols[node.symbol].is_real:
            sort = kb.argument_sorts(node.symbol)[0].name
            return ast.FunctionValue(node.symbol, (node.arguments[0],), sort, "number")
        return None

    return ast.rewrite(formula, change)


def functions_in(tree: ast.Tree) -> list[str]:
    return list(dict.fromkeys(n.name for n in ast.walk(tree) if isinstance(n, ast.FunctionValue)))


class Moved(NamedTuple):
    """`rows` have the values chosen. `clashes` has the rules of each row that no values suit."""

    rows: Rows
    clashes: dict[int, list[RowRule]]


class Bounds:
    """The strict rules among `statements` that compare the functions of one row of `sort`.

    `rules` read the functions as columns. The `alone` among them read nothing else that is learned.
    """

    def __init__(self, kb: KnowledgeBase, sort: str, statements: Iterable[ast.Statement]) -> None:
        found = (
            as_bounds(kb, statement) for statement in statements if not is_defeasible(statement)
        )
        self.rules = [
            rule._replace(shape=Shape((), *(as_evidence(f, kb) for f in rule.shape[1:])))
            for some in found
            if not isinstance(some, str)
            for rule in some
            if rule.sort == sort
        ]
        self.rules = [rule for rule in self.rules if functions_in(rule.shape.body)]
        self.alone = [rule for rule in self.rules if kb.is_crisp(rule.shape.body)]
        self.functions = list(
            dict.fromkeys(n for r in self.rules for n in functions_in(r.shape.body))
        )

    def broken(self, rows: Rows, rules: list[RowRule] | None = None) -> Truths:
        """For each row, and each rule that stands `alone`."""
        rules = self.alone if rules is None else rules
        broken = np.zeros((len(rows.ids), len(rules)), bool)
        for place, rule in enumerate(rules):
            chosen = slice(None) if rule.row is None else rows.identities == rule.row
            if len((some := rows.part(chosen)).ids):
                broken[chosen, place] = ~truths_on(some, [rule.shape.body])[:, 0]
        return broken

    def nearest(
        self, rows: Rows, scales: Mapping[str, float], further: Further | None = None
    ) -> Moved:
        """The values of least cost that break no rule. Without `further`, only those `alone` count.

        Args:
            rows: With the networks' values.
            scales: For each function, the move that costs a half: the cost is its square.
            further: 0 for a row that has no reason to move, and infinite where a rule is broken.
        """
        everyone = np.arange(len(rows.ids))
        faults, costs = self._judged(rows, everyone, self.alone, further)
        values = {name: some.copy() for name, some in rows.values.items()}
        clashes: dict[int, list[RowRule]] = {}
        doubtful = np.flatnonzero((faults > 0) | (costs > 0))
        for start in range(0, len(doubtful), _ROWS_AT_ONCE):
            places = doubtful[start : start + _ROWS_AT_ONCE]
            found = self._searched(rows.part(places), places, scales, further)
            clashes |= {int(places[row]): rules for row, rules in found.clashes.items()}
            for name in self.functions:
                values[name][places] = found.rows.values[name]
        return Moved(rows._replace(values=values), clashes)

    def _judged(
        self, rows: Rows, places: Ids, alone: list[RowRule], further: Further | None
    ) -> tuple[Ids, Numbers]:
        costs = further(places, rows) if further else np.zeros(len(places))
        return self.broken(rows, alone).sum(1) + np.isinf(costs), np.where(
            np.isinf(costs), 0, costs
        )

    def _searched(
        self, start: Rows, places: Ids, scales: Mapping[str, float], further: Further | None
    ) -> Moved:
        """A beam search, in which a step moves one function to one of its candidates."""
        named = set(start.identities.tolist())
        rules, alone = (
            [rule for rule in some if rule.row is None or rule.row in named]
            for some in (self.rules if further else self.alone, self.alone)
        )
        names = list(dict.fromkeys(n for rule in rules for n in functions_in(rule.shape.body)))
        if not names:
            return Moved(start, {})
        first = np.column_stack([start.values[name] for name in names])

        def rows_of(owners: Ids, states: Numbers) -> Rows:
            some = start.part(owners)
            return some._replace(
                values={**some.values, **dict(zip(names, states.T[..., None], strict=True))}
            )

        owners, states = np.arange(len(first)), first
        for _ in range(1 if len(names) == 1 else 2 * len(names)):
            rows, grown = rows_of(owners, states), [(owners, states)]
            for column, name in enumerate(names):
                for chosen, candidates in _candidates(rows, rules, name, scales[name]):
                    grown.append((owners[chosen], states[chosen]))
                    grown[-1][1][:, column] = candidates
            joined = np.column_stack([np.concatenate(part) for part in zip(*grown, strict=True)])
            distinct = np.unique(joined, axis=0)
            owners, states = distinct[:, 0].astype(np.int64), distinct[:, 1:]
            faults, costs = self._judged(rows_of(owners, states), places[owners], alone, further)
            costs += np.square((states - first[owners]) / [scales[n] for n in names]).sum(1) / 2
            # From far away, a bound and a value just inside it cost the same. Take the rounder.
            bits = states.sum(1).view(np.int64)
            order = np.lexsort((-(bits & -bits), costs, faults, owners))
            ranks = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
            kept = order[ranks < _BEAM * len(names)]
            owners, states, faults = owners[kept], states[kept], faults[kept]
        best = np.searchsorted(owners, np.arange(len(first)))
        clashes: dict[int, list[RowRule]] = {}
        if faults[best].any():
            broken = self.broken(rows_of(owners, states), alone)
            blamed = np.zeros((len(first), len(alone)), bool)
            np.logical_or.at(blamed, owners, broken & (faults == faults[best][owners])[:, None])
            mixed = [rule for rule in rules if rule not in alone]
            for row in np.flatnonzero(faults[best]).tolist():
                clashes[row] = [alone[place] for place in np.flatnonzero(blamed[row])]
                is_tied = (~broken[(owners == row) & (faults == faults[best[row]])].any(1)).any()
                clashes[row] += mixed if is_tied else []
        return Moved(rows_of(np.arange(len(first)), states[best]), clashes)


def _candidates(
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
        context = {
            ROW.name: rows.ids[chosen],
            **{f"#{n}": v[chosen, 0] for n, v in rows.values.items()},
        }
        return np.broadcast_to(crisp.value(gap, context | {f"#{name}": values}), values.shape)

    def signs(chosen: Ids, values: Numbers) -> Numbers:
        return np.nan_to_num(np.sign(at(chosen, values)), nan=2)

    everyone = np.arange(len(current))
    own = signs(everyone, current)
    yield everyone[own == 0], current[own == 0]
    for side in (-1, 1):
        ladder = current + side * np.append(0, _STEPS)[:, None] * np.maximum(
            scale, 1e-6 * np.abs(current)
        )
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


def bounds_on(kb: KnowledgeBase, name: str, statements: Iterable[ast.Statement]) -> Bounds:
    """Those that read this function, and nothing else that is learned."""
    own = (r for r in statements if {a.symbol for a in kb.learned_atoms(r.formula)} == {name})
    return Bounds(kb, kb.argument_sorts(name)[0].name, own)


def labels_within_bounds(
    kb: KnowledgeBase, name: str, statements: Iterable[ast.Statement]
) -> Numbers:
    """A function's labels. One that breaks a rule about that function alone moves to its bound."""
    symbol = kb.symbols[name]
    targets = np.array(symbol.targets)
    if (bounds := bounds_on(kb, name, statements)).rules:
        ids = np.flatnonzero(np.asarray(symbol.labels) != UNKNOWN)
        rows = Rows.stored(kb, ids)._replace(values={name: targets[ids]})
        moved, clashes = bounds.nearest(rows, {name: float(targets[ids].std()) or 1.0})
        fits = ~np.isin(np.arange(len(ids)), list(clashes))
        targets[ids[fits]] = moved.values[name][fits]
    return targets


def overruled_labels(kb: KnowledgeBase) -> Iterator[Diagnostic]:
    for symbol in (symbol for symbol in kb.labelled if symbol.width == 1):
        gaps = np.abs(
            labels_within_bounds(kb, symbol.name, kb.trainable) - np.asarray(symbol.targets)
        )
        if rows := np.flatnonzero(gaps[:, 0] > 0).tolist():
            names = (kb.argument_sorts(symbol.name)[0].constant(row).name for row in rows)
            yield warning(
                f"'{symbol.name}' has {len(rows)} label{'s' * (len(rows) > 1)} that a strict rule "
                f"overrules: {listing(names, 3)}",
                symbol.span,
                "they count as the nearest value that it allows",
            )
