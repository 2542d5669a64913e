"""Comparisons of columns: their truth on rows, and which of them can hold together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from contreason.language import syntax as ast
from contreason.language.evaluation import COMPARISONS
from contreason.tables.dates import day_of
from contreason.tables.table import Mask
from contreason.tables.types import TRUTHS, category, is_missing


def columns_in(tree: ast.Tree) -> list[ast.Column]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.Column)]


def as_cell(value: ast.Value, column: ast.Column) -> Any:
    """A value in a formula, in the form in which that column's cells are read."""
    if column.type == "category":
        return category(str(value.value))
    if column.type == "truth":
        return TRUTHS[category(str(value.value))]
    return day_of(value.value) if isinstance(value.value, str) else value.value


def asks_for_missing_text(comparison: ast.Comparison) -> bool:
    """`note(x) = "NA"` finds that text, although the cell counts as missing."""
    texts = (
        side.value for side in (comparison.left, comparison.right) if isinstance(side, ast.Value)
    )
    return comparison.operator == "=" and any(isinstance(t, str) and is_missing(t) for t in texts)


def tested_column(leaf: ast.Tree) -> ast.Column | None:
    """The column of a leaf that only compares it with a value, or asks if it is missing."""
    match leaf:
        case ast.Missing(column) | ast.Comparison(_, ast.Column() as column, ast.Value()):
            return column
    return None


def joint_truths(tests: Sequence[ast.Missing | ast.Comparison]) -> Mask:
    """A row for each way in which tests of one column, read as one type, can turn out."""
    comparisons = [test for test in tests if isinstance(test, ast.Comparison)]
    cells = {test: as_cell(test.right, test.left) for test in comparisons}  # type: ignore[arg-type]
    if any(isinstance(cell, str) for cell in cells.values()):
        probes = np.array([*cells.values(), "\0 another", "?", ""], object)
        missing = np.array([is_missing(probe) for probe in probes])
    else:
        points = np.array([0, *cells.values()], float)
        around = (np.nextafter(points, side) for side in (-np.inf, np.inf))
        missing = np.isnan(probes := np.concatenate([points, *around, [np.nan]]))
    truths = [
        COMPARISONS[test.operator](probes, cells[test]) & (~missing | asks_for_missing_text(test))
        if isinstance(test, ast.Comparison)
        else missing
        for test in tests
    ]
    return np.unique(np.array(truths, bool).T, axis=0)
