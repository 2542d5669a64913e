"""Which stored row, if any, each row of a taught table is."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from contreason.diagnostics import Faults, InputError, listing, suggest
from contreason.knowledge.sorts import RowIds, Sort
from contreason.tables.features import ColumnValues, is_absent
from contreason.tables.table import Table, bookkeeping, key
from contreason.tables.types import category

NEW, REPEATED = -1, -2
"""In place of a stored row: one to add, and one that only says again what is known."""

_MOST_FAULTS = 10


def stored_rows(sort: Sort, table: Table, lacking: Sequence[str]) -> RowIds:
    """For each row, the stored one that it is, or `NEW` or `REPEATED`.

    Args:
        sort: The stored rows.
        table: The taught ones.
        lacking: The columns without which the table cannot add a row.
    """
    features = {
        key(feature.title): (feature.read(table, column, sort.model(feature.title)), stored)
        for feature, stored in zip(sort.encoding, sort.columns, strict=True)
        if (column := table.find(feature.title)) is not None
    }
    found = np.full(len(table), NEW) if lacking else _equal_rows(sort, table, features)
    names, faults = table.names(), Faults()
    unequal = [row for row, name in enumerate(names) if name and found[row] == NEW]
    pairs = [(row, old) for row in unequal for old in sort.rows_named.get(names[row], ())]
    rows, ids = np.array(pairs, np.int64).reshape(-1, 2).T
    for new, old in features.values():
        agree = (new[rows] == old[ids]) | is_absent(new[rows]) | is_absent(old[ids])
        rows, ids = rows[agree], ids[agree]
    found[rows] = ids
    for row in np.flatnonzero(np.bincount(rows) > 1)[:_MOST_FAULTS]:
        faults.add(
            f"{(rows == row).sum()} rows of '{sort.name}' are named '{names[row]}'",
            table.span(row, table.find("id", "name") or 0),
            "add a feature's column in which they differ",
        )
    if lacking:
        for row in np.flatnonzero(found == NEW)[: _MOST_FAULTS if any(names) else 1]:
            with faults:
                raise _not_stored(sort, table, row, features, lacking)
    faults.raise_any()
    return _each_once(table, found)


_Features = dict[str, tuple[ColumnValues, ColumnValues]]
"""By each feature's key: its values in the taught table, and in the sort."""


def _equal_rows(sort: Sort, table: Table, features: _Features) -> RowIds:
    """Those with the same cell in every column that both have. Equal rows pair up in order."""
    import pandas as pd

    shared = [c for c, title in enumerate(table.header) if sort.find(title) and _tells(title)]
    found, names = np.full(len(table), NEW), np.array([*sort.individuals, *table.names()], object)
    is_named = names[len(sort) :] != ""
    has = np.array([sort.has(table.header[column]) for column in shared])
    codes = np.array([_codes(sort, table, column, features) for column in shared])
    kinds = _numbered(has) if shared else np.array([], int)
    for kind in np.unique(kinds):
        ids = np.flatnonzero(kinds == kind)
        if not len(compared := codes[has[:, ids[0]]]):
            continue
        for rows, more in ((is_named, [pd.factorize(names)[0]]), (~is_named, [])):
            if len(rows := np.flatnonzero(rows & (found == NEW))):
                numbers = _numbered(np.vstack([compared, *more]))
                old, new = pd.Series(numbers[ids]), pd.Series(numbers[len(sort) + rows])
                turns = [
                    pd.MultiIndex.from_arrays([s, s.groupby(s).cumcount()]) for s in (old, new)
                ]
                places = turns[0].get_indexer(turns[1])
                # Further copies of a stored row are that row too, unless they bring a column.
                is_copy = new.isin(old) & (len(compared) == sum(map(_tells, table.header)))
                found[rows] = np.where(places >= 0, ids[places], np.where(is_copy, REPEATED, NEW))
    return found


def _tells(title: str) -> bool:
    """A data frame's index differs as soon as rows are sorted or added."""
    return key(title) in ("name", "split") or key(title) == "id" or not bookkeeping(title)


def _codes(sort: Sort, table: Table, column: int, features: _Features) -> RowIds:
    """A number for each stored cell and then each taught one, the same for equal cells."""
    import pandas as pd

    if (title := key(table.header[column])) in features:
        new, old = features[title]
    else:
        new = table.columns[column].map(category)
        old = sort.read(title, lambda earlier, place: earlier.columns[place].map(category), "")
    return np.asarray(pd.factorize(np.concatenate([old, new]))[0])


def _numbered(codes: np.ndarray) -> RowIds:
    """A number for each column of the matrix, the same for equal ones."""
    import pandas as pd

    frame = pd.DataFrame(codes.T)
    return np.asarray(frame.groupby(list(frame.columns), sort=False).ngroup())


def _each_once(table: Table, found: RowIds) -> RowIds:
    """A stored row may come twice only if both say the same."""
    first: dict[int, int] = {}
    twice = np.flatnonzero(np.bincount(found[found >= 0]) > 1)
    for row in np.flatnonzero(np.isin(found, twice)).tolist():
        if (other := first.setdefault(found[row], row)) != row:
            if [*map(category, table.row(other))] != [*map(category, table.row(row))]:
                message = f"line {table.lines[other]} is about '{table.names()[row]}' too"
                span = table.span(row, table.find("id", "name") or 0)
                raise InputError(f"{message}, and says something else", span, "delete one of them")
            found[row] = REPEATED
    return found


def _not_stored(
    sort: Sort, table: Table, row: int, features: _Features, lacking: Sequence[str]
) -> InputError:
    """Why a row is no stored one, where its table cannot add it."""
    name, column = table.names()[row], table.find("id", "name")
    span = table.span(row, column or 0)
    to_add = f"to add rows, give them every feature: this table lacks {listing(lacking)}"
    if sort.images:
        to_add = "only a folder can add images"
    if not name:
        naming = sort.tables[0].find("id", "name")
        if naming is not None:
            to_add += f"; to correct stored rows, give their '{sort.tables[0].header[naming]}'"
        message = "this row has no name" if column is not None else None
        return InputError(message or f"'{table.file}' has no column '{lacking[0]}'", span, to_add)
    for stored in sort.rows_named.get(name, ())[:1]:
        for title, (new, old) in features.items():
            both = np.array([new[row], old[stored]], new.dtype)
            if both[0] != both[1] and not is_absent(both).any():
                column = table.column(title)
                return InputError(
                    f"'{name}' is stored with {table.header[column]} {sort.text(title, stored)}",
                    table.span(row, column),
                    "a feature cannot be corrected: change the first table, and train anew",
                )
    hint = suggest(name, sort.individuals[:10_000]) or to_add
    return InputError(f"'{sort.name}' has no row named '{name}'", span, hint)
