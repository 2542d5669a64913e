"""A formula with free variables, compiled once for all its groundings."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeVar, cast

from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.crisp import Assignment
from contreason.knowledge.evidence import columns_in
from contreason.knowledge.shapes import counting_tests
from contreason.language import syntax as ast
from contreason.logic.compilation.diagrams import Diagram
from contreason.logic.compilation.layout import lay_out
from contreason.logic.grounding.grounder import Grounder
from contreason.logic.grounding.propositions import Constraint
from contreason.logic.limits import Limits

Use = TypeVar("Use", ast.Atom, ast.Apply)


class Template(NamedTuple):
    """A level for each leaf, then one for the formula's own truth.

    A leaf is an atom, a concept, a quantified formula, a comparison of reals or of counts, or a
    formula that the data alone settles.
    """

    leaves: list[ast.Formula | ast.Apply]
    diagram: Diagram


def compile_template(
    kb: KnowledgeBase, formula: ast.Formula, rule: ast.Statement | None, limits: Limits
) -> Template:
    grounder = _Lifted(kb, limits, rule)
    graph = grounder.propositions
    body, outcome = grounder.evaluate(formula, {}), graph.variable("outcome")
    definition = Constraint(graph.iff(body, graph.test(outcome, 1)), rule)
    variables, diagram, _ = lay_out(graph, [definition], (), limits, last=[outcome])
    leaves = [cast("ast.Formula | ast.Apply", graph.keys[variable]) for variable in variables[:-1]]
    return Template(leaves, diagram)


class _Lifted(Grounder):
    """Leaves are the variables. Where two uses of a symbol coincide, both read the first."""

    def __init__(self, kb: KnowledgeBase, limits: Limits, rule: ast.Statement | None) -> None:
        super().__init__(kb, limits)
        self._rule = rule
        self._uses: dict[str, dict[tuple[ast.Term, ...], None]] = {}

    def evaluate(self, formula: ast.Formula, context: Assignment) -> int:
        if isinstance(formula, ast.Quantified) or self.kb.is_crisp(formula):
            return self.propositions.flag(formula)
        if counting_tests(self.kb, formula):
            return self.propositions.flag(formula)
        return super().evaluate(formula, context)

    def smooth(self, leaf: ast.Smooth, context: Assignment) -> int:
        """`a > b` negates the atom `a <= b`, unless a missing cell could make both false."""
        if isinstance(leaf, ast.RealAtom) or columns_in(leaf):
            return self.propositions.flag(leaf)
        sign = "<=" if leaf.operator[0] in "<>" else "~="
        atom = self.propositions.flag(replace(leaf, operator=sign))
        return -atom if leaf.operator[0] in ">!" else atom

    def atom(self, atom: ast.Atom, context: Assignment) -> int:
        return self._shared(atom, self.propositions.flag)

    def _key(self, use: ast.Atom | ast.Apply, assignment: Assignment, digit: int) -> ast.Tree:
        return use

    def _tests(self, use: ast.Apply, assignment: Assignment, digit: int, size: int) -> list[int]:
        graph = self.propositions

        def has(value: int) -> int:
            return self._shared(use, lambda leaf: graph.test(graph.variable(leaf, size), value))

        return [has(value) for value in range(size)]

    def _shared(self, use: Use, test: Callable[[Use], int]) -> int:
        uses = self._uses.setdefault(use.symbol, {})
        uses[use.arguments] = None
        formula = test(use)
        for earlier in reversed(list(uses)[: list(uses).index(use.arguments)]):
            differing = [(a, b) for a, b in zip(earlier, use.arguments, strict=True) if a != b]
            if not any(_is_named(a) and _is_named(b) for a, b in differing):
                same = ast.conjunction(*(ast.Comparison("=", a, b) for a, b in differing))
                first = test(type(use)(use.symbol, earlier))
                formula = self.propositions.choose(self.propositions.flag(same), first, formula)
        return formula


def _is_named(term: ast.Term) -> bool:
    """A variable such as `#0` stands for one of the distinct individuals of a ground statement."""
    return not isinstance(term, ast.Variable) or term.name.startswith("#")
