"""The rows of a table that a `where` condition picks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from contreason.diagnostics import Diagnostic, InputError, listing, suggest, warning
from contreason.language import syntax as ast
from contreason.language.boolean import BooleanEvaluator
from contreason.language.evaluation import COMPARISONS
from contreason.language.printer import show_name
from contreason.tables.dates import day_of, read_dates
from contreason.tables.numbers import read_numbers
from contreason.tables.table import Mask, Table, key
from contreason.tables.types import TRUTHS, category, type_of


def columns_read(condition: ast.Formula) -> set[str]:
    return {key(name.text) for name, _ in comparisons_in(condition)}


class Where(BooleanEvaluator[Table]):
    """Evaluates a condition on all of a table's rows. A bare name in it is a column."""

    def crisp(self, leaf: ast.Formula, context: Table) -> Mask:
        match leaf:
            case ast.Truth(value):
                return np.full(len(context), value)
            case ast.Atom(name, ()):
                return yes_or_no(context, context.column(name, leaf.span))
            case ast.Comparison(sign, ast.Name(name) as left, ast.Name(value) | ast.Value(value)):
                return _compare(context, context.column(name, left.span), sign, value, leaf)
        raise InputError(
            "a 'where' compares columns with values, joined by 'and', 'or' and 'not'",
            leaf.span,
            'name each column without (X), for example: where kind = "penguin" and mass > 3',
        )

    def quantified(self, formula: ast.Quantified, context: Table) -> Mask:
        return self.crisp(formula, context)


def yes_or_no(table: Table, column: int) -> Mask:
    """An empty cell is a no."""
    cells, title = table.columns[column], table.header[column]
    if (wrong := cells.map(lambda cell: cell and category(cell) not in TRUTHS, bool)).any():
        message = f"column '{title}' must hold 1 or 0, true or false, yes or no"
        row = int(wrong.argmax())
        hint = f'or compare it: {show_name(title)} = "{table.row(row)[column]}"'
        raise InputError(message, table.span(row, column), hint)
    return cells.map(lambda cell: TRUTHS.get(category(cell), False), bool)


def doubts(
    tables_with: Callable[[str], Sequence[Table]], condition: ast.Formula
) -> Iterator[Diagnostic]:
    """Warns of text that no row has, and of empty cells: either picks other rows than meant."""
    values: dict[str, list[ast.Term]] = {}
    for name, value in comparisons_in(condition):
        if value is not None:
            values.setdefault(name.text, []).append(value)
    ordered = (n for n in ast.walk(condition) if isinstance(n, ast.Comparison))
    bounds = [test.right for test in ordered if test.operator not in ("=", "!=")]
    for title, wanted in values.items():
        columns = [(table, table.column(title, condition.span)) for table in tables_with(title)]
        texts = [value for value in wanted if isinstance(value, ast.Name) and value not in bounds]
        if texts:
            cells = sorted({cell for table, column in columns for cell in table.cells(column)})
            keys = set(map(key, cells))
            for text in (text for text in texts if key(text.text) not in keys):
                message = f"no row's '{title}' is '{text.text}'"
                hint = suggest(text.text, cells) or f"its values are {listing(cells)}"
                yield warning(message, text.span or condition.span, hint)
        if any(not text.text for text in texts):
            continue  # The condition asks for the empty cells.
        for table, column in columns:
            if empty := [row for row, cell in enumerate(table.cells(column)) if not cell]:
                message = f"'{title}' is empty in {len(empty)} of its rows, which match no value"
                message += f": {table.places(empty)}"
                hint = "fill them in; to score rows of unknown kind, use 'predict'"
                yield warning(message, table.span(empty[0], column), hint)


def comparisons_in(condition: ast.Formula) -> list[tuple[ast.Name, ast.Term | None]]:
    tests: list[tuple[ast.Name, ast.Term | None]] = []
    for node in ast.walk(condition):
        if isinstance(node, ast.Atom) and not node.arguments:
            tests.append((ast.Name(node.symbol), None))
        elif isinstance(node, ast.Comparison) and isinstance(node.left, ast.Name):
            tests.append((node.left, node.right))
    return tests


def _compare(table: Table, column: int, sign: str, value: float | str, at: ast.Node) -> Mask:
    compare = COMPARISONS[sign]
    ordering = sign not in ("=", "!=")
    if isinstance(value, str):
        if ordering:
            if np.isnan(day_of(value)):
                hint = 'or a date, as "2024-01-31"'
                raise InputError(f"'{sign}' needs a number on its right", at.span, hint)
            return np.asarray(compare(read_dates(table, column), day_of(value)))
        if len(value) > 2 and value[0] == value[-1] == "'":
            raise InputError("text goes in double quotes", at.span, f'write "{value[1:-1]}"')
    elif ordering and type_of(table, column) == "date":
        hint = 'write a date in double quotes, as "2024-01-31"'
        raise InputError(f"'{value}' is not a date", at.span, hint)
    elif ordering or type_of(table, column) == "number":
        return np.asarray(compare(read_numbers(table, column), value))
    return table.columns[column].map(lambda cell: compare(key(cell), key(str(value))), bool)
