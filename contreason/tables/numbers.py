"""Cells as numbers. A column is never dropped or reread in silence."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from contreason.diagnostics import InputError
from contreason.language.printer import show_name
from contreason.tables.table import Table, key

Numbers = NDArray[np.float64]

OPEN = "?"
"""In place of a decimal mark, where nothing settles it."""

_EXPONENT = r"([eE][+-]?\d+)?"
_PLAIN = re.compile(rf"[+-]?(\d+\.?\d*|\.\d+){_EXPONENT}")
_DECIMAL_COMMA = re.compile(rf"[+-]?((\d+|[1-9]\d{{0,2}}(\.\d{{3}})+)(,\d+)?|,\d+){_EXPONENT}")
_GROUPED = re.compile(r"[+-]?(\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?")
_DECORATED = re.compile(rf"[(+$€£¥'-]{{0,3}},?\d[\d.,']*{_EXPONENT}[)%$€£¥-]{{0,2}}")
_DATE = re.compile(r"\d{1,2}\.\d{1,2}\.\d{2,4}|\d{4}\.\d{1,2}\.\d{1,2}")
# Not NFKC, which would read 10² as 102.
_TO_ASCII = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)} | {ord("−"): ord("-")}
_GAPS = {"", "na", "n/a", "nan", "null", "none", "-", "?", "#n/a"}
_UNITS = "$€£¥%"
_TRUTHS = {"true": "1", "false": "0"}


def is_numeric(table: Table, column: int) -> bool:
    """Whether at least half of the filled cells look like numbers."""
    cells = table.columns[column]
    filled = (~cells.map(is_gap, bool)).sum()
    return bool(0 < filled <= 2 * cells.map(looks_like_a_number, bool).sum())


def is_partly_numeric(table: Table, column: int) -> bool:
    """Of a text column: whether it looks like numbers with units, or with a word for a gap."""
    cells = table.columns[column]
    has_units = cells.map(lambda cell: cell.lstrip("+-")[:1].isdigit(), bool).mean() > 0.5
    return bool(has_units) or 2 * sum(map(looks_like_a_number, cells.texts)) > len(cells.texts)


def is_gap(cell: str) -> bool:
    """Whether it stands where a number, or a value from a known list, is not given."""
    return len(cell) < 6 and key(cell) in _GAPS


def looks_like_a_number(cell: str) -> bool:
    cell = _tidy(cell)
    return bool(
        _PLAIN.fullmatch(cell) or (_DECORATED.fullmatch(cell) and not _DATE.fullmatch(cell))
    )


def spelling_of(cell: str) -> tuple[bool, ...]:
    """All about a cell that can bear on how the other cells of its table are read."""
    if not looks_like_a_number(cell):
        return not cell, is_gap(cell), cell.lower() in _TRUTHS
    text = _tidy(cell)
    bare = text.translate(dict.fromkeys(map(ord, _UNITS)))
    fits = (bool(spelling.fullmatch(bare)) for spelling in (_PLAIN, _GROUPED, _DECIMAL_COMMA))
    return (*fits, *(sign in text for sign in f".,{_UNITS}"))


def read_numbers(table: Table, column: int) -> Numbers:
    """The column's values, with NaN for a gap."""
    import pandas as pd

    cells = table.columns[column]
    forms = cells.forms()
    decimal_comma, gaps = _has_decimal_commas(table, column, forms), set(filter(is_gap, forms))
    if not decimal_comma and all(_PLAIN.fullmatch(text) or text in gaps for text in forms):
        spelt = (
            np.array(["nan" if t in gaps else t for t in cells.texts], object)
            if gaps
            else cells.texts
        )
        values = spelt.astype(float)
        if not np.isinf(values).any():
            return np.take(values, cells.codes)
    texts = _bare(cells.texts)
    if decimal_comma:
        points = str.maketrans(",", ".", ".")
        plain = [t.translate(points) if _DECIMAL_COMMA.fullmatch(t) else "" for t in texts]
    else:
        plain = [t.replace(",", "") if "," in t and _GROUPED.fullmatch(t) else t for t in texts]
    spelt = np.array([_TRUTHS.get(t.lower(), p) for t, p in zip(texts, plain, strict=True)], object)
    valid = np.isfinite(pd.to_numeric(pd.Series(spelt), errors="coerce").to_numpy(float))
    if (wrong := ~valid & [not is_gap(text) for text in cells.texts]).any():
        row, name = cells.first(wrong), show_name(table.header[column])
        raise InputError(
            f"'{table.row(row)[column]}' in column '{table.header[column]}' is not a number"
            + (" with a decimal comma, like the others" if decimal_comma else ""),
            table.span(row, column),
            f"correct it, or train without this column: write features all except ({name}), "
            "or leave it out of a task's 'inputs'",
        )
    # pandas' own conversion can differ from Python's in the last digit.
    return np.take(np.where(valid, spelt, "nan").astype(float), cells.codes)


