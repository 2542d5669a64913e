"""For each derived atom, the ground formula that is true exactly where it is derived.

So a defined atom has no variable of its own, and an observation of it is no reason for it.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from contreason.diagnostics import InputError
from contreason.knowledge.definitions.ground import Absence, Answer, Body, Chosen, Leaf, Literal
from contreason.knowledge.definitions.program import cycle_through_not
from contreason.knowledge.definitions.recursion import components, shortest_path
from contreason.knowledge.definitions.values import Values
from contreason.language.printer import show
from contreason.logic.definitions.fixpoints import Terms, least_fixpoint
from contreason.logic.definitions.listing import answers_in
from contreason.logic.grounding.propositions import FALSE, TRUE

if TYPE_CHECKING:
    from contreason.logic.grounding.grounder import Grounder

_NO_CHANCE = 1e-12


class Draw(NamedTuple):
    """The key of the variable that chooses among a definition's heads, for one grounding."""

    definition: str
    values: Values


class Formulas:
    """`outcomes` has, for each such variable, the head that each value chooses; −1 is none."""

    def __init__(self, grounder: Grounder, spend: Callable[[int], None]) -> None:
        self._grounder, self._graph, self._spend = grounder, grounder.propositions, spend
        self._formulas: dict[Answer, int] = {}
        self.outcomes: dict[int, list[int]] = {}
        self.drawn: dict[int, Body] = {}
        """For each such variable, a body that needs it."""

    def any_of(self, answers: Sequence[Answer]) -> int:
        if any(answer.sure for answer in answers):
            return TRUE
        for group in components(answers, self._unsettled):
            if group[0] not in self._formulas:
                self._settle(group)
        return self._graph.any_of(self._formulas[answer] for answer in answers)

    def literal(self, literal: Literal, body: Body) -> int:
        match literal:
            case Answer():
                return TRUE if literal.sure else self._formulas[literal]
            case Absence():
                return -self.any_of(list(literal.answers.values()))
            case Leaf(formula, assignment):
                return self._grounder.evaluate(formula, assignment)
        return self._chosen(literal, body)

    def _unsettled(self, answer: Answer) -> Iterator[Answer]:
        for body in () if answer in self._formulas else answer.bodies:
            for literal in body.literals:
                yield from (a for a in answers_in(literal) if not (a.sure or a in self._formulas))

    def _settle(self, group: list[Answer]) -> None:
        """Each of these atoms rests on all the others."""
        members, graph = set(group), self._graph
        equations: dict[Answer, Terms[Answer]] = {answer: [] for answer in reversed(group)}
        links: list[tuple[Answer, list[Hashable]]] = []
        for answer in group:
            for body in answer.bodies:
                inner, outer = self._divided(answer, body, members)
                known = [self.literal(literal, body) for literal in outer]
                if (formula := graph.all_of(known)) != FALSE:
                    equations[answer].append((formula, inner))
                    links.append((answer, [*inner, *self._read(outer, known)]))
        self._formulas |= least_fixpoint(graph, equations, self._spend)
        graph.locality.add(links, {a: self._formulas[a] for a in group})

    def _divided(
        self, answer: Answer, body: Body, members: set[Answer]
    ) -> tuple[tuple[Answer, ...], list[Literal]]:
        """The body's atoms of the group, and its other literals."""
        inner, outer = dict[Answer, None](), []
        for literal in body.literals:
            if isinstance(literal, Answer) and literal in members:
                inner[literal] = None
                continue
            outer.append(literal)
            if isinstance(literal, Absence) and not any(a.sure for a in answers_in(literal)):
                for negated in members.intersection(literal.answers.values()):
                    raise self._cycle(negated, answer, literal)
        return tuple(inner), outer

    def _read(self, literals: list[Literal], formulas: list[int]) -> Iterator[Hashable]:
        """The atoms and the variables that a body reads."""
        for literal, formula in zip(literals, formulas, strict=True):
            if abs(formula) != TRUE:
                is_leaf = isinstance(literal, Leaf | Chosen)
                yield from self._graph.variables_in(formula) if is_leaf else answers_in(literal)

    def _chosen(self, chosen: Chosen, body: Body) -> int:
        """An outcome that has no chance is no value of the variable."""
        key, graph = Draw(body.clause.definition.name, chosen.values), self._graph
        if (variable := graph.find(key)) is None or variable not in self.outcomes:
            chances = {-1: 1 - sum(chosen.chances), **dict(enumerate(chosen.chances))}
            chances = {n: p for n, p in chances.items() if p > (_NO_CHANCE if n < 0 else 0)}
            if len(chances) == 1:
                return TRUE if chosen.number in chances else FALSE
            variable = graph.variable(key, len(chances))
            self._grounder.chances[variable] = tuple(chances.values())
            self.outcomes[variable], self.drawn[variable] = list(chances), body
        if chosen.number not in (outcomes := self.outcomes[variable]):
            return FALSE
        return graph.test(variable, outcomes.index(chosen.number))

    def _cycle(self, negated: Answer, answer: Answer, absence: Absence) -> InputError:
        lookup = self._grounder.data.tabling.lookup
        path = [
            a.predicate if "#" in a.predicate else show(lookup.atom(a.predicate, a.values))
            for a in shortest_path(negated, answer, self._unsettled)
        ]
        return cycle_through_not(path, absence.call.span)
