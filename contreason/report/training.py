"""The tables that `train` and `teach` print."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from contreason.diagnostics import printable
from contreason.report.text import quantity, table
from contreason.rules.learning.stages import Measure, StageResult, objectives_in
from contreason.rules.scoring.evaluation import Errors, Metrics

_STAGES_A_TABLE = 6


def truths_by_stage(stages: Sequence[StageResult], first: int = 1) -> str:
    blocks = []
    for start in range(0, len(stages), _STAGES_A_TABLE):
        shown = stages[start : start + _STAGES_A_TABLE]
        rows = [["query", *(f"stage {first + start + i}" for i in range(len(shown)))]]
        for name in shown[0].queries:
            rows.append([name, *(_measure(stage.queries[name]) for stage in shown)])
        rows.append(["(satisfaction)", *(f"{stage.satisfaction:.2f}" for stage in shown)])
        blocks.append(table(rows))
    if any(measure.held_out is not None for measure in stages[-1].queries.values()):
        blocks[-1] += "\nTruth on training individuals (and on held-out ones)."
    if objective := objectives_in(stages):
        blocks.append(printable(f"Objective: {objective}"))
    return "\n\n".join(blocks)


def accuracies(metrics: Mapping[str, Metrics | Errors]) -> str:
    rows = [["symbol", "held-out rows", "held-out accuracy"]]
    errors = [["function", "held-out rows", "held-out RMSE"]]
    for name, found in metrics.items():
        if isinstance(found, Errors):
            errors.append([name, str(found.rows), quantity(found.rmse)])
        else:
            rows.append([name, str(found.rows), f"{found.accuracy:.3f}"])
    return "\n\n".join(table(some) for some in (rows, errors) if some[1:])


def _measure(measure: Measure) -> str:
    held_out = "" if measure.held_out is None else f" ({measure.held_out:.2f})"
    return f"{measure.truth:.2f}{held_out}"
