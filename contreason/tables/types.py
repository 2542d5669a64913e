"""The type of a column, and its cells as values of that type."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from contreason.tables.dates import is_day_first, looks_like_a_date, read_dates
from contreason.tables.numbers import is_gap, is_numeric, looks_like_a_number, read_numbers
from contreason.tables.table import ColumnType, Mask, Table, key

TRUTHS = dict.fromkeys(("1", "true", "yes", "y", "t"), True)
TRUTHS |= dict.fromkeys(("0", "false", "no", "n", "f"), False)

_MISSING = {"", "?", "na", "n/a", "nan", "null", "#n/a"}
_MOST_GRADES = 20


def is_missing(cell: str) -> bool:
    """Unlike a gap among numbers, `-` and `none` are categories like any other."""
    return len(cell) < 5 and cell.lower() in _MISSING


def category(cell: str) -> str:
    """What cells must share to be one category. A spreadsheet may write 2 as 2.0."""
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", key(cell).replace("−", "-"))


def type_of(table: Table, column: int) -> ColumnType:
    if column in table.types:
        return table.types[column]
    if column not in table.inferred:
        table.inferred[column] = _inferred_type(table, column)
    return table.inferred[column]


def _inferred_type(table: Table, column: int) -> ColumnType:
    cells = table.columns[column]
    filled = [text for text in cells.texts if not is_gap(text)]
    if is_numeric(table, column):
        # Grades such as 2, 4 and "more" recur, and codes abound, where a mistyped number is rare.
        words = [text for text in filled if not looks_like_a_number(text)]
        uses = cells.map(set(words).__contains__, bool).sum() if words else 0
        are_grades = len(filled) <= _MOST_GRADES and uses >= 2 * len(words) > 0
        are_codes = len(words) > _MOST_GRADES
        return "category" if (are_grades or are_codes) and uses >= len(table) / 20 else "number"
    if all(map(is_missing, cells.texts)):
        return "number"
    return "date" if 2 * sum(map(looks_like_a_date, filled)) > len(filled) else "category"


def is_free_text(table: Table, column: int) -> bool:
    """Of a category: whether it differs in nearly every row, as names and remarks do."""
    filled = (~table.columns[column].map(is_missing, bool)).sum()
    distinct = sum(not is_missing(text) for text in table.columns[column].texts)
    return bool(filled >= 10 and distinct > 0.9 * filled)


def filled_cells(table: Table, column: int) -> Mask:
    lacks = is_gap if type_of(table, column) == "number" else is_missing
    return ~table.columns[column].map(lacks, bool)


def is_yes_or_no(table: Table, column: int) -> bool:
    return all(category(text) in TRUTHS or is_missing(text) for text in table.columns[column].texts)


def categories(table: Table, column: int, known: Iterable[str]) -> NDArray[Any]:
    """Where the `known` ones are a yes and a no, any other spelling of those is one of them."""
    levels = sorted(level for level in set(known) if not is_missing(level))
    by_truth = {TRUTHS.get(level): level for level in levels}
    alike = {t: by_truth.get(truth, t) for t, truth in TRUTHS.items() if t not in levels}
    alike = {} if None in by_truth else alike
    return table.columns[column].map(lambda cell: alike.get(name := category(cell), name))


def read_values(
    table: Table, column: int, column_type: ColumnType, earlier: Table | None = None
) -> tuple[NDArray[Any], Mask]:
    """Numbers, days or categories, and where they are missing.

    An `earlier` table with the same column settles what this one leaves open.
    """
    cells = table.columns[column]
    model = None if earlier is None else earlier.find(table.header[column])
    if column_type == "category":
        known = () if earlier in (None, table) or model is None else earlier.columns[model].texts
        return categories(table, column, map(category, known)), cells.map(is_missing, bool)
    if column_type == "truth":
        values = cells.map(lambda cell: TRUTHS.get(category(cell), np.nan), float)
    elif column_type == "number":
        values = read_numbers(table, column)
    else:
        order = None if earlier is None or model is None else is_day_first(earlier, model)
        values = read_dates(table, column, order)
    return values, np.isnan(values)


def read_once(
    table: Table, column: int, column_type: ColumnType, earlier: Table
) -> tuple[NDArray[Any], Mask]:
    """As `read_values`, but kept, so that a few new rows do not cost as much as all stored ones."""
    if (asked := (column, column_type, None if earlier is table else earlier)) not in table.read:
        table.read[asked] = read_values(table, column, column_type, earlier)
    return table.read[asked]
