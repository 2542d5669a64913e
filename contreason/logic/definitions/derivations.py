"""The likeliest derivations of a defined atom, found best first, as in Knuth's algorithm."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import count, islice, product
from math import log
from typing import TYPE_CHECKING, NamedTuple

from contreason.knowledge.crisp import Crisp, at_most
from contreason.knowledge.definitions.ground import Answer, Body
from contreason.knowledge.definitions.tabling import Tabling
from contreason.knowledge.definitions.unfolding import atoms_in
from contreason.knowledge.definitions.values import Free
from contreason.language import syntax as ast
from contreason.language.printer import show, show_statement
from contreason.logic.defaults.explanation import Derivation, Explanation, Reason
from contreason.logic.grounding.propositions import TRUE

if TYPE_CHECKING:
    from contreason.logic.theory import Theory

MOST_SHOWN = 5
_MOST_KEPT, _MOST_COMBINED, _MOST_ATOMS = 8, 64, 5


class _Proof(NamedTuple):
    """It `needs` these ground formulas: chances, learned atoms and negations."""

    answer: Answer
    needs: frozenset[int]
    body: Body | None
    parts: tuple[_Proof, ...]


def with_derivations(theory: Theory, case: ast.Formula, explanation: Explanation) -> Explanation:
    kb = theory.kb
    uses = (atom for atom in atoms_in(case) if kb.symbols[atom.symbol].is_defined)
    atoms = [atom for atom in dict.fromkeys(uses) if not ast.free_variables(atom)][:_MOST_ATOMS]
    found = {atom: _derivations(theory, atom) for atom in atoms}
    notes = (f"{show(atom)} has no derivation that can hold." for atom in atoms if not found[atom])
    return replace(
        explanation,
        notes=(*explanation.notes, *notes),
        derivations=tuple(one for some in found.values() for one in some),
    )


def _derivations(theory: Theory, atom: ast.Atom) -> list[Derivation]:
    """They are sought by their chance before the evidence, and ranked by that given it."""
    crisp = Crisp(theory.kb)
    crisp.tabling = Tabling(crisp, at_most(theory.limits.groundings), as_written=True)
    with theory.grounder.apart():
        proofs = _best(theory, crisp.answers(atom, {}))
    weighed = [(theory.answer(theory.graph.all_of(sorted(p.needs)))[1], p) for p in proofs]
    ranked = sorted((pair for pair in weighed if pair[0]), key=lambda pair: -pair[0])
    return [
        Derivation(show(atom), chance, (*_steps(crisp, p),)) for chance, p in ranked[:MOST_SHOWN]
    ]


def _best(theory: Theory, goals: list[Answer]) -> list[_Proof]:
    graph, formulas = theory.graph, theory.grounder.definitions
    cost = cache(lambda formula: _cost(theory, formula))
    readers: dict[Answer, list[tuple[Answer, Body]]] = {goal: [] for goal in goals}
    kept: dict[Answer, list[_Proof]] = {}
    queue: list[tuple[float, int, _Proof]] = []
    clock = count()

    def offer(answer: Answer, body: Body | None, newest: _Proof | None) -> None:
        literals = body.literals if body else ()
        own = {formulas.literal(x, body) for x in literals if body and not isinstance(x, Answer)}
        choices = (
            [newest] if newest and x is newest.answer else kept.get(x, [])
            for x in literals
            if isinstance(x, Answer)
        )
        for parts in islice(product(*choices), _MOST_COMBINED):
            needs = frozenset(own - {TRUE}).union(*(part.needs for part in parts))
            tests = [graph.tests[formula][0] for formula in needs if formula in graph.tests]
            if len(set(tests)) == len(tests) and not any(-f in needs for f in (*needs, TRUE)):
                proof = _Proof(answer, needs, body, parts)
                heapq.heappush(queue, (sum(map(cost, needs)), next(clock), proof))

    for answer in (pending := list(goals)):
        if answer.sure and all(body.literals for body in answer.bodies):
            offer(answer, None, None)
        for body in answer.bodies:
            offer(answer, body, None)
            for read in dict.fromkeys(x for x in body.literals if isinstance(x, Answer)):
                pending += [] if read in readers else [read]
                readers.setdefault(read, []).append((answer, body))
    while queue:
        proof = heapq.heappop(queue)[-1]
        known = kept.setdefault(proof.answer, [])
        if len(known) < _MOST_KEPT and not any(other.needs <= proof.needs for other in known):
            known.append(proof)
            for reader in readers[proof.answer]:
                offer(*reader, proof)
    return [proof for goal in goals for proof in kept.get(goal, ())]


def _cost(theory: Theory, formula: int) -> float:
    variable, value = theory.graph.as_assignment(formula) or (-1, 0)
    is_chance = variable in theory.chances
    return -log(
        theory.chances[variable][value] if is_chance else theory.answer(formula)[1] or 1e-300
    )


def _steps(crisp: Crisp, proof: _Proof) -> Iterator[Reason]:
    """From the goal down, each atom once."""
    seen, pending, lookup = set(), [proof], crisp.tabling.lookup
    while pending:
        answer, _, body, parts = pending.pop()
        if (key := (answer.predicate, answer.values)) in seen:
            continue
        seen.add(key)
        pending += reversed(parts)
        if "#" in answer.predicate:
            continue
        if body is None or body.clause.definition.rows:
            chance = f"{body.literals[0].chances[0]}::" if body else ""  # type: ignore[union-attr]
            fact = chance + show(lookup.atom(*key))
            yield Reason("derives", answer.predicate, "fact", fact, None, None)
        else:
            yield Reason.of("derives", body.clause.definition, _instance(crisp, body))


def _instance(crisp: Crisp, body: Body) -> str:
    """The definition for these values of its variables, with the head that it derives alone."""
    clause, lookup, terms = body.clause, crisp.tabling.lookup, dict[str, ast.Term]()
    for slot, (name, _, domain) in clause.variables.items():
        if type(value := body.env[slot]) is not Free:
            sort = crisp.kb.domains[domain].sort if domain else None
            terms.setdefault(name, lookup.term(value, sort) if sort else ast.Value(value))

    def ground(node: ast.Tree) -> ast.Tree | None:
        if isinstance(node, ast.Binder) and any(b.name in terms for b in node.bindings):
            return node
        name = node.text if isinstance(node, ast.Name) else getattr(node, "name", "")
        return terms.get(name) if isinstance(node, ast.Name | ast.Variable) else None

    written, number = clause.definition, clause.choice.number if clause.choice else 0
    head, premises = (ast.rewrite(part, ground) for part in (written.heads[number], written.body))
    chances = tuple(ast.rewrite(chance, ground) for chance in written.chances[number : number + 1])
    return show_statement(ast.definition([head], premises, name="", chances=chances))  # type: ignore[list-item]
