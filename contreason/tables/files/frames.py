"""A data frame as CSV text, which is how a run keeps any table, and how large that text may be."""

from __future__ import annotations

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from contreason.diagnostics import InputError, Span

MAX_TABLE_MB = 512


@runtime_checkable
class DataFrame(Protocol):
    """One of pandas or of Polars."""

    @property
    def columns(self) -> Any: ...

    @property
    def shape(self) -> Any: ...


def frame_as_text(frame: Any) -> str:
    """An index that has a name is a column, and the levels of a column's title are joined."""
    frame = frame.to_pandas() if hasattr(frame, "to_pandas") else frame
    if frame.columns.nlevels > 1:
        frame = frame.set_axis([" ".join(map(str, t)).strip() for t in frame.columns], axis=1)
    # Quotes keep a cell's semicolons from being taken for the delimiter, and a word for a missing
    # cell keeps a row that has no other.
    options = {"quoting": csv.QUOTE_NONNUMERIC, "lineterminator": "\n", "na_rep": "NaN"}
    return str(frame.to_csv(index=has_named_index(frame), **options))


def has_named_index(frame: Any) -> bool:
    return any(name is not None and name not in frame.columns for name in frame.index.names)


def within_limit(blocks: Iterable[str], path: Path, span: Span | None) -> str:
    """Joins the text of a packed file, in which one long cell may stand for very many."""
    kept, size = [], 0
    for block in blocks:
        if (size := size + len(block)) > MAX_TABLE_MB * 2**20:
            raise too_large(path, span)
        kept.append(block)
    return "".join(kept)


def too_large(path: Path, span: Span | None) -> InputError:
    return InputError(f"'{path}' unpacks to more than the limit of {MAX_TABLE_MB} MB", span)
