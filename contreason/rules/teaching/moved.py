"""The decisions that a lesson moved: on the rows that it touched, and on the others."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from contreason.knowledge.base import Symbol
from contreason.knowledge.row_rules import row_functions, row_symbols
from contreason.logic.rows.evidence import Rows
from contreason.rules.deciding.prediction import Decided, decide
from contreason.rules.interpretation import Interpretation
from contreason.rules.scoring.evaluation import measure_values
from contreason.rules.teaching.reach import Reach
from contreason.tables.labels import UNKNOWN, Positions

_MOST_EXAMPLES = 5
_NOTICED = 0.05


@dataclass(frozen=True)
class DecisionChange:
    """Of one symbol, on all the stored `rows`, the held-out and the lesson's own among them.

    `collateral` counts the rows that `changed` although the lesson had not `touched` them. Both
    accuracies are on the same held-out rows, and `None` if those have no labels. A function has
    an RMSE in their place, and its value has changed if it moved by a twentieth of its scale.
    """

    rows: int
    touched: int
    changed: int
    collateral: int
    examples: list[str]
    collateral_examples: list[str]
    accuracy_before: float | None
    accuracy_after: float | None
    rmse_before: float | None = None
    rmse_after: float | None = None


def on_stored_rows(interpretation: Interpretation) -> dict[str, Decided]:
    """For each sort whose rows get decisions."""
    kb = interpretation.source
    return {
        name: decide(interpretation, Rows.stored(kb, range(len(sort))), sort=name)
        for name, sort in kb.sorts.items()
        if sort.is_observed and (row_symbols(kb, name) or row_functions(kb, name))
    }


def on_later_data(earlier: Interpretation, later: Interpretation) -> Interpretation:
    """The earlier networks and rules, with the later individuals and fixed predicates."""
    before, after = earlier.source, later.source
    symbols = dict(before.symbols)
    for name, symbol in after.symbols.items():
        is_alike = name in symbols and (symbols[name].source is None) == (symbol.source is None)
        if (is_alike or symbol.fixed) and not symbol.is_defined:
            symbols[name] = symbol
    data = {name: getattr(after, name) for name in ("sorts", "domains", "layers", "revised")}
    kb = replace(before, symbols=symbols, **data)
    return earlier.successor(kb, later.settings, later.held_out)


def decision_changes(
    earlier: Interpretation, later: Interpretation, now: dict[str, Decided]
) -> dict[str, DecisionChange]:
    """`now` are the later run's decisions `on_stored_rows`."""
    kb, reach, found = later.source, Reach(earlier, later), {}
    for sort, then in on_stored_rows(earlier).items():
        before = _outcomes(then)
        if len(added := now[sort].rows.ids[len(then.rows.ids) :]):
            old = on_later_data(earlier, later)
            further = _outcomes(decide(old, Rows.stored(old.source, added), sort=sort))
            before = {name: np.append(some, further[name], 0) for name, some in before.items()}
        for name, was in before.items():
            values, touched = _outcomes(now[sort])[name], reach.decisions(name, sort)
            changed, named, symbol = was != values, kb.sorts[sort].constant, kb.symbols[name]
            if symbol.width:
                noticed = _NOTICED * later.networks.magnitudes.scale_of(name)
                changed = ~np.isclose(was, values, 0, noticed, equal_nan=True).all(1)
            examples = (
                [
                    f"{named(row).name}: {_word(symbol, was[row])} to {_word(symbol, values[row])}"
                    for row in np.flatnonzero(changed & side)[:_MOST_EXAMPLES].tolist()
                ]
                for side in (touched, ~touched)
            )
            counts = (int(some.sum()) for some in (touched, changed, changed & ~touched))
            found[name] = DecisionChange(
                len(values),
                next(counts),
                next(counts),
                next(counts),
                next(examples),
                next(examples),
                _accuracy(later, name, was),
                _accuracy(later, name, values),
                _rmse(later, name, was),
                _rmse(later, name, values),
            )
    return found


def _outcomes(decided: Decided) -> dict[str, NDArray[Any]]:
    return {**decided.decisions.values, **decided.rows.values}


def _word(symbol: Symbol, outcome: Any) -> str:
    if not symbol.width:
        return str([*(symbol.values or ("false", "true")), "undecided"][outcome])
    numbers = ", ".join(f"{number:.4g}" for number in outcome)
    return "undecided" if np.isnan(outcome[0]) else f"({numbers})" if outcome[1:].size else numbers


def _rmse(later: Interpretation, symbol: str, values: NDArray[Any]) -> float | None:
    if (targets := later.source.symbols[symbol].targets) is None:
        return None
    rows = sorted(later.held_out[later.source.argument_sorts(symbol)[0].name])
    return measure_values(targets[rows], values[rows]).rmse


def _accuracy(later: Interpretation, symbol: str, values: Positions) -> float | None:
    if (labels := later.source.symbols[symbol].labels) is None or values.ndim > 1:
        return None
    rows = np.fromiter(later.held_out[later.source.argument_sorts(symbol)[0].name], np.int64)
    rows = rows[labels[rows] != UNKNOWN]
    return float((labels[rows] == values[rows]).mean()) if len(rows) else None
