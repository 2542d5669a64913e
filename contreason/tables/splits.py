"""Which rows are for training: as a `split` column states, or else as drawn from a seed."""

from __future__ import annotations

import random
from collections.abc import Collection, Hashable, Iterator, Mapping
from typing import Any

from contreason.diagnostics import Diagnostic, InputError, listing, warning
from contreason.tables.numbers import is_numeric, read_complete
from contreason.tables.table import Table, key

_SPLITS = {name: name for name in ("train", "validation", "test", "ood")}
_SPLITS |= {"training": "train", "val": "validation", "valid": "validation"}


def stated_splits(table: Table) -> list[str | None]:
    if (column := table.find("split")) is None:
        return [None] * len(table)
    splits = list(table.columns[column].map(lambda cell: _SPLITS.get(key(cell))))
    if None in splits:
        row = splits.index(None)
        if table.lists_images:
            stray = table.row(row)[table.column("file")]
            raise InputError(f"'{stray}' in '{table.file}' is under neither 'train' nor 'test'")
        message = f"a split is 'train' or 'test', not '{table.row(row)[column]}'"
        raise InputError(message, table.span(row, column), "'validation' and 'ood' are known too")
    return splits


class StageColumn:
    """Splits a table into stages. Its `values` are numbers in rising order, or text as it comes."""

    def __init__(self, table: Table, title: str) -> None:
        self._table, self._title, self._column = table, title, table.column(title)
        self._rows: dict[str, list[int]] = {}
        for row, cell in enumerate(table.cells(self._column)):
            if not cell:
                raise InputError("this row names no stage", table.span(row, self._column))
            self._rows.setdefault(key(cell), []).append(row)
        self.values, self._taken = list(self._rows), set[str]()
        if is_numeric(table, self._column):
            numbers = read_complete(table, self._column)
            self.values.sort(key=lambda value: numbers[self._rows[value][0]])

    def take(self, value: object, stage: int) -> list[int]:
        """The rows that have this value."""
        if (wanted := key(str(value))) not in self._rows:
            message = f"stage {stage} needs a 'value' of the column '{self._title}'"
            raise InputError(message, None, f"it has {listing(self.values, 20)}")
        self._taken.add(wanted)
        return self._rows[wanted]

    def left_over(self) -> Iterator[Diagnostic]:
        if left := [value for value in self.values if value not in self._taken]:
            count = sum(len(self._rows[value]) for value in left)
            message = f"no stage has the {count:,} rows whose '{self._title}' is {listing(left)}"
            yield warning(message, self._table.span(self._rows[left[0]][0], self._column))


def draw_by_stratum(
    strata: Mapping[int, Hashable], share: float, seed: str, kept: Collection[int] = ()
) -> Iterator[int]:
    """A share, rounded down, of the rows of each stratum; but none of those to be `kept`."""
    generator, groups = random.Random(seed), dict[Hashable, list[int]]()
    for row, stratum in strata.items():
        groups.setdefault(stratum, []).append(row)
    for rows in groups.values():
        free = [row for row in rows if row not in kept]
        yield from generator.sample(free, min(len(free), int(len(rows) * share + 1e-9)))


def draw_evenly(
    strata: Mapping[int, Any], share: float, seed: str, kept: Collection[int] = ()
) -> Iterator[int]:
    """The share of all rows, spread over the strata, however small those are."""
    free = [row for row in strata if row not in kept]
    rows = sorted(random.Random(seed).sample(free, len(free)), key=strata.__getitem__)
    return (
        row for n, row in enumerate(rows) if int((n + 1) * share + 1e-9) > int(n * share + 1e-9)
    )


def draw_by_content(contents: Mapping[int, object], share: float, seed: str) -> Iterator[int]:
    """At least one row. Equal rows fare alike, in whichever stage's table they stand."""
    draws = {row: random.Random(f"{seed}/{content}").random() for row, content in contents.items()}
    bound = max(share, min(draws.values(), default=0))
    return (row for row, draw in draws.items() if draw <= bound)
