"""The decisions that a lesson moved: on the rows that it touched, and on the others."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from contreason.knowledge.base import Symbol
from contreason.knowledge.row_rules import row_functions, row_symbols
from contreason.rules.deciding.row_model import Decided
from contreason.rules.interpretation import Interpretation
from contreason.rules.scoring.evaluation import label_score
from contreason.rules.teaching.reach import Reach
from contreason.tables.table import Mask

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
        name: interpretation.row_model.decide_stored(name)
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
    earlier: Interpretation,
    later: Interpretation,
    now: dict[str, Decided],
    old: Interpretation | None = None,
) -> dict[str, DecisionChange]:
    """`now` are the later run's decisions `on_stored_rows`, and `old` is `on_later_data`."""
    reach, found = Reach(earlier, later), {}
    for sort, then in on_stored_rows(earlier).items():
        before, after = _outcomes(then), _outcomes(now[sort])
        if len(added := now[sort].rows.ids[len(then.rows.ids) :]):
            old = old or on_later_data(earlier, later)
            further = _outcomes(old.row_model.decide_stored(sort, added))
            before = {name: np.append(some, further[name], 0) for name, some in before.items()}
        for name, was in before.items():
            found[name] = _change(later, name, was, after[name], reach.decisions(name, sort))
    return found


def _change(
    later: Interpretation, name: str, was: NDArray[Any], now: NDArray[Any], touched: Mask
) -> DecisionChange:
    symbol, sort = later.source.symbols[name], later.source.argument_sorts(name)[0]
    changed, held_out = was != now, sorted(later.held_out[sort.name])
    if symbol.width:
        noticed = _NOTICED * later.networks.magnitudes.scale_of(name)
        changed = ~np.isclose(was, now, 0, noticed, equal_nan=True).all(1)

    def examples(rows: Mask) -> list[str]:
        return [
            f"{sort.constant(row).name}: {_word(symbol, was[row])} to {_word(symbol, now[row])}"
            for row in np.flatnonzero(rows)[:_MOST_EXAMPLES].tolist()
        ]

    first, second = (label_score(symbol, held_out, some[held_out]) for some in (was, now))
    return DecisionChange(
        len(now),
        int(touched.sum()),
        int(changed.sum()),
        int((changed & ~touched).sum()),
        examples(changed & touched),
        examples(changed & ~touched),
        *((None, None, first, second) if symbol.width else (first, second, None, None)),
    )


def _outcomes(decided: Decided) -> dict[str, NDArray[Any]]:
    return {**decided.decisions.values, **decided.rows.values}


def _word(symbol: Symbol, outcome: Any) -> str:
    if not symbol.width:
        return str([*(symbol.values or ("false", "true")), "undecided"][outcome])
    numbers = ", ".join(f"{number:.4g}" for number in outcome)
    return "undecided" if np.isnan(outcome[0]) else f"({numbers})" if outcome[1:].size else numbers
