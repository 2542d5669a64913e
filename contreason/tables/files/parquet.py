"""A Parquet file, or a folder of its parts, as CSV text."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from contreason.diagnostics import InputError, Span, listing
from contreason.tables.files.frames import frame_as_text, has_named_index, within_limit

PARQUET = (".parquet", ".pq")
MAX_CELLS = 100_000_000

_BLOCK = 2**24
_FEW_ROWS = 1024
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def is_parquet(path: str | Path) -> bool:
    return Path(path).suffix.lower() in PARQUET


def parquet_as_text(path: Path, span: Span | None) -> str:
    blocks = parquet_blocks(path, span, _BLOCK, MAX_CELLS)
    return within_limit((text for text, _, _ in blocks), path, span)


def parquet_blocks(
    path: Path, span: Span | None, size: int, most_cells: int | None = None
) -> Iterator[tuple[str, int, int]]:
    """The text of about `size` bytes at a time, with the rows done and the rows in all."""
    import pyarrow as pa
    import pyarrow.parquet

    part, header, done = path, "", 0
    try:
        rows, cells, parts = 0, 0, _parts(path)
        for part in parts:
            metadata = pyarrow.parquet.read_metadata(part)
            rows, cells = rows + metadata.num_rows, cells + _cells(metadata)
        if most_cells and cells > most_cells:
            raise InputError(f"'{path}' has more than the limit of {most_cells:,} cells", span)
        for part in parts:
            folders = (name.partition("=") for name in part.relative_to(path).parts[:-1])
            shared = {unquote(title): unquote(value) for title, sign, value in folders if sign}
            for frame in _frames(part, size):
                for title in (title for title in shared if title not in frame):
                    frame[title] = None if shared[title] == _NO_VALUE else shared[title]
                titles = frame_as_text(frame.head(0))
                if titles != (header := header or titles):
                    message = f"'{part}' has other columns than the parts before it"
                    raise InputError(message, span, f"it has {listing(map(str, frame), 20)}")
                yield ("" if done else header) + _rows_as_text(frame), done + len(frame), rows
                done += len(frame)
    except InputError:
        raise
    # pyarrow and pandas pass on whatever a damaged description of the columns raises.
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"cannot read '{part}' as Parquet: {error}", span) from None


def _parts(path: Path) -> list[Path]:
    """Spark and Dask number their parts, and start their other files with `_` or `.`."""
    if not path.is_dir():
        return [path]
    found = (part.relative_to(path) for part in path.rglob("*") if part.is_file())
    parts = [path / p for p in found if not any(name[0] in "_." for name in p.parts)]
    return sorted(parts, key=lambda p: re.sub("[0-9]+", lambda n: n[0].zfill(20), str(p)))


def _cells(metadata: Any) -> int:
    """Each member of a list counts."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return sum(g.column(c).num_values for g in groups for c in range(g.num_columns))


def _frames(part: Path, size: int) -> Iterator[Any]:
    import pandas as pd
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(part, buffer_size=2**16, pre_buffer=False) as file:
        # An index that counts the rows is stored as a range, which pyarrow drops from a batch.
        indexes = (file.schema_arrow.pandas_metadata or {}).get("index_columns", ())
        ranges = [i for i in indexes if isinstance(i, dict) and i.get("kind") == "range"]
        counters = [pd.RangeIndex(i["start"], i["stop"], i["step"], name=i["name"]) for i in ranges]
        done = 0
        for table in _tables(file, size):
            frame = _flat(table).to_pandas(integer_object_nulls=True)
            if counters and len(counters[0]) == file.metadata.num_rows:
                frame.index = counters[0][done : done + len(frame)]
            done += len(frame)
            yield frame


def _tables(file: Any, size: int) -> Iterator[Any]:
    """Only unpacking shows how large rows are, so a few are read at a time."""
    import pyarrow as pa

    at_least = max(1, 8 * _cells(file.metadata) // max(1, file.metadata.num_rows))
    first = next((batch.nbytes for batch in file.iter_batches(1, use_threads=False)), 0)
    batches, held, rows = [], 0, min(_FEW_ROWS, size // max(at_least, first) + 1)
    for batch in file.iter_batches(rows, use_threads=False):
        batches.append(batch)
        if (held := held + max(batch.nbytes, at_least * len(batch))) >= size:
            yield pa.Table.from_batches(batches)
            batches, held = [], 0
    if batches:
        yield pa.Table.from_batches(batches)


def _flat(table: Any) -> Any:
    """A struct's field is the column `struct.field`. Some writers store text as plain bytes."""
    import pyarrow as pa

    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    for place, field in enumerate(table.schema):
        if field.type in (pa.binary(), pa.large_binary()):
            try:
                table = table.set_column(place, field.name, table[place].cast(pa.large_string()))
            except pa.ArrowInvalid:
                raise ValueError(f"column '{field.name}' holds bytes that are no text") from None
    return table


def _rows_as_text(frame: Any) -> str:
    """The cells of `frame_as_text`, with no header. Arrow writes them several times as fast."""
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv

    columns = []
    frame = frame.reset_index(allow_duplicates=True) if has_named_index(frame) else frame
    for _, column in frame.items():
        if column.dtype.kind == "f":
            # Widened, the 41.3 of single precision would be 41.29999923.
            texts = pa.array(column.to_numpy("f8" if column.dtype.itemsize == 8 else "f4"))
            texts = pc.replace_substring_regex(texts.cast(pa.string()), r"^(-?\d+)$", r"\1.0")
            texts = pc.replace_substring(texts, "nan", "NaN")
        else:
            texts = pa.array(column if column.dtype.kind in "iu" else column.astype("str"))
        columns.append(texts.cast(pa.string()).fill_null("NaN"))
    rows, text = pa.table(columns, names=[""] * len(columns)), io.BytesIO()
    pyarrow.csv.write_csv(rows, text, pyarrow.csv.WriteOptions(include_header=False))
    return text.getvalue().decode()
