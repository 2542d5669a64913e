"""`X` as a table: the titles and the types of its columns."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types
from scipy.sparse import issparse
from sklearn.utils import _safe_indexing

from contreason.diagnostics import Diagnostic, InputError, listing
from contreason.tables.features import Feature
from contreason.tables.files.frames import frame_as_text
from contreason.tables.files.reading import parse_table
from contreason.tables.table import ColumnType, Table, bookkeeping, key
from contreason.tables.types import is_free_text, type_of

FILE = "X"
CONSTANT = "<constant>"
"""A filled cell keeps a row that is otherwise empty, or equal to the header, from being skipped."""


class Columns(NamedTuple):
    """`given` is `X` as an estimator takes it, and `titles` are what rules call its columns."""

    given: Any
    titles: list[str]

    @classmethod
    def of(cls, given: Any, names: Sequence[str] | None) -> Columns:
        """A table's `split` would hold rows out, where in `X` it is a column like any other."""
        if names is None:
            return cls(given, [f"x{number}" for number in range(given.shape[1])])
        return cls(given, ["split_" if key(name) == "split" else name for name in names])

    def frame(self, wanted: Collection[str]) -> pd.DataFrame:
        """Those columns and `CONSTANT`. A duration is in days, as a difference of dates is."""
        places = [place for place, title in enumerate(self.titles) if title in wanted]
        frame = pd.DataFrame(index=range(self.given.shape[0]))
        if places:
            part = _safe_indexing(self.given, places, axis=1)
            part = part.to_pandas() if hasattr(part, "to_pandas") else part
            frame = pd.DataFrame(part.toarray() if issparse(part) else part).reset_index(drop=True)
            frame = frame.set_axis([self.titles[place] for place in places], axis=1)
        for title in frame.select_dtypes("timedelta"):
            frame[title] = frame[title] / pd.Timedelta(days=1)
        numbers = frame.select_dtypes("floating")
        if (infinite := numbers.isin([np.inf, -np.inf]).any()).any():
            message = f"X contains infinity, in {listing(numbers.columns[infinite])}"
            raise InputError(message, None, "clip it, or make it a missing cell")
        return pd.concat([frame, pd.Series(0, frame.index, name=CONSTANT)], axis=1)


def as_table(frame: pd.DataFrame) -> Table:
    """The decimal mark is fixed, so that no row is read differently beside other rows."""
    return parse_table(frame_as_text(frame), FILE).with_decimal(".")


def network_features(frame: pd.DataFrame) -> tuple[list[Feature], dict[str, str]]:
    """The features, and the reason for each other column. Only text is typed by its cells."""
    stated = {title: _stated_type(dtype) for title, dtype in frame.dtypes.drop(CONSTANT).items()}
    texts = [title for title, column_type in stated.items() if column_type is None]
    table = as_table(frame[[*texts, CONSTANT]])
    features, left_out = [], {}
    for title, column_type in stated.items():
        found = column_type or type_of(table, table.column(title))
        is_text = column_type is None and found == "category"
        if reason := bookkeeping(title):
            left_out[title] = reason
        elif is_text and is_free_text(table, table.column(title)):
            left_out[title] = "it differs in nearly every row"
        else:
            features.append(Feature(title, found))
    return features, left_out


def stated_categories(frame: pd.DataFrame) -> list[Feature]:
    """The columns that are categories by their dtype, whatever their cells look like."""
    dtypes = frame.dtypes.items()
    return [Feature(title, "category") for title, d in dtypes if _stated_type(d) == "category"]


def without_lines(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """The user never saw `X` as text, so its lines and the advice about files mean nothing."""
    retype = 'correct it, or give the column its type: pd.to_numeric, or .astype("category")'
    return [
        replace(d, span=None, hint=retype if d.severity == "error" and d.span.line > 1 else d.hint)
        if d.span and d.span.file == FILE
        else d
        for d in diagnostics
    ]


def _stated_type(dtype: Any) -> ColumnType | None:
    if isinstance(dtype, pd.CategoricalDtype):
        is_graded = dtype.ordered and types.is_any_real_numeric_dtype(dtype.categories)
        return "number" if is_graded else "category"
    if types.is_any_real_numeric_dtype(dtype):
        return "number"
    return "date" if types.is_datetime64_any_dtype(dtype) else None
