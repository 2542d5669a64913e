"""Rows on which the strict rules clash with each other, or with the label."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from contreason.diagnostics import counted, listing, warn, warning
from contreason.logic.rows.evidence import Rows
from contreason.rules.deciding.decisions import Decider
from contreason.rules.deciding.reasons import Explainer
from contreason.rules.deciding.row_model import Decided
from contreason.sklearn.knowledge import TARGET
from contreason.tables.labels import UNKNOWN, Positions


def allowed_classes(decider: Decider, labels: Positions) -> NDArray[np.bool_]:
    """Those that the strict rules leave each training row. Warns of the labels they rule out."""
    rows = Rows.all_of(decider.kb, decider.sort)
    decisions = decider.decide_evenly(rows, [TARGET])
    allowed, undecided = decisions.probabilities[TARGET] > 0, decisions.values[TARGET] == UNKNOWN
    if undecided.any():
        warn([warning(clashes(Decided(rows, decisions, Explainer(decider, rows, decisions, {}))))])
    if len(broken := np.flatnonzero(~allowed[rows.ids, labels] & ~undecided)):
        message = f"a strict rule contradicts the label of {_rows(broken.tolist())}, and wins"
        warn([warning(message, None, "if the rule has exceptions, make it a default")])
    return allowed


def clashes(decided: Decided) -> str:
    rows_of: dict[str, list[int]] = {}
    for row, names in decided.clashes().items():
        rows_of.setdefault(listing(names), []).append(row)
    each = (f"{_rows(rows)}, where these rules clash: {names}" for names, rows in rows_of.items())
    return "no class is left for " + "; nor for ".join(each)


def _rows(positions: Sequence[int]) -> str:
    return f"{counted(len(positions), 'row')} (at {listing(map(str, positions), 3)})"
