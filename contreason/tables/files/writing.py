"""Results to CSV or Parquet, a part of their rows at a time."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np

from contreason.tables.files.frames import PARQUET
from contreason.tables.files.spreadsheet import as_cell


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
