"""How far the labels support each default."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from contreason.logic.rows.defaults import defaults_about, votes
from contreason.rules.interpretation import Interpretation
from contreason.tables.labels import UNKNOWN


@dataclass(frozen=True)
class Support:
    """Of a default about a labelled symbol, on the labelled training rows where it is undefeated.

    `weight` is what it adds to the logit. `verdict` is `overruled` if most of those rows' decisions
    go against it, `doubtful` if only most of their labels do, `untested` if there are none, and
    otherwise `supported`.
    """

    symbol: str
    rows: int
    labels_agree: int
    decisions_agree: int
    weight: float
    verdict: str


def default_support(trained: Interpretation) -> dict[str, list[Support]]:
    """For each default, its support as to each labelled symbol that it concludes."""
    kb, classifiers, found = trained.source, trained.classifiers, dict[str, list[Support]]()
    for head in classifiers.heads:
        decider = trained.decider(head.sort)
        if not (weighted := [n for n in head.columns if classifiers.default_weights(n, decider)]):
            continue
        rows, decisions, _ = trained.row_model.decide_stored(head.sort, head.rows)
        for name in weighted:
            rules, premises = decider.theory_of[name], classifiers.premises(name, decider)
            given = {s: np.asarray(kb.symbols[s].labels)[rows.ids] for s in premises}
            kinds, table = votes(rules, name, rules.patterns(rows), given)
            labels = np.asarray(kb.symbols[name].labels)[rows.ids]
            weights = classifiers.default_weights(name, decider)
            for place, default in enumerate(defaults_about(rules, name)):
                tested = np.flatnonzero(table[kinds, place].any(1) & (labels != UNKNOWN))
                by_labels, by_decisions = (
                    int(table[kinds[tested], place, side[tested]].sum())
                    for side in (labels, decisions.values[name])
                )
                counts = len(tested), by_labels, by_decisions
                support = Support(name, *counts, weights[place].item(), _verdict(*counts))
                found.setdefault(rules.written(default).statement.name, []).append(support)
    return found


def _verdict(rows: int, labels_agree: int, decisions_agree: int) -> str:
    if not rows:
        return "untested"
    if 2 * decisions_agree < rows:
        return "overruled"
    return "doubtful" if 2 * labels_agree < rows else "supported"
