"""All the clauses of a knowledge base, and the order in which their predicates are settled."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from copy import copy
from itertools import islice

from contreason.diagnostics import InputError, Span
from contreason.knowledge.definitions.clauses import Call, Clause, Condition, Goal
from contreason.knowledge.definitions.factoring import Factoring, factorings
from contreason.knowledge.definitions.recursion import components, shortest_path
from contreason.knowledge.definitions.values import Values
from contreason.language import syntax as ast


class Program:
    """A predicate with `#` in its name is a part of the one named before that.

    Args:
        clauses: Those of each defined predicate.
        facts: For each defined predicate, the arguments for which it is certain without a body.
    """

    def __init__(
        self, clauses: Mapping[str, list[Clause]], facts: Mapping[str, Collection[Values]]
    ) -> None:
        self.clauses, self.facts = dict(clauses), dict(facts)
        self._known_behind: dict[str, list[str]] = {}
        self.factorings: dict[str, Factoring] = {}
        self.strata = self._stratified()
        self._refuse_negative_cycles()
        self.factorings = factorings(self)
        for name, factoring in self.factorings.items():
            self.clauses |= factoring.clauses
            self.facts[f"{name}#stated"] = facts.get(name, ())
        self.strata = self._stratified()

    def with_facts(self, more: Mapping[str, Collection[Values]]) -> Program:
        program = copy(self)
        program.facts = dict(self.facts)
        for name, rows in more.items():
            for part in (name, f"{name}#base") if name in self.factorings else (name,):
                program.facts[part] = dict.fromkeys([*self.facts.get(part, ()), *rows])
        return program

    def uses(self, predicate: str) -> list[str]:
        """The defined predicates in its bodies."""
        return [name for name in self._read_by(predicate) if name in self.clauses]

    def behind(self, predicates: Iterable[str]) -> list[str]:
        """These defined predicates, and each symbol that they rest on, directly or not."""
        found = {name: None for predicate in predicates for name in self._behind(predicate)}
        return [name for name in found if "#" not in name]

    def goals_behind(self, predicate: str) -> Iterator[Goal]:
        """Those of its clauses, and of the clauses of all that it rests on."""
        names = self._behind(predicate) if predicate in self.clauses else ()
        return (g for name in names for clause in self.clauses.get(name, ()) for g in clause.goals)

    def conditions(self) -> Iterator[ast.Formula]:
        """One case of each."""
        return cases_in(
            g for some in self.clauses.values() for clause in some for g in clause.goals
        )

    def _behind(self, predicate: str) -> list[str]:
        if predicate not in self._known_behind:
            groups = components([predicate], self._read_by)
            self._known_behind[predicate] = [name for group in groups for name in group]
        return self._known_behind[predicate]

    def _read_by(self, predicate: str) -> list[str]:
        goals = (goal for clause in self.clauses.get(predicate, ()) for goal in clause.goals)
        return [name for goal in goals for name in _predicates_in(goal)]

    def _stratified(self) -> dict[str, int]:
        """A predicate comes after those that stand in for it."""

        def needs(name: str) -> Iterable[str]:
            factoring = self.factorings.get(name)
            return [*self.uses(name), *(factoring.clauses if factoring else ())]

        return {name: n for n, some in enumerate(components(self.clauses, needs)) for name in some}

    def _refuse_negative_cycles(self) -> None:
        """In a `.pl` file, or where a clause calculates, only grounding shows whether one is real.

        `rain(T) if not rain(T - 1)` is none.
        """
        for clause in (clause for some in self.clauses.values() for clause in some):
            waits = bool(clause.goals) and (
                clause.definition.is_prolog or _calculates(clause.definition)
            )
            for goal in clause.goals:
                is_negation = isinstance(goal, Call) and goal.negated
                if isinstance(goal, Condition) or (is_negation and not waits):
                    for name in _predicates_in(goal):
                        if self.strata.get(name) == self.strata[clause.predicate]:
                            path = shortest_path(name, clause.predicate, self.uses)
                            raise cycle_through_not(path, getattr(goal, "span", None))


def cases_in(goals: Iterable[Goal]) -> Iterator[ast.Formula]:
    """One case of each condition."""
    for goal in (goal for goal in goals if isinstance(goal, Condition)):
        yield from islice(goal.cases.values(), 1)


def _calculates(definition: ast.Definition) -> bool:
    return any(
        isinstance(node, ast.Arithmetic)
        or (isinstance(node, ast.Comparison) and node.operator[0] in "<>")
        for node in ast.walk(definition.formula)
    )


def cycle_through_not(path: list[str], span: Span | None) -> InputError:
    """The last of the `path` has the first under `not`, and each other one uses the next."""
    names = [name for name in path if "#" not in name] or [path[0].partition("#")[0]]
    shown = names if len(names) < 12 else [*names[:5], "...", *names[-5:]]
    hint = (
        "nothing may depend on its own negation, and 'forall', '->' and 'count' hold one;"
        " for a tie between two statements, write defaults"
    )
    cycle = " -> ".join([names[-1], f"not {shown[0]}", *shown[1:]])
    return InputError(f"these definitions make a cycle through 'not': {cycle}", span, hint)


def _predicates_in(goal: Goal) -> Iterator[str]:
    if isinstance(goal, Call):
        yield goal.predicate
    for formula in cases_in([goal]):
        yield from (
            node.symbol for node in ast.walk(formula) if isinstance(node, ast.Atom | ast.Apply)
        )
