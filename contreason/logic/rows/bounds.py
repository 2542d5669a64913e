"""Moves a row's function values as little as it takes to obey the strict rules about that row.

A rule's truth changes only where two sides of a comparison meet. So the candidates for a value are
the roots of those comparisons, and each candidate is tested against the rules themselves.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.relations import Ids
from contreason.knowledge.row_rules import RowRule, as_bounds
from contreason.knowledge.shapes import Shape, is_defeasible
from contreason.language import syntax as ast
from contreason.language.boolean import Truths
from contreason.logic.rows.evidence import Rows, as_evidence, functions_in, truths_on
from contreason.logic.rows.roots import Numbers, turning_points

Further = Callable[[Ids, Rows], Numbers]
"""For rows at these places, with other values: what the rules that also read predicates cost."""

_BEAM, _ROWS_AT_ONCE = 12, 4096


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
        self.functions = _functions_of(self.rules)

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
        is_broken = np.isinf(costs)
        return self.broken(rows, alone).sum(1) + is_broken, np.where(is_broken, 0, costs)

    def _searched(
        self, start: Rows, places: Ids, scales: Mapping[str, float], further: Further | None
    ) -> Moved:
        """A beam search, in which a step moves one function to one of its candidates."""
        named = set(start.identities.tolist())
        rules, alone = (
            [rule for rule in some if rule.row is None or rule.row in named]
            for some in (self.rules if further else self.alone, self.alone)
        )
        if not (names := _functions_of(rules)):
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
                for chosen, candidates in turning_points(rows, rules, name, scales[name]):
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


def _functions_of(rules: Iterable[RowRule]) -> list[str]:
    return list(dict.fromkeys(name for rule in rules for name in functions_in(rule.shape.body)))
