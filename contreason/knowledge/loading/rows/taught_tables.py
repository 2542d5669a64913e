"""What a lesson's table brings to a sort: rows, corrections of stored ones, and features."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from contreason.diagnostics import Diagnostic, Faults, InputError, Span, listing, suggest, warning
from contreason.knowledge.loading.rows.matching import NEW, stored_rows
from contreason.knowledge.sorts import Correction, Sort
from contreason.tables.features import Feature, is_absent
from contreason.tables.files.folders import pictures_in
from contreason.tables.numbers import possible_marks
from contreason.tables.splits import stated_splits
from contreason.tables.table import Table
from contreason.tables.types import category, is_missing


def with_rows(sort: Sort, table: Table, span: Span | None, optional: Sequence[str] = ()) -> Sort:
    """`sort` with the table's rows as further individuals. It may lack the `optional` features."""
    if sort.tables and table.lists_images != sort.tables[0].lists_images:
        raise InputError(f"'{sort.name}' cannot mix images and rows of a table", span)
    faults, columns = Faults(), []
    for place, feature in enumerate(sort.encoding):
        with faults:
            if feature.title in optional and table.find(feature.title) is None:
                values = feature.absent(len(table))
            else:
                column = table.column(feature.title, span)
                values = feature.read(table, column, sort.model(feature.title))
            columns.append(np.append(sort.columns[place], values) if sort.tables else values)
    faults.raise_any()
    return replace(
        sort,
        individuals=(*sort.individuals, *table.names()),
        columns=tuple(columns),
        splits=(*sort.splits, *stated_splits(table)),
        tables=(*sort.tables, table),
        images=(*sort.images, *(pictures_in(table) if table.lists_images else ())),
    )


def with_unseen_rows(sort: Sort, table: Table, span: Span | None) -> Sort:
    """Adds each row that no table with the same header has, cell for cell."""
    if alike := [old for old in sort.tables if old.header == table.header]:
        seen = {row for old in alike for row in _rows(old)}
        table = table.part([number for number, row in enumerate(_rows(table)) if row not in seen])
    return with_rows(sort, table, span)


def with_taught(sort: Sort, table: Table, added: Sequence[Feature], span: Span | None) -> Sort:
    """Rows that are stored already are corrected, and the others added, as are these features."""
    later = [title for title in sort.features if sort.tables[0].find(title) is None]
    lacking = [title for title in sort.features if table.find(title) is None and title not in later]
    ids = stored_rows(sort, table, ["file"] if sort.images else lacking)
    sort = replace(
        sort,
        encoding=(*sort.encoding, *added),
        columns=(*sort.columns, *(feature.absent(len(sort)) for feature in added)),
    )
    if len(rows := np.flatnonzero(ids >= 0)):
        sort = _corrected(sort, Correction(_part(table, rows), ids[rows]))
    if len(rows := np.flatnonzero(ids == NEW)):
        sort = with_rows(sort, _part(table, rows), span, later)
    return sort


def surprises(before: Sort, after: Sort, span: Span | None) -> Iterator[Diagnostic]:
    """What a table may have done that its author did not mean."""
    if repeated := sorted(before.rows_named.keys() & after.individuals[len(before) :]):
        yield warning(
            f"rows are added beside earlier ones of their names, {len(repeated):,} in all: "
            + listing(repeated),
            span,
            "to correct a row, teach its name with the same features, or with none",
        )
    known = [title for table in before.all_tables for title in table.header]
    for table in (table for table in after.all_tables if table not in before.all_tables):
        absent = [title for title in known if table.find(title) is None]
        for title in (title for title in table.header if not before.find(title)):
            if hint := suggest(title, absent):
                yield warning(f"'{title}' is a new column in '{table.file}'", span, hint)
    for table in after.tables[len(before.tables) :]:
        if lacking := [title for title in after.features if table.find(title) is None]:
            message = f"'{table.file}' has no column {listing(lacking)}, so it is missing there"
            yield warning(message, span)
    for table, ids in after.corrections[len(before.corrections) :] if before.corrections else ():
        corrected = np.isin(ids, np.concatenate([earlier.ids for earlier in before.corrections]))
        for column, title in enumerate(table.header) if corrected.any() else ():
            first, last = (_texts(s, title)[ids] for s in (replace(before, corrections=()), before))
            undone = corrected & (first != "") & (first != last)
            if len(rows := np.flatnonzero(undone & (table.columns[column].map(category) == first))):
                message = f"this takes back an earlier correction of '{title}': "
                message += table.places(rows.tolist())
                yield warning(message, table.span(rows[0], column), "the newest table holds")


def _corrected(sort: Sort, correction: Correction) -> Sort:
    """The features that it gives agree with the stored ones, so it can only fill their gaps."""
    (table, ids), columns = correction, list(sort.columns)
    for place, feature in enumerate(sort.encoding):
        gaps = is_absent(columns[place][ids])
        if gaps.any() and (column := table.find(feature.title)) is not None:
            columns[place] = columns[place].copy()
            columns[place][ids[gaps]] = feature.read(table, column, sort.model(feature.title))[gaps]
    return replace(sort, columns=tuple(columns), corrections=(*sort.corrections, correction))


def _part(table: Table, rows: np.ndarray) -> Table:
    """Its numbers keep their decimal marks, which may show only in the other rows."""
    if len(rows) == len(table):
        return table
    marks = {column: possible_marks(table, column) for column in range(len(table.header))}
    shown = {column: mark for column, mark in marks.items() if len(mark) == 1}
    return replace(table, decimals=shown | dict(table.decimals)).part(rows)


def _rows(table: Table) -> Iterator[tuple[str, ...]]:
    return zip(*(texts[codes].tolist() for texts, codes in table.columns), strict=True)


def _texts(sort: Sort, title: str) -> np.ndarray:
    def filled(cell: str) -> str:
        return "" if is_missing(cell) else category(cell)

    return sort.read(title, lambda table, column: table.columns[column].map(filled), "")
