"""The likeliest world of a file, given its evidence."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

from contreason.diagnostics import InputError
from contreason.knowledge.definitions.ground import Answer
from contreason.knowledge.definitions.values import Free, Values, free
from contreason.language.printer import show
from contreason.language.prolog.names import printed
from contreason.logic.definitions.open_goals import instances_of
from contreason.logic.grounding.grounder import GroundAtom
from contreason.logic.theory import Theory


@dataclass(frozen=True)
class World:
    """`world` has the value of each atom that the file leaves to chance, or leaves open."""

    world: dict[str, bool | int | str]
    probability: float


def likeliest_world(theory: Theory) -> World:
    kb, graph, grounder = theory.kb, theory.graph, theory.grounder
    for query in (case for one in kb.queries for case in instances_of(grounder.data, one)):
        theory.ground(query)
    is_prolog = any(definition.is_prolog for definition in kb.definitions)
    lookup, formulas = grounder.data.tabling.lookup, {}
    for (predicate, values), answer in _derivable(theory).items():
        atom = lookup.atom(predicate, values)
        with grounder.apart():
            formulas[(printed if is_prolog else show)(atom)] = grounder.definitions.any_of([answer])
    chosen, probability = theory.likeliest()
    truths = graph.truths(formulas.values(), chosen)
    world: dict[str, bool | int | str] = dict(zip(formulas, truths, strict=True))
    for variable, key in enumerate(graph.keys):
        if isinstance(key, GroundAtom) and len(grounder.digits(kb.symbols[key.symbol])) == 1:
            world[show(kb.ground_atom(*key[:2]))] = kb.symbols[key.symbol].choices[chosen[variable]]
    return World(world, probability)


def _derivable(theory: Theory) -> dict[tuple[str, Values], Answer]:
    """A `.pl` file may have predicates that cannot be listed. What its queries reach stands in."""
    kb, tabling = theory.kb, theory.grounder.data.tabling
    found = dict(tabling.derived())
    for name, symbol in kb.symbols.items():
        if symbol.is_defined and not symbol.fixed:
            is_prolog = any(c.definition.is_prolog for c in kb.program.clauses[name])
            with theory.grounder.apart(), suppress(*[InputError] * is_prolog):
                answers = tabling.answers(name, tuple(map(free, range(len(symbol.domains)))))
                found |= {(name, answer.values): answer for answer in answers}
    return {
        (name, values): answer
        for (name, values), answer in sorted(found.items(), key=lambda item: item[0][0])
        if "#" not in name and not kb.symbols[name].fixed and Free not in map(type, values)
    }
