"""Parquet files, spreadsheets and data frames as CSV text, which is how a run keeps a table."""

from __future__ import annotations

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from contreason.diagnostics import InputError, Span, listing

PARQUET = (".parquet", ".pq")
MAX_CELLS = 200_000_000
MAX_SHEET_MB = 512
"""Of a spreadsheet once it is unpacked."""


@runtime_checkable
class DataFrame(Protocol):
    """One of pandas or of Polars."""

    @property
    def columns(self) -> Any: ...

    @property
    def shape(self) -> Any: ...


def frame_as_text(frame: Any, *, header: bool = True) -> str:
    """An index that has a name is a column, and the levels of a column's title are joined."""
    frame = frame.to_pandas() if hasattr(frame, "to_pandas") else frame
    if frame.columns.nlevels > 1:
        frame = frame.set_axis([" ".join(map(str, t)).strip() for t in frame.columns], axis=1)
    # Quotes keep a cell's semicolons from being taken for the delimiter, and a word for a missing
    # cell keeps a row that has no other.
    options = {"quoting": csv.QUOTE_NONNUMERIC, "lineterminator": "\n", "na_rep": "NaN" * header}
    return str(frame.to_csv(index=_has_named_index(frame), header=header, **options))


def _has_named_index(frame: Any) -> bool:
    return any(name is not None and name not in frame.columns for name in frame.index.names)


def _rows_as_text(frame: Any) -> str:
    """The cells of `frame_as_text`, with no header. Arrow writes them several times as fast."""
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv

    columns = []
    frame = frame.reset_index(allow_duplicates=True) if _has_named_index(frame) else frame
    for _, column in frame.items():
        if column.dtype.kind == "f":
            texts = pa.array(column.astype(float)).cast(pa.string())
            texts = pc.replace_substring_regex(texts, r"^(-?\d+)$", r"\1.0")
        else:
            texts = pa.array(column if column.dtype.kind in "iu" else column.astype("str"))
        columns.append(texts.cast(pa.string()).fill_null("NaN"))
    rows, text = pa.table(columns, names=[""] * len(columns)), io.BytesIO()
    pyarrow.csv.write_csv(rows, text, pyarrow.csv.WriteOptions(include_header=False))
    return text.getvalue().decode()


def parquet_as_text(path: Path, span: Span | None) -> str:
    return "".join(text for text, _, _ in parquet_blocks(path, span, None))


def parquet_blocks(
    path: Path, span: Span | None, cells: int | None
) -> Iterator[tuple[str, int, int]]:
    """The text of so many `cells` at a time, or of all; with the rows done and the rows in all."""
    import pandas as pd
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(path, buffer_size=2**16, pre_buffer=False)
        rows, width, done = file.metadata.num_rows, max(1, file.metadata.num_columns), 0
        if not cells and rows * width > MAX_CELLS:
            raise InputError(f"'{path}' has more than the limit of {MAX_CELLS:,} cells", span)
        # An index that counts the rows is stored as a range, which pyarrow drops from a batch.
        indexes = (file.schema_arrow.pandas_metadata or {}).get("index_columns", ())
        ranges = [i for i in indexes if isinstance(i, dict) and i.get("kind") == "range"]
        counters = [pd.RangeIndex(i["start"], i["stop"], i["step"], name=i["name"]) for i in ranges]
        for batch in file.iter_batches(max(1, cells // width)) if cells else [file.read()]:
            frame = batch.to_pandas(integer_object_nulls=True)
            if counters and len(counters[0]) == rows:
                frame.index = counters[0][done : done + len(frame)]
            text = _rows_as_text(frame) if done else frame_as_text(frame)
            yield text, done + len(frame), rows
            done += len(frame)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"cannot read '{path}' as Parquet: {error}", span) from None


def spreadsheet_as_text(path: Path, span: Span | None) -> str:
    """The one sheet that holds a table. Others may be empty, or have a column of notes."""
    import pandas as pd

    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        if size <= MAX_SHEET_MB * 2**20:
            # openpyxl warns of every style and extension that it skips.
            with warnings.catch_warnings(action="ignore"):
                options = {"header": None, "dtype": object, "keep_default_na": False}
                sheets = pd.read_excel(path, sheet_name=None, engine="openpyxl", **options)
    except Exception as error:  # openpyxl passes on whatever a damaged part raises.
        raise InputError(f"cannot read '{path}' as a spreadsheet: {error}", span) from None
    if size > MAX_SHEET_MB * 2**20:
        raise InputError(f"'{path}' unpacks to more than the limit of {MAX_SHEET_MB} MB", span)
    filled = {name: sheet for name, sheet in sheets.items() if sheet.size}
    tables = {name: sheet for name, sheet in filled.items() if min(sheet.shape) > 1} or filled
    if len(tables) > 1:
        message = f"'{path}' has a table in each of the sheets {listing(tables)}"
        raise InputError(message, span, "save the one that you mean as a file of its own")
    return "".join(frame_as_text(sheet, header=False) for sheet in tables.values())
