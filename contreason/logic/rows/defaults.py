"""What the defaults say of a row: which apply, which are defeated, and what they settle."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.relations import Ids
from contreason.knowledge.row_rules import as_row_rules
from contreason.knowledge.shapes import concluded, is_defeasible, is_ground, shape_of
from contreason.language import syntax as ast
from contreason.language.boolean import Truths
from contreason.logic.grounding.propositions import FALSE
from contreason.logic.rows.evidence import distinct_rows
from contreason.logic.rows.theory import Premises, RowTheory
from contreason.logic.theory import Theory
from contreason.tables.labels import UNKNOWN, Positions

_ROLES = {"true": "wins", "false": "defeated"}


class Verdict(NamedTuple):
    """A default that applies to a row `wins`, is `defeated`, or `conflicts` with another."""

    default: ast.Statement
    role: str
    conclusion: int


class Votes(NamedTuple):
    """`table[kinds[row], default, value]` is whether a default is undefeated and for that value."""

    kinds: Ids
    table: NDArray[np.bool_]


def verdicts(theory: Theory) -> list[Verdict]:
    """Of the defaults that apply, in a theory that `RowTheory.given` has made."""
    if not theory.defaults or not theory.possible([]):
        return []
    closure = theory.closure
    return [
        Verdict(
            case.rule, _ROLES.get(closure.answer(case.formula)[0], "conflicts"), case.conclusion
        )
        for case, _ in theory.defaults
        if closure.entails(case.condition)
    ]


def defaults_about(rules: RowTheory, symbol: str) -> list[ast.Statement]:
    return [r for r in rules.rules if is_defeasible(r) and symbol in concluded(rules.kb, r)]


def premises_of(rules: RowTheory, symbol: str, observed: Collection[str]) -> list[str]:
    """The `observed` symbols that its defaults read, directly or through other symbols' rules."""
    seen, pending = {symbol}, defaults_about(rules, symbol)
    while pending:
        condition = shape_of(pending.pop().formula).condition
        for name in {atom.symbol for atom in rules.kb.learned_atoms(condition)} - seen:
            seen.add(name)
            pending += (
                r for r in rules.rules if name not in observed and name in concluded(rules.kb, r)
            )
    return [name for name in rules.symbols if name in seen and name in observed and name != symbol]


def as_premises(values: Mapping[str, Positions], row: int) -> Premises:
    return tuple((name, int(some[row])) for name, some in values.items() if some[row] != UNKNOWN)


def votes(
    rules: RowTheory, symbol: str, patterns: Truths, premises: Mapping[str, Positions]
) -> Votes:
    """Of `defaults_about` the symbol. Defaults in conflict all vote, and their weights decide."""
    places = {default.name: place for place, default in enumerate(defaults_about(rules, symbol))}
    first, kinds = distinct_rows(np.column_stack([patterns, *premises.values()]))
    size = rules.kb.symbols[symbol].size
    table = np.zeros((len(first), len(places), size), bool)
    for kind, row in enumerate(first):
        theory = rules.given(patterns[row].tobytes(), as_premises(premises, row))
        variable = theory.graph.variable(symbol, size)
        for default, role, conclusion in verdicts(theory):
            if default.name in places and role != "defeated":
                cases = (theory.graph.restrict(conclusion, {variable: v}) for v in range(size))
                allowed = [case != FALSE for case in cases]
                table[kind, places[default.name]] = allowed if not all(allowed) else False
    return Votes(kinds, table)


def settled(
    rules: RowTheory, symbols: Iterable[str], patterns: Truths, premises: Mapping[str, Positions]
) -> dict[str, Positions]:
    """For each row, the value that the closure gives each symbol, or `UNKNOWN`."""
    first, kinds = distinct_rows(np.column_stack([patterns, *premises.values()]))
    values = {symbol: np.full(len(first), UNKNOWN) for symbol in symbols}
    for kind, row in enumerate(first if values else ()):
        theory = rules.given(patterns[row].tobytes(), as_premises(premises, row))
        for symbol in values if theory.possible([]) else ():
            variable = theory.graph.variable(symbol, rules.kb.symbols[symbol].size)
            basis, outcome = theory.closure.outcome(variable) or ("open", {})
            values[symbol][kind] = next(iter(outcome)) if basis == "decided" else UNKNOWN
    return {symbol: found[kinds] for symbol, found in values.items()}


def having_examples(kb: KnowledgeBase) -> set[str]:
    """The symbols that are learned from labels, from facts, or from rules that link rows.

    A fact is an exception, and no example, if defaults conclude its symbol or a lesson adds it to
    one that was learned before.
    """
    by_default = {name for r in kb.trainable if is_defeasible(r) for name in concluded(kb, r)}
    found, learned_in = set[str](), dict[str, int]()
    for rule in sorted(kb.trainable, key=lambda rule: kb.layer_of.get(rule.name, 0)):
        parts, taught = as_row_rules(kb, rule), set(concluded(kb, rule))
        layer = kb.layer_of.get(rule.name, 0)
        earlier = {name for name in taught if learned_in.setdefault(name, layer) < layer}
        if isinstance(parts, str):
            found |= taught
        elif any(part.row is not None for part in parts):
            found |= taught - by_default - (earlier if rule.name in kb.taught else set())
    return found


def resting_on_examples(kb: KnowledgeBase) -> set[str]:
    """The symbols that a row's columns cannot settle: those with examples, and what reads them."""
    found = having_examples(kb)
    links = [
        ({atom.symbol for atom in kb.learned_atoms(rule.formula)}, concluded(kb, rule))
        for rule in kb.trainable
        if not is_ground(rule.formula)
    ]
    while more := {name for read, taught in links if read & found for name in taught} - found:
        found |= more
    return found
