"""The labels that a table's columns give a predicate, a concept or a function."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from contreason.diagnostics import Faults, InputError, listing, suggest
from contreason.language import syntax as ast
from contreason.language.printer import show_name
from contreason.tables.conditions import Where, comparisons_in
from contreason.tables.numbers import is_gap, middle, read_numbers
from contreason.tables.table import Mask, Table, key
from contreason.tables.types import (
    TRUTHS,
    category,
    filled_cells,
    is_free_text,
    is_missing,
    type_of,
)

UNKNOWN = -1
"""In place of the position of a value, where a row does not give one."""

Positions = NDArray[np.int64]
_MOST_NUMBERED_CLASSES = 100
_LARGEST = 1e30


def agreement(labels: Positions, values: Positions) -> float | None:
    """The share of the known labels that the values match, or `None` if there are none."""
    known = labels != UNKNOWN
    return float((labels == values)[known].mean()) if known.any() else None


def classes_in(table: Table, column: int) -> list[int | str]:
    """The column's distinct values, in order. Whole numbers are numbers."""
    texts = sorted(text for text in table.columns[column].texts if not is_missing(text))
    spellings = {category(text): text for text in reversed(texts)}
    are_whole = all(re.fullmatch(r"-?\d{1,18}", name) for name in spellings)
    is_quantity = type_of(table, column) == "number" and len(spellings) > (
        _MOST_NUMBERED_CLASSES if are_whole else 10
    )
    if is_quantity or is_free_text(table, column):
        message = f"'{table.header[column]}' has {len(spellings):,} values, too many to be classes"
        hint = "choose a column whose values recur"
        if is_quantity:
            test = f"{show_name(table.header[column])} > {middle(read_numbers(table, column))}"
            hint = f"for a quantity, label a predicate: predicate high(Row) from {test}"
        raise InputError(message, table.span(0, column), hint)
    return [*sorted(set(map(int, spellings)))] if are_whole else [*sorted(spellings.values())]


def read_positions(table: Table, column: int, name: str, values: Sequence[object]) -> Positions:
    """For each row, the position of its cell among the `values` of the symbol `name`."""
    exact = {str(value): position for position, value in enumerate(values)}
    known = {category(text): position for text, position in exact.items()}
    if isinstance(values[0], bool):
        known |= {text: int(truth) for text, truth in TRUTHS.items()}
    cells, faults = table.columns[column], Faults()
    found = np.array([exact.get(t, known.get(category(t), UNKNOWN)) for t in cells.texts], np.int64)
    for text in [text for text in cells.texts[found == UNKNOWN] if not is_gap(text)][:50]:
        hint = suggest(text, exact) or (
            f"its values are {listing(exact, 20)}; to have more, declare it with them all, "
            "after 'in'"
        )
        span = table.span(cells.first(cells.texts == text), column)
        faults.add(f"'{text}' is no value of '{name}'", span, hint)
    faults.raise_any()
    return np.take(found, cells.codes)


def read_whole_numbers(table: Table, column: int, name: str, values: range) -> list[int]:
    """As `read_positions`, for a range too long to list. No digit is lost to a float."""
    cells, found = table.columns[column], []
    for text in cells.texts:
        is_whole = re.fullmatch(r"[-+]?[0-9]{1,1000}", digits := category(text))
        if not is_gap(text) and not (is_whole and int(digits) in values):
            hint = "write all its digits and no separator; in a spreadsheet, format it as text"
            span = table.span(cells.first(cells.texts == text), column)
            outside = "it is outside the declared range"
            raise InputError(
                f"'{text}' is no value of '{name}'", span, outside if is_whole else hint
            )
        found.append(int(digits) - values.start if is_whole else UNKNOWN)
    return [found[code] for code in cells.codes]


def read_quantities(table: Table, column: int) -> NDArray[np.float64]:
    """A function's labels, with NaN for a gap."""
    try:
        values = read_numbers(table, column)
    except InputError as error:
        fault = error.diagnostics[0]
        if "is not a number" not in fault.message:
            raise
        hint = "a function's labels are finite numbers; for classes, declare a 'concept'"
        raise InputError(fault.message, fault.span, hint) from None
    if (huge := np.abs(values) > _LARGEST).any():
        raise InputError(
            f"a label is at most {_LARGEST:g} in size", table.span(int(huge.argmax()), column)
        )
    return values


def read_targets(table: Table, source: ast.Formula) -> NDArray[np.float64]:
    """Those of the columns that `source` lists, as (rows, width). A row has all of them or none."""
    columns = (table.column(name.text, source.span) for name, _ in comparisons_in(source))
    targets = np.column_stack([read_quantities(table, column) for column in columns])
    return np.where(np.isnan(targets).any(1, keepdims=True), np.nan, targets)


def labelled_rows(table: Table, condition: ast.Formula) -> Mask:
    """Those in which no column of the condition is missing, unless it asks for that very text."""
    labelled = np.ones(len(table), bool)
    for name, _ in comparisons_in(condition):
        column = table.column(name.text, name.span or condition.span)
        labelled &= labelled_cells(table, column, condition)
    return labelled


def labelled_cells(table: Table, column: int, condition: ast.Formula) -> Mask:
    asked = {key(v.text) for _, v in comparisons_in(condition) if isinstance(v, ast.Name)}
    is_asked: Mask = table.columns[column].map(lambda cell: key(cell) in asked, bool)
    return filled_cells(table, column) | is_asked


def read_labels(
    table: Table, source: ast.Formula, name: str, values: Sequence[object] | None
) -> Positions:
    """`source` is the column of a concept with these `values`, or a predicate's condition."""
    if values is not None:
        assert isinstance(source, ast.Atom)
        return read_positions(table, table.column(source.symbol, source.span), name, values)
    labels, labelled = np.full(len(table), UNKNOWN), labelled_rows(table, source)
    filled = table if labelled.all() else table.part(np.flatnonzero(labelled))
    labels[labelled] = Where().evaluate(source, filled)
    return labels
