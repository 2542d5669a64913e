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
from contreason.language.parsing.tokens import normal_name
from contreason.tables.files.blocks import blocks_of
from contreason.tables.files.delimited import HEAD, delimiter_of, refuse_stray_quotes
from contreason.tables.files.folders import is_image
from contreason.tables.files.frames import PARQUET, DataFrame, frame_as_text
from contreason.tables.files.reading import MAX_TABLE_MB, SPREADSHEETS, TableSource, table_text
from contreason.tables.table import Table, key

_INVISIBLE = re.compile("[\ufeff\u200b]")


def names_text(path: Path, span: Span | None = None) -> str:
    """The file as delimited text. `span` is the place that names it."""
    if path.suffix.lower() in (*PARQUET, *SPREADSHEETS):
        return table_text(path, span)
    return read_text(path, MAX_TABLE_MB, span)


def source_text(source: TableSource) -> tuple[str, str, bool]:
    """The text, the name for messages, and whether its first line holds the titles of a frame."""
    if isinstance(source, DataFrame):
        return frame_as_text(source), "<data frame>", True
    return names_text(Path(source)), str(source), Path(source).suffix.lower() in PARQUET


def first_names(source: TableSource) -> set[str]:
    """The `key` of each cell in the first lines. Empty for images and for pipes."""
    if isinstance(source, DataFrame):
        text = frame_as_text(source.head(HEAD))  # type: ignore[attr-defined]
    elif not (path := Path(source)).is_file() or is_image(path):
        return set()
    elif path.suffix.lower() in SPREADSHEETS:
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
    text = re.sub(r"\Asep=.\n", "\n", _INVISIBLE.sub("", normal_name(text)))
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
    rows, width = [rows[n] for n in kept], max(len(rows[n]) for n in kept)
    if width > HEAD:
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


def _is_comment(row: list[str]) -> bool:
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
