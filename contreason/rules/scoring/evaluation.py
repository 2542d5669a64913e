"""How well a run's decisions agree with labels."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from contreason.diagnostics import InputError, listing, warn, warning
from contreason.knowledge.base import Symbol
from contreason.knowledge.relations import Ids
from contreason.knowledge.row_rules import row_functions
from contreason.logic.rows.evidence import Rows
from contreason.rules.deciding.new_rows import unanswerable
from contreason.rules.deciding.prediction import decided_pieces
from contreason.rules.interpretation import Interpretation
from contreason.rules.scoring.compliance import Compliance, compliance
from contreason.tables.conditions import columns_read
from contreason.tables.files.pieces import Piece
from contreason.tables.labels import UNKNOWN, Positions, agreement, read_labels, read_targets
from contreason.tables.table import Table

_LEAST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class Metrics:
    """Of one symbol, on the `rows` that have a label for it. An `undecided` row counts as wrong.

    `auc` is the mean over the classes of each against the rest, or `None` with only one class.
    `confusion` has a row for each label and a column for each decision, in the order of `values`.
    """

    rows: int
    accuracy: float
    balanced_accuracy: float
    auc: float | None
    log_loss: float
    undecided: int
    values: list[bool | int | str]
    confusion: list[list[int]]


@dataclass(frozen=True)
class Errors:
    """Of one function, on the `rows` that have a label for it, in the labels' own units.

    The error of a vector is its distance from the label. `r2` is the share of the labels' variance
    that it explains. `undecided` rows have no value and no error; if all are, the rest is `None`.
    """

    rows: int
    rmse: float | None
    mae: float | None
    r2: float | None
    undecided: int


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, Any]
    """The `Metrics` of each labelled symbol, a function's `Errors`, or the `Ranks` of a graph."""
    rules: dict[str, Compliance]


def measure_labels(
    symbol: Symbol, labels: Positions, probabilities: NDArray[np.float64], values: Positions
) -> Metrics:
    from scipy.stats import rankdata

    known = labels != UNKNOWN
    labels, values = labels[known], values[known]
    probabilities = np.nan_to_num(probabilities[known], nan=1 / symbol.size)
    confusion = np.zeros((symbol.size, symbol.size + 1), int)
    np.add.at(confusion, (labels, values), 1)
    counts = confusion.sum(1)
    classes = np.flatnonzero(counts)
    areas = [
        (rankdata(probabilities[:, c])[labels == c].mean() - (counts[c] + 1) / 2)
        / (len(labels) - counts[c])
        for c in (classes if len(classes) > 1 else ())
    ]
    likelihoods = probabilities[np.arange(len(labels)), labels].clip(_LEAST_PROBABILITY)
    return Metrics(
        len(labels),
        float((labels == values).mean()),
        float((confusion.diagonal()[classes] / counts[classes]).mean()),
        float(np.mean(areas)) if areas else None,
        float(-np.log(likelihoods).mean()),
        int((values == UNKNOWN).sum()),
        list(symbol.choices),
        confusion[:, :-1].tolist(),
    )


def measure_values(targets: NDArray[np.float64], values: NDArray[np.float64]) -> Errors:
    """Both are (rows, width), with NaN where there is none."""
    known = ~np.isnan(targets[:, 0])
    both, count = known & ~np.isnan(values[:, 0]), int(known.sum())
    if not both.any():
        return Errors(count, None, None, None, count)
    squares, variance = np.square(values - targets)[both].sum(1), targets[both].var(0).sum()
    return Errors(
        count,
        float(np.sqrt(squares.mean())),
        float(np.sqrt(squares).mean()),
        float(1 - squares.mean() / variance) if variance else None,
        count - int(both.sum()),
    )


def label_score(symbol: Symbol, ids: Sequence[int] | Ids, found: NDArray[Any]) -> float | None:
    """The accuracy of what was `found` for these stored rows, or for a function its RMSE."""
    if symbol.targets is not None:
        return measure_values(symbol.targets[ids], found).rmse
    return None if symbol.labels is None else agreement(symbol.labels[ids], found)


def stored_labels(symbols: Iterable[Symbol], ids: Ids) -> dict[str, NDArray[Any]]:
    return {s.name: np.asarray(s.targets if s.width else s.labels)[ids] for s in symbols}


def scored(
    rows: Rows,
    sort: str,
    labels: Mapping[str, NDArray[Any]],
    probabilities: Mapping[str, NDArray[np.float64]],
    values: Mapping[str, Positions],
    *,
    with_rules: bool = True,
) -> Evaluation:
    """A function's `labels` are its numbers, and its decided values are those of the `rows`."""
    metrics: dict[str, Metrics | Errors] = {}
    for name, some in labels.items():
        if name in rows.values and not np.isnan(some).all():
            metrics[name] = measure_values(some, rows.values[name])
        elif name in values and (some != UNKNOWN).any():
            symbol = rows.kb.symbols[name]
            metrics[name] = measure_labels(symbol, some, probabilities[name], values[name])
    return Evaluation(metrics, compliance(rows, sort, labels, values) if with_rules else {})


def on_held_out_rows(trained: Interpretation, *, with_rules: bool = True) -> Evaluation:
    kb, whole = trained.source, Evaluation({}, {})
    for sort, held_out in trained.held_out.items():
        symbols = [s for s in kb.labelled if kb.argument_sorts(s.name)[0].name == sort]
        if not held_out or not (symbols or with_rules):
            continue
        if symbols or trained.decider(sort).theories or row_functions(kb, sort):
            rows, (_, probabilities, values), _ = trained.row_model.decide_stored(
                sort, sorted(held_out)
            )
            labels = stored_labels(symbols, rows.ids)
            found = scored(rows, sort, labels, probabilities, values, with_rules=with_rules)
            whole = Evaluation(whole.metrics | found.metrics, whole.rules | found.rules)
    return whole


def on_table(trained: Interpretation, table: Table, domain: str | None) -> Evaluation:
    ((whole, decided),) = decided_pieces(trained, [Piece(table, 0, 0, len(table))], domain)
    kb, table = trained.source, whole.table
    symbols = [*decided.decisions.values, *decided.rows.values]
    sources = {s.name: s.source for s in kb.labelled if s.source and s.name in symbols}
    labels = {
        name: read_targets(table, source)
        if name in decided.rows.values
        else read_labels(table, source, name, kb.symbols[name].values)
        for name, source in sources.items()
        if all(table.find(title) is not None for title in columns_read(source))
    }
    if sources and not labels:
        titles = sorted({title for source in sources.values() for title in columns_read(source)})
        hint = "to score rows that have no labels, use 'predict'"
        raise InputError(f"'{table.file}' has no column of labels: {listing(titles)}", None, hint)
    _, probabilities, values = decided.decisions
    sort = kb.argument_sorts(symbols[0])[0].name
    again = decided.rows.identities[decided.rows.identities != decided.rows.ids]
    if count := np.isin(again, list(trained.held_out[sort]), invert=True).sum():
        message = f"the run was trained on {count:,} of the {len(table):,} rows of '{table.file}'"
        hint = "these figures flatter it; give no table to score the held-out rows"
        warn([warning(message, None, hint)])
    found = scored(decided.rows, sort, labels, probabilities, values)
    unknown = unanswerable(kb, table)
    return Evaluation(found.metrics, {n: r for n, r in found.rules.items() if n not in unknown})
