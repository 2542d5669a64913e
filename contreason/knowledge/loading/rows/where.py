"""A condition on columns, over all the tables of a sort and their corrections."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from contreason.diagnostics import Diagnostic
from contreason.knowledge.sorts import Sort
from contreason.language import syntax as ast
from contreason.language.boolean import BooleanEvaluator
from contreason.tables.conditions import Where, comparisons_in, doubts
from contreason.tables.labels import labelled_cells
from contreason.tables.table import Mask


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
    return doubts(lambda title: [table for table, _ in sort.cells(title, rows)], condition)
