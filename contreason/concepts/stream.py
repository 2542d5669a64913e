"""The rows and the knowledge of each stage of a stream of tables. No torch."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.sorts import RowIds
from contreason.tables.labels import UNKNOWN, Positions


class Arrival(NamedTuple):
    """One stage: all the knowledge so far, and the rows that it brings, by their split.

    Each of the rows has a label for each of the `symbols`.
    """

    kb: KnowledgeBase
    symbols: tuple[str, ...]
    rows: dict[str, RowIds]


class Stream(NamedTuple):
    """The stages of one `sort`, whose rows keep their numbers as further ones arrive.

    `final` is the last stage's knowledge, with an indicator for each category of a training row.
    """

    sort: str
    stages: list[Arrival]
    final: KnowledgeBase
    held_out: frozenset[int]

    def labels(self, stage: Arrival, ids: RowIds, kb: KnowledgeBase) -> Positions:
        """Numbers each combination of labels that `kb` has for a stage's rows, or is `UNKNOWN`."""
        numbers, known = np.zeros(len(ids), np.int64), np.ones(len(ids), bool)
        for name in stage.symbols:
            positions = np.asarray(kb.symbols[name].labels)[ids]
            numbers = numbers * self.final.symbols[name].size + positions
            known &= positions != UNKNOWN
        return np.where(known, numbers, UNKNOWN)
