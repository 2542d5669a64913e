"""How often each rule applies to some rows, and how often their labels and decisions break it."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from contreason.knowledge.crisp import MAX_CASES, Assignments, Crisp, TooManyCasesError, at_most
from contreason.knowledge.relations import Ids
from contreason.knowledge.row_rules import ROW, RowRule, as_row_rules
from contreason.knowledge.shapes import Shape, conjuncts, is_ground, is_smooth, shape_of
from contreason.language import syntax as ast
from contreason.language.arithmetic import Operation, calculated
from contreason.language.boolean import BooleanEvaluator, Truths
from contreason.language.evaluation import COMPARISONS, Leaf
from contreason.logic.rows.bounds import Bounds
from contreason.logic.rows.evidence import Rows, functions_in, truths_on
from contreason.tables.labels import UNKNOWN, Positions

Assignment = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Compliance:
    """Counts of rows, or of tuples for a rule that links rows. A defeated default counts as broken.

    `guaranteed` is whether no decision can ever break it.
    """

    kind: str
    guaranteed: bool
    applies: int
    broken_by_labels: int
    broken_by_decisions: int


class _Assigned(BooleanEvaluator[Assignments]):
    """Classical truth under the learned symbols' `values`. Variables are places in `rows`."""

    def __init__(self, rows: Rows, values: Assignment) -> None:
        self._rows, self._values, self._data = rows, values, Crisp(rows.kb)

    def crisp(self, leaf: Leaf, context: Assignments) -> Truths:
        if self._rows.kb.is_crisp(leaf):
            if ROW.name in context:
                return truths_on(self._rows.part(np.asarray(context[ROW.name])), [leaf])[:, 0]
            return self._data.crisp(leaf, {v: self._rows.ids[at] for v, at in context.items()})
        if isinstance(leaf, ast.Atom):
            return np.asarray(self.positions(leaf, context) == 1)
        assert isinstance(leaf, ast.Comparison)
        sides = self._value(leaf.left, context), self._value(leaf.right, context)
        return np.asarray(COMPARISONS[leaf.operator](*sides), bool)

    def positions(self, use: ast.Atom | ast.Apply, context: Assignments) -> Positions:
        return np.asarray(self._values[use.symbol][context[use.arguments[0].name]])  # type: ignore[union-attr]

    def is_known(self, formula: ast.Formula, context: Assignments) -> Truths:
        atoms = self._rows.kb.learned_atoms(formula)
        known = [self.positions(atom, context) != UNKNOWN for atom in atoms]
        known += (
            ~np.isnan(self._rows.values[n][context[ROW.name], 0]) for n in functions_in(formula)
        )
        return np.asarray(np.all(known, 0))

    def _value(self, term: ast.Term, context: Assignments) -> Any:
        if isinstance(term, ast.Apply):
            choices = np.array(self._rows.kb.symbols[term.symbol].choices, object)
            return choices[self.positions(term, context)]
        if isinstance(term, Operation):
            return calculated(term, lambda part: self._value(part, context))
        return self._data.value(term, context)


def compliance(
    rows: Rows, sort: str, labels: Assignment, decisions: Assignment
) -> dict[str, Compliance]:
    """Of the rules whose learned symbols are all about these rows. Decisions stand in for the
    symbols that have no labels. The `rows` have the decided values of functions.
    """
    kb, found = rows.kb, {}
    labelled = rows._replace(values={n: labels.get(n, v) for n, v in rows.values.items()})
    by_labels = _Assigned(labelled, {**decisions, **labels})
    by_decisions, decided = _Assigned(rows, decisions), {*decisions, *rows.values}
    for rule in (rule for rule in kb.trainable if not rule.is_label and rule.probability is None):
        if not all(atom.symbol in decided for atom in kb.learned_atoms(rule.formula)):
            continue
        parts = Bounds(kb, sort, [rule]).rules or as_row_rules(kb, rule)
        cases = _tuples(rows, sort, rule) if isinstance(parts, str) else _row_cases(rows, parts)
        counts = np.zeros(3, int)
        for shape, context in cases:
            read = [*functions_in(shape.body), *(a.symbol for a in kb.learned_atoms(shape.body))]
            has_labels = any(name in labels for name in read)
            known = by_labels.is_known(shape.condition, context)
            applies = np.where(
                known, *(e.evaluate(shape.condition, context) for e in (by_labels, by_decisions))
            )
            broken = (
                ~e.evaluate(shape.body, context) & e.is_known(shape.body, context)
                for e in (by_labels, by_decisions)
            )
            size = len(next(iter(context.values())))
            counts += [
                np.broadcast_to(some, size).sum()
                for some in (applies, next(broken) & has_labels, next(broken))
            ]
        if cases:
            is_guaranteed = rule.kind in ("rule", "fact") and not isinstance(parts, str)
            found[rule.name] = Compliance(rule.kind, is_guaranteed, *counts.tolist())
    return found


def _row_cases(rows: Rows, parts: list[RowRule]) -> list[tuple[Shape, dict[str, Ids]]]:
    everyone = np.arange(len(rows.ids))
    return [
        (
            part.shape,
            {ROW.name: everyone if part.row is None else everyone[rows.identities == part.row]},
        )
        for part in parts
    ]


def _tuples(rows: Rows, sort: str, rule: ast.Statement) -> list[tuple[Shape, dict[str, Ids]]]:
    """Of a `forall` over these rows with no other quantifier, if they can be listed."""
    kb, shape = rows.kb, shape_of(rule.formula)
    names = [binding.name for binding in shape.bindings if kb.domain_of(binding).sort == sort]
    arguments = {term for atom in kb.learned_atoms(shape.body) for term in atom.arguments}
    is_flat = is_ground(shape.body) and not is_smooth(shape.body)
    if is_flat and len(names) == len(shape.bindings) and arguments <= set(map(ast.Variable, names)):
        guard = ast.conjunction(*filter(kb.is_crisp, conjuncts(shape.condition)))
        present = {sort: np.isin(np.arange(len(kb.sorts[sort])), rows.ids)}
        with suppress(TooManyCasesError):
            plan = Crisp(kb, at_most(MAX_CASES), present).plan(shape.bindings, guard)
            joined = plan.join({}, 1).rows
            return [(shape, {name: np.searchsorted(rows.ids, joined[name]) for name in names})]
    return []
