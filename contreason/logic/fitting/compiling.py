"""Cases to decision diagrams.

Each column gets a variable, which stands in for its atom wherever another atom reads it. A column
without gaps then cuts the program into independent parts, and each part is compiled once for all
cases. One that is too large for that is compiled case by case, where every cell cuts it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from math import inf, log
from typing import NamedTuple

import numpy as np

from contreason.logic.compilation.compiler import compile_diagram
from contreason.logic.compilation.diagrams import Diagram
from contreason.logic.compilation.layout import with_frontier
from contreason.logic.defaults.kept import kept_diagram
from contreason.logic.fitting.cases import UNOBSERVED, Cells
from contreason.logic.fitting.choices import Choice
from contreason.logic.fitting.likelihood import Likelihood
from contreason.logic.fitting.stacks import Ints, Use
from contreason.logic.grounding.components import connected, split
from contreason.logic.grounding.propositions import FALSE, TRUE, Constraint, Propositions
from contreason.logic.limits import BudgetError, Limits
from contreason.logic.rows.evidence import distinct_rows
from contreason.logic.theory import Theory

_SHARED_NODES, _SHARED_SECONDS = 100_000, 3
"""Past these, it is quicker to compile case by case."""
_NARROW = 16
"""With fewer nodes a level, no other order is tried."""


@dataclass(frozen=True)
class Column:
    """The key of the variable that holds a column's cell."""

    number: int


class _Distinct(NamedTuple):
    """The different cases that some `columns` have, how often, and the first row with each."""

    columns: list[int]
    cells: Cells
    counts: Ints
    rows: Ints


