"""Rules grounded: what must hold, what is random and what holds by default, and what follows."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from contreason.diagnostics import Diagnostic, InputError, listing
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.shapes import concluded, is_defeasible
from contreason.language import syntax as ast
from contreason.language.printer import show
from contreason.logic.defaults.closure import Closure
from contreason.logic.defaults.explanation import Explanation, explain
from contreason.logic.defaults.ranking import Ranking, rank_defaults
from contreason.logic.definitions.open_goals import instances_of
from contreason.logic.grounding.components import connected, propagate
from contreason.logic.grounding.generic import GenericWorld
from contreason.logic.grounding.grounder import GroundAtom, Grounder, Instance
from contreason.logic.grounding.propositions import TRUE, Constraint
from contreason.logic.limits import Limits
from contreason.logic.sat.solver import Solver

_MOST_TESTED = 2000
_Shares = dict[int, tuple[float, ast.Statement]]


class Chance(NamedTuple):
    """The key of the variable that a probabilistic fact holds."""

    name: str


class Theory:
    """The one way to ground rules and to ask what follows from them.

    Strict rules and facts are grounded at once, as `strict` constraints on `graph`, and `chances`
    has the probability of each value of a random variable. Ranks, defaults, the solver and the
    closure are made when first needed. A ground formula is a signed node of `graph`.

    Args:
        kb: Gives the symbols and individuals.
        rules: The statements that count.
        limits: The budgets for grounding and compiling.
        among: Rules of one variable are grounded only on these individuals of each sort.
        grounder: In place of the usual one, such as a generic world.
        ranking: In place of System Z's. A strict rule that it ranks becomes a default.
    """

    def __init__(
        self,
        kb: KnowledgeBase,
        rules: Iterable[ast.Statement],
        limits: Limits,
        *,
        among: Mapping[str, Collection[int]] | None = None,
        grounder: Grounder | None = None,
        ranking: Ranking | None = None,
    ) -> None:
        self.kb, self.rules, self.limits, self._ranking = kb, list(rules), limits, ranking
        self.grounder = grounder or Grounder(kb, limits, among)
        self.graph = self.grounder.propositions
        self.strict = [Constraint(bound, None) for bound in self.grounder.label_bounds()]
        self.chances = self.grounder.chances
        self._uniform: set[str] = set()
        self._weighed = 0
        self.observed: list[int] = []
        shares: dict[int, _Shares] = {}
        for rule in self.rules:
            if not is_defeasible(rule) and not (ranking and rule.name in ranking.ranks):
                self._state(rule, shares)
        for variable, stated in shares.items():
            self._share_out(variable, stated)

    def in_world(self, world: GenericWorld, rules: Iterable[ast.Statement]) -> Theory:
        """Some of the rules as schemas, over generic individuals."""
        return Theory(self.kb, rules, self.limits, grounder=world)

    @cached_property
    def ranking(self) -> Ranking:
        return self._ranking or rank_defaults(self)

    @cached_property
    def defaults(self) -> list[tuple[Instance, int]]:
        """Each ground default, with its rank."""
        ranks = self.ranking.ranks
        ranked = (rule for rule in self.rules if rule.name in ranks)
        return [(case, ranks[r.name]) for r in ranked for case in self.grounder.instances(r)]

    @cached_property
    def solver(self) -> Solver:
        """It requires every strict constraint."""
        solver = Solver(self.graph)
        for constraint in self.strict:
            solver.require(constraint.formula)
        return solver

    @cached_property
    def closure(self) -> Closure:
        return Closure(self)

    def clash(self) -> list[ast.Statement]:
        """A minimal set of rules that contradict each other; empty if the theory is consistent."""
        stated = [c for c in self.strict if c.rule and c.formula != TRUE]
        given = [c.formula for c in self.strict if not c.rule]
        positions = Solver(self.graph).clash([c.formula for c in stated], given)
        return [rule for position in positions if (rule := stated[position].rule)]

    def consistent(self) -> Theory:
        """Itself, or an `InputError` that names the rules which contradict each other."""
        if clashing := self.clash():
            raise InputError([contradiction(clashing)])
        return self

    def assume(self, formula: int) -> None:
        """Adds a strict constraint. The closure takes those that precede its first use."""
        self.solver.require(formula)
        self.strict.append(Constraint(formula, None))

    def observe(self, evidence: Iterable[ast.Statement]) -> None:
        """Conditions all answers on the evidence. It comes before the closure's first use.

        Evidence about chances alone drops the assignments that break it, as a strict rule does.
        Other evidence must not choose among defaults, so answers are divided by its probability.
        """
        with self.grounder.apart():
            cases = [case for one in evidence for case in instances_of(self.grounder.data, one)]
        formulas = [self.ground(case) for case in cases]
        given = [constraint.formula for constraint in self.strict] if cases else []
        if clashing := Solver(self.graph).clash(formulas, given):
            raise _impossible([cases[position] for position in clashing])
        self.weigh_concepts()
        for case, formula in zip(cases, formulas, strict=True):
            if all(variable in self.chances for variable in self.graph.variables_in(formula)):
                self.strict.append(Constraint(formula, case))
            else:
                self.observed.append(formula)
        if self.observed and self.closure.answer(self.graph.all_of(self.observed))[0] == "false":
            raise _impossible(cases)

    def assume_uniform_concepts(self) -> None:
        """Each value of a concept is equally likely, unless it is for defaults to choose."""
        kb = self.kb
        chosen = {name for r in self.rules if is_defeasible(r) for name in concluded(kb, r)}
        self._uniform = {s.name for s in kb.symbols.values() if s.kind == "concept"} - chosen

    def ground(self, query: ast.Statement) -> int:
        """A query as a ground formula. It has a budget of its own."""
        with self.grounder.apart():
            return self.grounder.whole(query)

    def instances(self, rules: Iterable[ast.Statement]) -> list[Instance]:
        """Each case of some rules or queries. They have a budget of their own."""
        with self.grounder.apart():
            return [instance for rule in rules for instance in self.grounder.instances(rule)]

    def possible(self, formulas: Iterable[int]) -> bool:
        """Whether the formulas can hold together with the strict rules."""
        return self.solver.possible(formulas)

    def forced_values(self, given: Sequence[int]) -> dict[int, int]:
        """The variables that have one value in all the models of `given`, which must have one."""
        return self.solver.forced_values(given, range(len(self.graph.keys)))

    def entailed_values(self) -> dict[int, int]:
        """`forced_values` part by part. In a very large one, only unit propagation is used."""
        graph = self.graph
        values, rest = propagate(graph, self.strict)
        for part in connected([constraint.formula for constraint in rest], graph.variables_in):
            if len(variables := graph.variables_in(whole := graph.all_of(part))) <= _MOST_TESTED:
                values.update(Solver(graph).forced_values([whole], variables))
        return values

    def answer(self, formula: int) -> tuple[str, float]:
        """The formula's status and probability, under the lexicographic closure."""
        return self._weighed_closure().answer(formula, self.observed)

    def likeliest(self) -> tuple[dict[int, int], float]:
        """Each variable's value in the likeliest world, and that world's probability."""
        return self._weighed_closure().likeliest(self.observed)

    def probability_of(self, fact: ast.Statement) -> float:
        """Of one of its probabilistic facts. The fact's own variable needs no further circuit."""
        variable = self.graph.find(Chance(fact.name))
        formula = self.ground(fact) if variable is None else self.graph.test(variable, 1)
        return self._weighed_closure().probability(formula)

    def least_likely(self, query: ast.Statement) -> Instance | None:
        """The case of a `forall` that holds least, if it has any."""
        cases = self.instances([query])
        return min(cases, key=lambda case: self.answer(case.formula)[1], default=None)

    def explain(self, case: ast.Formula, evidence: Sequence[Instance] = ()) -> Explanation:
        """The rules, and those of the `evidence`, that bear on a formula."""
        instances, asked = [*self.instances(self.rules), *evidence], self.ground(ast.query(case))
        self._weighed_closure()
        return explain(self, instances, asked, case)

    def _weighed_closure(self) -> Closure:
        closure = self.closure
        self.weigh_concepts()
        return closure

    def weigh_concepts(self) -> None:
        """A query may have brought atoms of concepts that no rule mentions."""
        start, self._weighed = self._weighed, len(self.graph.keys) if self._uniform else 0
        for variable, key in enumerate(self.graph.keys[start : self._weighed], start):
            if isinstance(key, GroundAtom) and key.symbol in self._uniform:
                size = self.graph.sizes[variable]
                self.chances.setdefault(variable, (1 / size,) * size)

    def _state(self, rule: ast.Statement, shares: dict[int, _Shares]) -> None:
        graph, formula, chance = self.graph, self.grounder.whole(rule), rule.probability
        if chance is None or chance in (0, 1):
            self.strict.append(Constraint(-formula if chance == 0 else formula, rule))
        elif self._gives_a_value(rule) and (test := graph.as_assignment(formula)):
            shares.setdefault(test[0], {})[test[1]] = chance, rule
        else:
            variable, value = graph.as_assignment(formula) or (None, 1)
            if variable is None or variable in self.chances or not self._is_predicate(variable):
                variable, value = graph.variable(Chance(rule.name)), 1
                self.strict.append(Constraint(graph.iff(formula, graph.test(variable, 1)), rule))
            self.chances[variable] = (1 - chance, chance) if value else (chance, 1 - chance)

    def _gives_a_value(self, fact: ast.Statement) -> bool:
        match fact.formula:
            case ast.Comparison("=", ast.Apply(symbol), ast.Value()):
                return self.kb.symbols[symbol].kind == "concept"
        return False

    def _is_predicate(self, variable: int) -> bool:
        key = self.graph.keys[variable]
        return isinstance(key, GroundAtom) and self.kb.symbols[key.symbol].values is None

    def _share_out(self, variable: int, stated: _Shares) -> None:
        """Facts about a concept's values give its distribution. The other values share the rest."""
        size, (_, last) = self.graph.sizes[variable], [*stated.values()][-1]
        rest = 1 - sum(chance for chance, _ in stated.values())
        if rest < -1e-9:
            message = "the probabilities of this concept's values add up to over 1"
            raise InputError(message, last.span)
        others = [value for value in range(size) if value not in stated]
        if rest < 1e-9:
            self.strict += [Constraint(-self.graph.test(variable, v), last) for v in others]
        each = max(rest, 1e-9) / max(1, len(others))
        self.chances[variable] = tuple(stated[v][0] if v in stated else each for v in range(size))


def contradiction(rules: Sequence[ast.Statement], severity: str = "error") -> Diagnostic:
    names = listing((f"{r.name} (line {r.span.line})" if r.span else r.name for r in rules), 40)
    general = [rule for rule in rules if rule.kind == "rule"]
    return Diagnostic(
        f"these rules contradict each other: {names}" if rules[1:] else f"{names} cannot hold",
        (general or rules)[-1].span,
        "if one of them has exceptions, write 'default' in place of its 'rule' or 'fact'",
        severity,
    )


def _impossible(evidence: Sequence[ast.Statement]) -> InputError:
    shown = listing(show(statement.formula) for statement in evidence)
    together = " together" if evidence[1:] else ""
    hint = "evidence derives nothing; to make an atom true, write 'define' or 'fact'"
    message = f"this evidence is impossible: the file gives no chance to {shown}{together}"
    return InputError(message, evidence[-1].span, hint)
