"""A knowledge base grounded: what must hold, what is random, and what holds by default."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from contreason.diagnostics import Diagnostic, InputError, listing
from contreason.knowledge.shapes import concluded
from contreason.language import syntax as ast
from contreason.logic.grounding.grounder import GroundAtom, Grounder, Instance
from contreason.logic.grounding.propositions import TRUE, Constraint, Propositions
from contreason.logic.sat.solver import Solver


class Chance(NamedTuple):
    """The key of the variable that a probabilistic fact holds."""

    name: str


@dataclass
class Theory:
    """`chances` has the probability of each value of a random variable."""

    graph: Propositions
    strict: list[Constraint] = field(default_factory=list)
    chances: dict[int, Sequence[float]] = field(default_factory=dict)
    defaults: list[tuple[Instance, int]] = field(default_factory=list)

    def add_concepts(self, grounder: Grounder) -> None:
        """Each value of a concept is equally likely, unless it is for defaults to choose."""
        kb = grounder.kb
        chosen = {name for rule in kb.rules if is_defeasible(rule) for name in concluded(kb, rule)}
        random = {name for name, symbol in kb.symbols.items() if symbol.kind == "concept"} - chosen
        for variable, key in enumerate(self.graph.keys if random else ()):
            if isinstance(key, GroundAtom) and key.symbol in random:
                size = self.graph.sizes[variable]
                self.chances.setdefault(variable, (1 / size,) * size)


def is_defeasible(rule: ast.Statement) -> bool:
    return rule.kind in ("default", "closed")


def ground_theory(
    grounder: Grounder, rules: Iterable[ast.Statement], ranks: Mapping[str, int]
) -> Theory:
    """A rule with a rank is a default. A default without one is left out."""
    graph = grounder.propositions
    theory = Theory(graph, [Constraint(bound, None) for bound in grounder.label_bounds()])
    shares: dict[int, _Shares] = {}
    for rule in rules:
        if is_defeasible(rule) or rule.name in ranks:
            instances = grounder.instances(rule) if rule.name in ranks else ()
            theory.defaults += [(instance, ranks[rule.name]) for instance in instances]
            continue
        formula, chance = grounder.whole(rule), rule.probability
        if chance is None or chance in (0, 1):
            theory.strict.append(Constraint(-formula if chance == 0 else formula, rule))
            continue
        if _gives_a_value(grounder, rule) and (test := graph.as_assignment(formula)):
            shares.setdefault(test[0], {})[test[1]] = chance, rule
            continue
        variable, value = graph.as_assignment(formula) or (None, 1)
        if variable is None or variable in theory.chances or not _is_predicate(grounder, variable):
            variable, value = graph.variable(Chance(rule.name)), 1
            theory.strict.append(Constraint(graph.iff(formula, graph.test(variable, 1)), rule))
        theory.chances[variable] = (1 - chance, chance) if value else (chance, 1 - chance)
    for variable, stated in shares.items():
        _share_out(theory, variable, stated)
    return theory


_Shares = dict[int, tuple[float, ast.Statement]]


def _gives_a_value(grounder: Grounder, fact: ast.Statement) -> bool:
    match fact.formula:
        case ast.Comparison("=", ast.Apply(symbol), ast.Value()):
            return grounder.kb.symbols[symbol].kind == "concept"
    return False


def _share_out(theory: Theory, variable: int, stated: _Shares) -> None:
    """Facts about a concept's values give its distribution. The other values share the rest."""
    size, (_, last) = theory.graph.sizes[variable], [*stated.values()][-1]
    rest = 1 - sum(chance for chance, _ in stated.values())
    if rest < -1e-9:
        raise InputError("the probabilities of this concept's values add up to over 1", last.span)
    others = [value for value in range(size) if value not in stated]
    if rest < 1e-9:
        theory.strict += [Constraint(-theory.graph.test(variable, v), last) for v in others]
    each = max(rest, 1e-9) / max(1, len(others))
    theory.chances[variable] = tuple(stated[v][0] if v in stated else each for v in range(size))


def _is_predicate(grounder: Grounder, variable: int) -> bool:
    key = grounder.propositions.keys[variable]
    return isinstance(key, GroundAtom) and grounder.kb.symbols[key.symbol].values is None


def clash(theory: Theory) -> list[ast.Statement]:
    """A minimal set of rules that contradict each other; empty if the theory is consistent."""
    solver = Solver(theory.graph)
    stated = [c for c in theory.strict if c.rule and c.formula != TRUE]
    given = [c.formula for c in theory.strict if not c.rule]
    positions = solver.clash([c.formula for c in stated], given)
    return [rule for position in positions if (rule := stated[position].rule)]


def contradiction(rules: Sequence[ast.Statement], severity: str = "error") -> Diagnostic:
    names = listing((f"{r.name} (line {r.span.line})" if r.span else r.name for r in rules), 40)
    general = [rule for rule in rules if rule.kind == "rule"]
    return Diagnostic(
        f"these rules contradict each other: {names}" if rules[1:] else f"{names} cannot hold",
        (general or rules)[-1].span,
        "if one of them has exceptions, write 'default' in place of its 'rule' or 'fact'",
        severity,
    )
