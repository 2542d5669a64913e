"""How well a run's answers agree with labels."""

from __future__ import annotations

from dataclasses import dataclass

from contreason.rules import measures
from contreason.rules.interpretation import Interpretation
from contreason.tables.labels import UNKNOWN


@dataclass(frozen=True)
class Metrics:
    """Of one symbol, on the `rows` that have a label for it."""

    rows: int
    accuracy: float


def held_out_metrics(interpretation: Interpretation) -> dict[str, Metrics]:
    kb, metrics = interpretation.source, {}
    for symbol in kb.labelled:
        assert symbol.labels is not None
        held_out = interpretation.held_out.get(kb.argument_sorts(symbol.name)[0].name, ())
        if rows := [row for row in sorted(held_out) if symbol.labels[row] != UNKNOWN]:
            answers = measures.chances(interpretation, symbol.name, [*zip(rows)]).argmax(1).numpy()
            metrics[symbol.name] = Metrics(
                len(rows), float((answers == symbol.labels[rows]).mean())
            )
    return metrics
