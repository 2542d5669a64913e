"""Why a formula has its status: the rules that apply, the one that wins, and those it defeats."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import TYPE_CHECKING

from contreason.diagnostics import listing
from contreason.display import html_table
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.crisp import Assignment
from contreason.knowledge.shapes import is_defeasible, is_fact, shape_of
from contreason.language import syntax as ast
from contreason.language.printer import show, show_statement
from contreason.logic.grounding.components import connected
from contreason.logic.grounding.grounder import Instance
from contreason.logic.sat.solver import Solver

if TYPE_CHECKING:
    from contreason.logic.theory import Theory

_MOST_TIES = 20
_ROLES = ("wins", "decides", "agrees", "conflicts", "defeated", "supports", "bears")


@dataclass(frozen=True)
class Reason:
    """A rule, with `formula` written for the individuals in question.

    `role` is `wins`, `agrees`, `conflicts`, `defeated`, `supports` (it gives a premise),
    `decides` (it gives the answer backwards, since its conclusion fails),
    `bears` (it is weighed with others), `teaches` (it gave a network its examples) or `derives`.
    `rank` is a default's.
    """

    role: str
    name: str
    kind: str
    formula: str
    file: str | None
    line: int | None
    rank: int | None = None

    @classmethod
    def of(cls, role: str, rule: ast.Statement, formula: str, rank: int | None = None) -> Reason:
        file, line = rule.span[:2] if rule.span else (None, None)
        return cls(role, rule.name, rule.kind, formula, file, line, rank)


@dataclass(frozen=True)
class Derivation:
    """One way to derive `atom`: the definitions that it uses, and the chance that it holds."""

    atom: str
    probability: float
    steps: tuple[Reason, ...]


@dataclass(frozen=True)
class Explanation:
    """`case` is the formula explained. Of a `forall`, it is a case that holds least.

    `notes` are sentences on the steps of the argument that the roles do not show.
    `derivations` are the likeliest ones of each defined atom in the case.
    """

    case: str
    reasons: tuple[Reason, ...]
    notes: tuple[str, ...] = ()
    derivations: tuple[Derivation, ...] = ()

    def _repr_html_(self) -> str:
        reasons = ([r.role, f"{r.kind} {r.name}", r.formula] for r in self.reasons)
        derivations = (
            [d.atom, d.probability, "; ".join(step.formula for step in d.steps)]
            for d in self.derivations
        )
        return (
            html_table([f"for {self.case}", "statement", "here"], reasons)
            + html_table(["derived", "with probability", "by"], derivations)
            + html_table(["note"], ([note] for note in self.notes))
        )


def case_of(kb: KnowledgeBase, formula: ast.Formula, assignment: Assignment) -> ast.Formula:
    """The body of a `forall` for one choice of its variables."""
    shape = shape_of(formula)
    constants: dict[str, ast.Term] = {
        b.name: kb.sorts[kb.domain_of(b).sort].constant(assignment[b.name]) for b in shape.bindings
    }
    return ast.substitute(shape.flattened.body, constants)


def explain(
    theory: Theory, instances: Sequence[Instance], asked: int, case: ast.Formula
) -> Explanation:
    argument, ranks = _Argument(theory, instances, asked), theory.ranking.ranks
    roles = argument.roles(ranks)
    ordered = sorted(roles, key=lambda n: (_ROLES.index(roles[n]), n))
    reasons = (_reason(theory.kb, roles[n], argument.near[n], ranks) for n in ordered)
    notes = [*argument.indirect_steps(roles, case), *argument.ties(roles, ranks)]
    return Explanation(show(case), tuple(reasons), tuple(dict.fromkeys(notes)))


class _Argument:
    """The ground rules that are connected with a formula, known by their place in `near`."""

    def __init__(self, theory: Theory, instances: Sequence[Instance], asked: int) -> None:
        self._kb, self._graph, self._asked = theory.kb, theory.graph, asked
        graph, closure, self._solver = theory.graph, theory.closure, Solver(theory.graph)
        variables = graph.variables_in(asked)
        items = [None, *instances]
        groups = connected(items, lambda i: graph.variables_in(i.formula) if i else variables)
        self.near = [instance for instance in groups[0] if instance]
        self._sign = {"true": 1, "false": -1}.get(closure.answer(asked)[0], 0)
        self._outcomes = [closure.answer(instance.formula)[0] for instance in self.near]
        numbered = list(enumerate(self.near))
        self._fired = {n for n, i in numbered if closure.entails(i.condition)}
        subjects = set(variables)
        self._direct = {n for n, i in numbered if subjects & {*graph.variables_in(i.conclusion)}}
        self._reading = {n for n, i in numbered if subjects & {*graph.variables_in(i.formula)}}
        self._holding = {n for n, outcome in enumerate(self._outcomes) if outcome == "true"}
        self._defaults = {n for n, i in numbered if is_defeasible(i.rule)}
        self._facts = {n for n, i in numbered if is_fact(self._kb, i.rule)}
        links = sorted(self._holding - self._defaults - self._facts)
        self._links = graph.all_of(self.near[n].formula for n in links)

    def roles(self, ranks: Mapping[str, int]) -> dict[int, str]:
        roles = {n: role for n in sorted(self._fired) if (role := self._direct_role(n))}
        goals = [self.near[n].condition for n, role in roles.items() if role == "conflicts"]
        given = []
        if agreeing := [n for n, role in roles.items() if role == "agrees"]:
            near, direct = self.near, self._direct
            winner = max(agreeing, key=lambda n: (ranks.get(near[n].rule.name, inf), n in direct))
            for number in set(agreeing) - self._direct - self._defaults:
                del roles[number]
            roles[winner], given = "wins", [self.near[winner].formula]
            goals.append(self.near[winner].condition)
        goal = self._graph.all_of([*goals, *([self._sign * self._asked] if self._sign else [])])
        rivals = {n for n, role in roles.items() if role == "agrees" and n in self._direct}
        needed = self._support(goal, given, rivals)
        roles |= {n: "supports" for n in needed if roles.get(n, "agrees") == "agrees"}
        if self._sign and not agreeing:
            roles |= dict.fromkeys(self._backwards(needed), "decides")
        is_random = any(instance.rule.probability is not None for instance in self.near)
        # An answer that comes from weighing cases has no one line of argument.
        if (self._sign and not agreeing and not needed) or (is_random and not self._sign):
            roles = dict.fromkeys(range(len(self.near)), "bears") | roles
        return roles

    def indirect_steps(self, roles: Mapping[int, str], case: ast.Formula) -> Iterator[str]:
        """How the answer follows, where no rule that applies concludes it."""
        winners = {n for n, role in roles.items() if role == "wins"}
        if not self._sign or winners & self._direct:
            return
        used = [n for n, role in roles.items() if role in ("decides", "supports")]
        if backwards := self._backwards(used):
            opposite = show(ast.negation(case) if self._sign > 0 else case)
            yield (
                f"The answer follows backwards from {self._names(backwards)}: assuming {opposite}"
                " leads to a conclusion that the other reasons rule out."
            )
        elif not winners and (reading := self._reading.intersection(used)):
            yield f"The answer follows from {self._names(reading)}, taken with the other reasons."

    def ties(self, roles: Mapping[int, str], ranks: Mapping[str, int]) -> Iterator[str]:
        """The clashes that neither a strict rule nor a higher rank settles."""
        near = self.near
        broken = [n for n in sorted(self._defaults) if self._outcomes[n] == "false"]
        kept = {n: ranks.get(near[n].rule.name, inf) for n in sorted(self._holding)}
        for loser in sorted(broken, key=lambda n: n not in roles)[:_MOST_TIES]:
            rank = ranks[near[loser].rule.name]
            given = [near[loser].formula, *(near[n].formula for n in kept if kept[n] > rank)]
            peers = [n for n in kept if kept[n] == rank]
            rivals = [peers[i] for i in self._solver.clash([near[n].formula for n in peers], given)]
            if rivals and not roles.keys().isdisjoint([loser, *rivals]):
                yield (
                    f"{self._names([loser])} clashes with {self._names(rivals)}, of the same rank."
                    " It is defeated only because fewer defaults are then broken."
                )

    def _backwards(self, used: Iterable[int]) -> list[int]:
        """Those that have the formula's atoms in their condition alone."""
        return [n for n in used if n in self._reading and n not in self._direct]

    def _names(self, numbers: Iterable[int]) -> str:
        return listing(dict.fromkeys(f"'{self.near[n].rule.name}'" for n in sorted(numbers)))

    def _direct_role(self, number: int) -> str | None:
        is_direct, outcome = number in self._direct, self._outcomes[number]
        if outcome != "true" and (is_direct or self._pushes(number, 1) or self._pushes(number, -1)):
            return {"false": "defeated", "conflict": "conflicts"}.get(outcome, "bears")
        may_win = self._sign and (is_direct or number not in self._facts)
        if may_win and self._pushes(number, self._sign):
            return "agrees"
        return "supports" if is_direct else None

    def _pushes(self, number: int, side: int) -> bool:
        """Through the strict rules, but not where those give the answer without it."""
        conclusion, possible = self.near[number].conclusion, self._solver.possible
        links, opposite = [] if number in self._direct else [self._links], -side * self._asked
        if links and not possible([*links, opposite]):
            return False
        return possible([conclusion, *links]) and not possible([conclusion, *links, opposite])

    def _support(self, goal: int, given: list[int], excluded: set[int]) -> list[int]:
        """A minimal set that entails the goal: of strict rules if they suffice."""
        strict = self._holding - self._defaults
        for allowed in (strict, strict | (self._holding & self._fired), self._holding):
            pool = sorted(allowed - excluded)
            if needed := self._solver.clash([self.near[n].formula for n in pool], [*given, -goal]):
                return [pool[position] for position in needed]
        return []


def _reason(kb: KnowledgeBase, role: str, instance: Instance, ranks: Mapping[str, int]) -> Reason:
    rule = instance.rule
    case = replace(rule, formula=case_of(kb, rule.formula, instance.assignment))
    rank = ranks.get(rule.name) if rule.kind == "default" else None
    return Reason.of(role, rule, show_statement(case), rank)
