"""A condition on columns, over all the tables of a sort and their corrections."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from contreason.diagnostics import Diagnostic, counted, warning
from contreason.knowledge.sorts import Sort
from contreason.language import syntax as ast
from contreason.language.boolean import BooleanEvaluator
from contreason.language.printer import show, show_name
from contreason.tables.conditions import Where, comparisons_in, doubts
from contreason.tables.labels import labelled_cells
from contreason.tables.table import Mask, Table
from contreason.tables.types import filled_cells


class _Chosen(NamedTuple):
    sort: Sort
    rows: Mask


class _WhereInSort(BooleanEvaluator[_Chosen]):
    """Each comparison is read in the table that has its cell, which may differ by column."""

    def crisp(self, leaf: ast.Formula, context: _Chosen) -> Mask:
        sort, rows = context
        truths = np.zeros(len(sort), bool)
        if not (tests := comparisons_in(leaf)):
            return truths | Where().crisp(leaf, sort.tables[0]).any()
        for table, ids in sort.cells(tests[0][0].text, rows):
            truths[ids] = Where().crisp(leaf, table)
        return truths

    def quantified(self, formula: ast.Quantified, context: _Chosen) -> Mask:
        return Where().quantified(formula, context.sort.tables[0])


class _AsInFormulas(_WhereInSort):
    """There, a comparison with a missing cell is false even with `!=`."""

    def crisp(self, leaf: ast.Formula, context: _Chosen) -> Mask:
        truths = super().crisp(leaf, context)
        for title in _unequal_tests(leaf):
            truths &= context.sort.read(title, filled_cells, False)
        return truths


def meeting(sort: Sort, condition: ast.Formula, rows: Mask) -> Mask:
    """Those of `rows` that meet the condition."""
    return _WhereInSort().evaluate(condition, _Chosen(sort, rows)) & rows


def having_columns(sort: Sort, condition: ast.Formula) -> Mask:
    """The rows that have every column of the condition. Some table must have each."""
    rows = np.ones(len(sort), bool)
    for name, _ in comparisons_in(condition):
        if sort.find(name.text) is None:
            sort.tables[0].column(name.text, name.span or condition.span)
        rows &= sort.has(name.text)
    return rows


def labelled_by(sort: Sort, condition: ast.Formula) -> Mask:
    """The rows in which no column of the condition is missing."""
    rows = having_columns(sort, condition)
    for name, _ in comparisons_in(condition):
        rows &= sort.read(name.text, lambda t, c: labelled_cells(t, c, condition), False)
    return rows


def doubts_about(sort: Sort, condition: ast.Formula, rows: Mask) -> Iterator[Diagnostic]:
    """A row that a formula would judge otherwise gets that warning, and not one for a gap."""
    others: dict[str, Mask] = {}
    if tests := _unequal_tests(condition):
        chosen = _Chosen(sort, rows)
        differs = rows & (
            meeting(sort, condition, rows) != _AsInFormulas().evaluate(condition, chosen)
        )
        for title, test in tests.items():
            gaps = differs & ~sort.read(title, filled_cells, False)
            others[title] = rows & ~gaps
            yield from (_met_by_gaps(test, title, table) for table, _ in sort.cells(title, gaps))
    yield from doubts(lambda t: [part for part, _ in sort.cells(t, others.get(t, rows))], condition)


def _unequal_tests(condition: ast.Formula) -> dict[str, ast.Comparison]:
    """For each column that it compares with `!=`, one such comparison."""
    tests = (n for n in ast.walk(condition) if isinstance(n, ast.Comparison) and n.operator == "!=")
    return {test.left.text: test for test in tests if isinstance(test.left, ast.Name)}


def _met_by_gaps(test: ast.Comparison, title: str, gaps: Table) -> Diagnostic:
    texts = dict.fromkeys(gaps.cells(gaps.column(title)))
    stricter = " and ".join([show(test), *(f'{show_name(title)} != "{text}"' for text in texts)])
    return warning(
        f"'{title}' is missing in {counted(len(gaps), 'row')}, of which {show(test)} is true here, "
        f"although it is false in a formula: {gaps.places(range(len(gaps)))}",
        test.span,
        f"to have it false here too, write: {stricter}",
    )
