"""Files whose cells are names, such as pairs and triples. Unlike a table, they need no header."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from contreason.diagnostics import InputError, Span, read_text
from contreason.language.parsing.tokens import visible
from contreason.tables.files.blocks import blocks_of
from contreason.tables.files.delimited import HEAD, delimiter_of, refuse_stray_quotes
from contreason.tables.files.folders import holds_images
from contreason.tables.files.frames import MAX_TABLE_MB, DataFrame, frame_as_text
from contreason.tables.files.parquet import is_parquet
from contreason.tables.files.reading import TableSource, table_text
from contreason.tables.files.spreadsheets import is_spreadsheet
from contreason.tables.table import Table, key

MAX_LINE = 1_000_000

_TOO_LONG = re.compile(f"(?m)^.{{{MAX_LINE + 1}}}")


def names_text(path: Path, span: Span | None = None) -> str:
    """The file as delimited text. `span` is the place that names it."""
    if is_parquet(path) or is_spreadsheet(path):
        return table_text(path, span)
    return read_text(path, MAX_TABLE_MB, span)


def source_text(source: TableSource) -> tuple[str, str, bool]:
    """The text, the name for messages, and whether its first line holds the titles of a frame."""
    if isinstance(source, DataFrame):
        return frame_as_text(source), "<data frame>", True
    return names_text(Path(source)), str(source), is_parquet(source)


def first_names(source: TableSource) -> set[str]:
    """The `key` of each cell in the first lines. Empty for images and for pipes."""
    if isinstance(source, DataFrame):
        text = frame_as_text(source.head(HEAD))  # type: ignore[attr-defined]
    elif holds_images(path := Path(source)) or not (path.is_file() or path.is_dir()):
        return set()
    elif is_spreadsheet(path):
        text = table_text(path)
    else:
        text = next(blocks_of(path, lambda *_: None), "")
    lines = "\n".join(text.split("\n", HEAD)[:HEAD])
    return {key(cell.strip(' "')) for cell in re.split(r"[,;\t|\n]", lines)} | {
        *map(key, lines.split())
    }


def parse_names(text: str, file: str) -> Table:
    """Every line that has a cell, a header too, padded to one width. The titles are empty.

    Comments, blank columns and a column that only numbers the rows under no title are left out.
    """
    if "\0" in text:
        raise InputError("this file is not UTF-8 text", Span(file, 1), "save it as UTF-8")
    if long := _TOO_LONG.search(text):
        span = Span(file, text.count("\n", 0, long.start()) + 1)
        raise InputError(f"this line is longer than the limit of {MAX_LINE:,} characters", span)
    text = re.sub(r"\Asep=.\n", "\n", visible(text))
    mark, counts = _delimiter(text)
    refuse_stray_quotes(text, file, mark, counts)
    reader = csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True)
    rows, lines, start = [], [], 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append(cells)
                lines.append(start)
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"cannot read this line: {error}", Span(file, start)) from None
    # A name may start with '#' too, so a comment also has a space after it, or no second cell.
    kept = [n for n, row in enumerate(rows) if not _is_comment(row)]
    if not kept:
        raise InputError("this file has no rows", Span(file, 1))
    rows = _without_notation([rows[n] for n in kept])
    width = max(map(len, rows))
    # One wide line among many would be costly to pad them to.
    if width > HEAD or width * len(rows) > 4 * sum(map(len, rows)) + HEAD**2:
        widest = lines[kept[[*map(len, rows)].index(width)]]
        raise InputError(f"this line has {width:,} cells", Span(file, widest))
    table = Table.of(file, [""] * width, [row + [""] * (width - len(row)) for row in rows])
    columns = tuple(cells for cells in table.columns if any(cells.texts))
    if len(rows) > 1 and not rows[0][0] and all(row[0].isdecimal() for row in rows[1:]):
        columns = columns[1:] if len(columns) > 3 else columns
    return replace(
        table,
        header=("",) * len(columns),
        columns=columns,
        lines=np.array(lines)[kept],
        delimiter=mark,
    )


def _without_notation(rows: list[list[str]]) -> list[list[str]]:
    """Less what every line has around its names: the full stop of N-Triples, or brackets."""
    if all(row[1:] and (row[-1] == "." or row[-1].endswith((" .", ">."))) for row in rows):
        return [[*row[:-1], *filter(None, [row[-1][:-1].rstrip()])] for row in rows]
    if all(row[0].startswith("(") and ")" not in row[0] and row[-1].endswith(")") for row in rows):
        return [[row[0][1:].strip(), *row[1:-1], row[-1][:-1].strip()] for row in rows]
    return rows


def _is_comment(row: list[str]) -> bool:
    if row[-1].strip(":").startswith("---") and not "".join(row).strip(":-"):
        return True  # The line under the header of a Markdown table.
    return row[0] == "#" or row[0].startswith("# ") or (row[0].startswith("#") and len(row) == 1)


def _delimiter(text: str) -> tuple[str, Counter[int]]:
    """Names often hold commas and never tabs. With no other mark on most lines, spaces separate."""
    head = [line for line in text[: 2**22].split("\n")[:HEAD] if line.strip()[:1] not in ("", "#")]
    mark, counts = delimiter_of("\n".join(head))
    if 2 * sum("\t" in line.strip() for line in head) >= len(head):
        mark = "\t"
    elif 2 * counts.total() < len(head):
        mark = " "
    else:
        return mark, counts
    return mark, Counter(line.count(mark) for line in head)
