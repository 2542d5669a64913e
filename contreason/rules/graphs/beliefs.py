"""What facts and forward chaining say of a triple: its status, and the reasons for it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import torch

from contreason.language import syntax as ast
from contreason.language.printer import show
from contreason.logic.defaults.explanation import Explanation, Reason
from contreason.logic.graphs.chaining import SUPPORTED, Chaining
from contreason.logic.graphs.horn import HornClause
from contreason.logic.graphs.triples import KnownTriples, code_of
from contreason.models.memory import Memory

_MOST_GROUNDINGS = 5
_UNKNOWN = "The triple is unknown. Its truth says how much it resembles the known ones."


def stated_triples(chaining: Chaining) -> dict[str, Memory]:
    """A fact needs no network: its triple is simply true, or false."""
    memories = {}
    for name, standing in chaining.standing.items():
        if facts := [one for one in standing if one.firmness == 2 and len(one.pairs.codes)]:
            pairs = np.concatenate([np.stack([p.heads, p.tails], 1) for _, p in facts])
            signs = np.concatenate([np.full(len(p.codes), c.sign) for c, p in facts])
            chances = torch.as_tensor(np.stack([~signs, signs], 1)).float()
            memories[name] = Memory(torch.as_tensor(pairs), chances)
    return memories


def explain_triple(chaining: Chaining, atom: ast.Atom) -> Explanation:
    """The facts about a ground atom, and each rule's groundings with the greatest votes."""
    known, name = KnownTriples(chaining.kb, chaining.true), atom.symbol
    code, reasons, notes = known.codes(atom, {}), [], []
    weights = {True: chaining.true[name], False: chaining.false[name]}
    holds = {sign: float(pairs.weight_of(code)) for sign, pairs in weights.items()}
    for clause in (c for some in chaining.clauses.values() for c in some if c.head.symbol == name):
        if not clause.bindings and clause.head != atom:
            continue
        found = list(_groundings(chaining, known, clause, atom))
        role = "agrees" if holds[clause.sign] else "defeated"
        if role == "defeated" and not holds[not clause.sign]:
            role = "conflicts" if chaining.torn[name].weight_of(code) else "bears"
        reasons += [
            (not clause.premises, vote, Reason.of(role, clause.rule, text))
            for vote, text in found[:_MOST_GROUNDINGS]
        ]
        if (more := len(found) - _MOST_GROUNDINGS) > 0:
            notes.append(
                f"'{clause.rule.name}' has {more:,} more such grounding{'s' * (more > 1)}."
            )
    ordered = [r for *_, r in sorted(reasons, key=lambda r: (r[2].role != "agrees", -r[0], -r[1]))]
    if (weight := max(holds.values())) >= SUPPORTED:
        ordered[0] = Reason(**{**vars(ordered[0]), "role": "wins"})
    elif weight:
        notes.append(f"Rival triples have more votes, so this one has the weight {weight:.2f}.")
    if weight < SUPPORTED and not chaining.torn[name].weight_of(code):
        notes.append(_UNKNOWN)
    return Explanation(show(atom), tuple(ordered), tuple(notes))


def _groundings(
    chaining: Chaining, known: KnownTriples, clause: HornClause, atom: ast.Atom
) -> Iterator[tuple[float, str]]:
    places = zip(clause.head.arguments, atom.arguments, strict=True)
    rows = chaining.groundings(known, clause, *(ast.Comparison("=", *pair) for pair in places))
    votes, kb = chaining.votes(known, clause, rows), chaining.kb
    sorts = {b.name: kb.sorts[kb.domain_of(b).sort] for b in clause.bindings}
    for place in np.argsort(-votes, kind="stable").tolist():
        named = {name: sort.constant(int(rows[name][place])) for name, sort in sorts.items()}
        yield float(votes[place]), show(ast.substitute(clause.body, named))


def concluded_triples(
    chaining: Chaining, name: str, heads: np.ndarray, tails: np.ndarray
) -> list[np.ndarray]:
    """Whether each is concluded true, concluded false, and disputed by two defaults."""
    sets = (chaining.true, chaining.false, chaining.torn)
    return [some[name].weight_of(code_of(heads, tails)) >= SUPPORTED for some in sets]
