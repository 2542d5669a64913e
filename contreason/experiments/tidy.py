"""A sweep's results as one table, with a row for each run and metric."""

from __future__ import annotations

from contreason.storage.results import Results
from contreason.tables.files.writing import as_csv


def tidy_csv(results: Results) -> str:
    runs = [("final", run) for run in results.runs]
    runs += [("validation", run) for run in results.validation]
    varied = list(dict.fromkeys(name for _, run in runs for name in run.varied))
    rows: list[list[object]] = [
        ["run", "phase", "strategy", "curriculum", *varied, "seed", "data", "metric", "value"]
    ]
    for phase, run in runs:
        cell = [
            run.run,
            phase,
            run.strategy,
            run.curriculum,
            *map(run.varied.get, varied),
            run.seed,
        ]
        rows += [[*cell, run.data, metric, value] for metric, value in run.metrics.items()]
    return as_csv(rows)