class CaseCompiler:
    """Its `likelihood` is that of the cases given the evidence and the rules, as `ask` has it.

    Args:
        theory: Has observed its evidence.
        formulas: Those of the columns.
        cells: What the cases have in them.
        choices: What is learned.
    """

    def __init__(
        self, theory: Theory, formulas: Sequence[int], cells: Cells, choices: Sequence[Choice]
    ) -> None:
        self._theory, self._graph = theory, (graph := theory.graph)
        values, rules, self._ranks = theory.closure.unsettled()
        self._formulas = [graph.restrict(f, values) for f in (*formulas, *theory.observed)]
        self._variables = [graph.variable(Column(n)) for n in range(len(self._formulas))]
        self._column_of = {variable: n for n, variable in enumerate(self._variables)}
        self._outcomes = {choice.definition.name: choice.outcomes for choice in choices}
        # What has no bearing on the columns would cancel out.
        stated = [*(Constraint(formula, None) for formula in self._formulas), *rules]
        groups = connected(range(len(stated)), lambda n: graph.variables_in(stated[n].formula))
        kept = sorted(n for group in groups if group[0] < len(formulas) for n in group)
        rules = [stated[n] for n in kept if n >= len(self._formulas)]
        evidence = [n for n in kept if len(formulas) <= n < len(self._formulas)]
        self._open = {*graph.scope(c.formula for c in rules)} - {*theory.chances}
        """Variables without a chance, whose values the rules leave to share a probability."""
        self._uses: list[Use] = []
        self.likelihood = Likelihood(choices[-1].places.stop, theory.limits)
        given = np.full((len(cells), len(theory.observed)), 1, np.int8)
        self._add([*range(len(formulas)), *evidence], np.hstack([cells, given]), rules, 1)
        self._add(evidence, np.ones((1, len(self._formulas)), np.int8), rules, -len(cells))
        self.likelihood.add(self._uses)

    def _add(self, columns: list[int], cells: Cells, rules: list[Constraint], times: int) -> None:
        graph, is_full = self._graph, (cells != UNOBSERVED).all(0)
        flags = {n: graph.test(self._variables[n], 1) for n in columns}
        own = self._in_terms_of({n: flags[n] for n in sorted(flags, key=is_full.__getitem__)})
        columns = sorted(columns, key=lambda n: abs(self._formulas[n]))
        items: list[tuple[int | None, Constraint]] = [(None, rule) for rule in rules]
        items += [(n, Constraint(graph.iff(own[n], flags[n]), None)) for n in columns]
        full = {self._variables[n] for n in columns if is_full[n]}
        for part in connected(items, lambda item: {*graph.variables_in(item[1].formula)} - full):
            defined = {self._variables[n]: own[n] for n, _ in part if n is not None}
            constraints = [constraint for _, constraint in part]
            scope = graph.scope(constraint.formula for constraint in constraints)
            read = [self._column_of[v] for v in scope if v in self._column_of]
            cases = _distinct(read, cells, times)
            if not self._add_shared(constraints, defined, cases):
                self._add_each([c for n, c in part if n is None], defined, cases)

    def _add_shared(
        self, constraints: list[Constraint], defined: Mapping[int, int], cases: _Distinct
    ) -> bool:
        graph, limits = self._graph, self._theory.limits
        orders = self._orders(constraints, defined)
        if not self._open.isdisjoint(order := orders[0]):
            shared = self._open.union(defined)
            random = {variable for variable in order if variable not in shared}
            order, diagram, frontier = with_frontier(graph, constraints, order, random, limits)
            ranks = {level: self._ranks[v] for level, v in enumerate(order) if v in self._ranks}
            self._use(kept_diagram(diagram, frontier, ranks), order, cases, frontier)
            return True
        if best := self._smallest(constraints, orders):
            self._use(best[1], orders[best[0]], cases)
        return best is not None

    def _smallest(
        self, constraints: Sequence[Constraint], orders: Sequence[list[int]]
    ) -> tuple[int, Diagram] | None:
        """The order that gives the smallest diagram, if any gives a small one."""
        limits, best = self._theory.limits, None
        nodes, seconds = min(limits.nodes, _SHARED_NODES), min(limits.seconds, _SHARED_SECONDS)
        for number, order in enumerate(orders):
            with suppress(BudgetError):
                budget = replace(limits, nodes=nodes, seconds=seconds)
                best = number, _compiled(self._graph, constraints, order, budget)
                if (nodes := sum(map(len, best[1].levels)) - 1) < _NARROW * len(order):
                    break
        return best

    def _add_each(
        self, rules: list[Constraint], defined: Mapping[int, int], cases: _Distinct
    ) -> None:
        graph, found = self._graph, dict[tuple[Constraint, ...], list[int]]()
        for case, cells in enumerate(cases.cells.tolist()):
            pairs = zip(cases.columns, cells, strict=True)
            seen = {n: TRUE if cell else FALSE for n, cell in pairs if cell != UNOBSERVED}
            own = self._in_terms_of(seen)
            mine = (n for n in map(self._column_of.__getitem__, defined) if n in seen)
            held = (Constraint(own[n] * seen[n], None) for n in mine)
            constraints = dict.fromkeys(split(graph, [*held, *rules]))
            for part in connected([*constraints], lambda c: graph.variables_in(c.formula)):
                found.setdefault(tuple(part), []).append(case)
        largest = max(found, key=lambda p: len(graph.scope(c.formula for c in p)), default=())
        best = self._smallest(largest, self._orders(largest, {})) if largest[1:] else None
        for constraints_of, some in found.items():
            if constraints_of[0].formula == FALSE:
                self.likelihood.impossible += cases.rows[some].tolist()
                continue
            order = self._orders(constraints_of, {})[best[0] if best else 0]
            diagram = _compiled(graph, constraints_of, order, self._theory.limits)
            count, row = cases.counts[some].sum(keepdims=True), cases.rows[some].min(keepdims=True)
            self._use(diagram, order, _Distinct([], cases.cells[:1, :0], count, row))

    def _in_terms_of(self, stand_ins: Mapping[int, int]) -> dict[int, int]:
        """These columns' formulas, with a stand-in wherever one of them is a part of another."""
        graph, formulas = self._graph, {n: self._formulas[n] for n in stand_ins}
        read = {abs(f): stand_ins[n] if f > 0 else -stand_ins[n] for n, f in formulas.items()}
        own = {TRUE: TRUE}
        for node in sorted(graph.reachable(formulas.values())):
            parts = (read[p] if p > 0 else -read[-p] for p in graph.parts.get(node, ()))
            own[node] = graph.all_of(parts) if node in graph.parts else node
            read.setdefault(node, own[node])
        return {n: own[f] if f > 0 else -own[-f] for n, f in formulas.items()}

    def _orders(
        self, constraints: Sequence[Constraint], defined: Mapping[int, int]
    ) -> list[list[int]]:
        """Along the program's graph, and as the formulas read.

        A cell stands right after what decides it, or earlier if a draw needs it.
        """
        graph = self._graph
        scope = graph.scope(constraint.formula for constraint in constraints)
        draws = [variable for variable in scope if variable not in self._column_of]
        places: dict[int, float] = {v: n for n, v in enumerate(graph.locality.regrouped(draws))}
        for formula in defined.values():
            following = inf
            for variable in reversed(graph.variables_in(formula)):
                if variable in self._column_of:
                    places[variable] = min(places.get(variable, inf), following - 0.5)
                else:
                    following = places[variable]
        for variable, formula in defined.items():
            decided = max(map(places.__getitem__, graph.variables_in(formula)), default=0)
            places[variable] = min(places.pop(variable, inf), decided)
        read = (v for own, formula in defined.items() for v in (*graph.variables_in(formula), own))
        return [sorted(places, key=places.__getitem__), list(dict.fromkeys([*read, *scope]))]

    def _use(
        self, diagram: Diagram, order: Sequence[int], cases: _Distinct, frontier: int | None = None
    ) -> None:
        cells = np.full((len(cases.cells), len(order)), UNOBSERVED, np.int8)
        levels = {variable: level for level, variable in enumerate(order)}
        cells[:, [levels[self._variables[n]] for n in cases.columns]] = cases.cells
        random = [v not in self._column_of and v not in self._open for v in order]
        weights = [self._weights(v, is_random=r) for v, r in zip(order, random, strict=True)]
        self._uses.append(Use(diagram, weights, random, frontier, cells, cases.counts, cases.rows))

    def _weights(self, variable: int, *, is_random: bool) -> list[int]:
        """A variable that has neither a chance nor a rule is uniform."""
        size, formulas = self._graph.sizes[variable], self._theory.grounder.definitions
        chances = self._theory.chances.get(variable) or [1 / size if is_random else 1] * size
        places = [self.likelihood.constant(log(chance)) for chance in chances]
        if body := formulas.drawn.get(variable):
            learned = self._outcomes.get(body.clause.definition.name, {})
            return list(map(learned.get, formulas.outcomes[variable], places))
        return places


def _compiled(
    graph: Propositions, constraints: Sequence[Constraint], order: list[int], limits: Limits
) -> Diagram:
    """Where many columns share one cause, the lowest must be joined first, or each copies all."""
    levels = {variable: level for level, variable in enumerate(order)}
    lowest = {c: max(map(levels.__getitem__, graph.variables_in(c.formula))) for c in constraints}
    return compile_diagram(graph, sorted(lowest, key=lambda c: -lowest[c]), order, limits)


def _distinct(columns: list[int], cells: Cells, times: int) -> _Distinct:
    rows, kinds = distinct_rows(own := cells[:, columns])
    return _Distinct(columns, own[rows], np.bincount(kinds) * times, rows)
