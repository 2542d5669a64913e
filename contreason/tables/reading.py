"""Files to tables. pandas parses them, and is imported only then."""

from __future__ import annotations

import io
import os
import re
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from contreason.diagnostics import InputError, Span, read_text
from contreason.language.tokens import normal_name
from contreason.tables.delimited import HEAD, delimiter_of, refuse_slips
from contreason.tables.folders import is_image, list_images, table_of_images
from contreason.tables.frames import DataFrame, frame_as_text, parquet_as_text, spreadsheet_as_text
from contreason.tables.table import Cells, Table, key

MAX_TABLE_MB = 512
MAX_COLUMNS = 20_000

_END = "\x01"
"""Added as each line's last cell, since pandas pads a short row without a word."""


TableSource = str | Path | DataFrame


def read_table(source: TableSource, decimal: str | None = None) -> Table:
    """A folder of images, or one image, is a table with a row for each."""
    if isinstance(source, DataFrame):
        return parse_table(frame_as_text(source), "<data frame>").with_decimal(decimal)
    if not isinstance(source, str | os.PathLike):
        message = f"a table is a path or a data frame, not a {type(source).__name__}"
        raise InputError(message, None, "for one row, pass frame.iloc[[0]] or pd.DataFrame([row])")
    path = Path(source)
    if path.is_dir() or is_image(path):
        return table_of_images(list_images(path), str(path))
    return parse_table(table_text(path), str(path)).with_decimal(decimal)


def table_text(path: Path, span: Span | None = None) -> str:
    """The file as delimited text. `span` is the place that names it."""
    match path.suffix.lower():
        case ".parquet" | ".pq":
            return parquet_as_text(path, span)
        case ".xlsx" | ".xlsm":
            return spreadsheet_as_text(path, span)
        case ".xls" | ".ods" | ".numbers":
            raise InputError(f"cannot read '{path}'", span, "save it as .xlsx, or as CSV")
    text = read_text(path, MAX_TABLE_MB, span)
    refuse_slips(text, str(path))
    return text


def parse_table(text: str, file: str) -> Table:
    if "\0" in text:
        raise InputError("this file is not UTF-8 text", Span(file, 1), "save it as UTF-8")
    lines = _lines(re.sub(r"\Asep=.\n", "\n", normal_name(text)), file)
    filled = np.stack([cells.map(lambda t: t not in ("", _END), bool) for cells in lines.columns])
    rows = np.flatnonzero(filled.any(0))
    # The lines above the header are titles: they fill at most half of the columns.
    counts = filled.sum(0)[rows[:HEAD]]
    most = counts.max(initial=0)
    is_header = (2 * counts > most) | (~filled[0, rows[:HEAD]] & (counts == most - 1))
    if len(rows) < 2 or not len(body := rows[is_header.argmax() + 1 :]):
        raise InputError("this table has no rows", Span(file, 1), "it needs a header, then rows")
    top = rows[is_header.argmax()]
    width, titles = np.flatnonzero(filled[:, top]).max() + 1, lines.row(top)
    ends = np.stack([cells.map(_END.__eq__, bool) for cells in lines.columns])
    for row in body[np.vstack([ends[:width, body], filled[width:, body]]).any(0)][:1]:
        cells = lines.row(row)[: ends[:, row].argmax() or None]
        raise InputError(
            f"this row has {len(cells)} cells, but the header has {width}",
            Span(file, int(lines.lines[row]), text=lines.delimiter.join(cells)),
            "complete the row, or delete it if it is a note"
            if len(cells) < width
            else f"a cell that holds '{lines.delimiter}' needs double quotes",
        )
    # Joined files repeat their header. Under titles such as 0 and 1, an equal row is data.
    if not all(title.isdigit() for title in titles[:width]):
        body = body[np.any([codes[body] != codes[top] for _, codes in lines.columns[:width]], 0)]
    kept = [column for column in range(width) if titles[column] or filled[column, body].any()]
    for title, count in Counter(key(titles[column]) for column in kept).most_common(1):
        if count > 1:
            span = Span(file, int(lines.lines[top]), text=lines.delimiter.join(titles[:width]))
            raise InputError(f"{count} columns are named '{title}'", span, "rename them")
    header, columns = (tuple(parts[column] for column in kept) for parts in (titles, lines.columns))
    is_typed = text.startswith('"') and lines.delimiter == ","
    return replace(lines, header=header, columns=columns, is_typed=is_typed).part(body)  # type: ignore[arg-type]


def _lines(text: str, file: str) -> Table:
    """Every line as a row, titles and empty ones too, with `_END` after its last cell."""
    import pandas as pd

    mark, counts = delimiter_of(text)
    if (width := max(counts, default=0) + 3) > MAX_COLUMNS:
        raise InputError(f"a table has at most {MAX_COLUMNS:,} columns", Span(file, 1))
    end = f"{mark}{_END}\n"
    options = {"dtype": "category", "na_filter": False, "skipinitialspace": True}
    read = partial(pd.read_csv, sep=mark, names=range(width), low_memory=False, **options)
    try:
        try:
            frame = read(io.StringIO(f"{text}\n".replace("\n", end)))
        except pd.errors.ParserError:
            # A run of format 1 may hold a table whose last quote is open.
            frame = read(io.StringIO(f'{text}"\n'.replace("\n", end)))
    except pd.errors.ParserError as error:
        raise InputError(f"cannot read this table: {error}".strip(), Span(file, 1)) from None
    columns, heights = [], np.ones(len(frame), int)
    for _, column in frame.items():
        raw = Cells(np.array(column.cat.categories, object), column.cat.codes.to_numpy())
        tidy = Cells.of([cell.replace(end, "\n").strip() for cell in raw.texts])
        columns.append(Cells(tidy.texts, tidy.codes[raw.codes]))
        heights += raw.map(lambda cell: cell.count("\n"), int)
    return Table(file, ("",) * width, tuple(columns), heights.cumsum(), mark)
