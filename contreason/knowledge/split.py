"""Which rows are held out of training."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.shapes import named_individuals
from contreason.tables.splits import draw_by_stratum, draw_evenly

HeldOut = Mapping[str, frozenset[int]]


def named_rows(kb: KnowledgeBase, sort: str) -> set[int]:
    """Those that a rule names, and that are therefore never drawn to be held out."""
    return {c.index for r in kb.trainable for c in named_individuals(r.formula) if c.sort == sort}


def hold_out(
    kb: KnowledgeBase, seed: int, share: float, decided: Mapping[str, int] | None = None
) -> dict[str, frozenset[int]]:
    """The held-out rows of each sort with features, past its first `decided[sort]` rows."""
    held_out = {}
    for sort in kb.sorts.values():
        if sort.is_observed:
            first = (decided or {}).get(sort.name, 0)
            rows = range(first, len(sort))
            subdomains = [d for d in kb.domains.values() if d.sort == sort.name and not d.is_root]
            strata = {
                row: tuple(row in domain.member_set for domain in subdomains)
                for row in rows
                if sort.splits[row] is None
            }
            kept = named_rows(kb, sort.name)
            labels = [s.labels for s in kb.labelled if kb.argument_sorts(s.name) == [sort]]
            if labels:
                classes = np.unique(np.array(labels).T, axis=0, return_inverse=True)[1].ravel()
                strata = {row: (*stratum, classes[row]) for row, stratum in strata.items()}
            drawn = (draw_evenly if labels else draw_by_stratum)(
                strata, share, f"{seed}/{sort.name}", kept
            )
            held_out[sort.name] = frozenset([*filter(sort.is_for_testing, rows), *drawn])
    return held_out
