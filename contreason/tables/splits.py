"""Which rows are for training: as a `split` column states, or else as drawn from a seed."""

from __future__ import annotations

import random
from collections.abc import Collection, Hashable, Iterator, Mapping
from typing import Any

from contreason.diagnostics import InputError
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
