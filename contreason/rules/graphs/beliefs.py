"""What facts and forward chaining say of a triple: its status, and the reasons for it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch

from contreason.diagnostics import counted
from contreason.knowledge.relations import Ids
from contreason.language import syntax as ast
from contreason.language.boolean import Truths
from contreason.language.printer import show
from contreason.logic.defaults.explanation import Explanation, Reason
from contreason.logic.graphs.chaining import SUPPORTED, Chaining
from contreason.logic.graphs.horn import HornClause
from contreason.logic.graphs.triples import KnownTriples, code_of
from contreason.models.memory import Memory

_MOST_GROUNDINGS = 5


def entailed_triples(chaining: Chaining) -> dict[str, Memory]:
    """What facts and strict rules entail needs no network: it is simply true, or false."""
    memories = {}
    for name, sides in chaining.entailed.items():
        pairs = np.concatenate([np.stack([side.heads, side.tails], 1) for side in sides])
        chances = np.eye(2, dtype=np.float32).repeat([len(side.codes) for side in sides], 0)
        if len(pairs):
            memories[name] = Memory(torch.as_tensor(pairs), torch.as_tensor(chances))
    return memories


def explain_triples(chaining: Chaining, case: ast.Formula) -> Explanation:
    """For each triple of a ground formula: its facts, and each rule's weightiest groundings."""
    reasons, notes = list[Reason](), list[str]()
    for atom in dict.fromkeys(chaining.kb.learned_atoms(case)):
        assert isinstance(atom, ast.Atom)
        reasons += _reasons(chaining, atom, notes)
    return Explanation(show(case), tuple(dict.fromkeys(reasons)), tuple(dict.fromkeys(notes)))


def _reasons(chaining: Chaining, atom: ast.Atom, notes: list[str]) -> list[Reason]:
    name, code = atom.symbol, KnownTriples(chaining.kb, {}).codes(atom, {})
    false, true, torn = (
        float(some[name].weight_of(code)) for some in (chaining.false, chaining.true, chaining.torn)
    )
    found = []
    for clause in (c for some in chaining.clauses.values() for c in some if c.head.symbol == name):
        own, other = (true, false) if clause.sign else (false, true)
        role = "conflicts" if torn else "defeated" if other > own else "bears"
        role = "agrees" if own >= SUPPORTED else role
        cases = (
            _groundings(chaining, clause, atom) if clause.bindings or clause.head == atom else []
        )
        for vote, text in cases[:_MOST_GROUNDINGS]:
            order = role != "agrees", bool(clause.premises), -vote
            found.append((order, Reason.of(role, clause.rule, text)))
        if (more := len(cases) - _MOST_GROUNDINGS) > 0:
            notes.append(f"'{clause.rule.name}' has {counted(more, 'more grounding')}.")
    reasons = [reason for _, reason in sorted(found, key=lambda entry: entry[0])]
    if max(true, false) >= SUPPORTED:
        return [replace(reason, role="wins") for reason in reasons[:1]] + reasons[1:]
    if true:
        notes.append(f"Rival triples have more votes, so {show(atom)} has the weight {true:.2f}.")
    if not torn:
        notes.append(f"{show(atom)} is unknown: its truth says how it fits the known triples.")
    return reasons


def _groundings(chaining: Chaining, clause: HornClause, atom: ast.Atom) -> list[tuple[float, str]]:
    """With their votes, the greatest first. One whose premise came later is only an echo."""
    kb, places = chaining.kb, zip(clause.head.arguments, atom.arguments, strict=True)
    known, early = (KnownTriples(kb, some) for some in (chaining.true, chaining.earliness))
    rows = chaining.groundings(known, clause, *(ast.Comparison("=", *pair) for pair in places))
    votes = chaining.votes(known, clause, rows)
    is_prior = np.ones(len(votes), bool)
    for premise in clause.premises if clause.sign else ():
        is_prior &= early.weights(premise, rows) >= early.weights(atom, {})
    sorts = {b.name: kb.sorts[kb.domain_of(b).sort] for b in clause.bindings}
    found = []
    for place in (p for p in np.argsort(-votes, kind="stable").tolist() if is_prior[p]):
        named = {name: sort.constant(int(rows[name][place])) for name, sort in sorts.items()}
        found.append((float(votes[place]), show(ast.substitute(clause.body, named))))
    return found


def concluded_triples(chaining: Chaining, name: str, heads: Ids, tails: Ids) -> list[Truths]:
    """Whether each is concluded true, concluded false, and disputed by two defaults."""
    sets = (chaining.true, chaining.false, chaining.torn)
    return [some[name].weight_of(code_of(heads, tails)) >= SUPPORTED for some in sets]
