"""A function's labels, moved within the strict rules about that function alone."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from contreason.diagnostics import Diagnostic, listing, warning
from contreason.knowledge.base import KnowledgeBase
from contreason.language import syntax as ast
from contreason.logic.rows.bounds import Bounds
from contreason.logic.rows.evidence import Rows
from contreason.logic.rows.roots import Numbers
from contreason.tables.labels import UNKNOWN


def bounds_on(kb: KnowledgeBase, name: str, statements: Iterable[ast.Statement]) -> Bounds:
    """Those that read this function, and nothing else that is learned."""
    own = (r for r in statements if {a.symbol for a in kb.learned_atoms(r.formula)} == {name})
    return Bounds(kb, kb.argument_sorts(name)[0].name, own)


def labels_within_bounds(
    kb: KnowledgeBase, name: str, statements: Iterable[ast.Statement]
) -> Numbers:
    """A function's labels. One that breaks a rule about that function alone moves to its bound."""
    symbol = kb.symbols[name]
    targets = np.array(symbol.targets)
    if (bounds := bounds_on(kb, name, statements)).rules:
        ids = np.flatnonzero(np.asarray(symbol.labels) != UNKNOWN)
        rows = Rows.stored(kb, ids)._replace(values={name: targets[ids]})
        moved, clashes = bounds.nearest(rows, {name: float(targets[ids].std()) or 1.0})
        fits = ~np.isin(np.arange(len(ids)), list(clashes))
        targets[ids[fits]] = moved.values[name][fits]
    return targets


def overruled_labels(kb: KnowledgeBase) -> Iterator[Diagnostic]:
    for symbol in (symbol for symbol in kb.labelled if symbol.width == 1):
        within = labels_within_bounds(kb, symbol.name, kb.trainable)
        gaps = np.abs(within - np.asarray(symbol.targets))
        if rows := np.flatnonzero(gaps[:, 0] > 0).tolist():
            names = (kb.argument_sorts(symbol.name)[0].constant(row).name for row in rows)
            yield warning(
                f"'{symbol.name}' has {len(rows)} label{'s' * (len(rows) > 1)} that a strict rule "
                f"overrules: {listing(names, 3)}",
                symbol.span,
                "they count as the nearest value that it allows",
            )
