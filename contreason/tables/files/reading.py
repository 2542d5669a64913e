"""Files to tables. pandas parses them, and is imported only then."""

from __future__ import annotations

import io
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from contreason.diagnostics import InputError, Span, read_text
from contreason.language.parsing.tokens import normal_name
from contreason.tables.files.delimited import HEAD, delimiter_of, refuse_slips
from contreason.tables.files.folders import holds_images, list_images, table_of_images
from contreason.tables.files.frames import MAX_TABLE_MB, DataFrame, frame_as_text
from contreason.tables.files.parquet import is_parquet, parquet_as_text
from contreason.tables.files.spreadsheets import is_spreadsheet, spreadsheet_as_text
from contreason.tables.table import Cells, Mask, Table, key

MAX_CELLS = 200_000_000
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
    if holds_images(path):
        return table_of_images(list_images(path), str(path))
    return parse_table(table_text(path), str(path)).with_decimal(decimal)


def table_text(path: Path, span: Span | None = None) -> str:
    """The file as delimited text. `span` is the place that names it."""
    if is_parquet(path):
        return parquet_as_text(path, span)
    if is_spreadsheet(path):
        return spreadsheet_as_text(path, span)
    text = read_text(path, MAX_TABLE_MB, span)
    refuse_slips(text, str(path))
    return text


def parse_table(text: str, file: str) -> Table:
    [table] = parse_blocks([text], file)
    return without_blank_columns(table)


def parse_blocks(blocks: Iterable[str], file: str) -> Iterator[Table]:
    """The rows of each block that has any. The first block settles the delimiter and the header."""
    header: tuple[str, ...] = ()
    mark, most, before, has_rows = "", 0, 0, False
    for block in blocks:
        if "\0" in block:
            raise InputError("this file is not UTF-8 text", Span(file, 1), "save it as UTF-8")
        if header:
            # pandas would take a first row with too many cells for one with an index.
            lines = _lines(f"\n{normal_name(block)}", file, mark, most, before - 1)
            body = np.flatnonzero((filled := _filled(lines)).any(0))
        else:
            text = re.sub(r"\Asep=.\n", "\n", normal_name(block))
            mark, counts = delimiter_of(text)
            most, is_typed = max(counts, default=0), block.startswith('"') and mark == ","
            lines = _lines(text, file, mark, most, 0)
            if not len(rows := np.flatnonzero((filled := _filled(lines)).any(0))):
                break
            top, body = _header_and_body(filled, rows)
            header = lines.row(top)[: np.flatnonzero(filled[:, top]).max() + 1]
            span = Span(file, int(lines.lines[top]), text=mark.join(header))
        before += block.count("\n")
        body = _checked_rows(lines, filled, body, header)
        untitled = [c for c, title in enumerate(header) if not title and filled[c, body].any()]
        titles = Counter(key(title) for c, title in enumerate(header) if title or c in untitled)
        if (repeated := titles.most_common(1)[0])[1] > 1:
            raise InputError(
                f"{repeated[1]} columns are named '{repeated[0]}'", span, "rename them"
            )
        if len(body):
            columns, has_rows = lines.columns[: len(header)], True
            yield replace(lines, header=header, columns=columns, is_typed=is_typed).part(body)
    if not has_rows:
        raise InputError("this table has no rows", Span(file, 1), "it needs a header, then rows")


def without_blank_columns(table: Table) -> Table:
    """Those with neither a title nor a cell."""
    kept = [c for c, title in enumerate(table.header) if title or any(table.columns[c].texts)]
    header, columns = tuple(table.header[c] for c in kept), tuple(table.columns[c] for c in kept)
    return replace(table, header=header, columns=columns)


def _filled(lines: Table) -> Mask:
    """In the shape (columns, lines)."""
    return np.stack([((t != "") & (t != _END))[codes] for t, codes in lines.columns])


def _header_and_body(filled: Mask, rows: np.ndarray) -> tuple[int, np.ndarray]:
    """The lines above the header are titles: they fill at most half of the columns."""
    counts = filled.sum(0)[rows[:HEAD]]
    most = counts.max()
    is_header = (2 * counts > most) | (~filled[0, rows[:HEAD]] & (counts == most - 1))
    return rows[is_header.argmax()], rows[is_header.argmax() + 1 :]


def _checked_rows(
    lines: Table, filled: Mask, body: np.ndarray, header: tuple[str, ...]
) -> np.ndarray:
    """Refuses a row of another width, and leaves out those that repeat the header."""
    ends, width = np.stack([(texts == _END)[codes] for texts, codes in lines.columns]), len(header)
    for row in body[np.vstack([ends[:width, body], filled[width:, body]]).any(0)][:1]:
        cells = lines.row(row)[: ends[:, row].argmax() or None]
        hint = f"a cell that holds '{lines.delimiter}' needs double quotes"
        if len(cells) < width:
            hint = "complete the row, or delete it if it is a note"
        elif is_spreadsheet(lines.file):
            hint = "give each column a title, and delete any note beside the table"
        raise InputError(
            f"this row has {len(cells)} cell{'s' * (len(cells) > 1)}, but the header has {width}",
            Span(lines.file, int(lines.lines[row]), text=lines.delimiter.join(cells)),
            hint,
        )
    # Joined files repeat their header. Under titles such as 0 and 1, an equal row is data.
    if all(title.isdigit() for title in header):
        return body
    pairs = zip(header, lines.columns, strict=False)
    return np.extract(np.any([(t != title)[codes[body]] for title, (t, codes) in pairs], 0), body)


def _lines(text: str, file: str, mark: str, most_marks: int, before: int) -> Table:
    """Every line as a row, titles and empty ones too, with `_END` after its last cell."""
    import pandas as pd

    if (width := most_marks + 3) > MAX_COLUMNS:
        raise InputError(f"a table has at most {MAX_COLUMNS:,} columns", Span(file, 1))
    if (most_marks + 1) * text.count("\n") > MAX_CELLS:
        message = f"this table has more than the limit of {MAX_CELLS:,} cells, with its empty ones"
        raise InputError(message, Span(file, 1))
    end = f"{mark}{_END}\n"
    options = {"dtype": object, "na_filter": False, "skipinitialspace": True}
    read = partial(pd.read_csv, sep=mark, names=range(width), low_memory=False, **options)
    try:
        try:
            frame = read(io.StringIO(f"{text}\n".replace("\n", end)))
        except pd.errors.ParserError:
            # A run of format 1 may hold a table whose last quote is open.
            frame = read(io.StringIO(f'{text}"\n'.replace("\n", end)))
    except pd.errors.ParserError as error:
        fault = re.sub(r"(?<=line )\d+", lambda line: str(int(line[0]) + before), str(error))
        raise InputError(f"cannot read this table: {fault}".strip(), Span(file, 1)) from None
    columns, heights = [], np.ones(len(frame), int)
    for _, column in frame.items():
        raw = Cells.of(column.to_numpy())
        cells = raw.texts.tolist()
        if end not in "".join(cells) and list(map(str.strip, cells)) == cells:
            columns.append(raw)
            continue
        texts, codes = Cells.of([cell.replace(end, "\n").strip() for cell in cells])
        columns.append(Cells(texts, codes[raw.codes]))
        heights += raw.map(lambda cell: cell.count("\n"), int)
    return Table(file, ("",) * width, tuple(columns), before + heights.cumsum(), mark)
