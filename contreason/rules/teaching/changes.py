"""What teaching did to a run: the facts retracted, and the beliefs that changed or held."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

import torch
from torch import Tensor

from contreason.diagnostics import InputError
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.loading.assembly import reassembled
from contreason.knowledge.shapes import shape_of
from contreason.language import syntax as ast
from contreason.language.printer import show
from contreason.logic.defaults.explanation import case_of
from contreason.logic.defaults.revision import Retractions, parts_of
from contreason.rules.asking import measures
from contreason.rules.deciding.statuses import BELIEVED, OPEN, TORN, Statuses, status_of
from contreason.rules.interpretation import Interpretation
from contreason.rules.state import RunState
from contreason.rules.teaching.differences import can_ask
from contreason.rules.teaching.moved import (
    DecisionChange,
    decision_changes,
    on_later_data,
    on_stored_rows,
)

_MOST_ATOMS = 1_000_000
_MOST_EXAMPLES = 5


@dataclass(frozen=True)
class QueryChange:
    """`before` is `None` for a query about symbols that the earlier run lacked."""

    before: float | None
    after: float
    changed: bool


@dataclass(frozen=True)
class SymbolChange:
    """Of a symbol's ground atoms, how many the rules have moved to another belief, and a few."""

    changed: int
    held: int
    examples: list[str]


@dataclass(frozen=True)
class Changes:
    retracted: list[str]
    queries: dict[str, QueryChange]
    symbols: dict[str, SymbolChange]
    decisions: dict[str, DecisionChange]


def changes_between(before: RunState, after: RunState, *, is_parent: bool) -> Changes:
    """The earlier networks are asked about the later run's individuals, new rows included.

    If `before` `is_parent` of the other, the last lesson has recorded the decisions that changed.
    """
    earlier, later = before.interpretation, after.interpretation
    _require_ancestor(earlier.source, later.source)
    old = on_later_data(earlier, later)
    known, statuses = earlier.kb.symbols, (Statuses(earlier), Statuses(later))
    queries = {}
    for query in later.kb.queries:
        truth = measures.measure(later, query)[0]
        read = (a.symbol for a in ast.walk(query.formula) if isinstance(a, ast.Atom | ast.Apply))
        was_known = old.kb.symbols.keys() >= {*read}
        was = measures.measure(old, query)[0] if was_known else None
        if was is not None and can_ask(earlier.source, query.formula):
            changed = statuses[0].status(query, was) != statuses[1].status(query, truth)
        else:
            changed = was is not None and status_of(was, ()) != status_of(truth, ())
        queries[query.name] = QueryChange(was, truth, changed)
    symbols = {
        name: _symbol_change(earlier, old, later, statuses, name)
        for name, symbol in known.items()
        if not (symbol.fixed or symbol.is_real)
        and prod(len(later.kb.domains[d].members) for d in symbol.domains) <= _MOST_ATOMS
    }
    if is_parent:
        decisions = dict(after.lessons[-1].decisions)
    else:
        decisions = decision_changes(earlier, later, on_stored_rows(later), old)
    retracted = _newly_retracted(later, before.retracted, after.retracted)
    return Changes(retracted, queries, symbols, decisions)


def _require_ancestor(before: KnowledgeBase, after: KnowledgeBase) -> None:
    """A lesson never takes a symbol or an individual away."""
    further = [n for n, s in before.symbols.items() if not (s.fixed or n in after.symbols)]
    further += (n for n, sort in before.sorts.items() if len(sort) > len(after.sorts.get(n, ())))
    if further:
        message = f"'earlier' is no ancestor of this run, since it knows more of '{further[0]}'"
        raise InputError(message, None, "write taught.changes_since(run)")


def _symbol_change(
    earlier: Interpretation,
    old: Interpretation,
    later: Interpretation,
    statuses: tuple[Statuses, Statuses],
    name: str,
) -> SymbolChange:
    """A new individual with no features had no belief to change."""
    limits = [
        len(sort if sort.name in later.feature_sorts else earlier.kb.sorts[sort.name])
        for sort in later.kb.argument_sorts(name)
    ]
    arguments = [t for t in measures.tuples_of(later, name) if all(map(int.__lt__, t, limits))]
    (was_sure, was), (is_sure, now) = (
        measures.chances(side, name, arguments).max(-1) for side in (old, later)
    )
    was, now = was.where(was_sure >= BELIEVED, -1), now.where(is_sure >= BELIEVED, -1)
    ids = torch.tensor(arguments, dtype=torch.long).reshape(len(arguments), len(limits))

    def coverage_by(statuses: Statuses, rows: Tensor) -> Tensor:
        found = statuses.coverage(name, list(rows.T.to(later.population.device)))
        return found.cpu().expand(len(rows))

    sizes = ids.new_tensor([len(sort) for sort in earlier.kb.argument_sorts(name)])
    existed = (ids < sizes).all(1)
    was[existed] = was[existed].where(coverage_by(statuses[0], ids[existed]) != OPEN, -1)
    coverages = coverage_by(statuses[1], ids)
    moved = ((was != now) & (coverages != OPEN)).nonzero().flatten().tolist()
    values, examples = later.kb.symbols[name].values or ("false", "true"), []
    for place in moved[:_MOST_EXAMPLES]:
        unsure = "in conflict" if coverages[place] == TORN else "unknown"
        value = values[int(now[place])] if now[place] >= 0 else unsure
        examples.append(f"{show(later.kb.ground_atom(name, arguments[place]))} is now {value}")
    return SymbolChange(len(moved), len(arguments) - len(moved), examples)


def _newly_retracted(later: Interpretation, before: Retractions, after: Retractions) -> list[str]:
    if before == after:
        return []
    kb = reassembled(later.source.layers, later.features)
    found = []
    for rule in (rule for rule in kb.rules if rule.name in after):
        names = [binding.name for binding in shape_of(rule.formula).bindings]
        earlier = set() if rule.name in kb.newest else set(before.get(rule.name, ()))
        for case in (case for case in after[rule.name] if case not in earlier):
            assignment = dict(zip(names, case, strict=False))
            formula = case_of(kb, rule.formula, assignment) if names else parts_of(rule)[case[0]]
            chance = "" if rule.probability is None else f"{rule.probability}::"
            found.append(f"{rule.name}: {chance}{show(formula)}")
    return found