def read_complete(table: Table, column: int) -> Numbers:
    """The numbers of a column that may have no gaps."""
    values = read_numbers(table, column)
    if (gaps := np.isnan(values)).any():
        message = f"'{table.header[column]}' is missing in {gaps.sum()} of its rows"
        raise InputError(message, table.span(int(gaps.argmax()), column), "fill them in")
    return values


def possible_marks(table: Table, column: int) -> str:
    """The decimal marks with which all its cells are numbers; none if no cell has a mark."""
    cells = table.columns[column].forms()
    if not all(looks_like_a_number(text) or is_gap(text) for text in cells):
        return ""
    marked = [t for t in _bare(cells) if "." in t or "," in t]
    if not marked or (table.is_typed and not any("," in text for text in marked)):
        return "." * bool(marked)
    by_point = all(_PLAIN.fullmatch(text) or _GROUPED.fullmatch(text) for text in marked)
    return "." * by_point + "," * all(map(_DECIMAL_COMMA.fullmatch, marked))


@lru_cache(maxsize=1)
def decimal_mark(table: Table) -> str | None:
    """The one with which the table's numbers are read, if there is just one."""
    marks = set(table.decimals.values())
    for column in (c for c in range(len(table.header)) if possible_marks(table, c)):
        forms = table.columns[column].forms()
        # A column that nothing reads may be in doubt.
        with suppress(InputError):
            marks.add("," if _has_decimal_commas(table, column, forms) else ".")
    return marks.pop() if len(marks) == 1 else None


def middle(values: Numbers) -> str:
    """Their median, as an example may write it."""
    return np.format_float_positional(np.nanmedian(values), 6, fractional=False, trim="-")


def _bare(cells: Iterable[str]) -> list[str]:
    """A currency or percent sign is dropped if the whole column has the same."""
    texts = [_tidy(cell) for cell in cells]
    for unit in _UNITS:
        if all(unit in text or text.lower() in _GAPS for text in texts):
            return [text.replace(unit, "") for text in texts]
    return texts


def _tidy(cell: str) -> str:
    if cell.isascii() and " " not in cell:
        return cell
    cell = re.sub(r"\d", lambda digit: str(int(digit[0])), cell.translate(_TO_ASCII))
    return re.sub(r"(?<=\d)\s(?=\d{3}\b)|\s(?=[%$€£¥])", "", cell)


def _has_decimal_commas(table: Table, column: int, forms: list[str]) -> bool:
    """`1,604` and `1.604` can be read both ways, so the rest of the table must settle them."""
    texts = _bare(forms)
    commas, points = ([text for text in texts if mark in text] for mark in ",.")
    if settled := table.decimals.get(column):
        if settled != OPEN or not (commas or points):
            return settled == ","
        doubt = f"a decimal {'comma' if commas else 'point'} or"
    elif commas:
        if not all(map(_GROUPED.fullmatch, commas)):
            return any(map(_DECIMAL_COMMA.fullmatch, commas))
        if not all(_DECIMAL_COMMA.fullmatch(text) or is_gap(text) for text in texts):
            return False
        if table.delimiter == ";":
            return True
        doubt = "a decimal comma or"
    else:
        if not points or not all(map(_DECIMAL_COMMA.fullmatch, points)):
            return False
        marks = _decimal_marks(table)
        if "," not in marks or (marks == {","} and table.delimiter == ";"):
            return "," in marks
        doubt = "a decimal point or, as another column has decimal commas,"
    cell, cells = (commas or points)[0], table.columns[column]
    raise InputError(
        f"'{cell}' in column '{table.header[column]}' may hold {doubt} a thousands separator",
        table.span(cells.first(cells.texts == forms[texts.index(cell)]), column),
        'say which mark is the decimal one, "." or ",": write from "FILE" [decimal = "."] in a '
        '.fol file, decimal = "." in a task file, or give predict --decimal .',
    )


@lru_cache(maxsize=1)
def _decimal_marks(table: Table) -> set[str]:
    """Those of the columns that can be read in only one way. Kept, as every column may ask."""
    marks = set()
    for forms in (cells.forms() for cells in table.columns):
        by_comma, by_point = (
            all(spelling.fullmatch(_tidy(text)) or is_gap(text) for text in forms)
            for spelling in (_DECIMAL_COMMA, _PLAIN)
        )
        if by_point != by_comma:
            marks.add("," if by_comma else ".")
    return marks
