"""What the data says of some rows, stored or new."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.crisp import Assignments, Crisp
from contreason.knowledge.definitions.program import cases_in
from contreason.knowledge.evidence import columns_in
from contreason.knowledge.relations import Ids
from contreason.knowledge.row_rules import ROW
from contreason.language import syntax as ast
from contreason.language.boolean import Truths
from contreason.language.evaluation import Leaf

_IDENTITY = "identity #"


class Rows(NamedTuple):
    """Some rows of one sort of `kb`.

    A new row that is a stored one again has that one's number in `identities`, so that what is
    known about it by name applies. Any other row has its own. `values` has each function's,
    as (rows, width), once they are worked out.
    """

    kb: KnowledgeBase
    ids: Ids
    identities: Ids
    values: Mapping[str, NDArray[np.float64]] = MappingProxyType({})

    @classmethod
    def stored(cls, kb: KnowledgeBase, ids: Sequence[int] | Ids) -> Rows:
        return cls(kb, np.asarray(ids, np.int64), np.asarray(ids, np.int64))

    @classmethod
    def all_of(cls, kb: KnowledgeBase, sort: str) -> Rows:
        return cls.stored(kb, range(len(kb.sorts[sort])))

    def part(self, chosen: slice | Ids | Truths) -> Rows:
        values = {name: some[chosen] for name, some in self.values.items()}
        return Rows(self.kb, self.ids[chosen], self.identities[chosen], values)


class _RowEvidence(Crisp):
    def crisp(self, leaf: Leaf, context: Assignments) -> Truths:
        if _IDENTITY not in context:  # Inside a derivation.
            return super().crisp(leaf, context)
        is_in_table = isinstance(leaf, ast.Atom) and is_read_from_cells(self.kb, leaf.symbol)
        by_name = {ROW.name: context[_IDENTITY]}
        return super().crisp(leaf, context if is_in_table or columns_in(leaf) else by_name)


def is_read_from_cells(kb: KnowledgeBase, predicate: str) -> bool:
    """Whether it rests on a row's cells, and on nothing that is known of the row by name."""
    if not kb.symbols[predicate].is_defined:
        return bool(kb.symbols[predicate].conditions)
    behind = [kb.symbols[name] for name in kb.program.behind([predicate])]
    stated = (s for s in behind if s.domains and s.fixed and not (s.is_defined or s.conditions))
    by_name = any(stated) or any(
        kb.program.facts.get(s.name) and any(of.is_observed for of in kb.argument_sorts(s.name))
        for s in behind
    )
    tests = cases_in(kb.program.goals_behind(predicate))
    return not by_name and (
        any(s.conditions for s in behind) or any(any(columns_in(t)) for t in tests)
    )


def truths_on(rows: Rows, tests: Sequence[ast.Formula]) -> Truths:
    """Of crisp formulas about `ROW`: a row for each row, and a column for each formula."""
    values = {f"#{name}": some[:, 0] for name, some in rows.values.items()}
    evidence = _RowEvidence(rows.kb)
    context = {**values, ROW.name: rows.ids, _IDENTITY: rows.identities}
    truths = np.empty((len(rows.ids), len(tests)), bool)
    for column, test in enumerate(tests):
        truths[:, column] = evidence.evaluate(test, context)
    return truths


def distinct_rows(table: NDArray[np.generic]) -> tuple[Ids, Ids]:
    """The first row of each kind, and the number of each row's kind."""
    if not table.shape[1]:
        return np.arange(min(1, len(table))), np.zeros(len(table), np.int64)
    # As one value a row, which sorts many times faster than `axis=0`.
    whole = np.ascontiguousarray(table).view(np.dtype((np.void, table.itemsize * table.shape[1])))
    _, first, kinds = np.unique(whole.ravel(), return_index=True, return_inverse=True)
    return first, kinds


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
