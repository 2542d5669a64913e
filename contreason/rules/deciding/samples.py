"""A few explained decisions that show how a run decides: one of each kind that it makes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from contreason.knowledge.row_rules import row_symbols
from contreason.rules.interpretation import Interpretation
from contreason.tables.labels import UNKNOWN

_MOST_SYMBOLS, _MOST_TRIED, _MOST_KEPT = 3, 200, 10


class Sample(NamedTuple):
    symbol: str
    row: str
    decision: bool | int | str | None
    label: bool | int | str | None
    why: str


def samples(trained: Interpretation) -> Iterator[Sample]:
    """Of held-out rows, if there are any. Symbols with labels come first."""
    kb = trained.source
    for name, sort in kb.sorts.items():
        symbols = [symbol for symbol in row_symbols(kb, name) if not symbol.fixed]
        if not (sort.is_observed and symbols):
            continue
        ids = (sorted(trained.held_out.get(name, ())) or range(len(sort)))[:_MOST_TRIED]
        _, decisions, explainer = trained.row_model.decide_stored(name, ids)
        for symbol in ([s for s in symbols if s.source] or symbols[::-1])[:_MOST_SYMBOLS]:
            kinds: dict[object, Sample] = {}
            choices = [*symbol.choices, None]
            for place, row in enumerate(ids):
                why = explainer.explain(symbol.name, place, title := sort.constant(row).name)
                value = decisions.values[symbol.name][place]
                label = UNKNOWN if symbol.labels is None else symbol.labels[row]
                kind = (
                    tuple((r.role, r.name) for r in why.reasons),
                    value,
                    label in (value, UNKNOWN),
                )
                kinds.setdefault(
                    kind, Sample(symbol.name, title, choices[value], choices[label], why.text)
                )
            yield from list(kinds.values())[:_MOST_KEPT]
