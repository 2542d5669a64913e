"""A table of cases: each column's title is an atom, and each cell says whether it was true."""

from __future__ import annotations

import re
import shlex
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from contreason.diagnostics import Diagnostic, Faults, InputError, Span, listing, warning
from contreason.knowledge.base import KnowledgeBase
from contreason.language import syntax as ast
from contreason.logic.fitting.titles import read_title
from contreason.tables.files.frames import DataFrame
from contreason.tables.files.reading import TableSource, parse_table, read_table, table_text
from contreason.tables.splits import stated_splits
from contreason.tables.table import Table, bookkeeping
from contreason.tables.types import TRUTHS, category, is_missing, is_yes_or_no

Cells = NDArray[np.int8]
"""In the shape (cases, columns): 1, 0 or `UNOBSERVED`."""

UNOBSERVED = -1
MAX_TITLE = 2000

_MOST_TITLES = 3
_HEAD, _MOST_TITLE_LINES = 2**20, 5
_PLAIN = r'[^\n\t,;|"()]*'
_TITLE_WITH_COMMAS = re.compile(rf'"[^"]*"|(?<![^\t,;|]) *+({_PLAIN}\([^"(),]*,[^"()]*\){_PLAIN})')


@dataclass(frozen=True)
class Cases:
    """The `formulas` and `cells` are those of the `columns` of the table that are read."""

    table: Table
    rows: list[int]
    """For each row of the table, its number among all those of the file."""
    columns: list[int]
    formulas: list[ast.Formula]
    cells: Cells
    warnings: list[Diagnostic]


def read_cases(kb: KnowledgeBase, source: TableSource, ignore: Collection[str]) -> Cases:
    table, rows, warnings = _training_rows(kb, _table(source))
    if max(map(len, table.header)) > MAX_TITLE:
        raise InputError(f"a title has at most {MAX_TITLE:,} characters", Span(table.file, 1))
    ignored, faults = {table.column(title) for title in ignore}, Faults()
    read: dict[int, tuple[ast.Formula, Cells]] = {}
    unknown: dict[str, Diagnostic] = {}
    others, is_prolog = [], any(definition.is_prolog for definition in kb.definitions)
    for column, title in enumerate(table.header):
        if column in ignored or (bookkeeping(title) and title not in kb.symbols):
            continue
        try:
            formula = read_title(kb, title, is_prolog=is_prolog)
        except InputError as error:
            if "(" in title or is_yes_or_no(table, column):
                unknown[title] = error.diagnostics[0]
            others.append(title)
            continue
        with faults:
            cells = _cells(table, column)
            if (cells != UNOBSERVED).any():
                read[column] = formula, cells
            else:
                warnings.append(warning(f"every cell of the column '{title}' is missing"))
    faults.found += _unknown_titles(table, unknown)
    faults.raise_any()
    if not read:
        hint = "a title is an atom of the file, such as alarm or smokes(ann), and a cell is 1 or 0"
        raise InputError(
            f"no column of '{table.file}' observes an atom", None, table.spacing or hint
        )
    if others:
        message = f"these columns are left out, since they are no atoms: {listing(others, 20)}"
        warnings.append(warning(message, None, "each row counts as one case"))
    formulas, columns = zip(*read.values(), strict=True)
    return Cases(table, rows, [*read], [*formulas], np.stack(columns, axis=1), warnings)


def _table(source: TableSource) -> Table:
    """People type `edge(a,b)` in a header without the quotes that CSV asks for."""
    if isinstance(source, DataFrame):
        return read_table(source)

    def quoted(line: re.Match[str]) -> str:
        return _TITLE_WITH_COMMAS.sub(lambda cell: f'"{cell[1]}"' if cell[1] else cell[0], line[0])

    text = table_text(Path(source))
    head = re.sub(r"(?m)^.*\(.*", quoted, text[:_HEAD], count=_MOST_TITLE_LINES)
    return parse_table(head + text[_HEAD:], str(source))


def _training_rows(kb: KnowledgeBase, table: Table) -> tuple[Table, list[int], list[Diagnostic]]:
    splits = [None] * len(table) if "split" in kb.symbols else stated_splits(table)
    rows = [row for row, split in enumerate(splits) if split in (None, "train")]
    if len(rows) == len(table):
        return table, rows, []
    if not rows:
        raise InputError(f"no row of '{table.file}' has the split 'train'")
    message = f"only the {len(rows):,} of {len(table):,} rows whose split is 'train' are fitted"
    return table.part(rows), rows, [Diagnostic(message, severity="note")]


def _unknown_titles(table: Table, faults: dict[str, Diagnostic]) -> Iterator[Diagnostic]:
    file = table.file
    for title, fault in islice(faults.items(), _MOST_TITLES):
        hint = table.spacing or f"to leave the column out, pass --ignore {shlex.quote(title)}"
        if fault.hint and fault.hint.startswith(("did you mean", "give each")):
            hint = fault.hint
        message = f"the title '{title}' is no ground atom of the file: {fault.message}"
        yield Diagnostic(message, Span(file, 1), hint)
    if rest := [*faults][_MOST_TITLES:]:
        yield Diagnostic(f"nor are these titles: {listing(rest, 20)}", Span(file, 1))


def _cells(table: Table, column: int) -> Cells:
    cells = table.columns[column]
    wrong = np.array([not (category(text) in TRUTHS or is_missing(text)) for text in cells.texts])
    if wrong.any():
        row, title = cells.first(wrong), table.header[column]
        message = f"a cell of '{title}' is true or false, not '{table.row(row)[column]}'"
        hint = "write true/false, 1/0 or yes/no, and leave it empty if it was not observed"
        raise InputError(message, table.span(row, column), hint)
    return cells.map(lambda text: TRUTHS.get(category(text), UNOBSERVED), np.int8)
