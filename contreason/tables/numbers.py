"""Cells as numbers. A column is never dropped or reread in silence."""

from __future__ import annotations

import math
import re
from weakref import WeakKeyDictionary

from contreason.diagnostics import InputError
from contreason.tables.table import Table, key

_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_DECIMAL_COMMA = re.compile(r"[+-]?(\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?([eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?(\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?")
_DECORATED = re.compile(r"[(+$€£¥'-]{0,3}\d[\d.,']*([eE][+-]?\d+)?[)%$€£¥-]{0,2}")
_DATE = re.compile(r"\d{1,2}\.\d{1,2}\.\d{2,4}|\d{4}\.\d{1,2}\.\d{1,2}")
# Not NFKC, which would read 10² as 102.
_TO_ASCII = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)} | {ord("−"): ord("-")}
_OR_LIST = (
    "or train without this column: list the others as features (a, b), or as a task's 'inputs'"
)
_WRITE_PLAINLY = "write decimals with a point, and no separators"
_MISSING = {"", "na", "n/a", "nan", "null", "none", "-", "?", "#n/a"}
_TRUTHS = {"true": 1.0, "false": 0.0}
_LARGEST_FEATURE = 1e30
_MARKS: WeakKeyDictionary[Table, set[str]] = WeakKeyDictionary()


def is_numeric(table: Table, column: int) -> bool:
    """Whether at least half of the filled cells look like numbers."""
    cells = [_tidy(cell) for cell in table.cells(column) if not is_missing(cell)]
    return bool(cells) and 2 * sum(map(_looks_like_a_number, cells)) >= len(cells)


def is_partly_numeric(table: Table, column: int) -> bool:
    """Of a text column: whether it looks like numbers with units, or with a word for a gap."""
    cells = table.cells(column)
    numbers = {cell for cell in cells if _looks_like_a_number(_tidy(cell))}
    has_units = 2 * sum(cell.lstrip("+-")[:1].isdigit() for cell in cells) > len(cells)
    return has_units or 2 * len(numbers) > len(set(cells))


def is_missing(cell: str) -> bool:
    return key(cell) in _MISSING


def read_numbers(table: Table, column: int) -> list[float | None]:
    """The column's values, with `None` for an empty cell."""
    cells = [_tidy(cell) for cell in table.cells(column)]
    decimal_comma = _has_decimal_commas(table, column, cells)
    values: list[float | None] = []
    for row, cell in enumerate(cells):
        if decimal_comma:
            cell = (
                cell.replace(".", "").replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else "!"
            )
        elif "," in cell and _GROUPED.fullmatch(cell):
            cell = cell.replace(",", "")
        if _PLAIN.fullmatch(cell) and math.isfinite(float(cell)):
            values.append(float(cell))
        elif is_missing(cells[row]) or key(cells[row]) in _TRUTHS:
            values.append(_TRUTHS.get(key(cells[row])))
        else:
            raise InputError(
                f"'{table.rows[row][column]}' in column '{table.header[column]}' is not a number"
                + (" with a decimal comma, like the others" if decimal_comma else ""),
                table.span(row, column),
                f"correct it, {_OR_LIST}",
            )
    return values


def read_feature(table: Table, column: int) -> list[float]:
    values = read_numbers(table, column)
    if None in values:
        raise InputError(
            f"the feature '{table.header[column]}' is missing in {values.count(None)} of its rows",
            table.span(values.index(None), column),
            f"fill them in, {_OR_LIST}",
        )
    numbers = [value for value in values if value is not None]
    if abs(extreme := max(numbers, key=abs, default=0)) > _LARGEST_FEATURE:
        span = table.span(numbers.index(extreme), column)
        raise InputError(f"a feature is at most {_LARGEST_FEATURE:g} in size", span)
    return numbers


def _looks_like_a_number(cell: str) -> bool:
    return not _DATE.fullmatch(cell) and bool(_PLAIN.fullmatch(cell) or _DECORATED.fullmatch(cell))


def _tidy(cell: str) -> str:
    if cell.isascii() and " " not in cell:
        return cell
    return re.sub(r"(?<=\d)\s(?=\d{3}\b)|\s(?=[%$€£¥])", "", cell.translate(_TO_ASCII))


def _has_decimal_commas(table: Table, column: int, cells: list[str]) -> bool:
    with_comma = [row for row, cell in enumerate(cells) if "," in cell]
    if not with_comma:
        return _has_thousands_points(table, column, cells)
    if not all(_GROUPED.fullmatch(cells[row]) for row in with_comma):
        return any(_DECIMAL_COMMA.fullmatch(cells[row]) for row in with_comma)
    if any(cell and not _DECIMAL_COMMA.fullmatch(cell) and not is_missing(cell) for cell in cells):
        return False
    if table.delimiter == ";":
        return True
    raise InputError(
        f"'{cells[with_comma[0]]}' in column '{table.header[column]}' may hold a decimal comma "
        "or a thousands separator",
        table.span(with_comma[0], column),
        _WRITE_PLAINLY,
    )


def _has_thousands_points(table: Table, column: int, cells: list[str]) -> bool:
    """1.604 is a whole number in a table whose other columns have decimal commas."""
    dotted = [row for row, cell in enumerate(cells) if "." in cell]
    if not dotted or not all(_DECIMAL_COMMA.fullmatch(cells[row]) for row in dotted):
        return False
    marks = _decimal_marks(table)
    if "," not in marks or (marks == {","} and table.delimiter == ";"):
        return "," in marks
    raise InputError(
        f"'{cells[dotted[0]]}' in column '{table.header[column]}' may hold a decimal point or, "
        "as another column has decimal commas, a thousands separator",
        table.span(dotted[0], column),
        _WRITE_PLAINLY,
    )


def _decimal_marks(table: Table) -> set[str]:
    """Those of the columns that can be read in only one way. Kept, as every column may ask."""
    if table not in _MARKS:
        marks = set()
        for column in range(len(table.header)):
            cells = [_tidy(cell) for cell in table.cells(column) if not is_missing(cell)]
            by_comma, by_point = (all(map(s.fullmatch, cells)) for s in (_DECIMAL_COMMA, _PLAIN))
            if by_point != by_comma:
                marks.add("," if by_comma else ".")
        _MARKS[table] = marks
    return _MARKS[table]
