"""The decisions that a lesson moved: on the rows that it touched, and on the others."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from contreason.knowledge.row_rules import row_symbols
from contreason.logic.rows.evidence import Rows
from contreason.rules.interpretation import Interpretation
from contreason.rules.prediction import Decided, decide
from contreason.rules.teaching.reach import Reach
from contreason.tables.labels import UNKNOWN, Positions

_MOST_EXAMPLES = 5


@dataclass(frozen=True)
class DecisionChange:
    """Of one symbol, on all the stored `rows`, the held-out and the lesson's own among them.

    `collateral` counts the rows that `changed` although the lesson had not `touched` them. Both
    accuracies are on the same held-out rows, and `None` if those have no labels.
    """

    rows: int
    touched: int
    changed: int
    collateral: int
    examples: list[str]
    collateral_examples: list[str]
    accuracy_before: float | None
    accuracy_after: float | None


def on_stored_rows(interpretation: Interpretation) -> dict[str, Decided]:
    """For each sort whose rows get decisions."""
    kb = interpretation.source
    return {
        name: decide(interpretation, Rows.stored(kb, range(len(sort))), sort=name)
        for name, sort in kb.sorts.items()
        if sort.is_observed and row_symbols(kb, name)
    }


def on_later_data(earlier: Interpretation, later: Interpretation) -> Interpretation:
    """The earlier networks and rules, with the later individuals and fixed predicates."""
    before, after = earlier.source, later.source
    symbols = dict(before.symbols)
    for name, symbol in after.symbols.items():
        is_alike = name in symbols and (symbols[name].source is None) == (symbol.source is None)
        if is_alike or symbol.fixed:
            symbols[name] = symbol
    kb = replace(after, symbols=symbols, statements=before.statements, layer_of=before.layer_of)
    return earlier.successor(kb, later.settings, later.held_out)


def decision_changes(
    earlier: Interpretation, later: Interpretation, now: dict[str, Decided]
) -> dict[str, DecisionChange]:
    """`now` are the later run's decisions `on_stored_rows`."""
    kb, reach, found = later.source, Reach(earlier, later), {}
    for sort, then in on_stored_rows(earlier).items():
        before = then.decisions.values
        if len(added := now[sort].rows.ids[len(then.rows.ids) :]):
            old = on_later_data(earlier, later)
            further = decide(old, Rows.stored(old.source, added), sort=sort).decisions.values
            before = {name: np.append(some, further[name]) for name, some in before.items()}
        for name, was in before.items():
            values, touched = now[sort].decisions.values[name], reach.decisions(name, sort)
            changed, named = was != values, kb.sorts[sort].constant
            words = [*(kb.symbols[name].values or ("false", "true")), "undecided"]
            examples = (
                [
                    f"{named(row).name}: {words[was[row]]} to {words[values[row]]}"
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
            )
    return found


def _accuracy(later: Interpretation, symbol: str, values: Positions) -> float | None:
    if (labels := later.source.symbols[symbol].labels) is None:
        return None
    rows = np.fromiter(later.held_out[later.source.argument_sorts(symbol)[0].name], np.int64)
    rows = rows[labels[rows] != UNKNOWN]
    return float((labels[rows] == values[rows]).mean()) if len(rows) else None
