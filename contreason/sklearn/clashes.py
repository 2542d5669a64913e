"""Rows on which the strict rules clash with each other, or with the label."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from contreason.diagnostics import counted, listing, warn, warning
from contreason.knowledge.base import KnowledgeBase
from contreason.logic.rows.evidence import Rows
from contreason.rules.deciding.decisions import Decider
from contreason.rules.deciding.reasons import Explainer
from contreason.sklearn.knowledge import TARGET
from contreason.tables.labels import UNKNOWN, Positions


def allowed_classes(kb: KnowledgeBase, decider: Decider, labels: Positions) -> NDArray[np.bool_]:
    """Those that the strict rules leave each training row. Warns of the labels they rule out."""
    count = len(labels)
    rows, symbols = Rows.stored(kb, range(count)), kb.symbols
    even = {name: torch.zeros(count, symbols[name].size) for name in (TARGET, *decider.theory_of)}
    decisions = decider.decide(rows, even)
    allowed = decisions.probabilities[TARGET] > 0
    if (undecided := decisions.values[TARGET] == UNKNOWN).any():
        warn([warning(clashes(Explainer(decider, rows, decisions, {}), undecided))])
    if len(broken := np.flatnonzero(~allowed[np.arange(count), labels] & ~undecided)):
        message = f"a strict rule contradicts the label of {_rows(broken.tolist())}, and wins"
        warn([warning(message, None, "if the rule has exceptions, make it a default")])
    return allowed


def clashes(explainer: Explainer, undecided: NDArray[np.bool_]) -> str:
    rows_of: dict[str, list[int]] = {}
    for row in np.flatnonzero(undecided).tolist():
        names = dict.fromkeys(rule.statement.name for rule in explainer.clash(row))
        rows_of.setdefault(listing(names), []).append(row)
    each = (f"{_rows(rows)}, where these rules clash: {names}" for names, rows in rows_of.items())
    return "no class is left for " + "; nor for ".join(each)


def _rows(positions: Sequence[int]) -> str:
    return f"{counted(len(positions), 'row')} (at {listing(map(str, positions), 3)})"
