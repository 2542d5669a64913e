"""Results to CSV or Parquet, a part of their rows at a time. A user's text stays text."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np

from contreason.diagnostics import printable
from contreason.tables.files.parquet import PARQUET


class Column(NamedTuple):
    """`kind` is `bool`, `int`, `float` or `str`. An empty cell is `None` or NaN."""

    title: str
    kind: type
    cells: Sequence[Any]
    is_rounded: bool = True


Parts = Iterable[list[Column]]


def write_table(path: Path, parts: Parts, suffix: str) -> None:
    if suffix.lower() in PARQUET:
        _write_parquet(path, parts)
        return
    with path.open("w", encoding="utf-8") as file:
        write_csv(file, parts)


def write_csv(file: TextIO, parts: Parts) -> None:
    writer = csv.writer(file, lineterminator="\n")
    for number, columns in enumerate(parts):
        if not number:
            writer.writerow(as_cell(column.title) for column in columns)
        writer.writerows(zip(*map(_csv_cells, columns), strict=True))


def as_csv(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(as_cell, row) for row in rows)
    return text.getvalue()


def as_cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula, unless an apostrophe leads."""
    if not isinstance(value, str):
        return value
    return ("'" if value.lstrip().startswith(("=", "+", "-", "@")) else "") + printable(value)


def _csv_cells(column: Column) -> Iterable[object]:
    if column.kind is float:
        cells = np.array(column.cells, float)
        numbers, places = np.unique(
            cells.round(4) if column.is_rounded else cells, return_inverse=True
        )
        texts = [str(number) if number == number else "" for number in numbers.tolist()]
        return map(texts.__getitem__, places.tolist())
    if column.kind is not str:
        return column.cells
    safe = {cell: as_cell(cell) for cell in set(column.cells)}
    return map(safe.__getitem__, column.cells)


def _write_parquet(path: Path, parts: Parts) -> None:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    types = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}
    first = next(rest := iter(parts))
    schema = pa.schema([(column.title, types[column.kind]) for column in first])
    with ParquetWriter(path, schema) as writer:
        for columns in chain([first], rest):
            arrays = [pa.array(_typed(c), types[c.kind], from_pandas=True) for c in columns]
            writer.write_batch(pa.record_batch(arrays, schema=schema))


def _typed(column: Column) -> Sequence[object]:
    """A concept's values may mix numbers and names."""
    if column.kind is str:
        return [cell if cell is None else str(cell) for cell in column.cells]
    return column.cells
