"""First-order formulas to ground ones, over the individuals of a knowledge base."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import NamedTuple

from contreason.knowledge.base import Individuals, KnowledgeBase, Symbol
from contreason.knowledge.crisp import (
    Assignment,
    assignments,
    effort,
    holds,
    individuals,
    search_effort,
)
from contreason.knowledge.shapes import TRUE as NO_GUARD
from contreason.knowledge.shapes import shape_of
from contreason.language import syntax as ast
from contreason.logic.grounding.arithmetic import Arithmetic, Linear, Piece
from contreason.logic.grounding.digits import Digit, digits_of
from contreason.logic.grounding.propositions import FALSE, TRUE, Propositions
from contreason.logic.limits import BudgetError, Limits


class GroundAtom(NamedTuple):
    """The key of a variable. `digit` tells apart the digits of a large label."""

    symbol: str
    individuals: Individuals = ()
    digit: int = 0


class Instance(NamedTuple):
    """A rule for one choice of its outer variables."""

    rule: ast.Statement
    assignment: Assignment
    condition: int
    conclusion: int
    formula: int


class Grounder:
    """With `among`, a rule of one variable is grounded only on those individuals of each sort."""

    def __init__(
        self,
        kb: KnowledgeBase,
        limits: Limits,
        among: Mapping[str, Collection[int]] | None = None,
        propositions: Propositions | None = None,
    ) -> None:
        self.kb, self.limits, self._among = kb, limits, among
        self.propositions = propositions or Propositions()
        self.arithmetic = Arithmetic(self.propositions, self._spend)
        self._digits: dict[str, list[Digit]] = {}
        self._spent = 0
        self._rule: ast.Statement | None = None

    def instances(self, rule: ast.Statement) -> Iterator[Instance]:
        self._rule = rule
        shape = shape_of(rule.formula)
        for assignment, admitted in self._outer_choices(shape.bindings, shape.guard):
            condition = self.propositions.all_of(
                (admitted, self.ground(shape.antecedent, assignment))
            )
            if condition != FALSE:
                conclusion = self.ground(shape.conclusion, assignment)
                formula = self.propositions.implies(condition, conclusion)
                yield Instance(rule, assignment, condition, conclusion, formula)

    def whole(self, rule: ast.Statement) -> int:
        return self.propositions.all_of([instance.formula for instance in self.instances(rule)])

    def question(self, query: ast.Statement) -> int:
        with self.apart():
            return self.whole(query)

    @contextmanager
    def apart(self) -> Iterator[None]:
        """What is grounded inside has a budget of its own."""
        spent, self._spent = self._spent, 0
        try:
            yield
        finally:
            self._spent = spent

    def ground(self, formula: ast.Formula, assignment: Assignment) -> int:
        graph = self.propositions
        match formula:
            case ast.Atom():
                return self._atom(formula, assignment)
            case ast.Not(operand):
                return -self.ground(operand, assignment)
            case ast.Truth(value):
                return TRUE if value else FALSE
            case ast.Connective("and", operands):
                return graph.all_of(self.ground(operand, assignment) for operand in operands)
            case ast.Connective("or", operands):
                return graph.any_of(self.ground(operand, assignment) for operand in operands)
            case ast.Connective("xor", operands):
                parts = [self.ground(operand, assignment) for operand in operands]
                return reduce(lambda rest, part: graph.iff(part, -rest), reversed(parts))
            case ast.Connective(operator, operands):
                left, right = (self.ground(operand, assignment) for operand in operands)
                return graph.implies(left, right) if operator == "->" else graph.iff(left, right)
            case ast.Member():
                return self._member(formula, assignment)
            case ast.Comparison(sign, ast.Variable() | ast.Constant()):
                same = self._same(formula, assignment)
                return same if sign == "=" else -same
            case ast.Comparison():
                return self._comparison(formula, assignment)
        return self._quantified(formula, assignment)

    def digits(self, symbol: Symbol) -> list[Digit]:
        if symbol.name not in self._digits:
            whole = [Digit(1, symbol.size)]
            self._digits[symbol.name] = (
                digits_of(self.kb, symbol) if symbol.kind == "label" else whole
            )
        return self._digits[symbol.name]

    def label_bounds(self) -> list[int]:
        """Digits can spell numbers past a label's range; these formulas rule them out."""
        return [
            self.ground(ast.Comparison("<", ast.Apply(label.name, ()), ast.Value(values.stop)), {})
            for label in self.kb.symbols.values()
            if label.kind == "label" and isinstance(values := label.values, range)
        ]

    def _spend(self, amount: int) -> None:
        self._spent += amount
        if self._spent > self.limits.groundings:
            raise BudgetError(self.limits, "groundings", self._rule)

    def _outer_choices(
        self, bindings: Sequence[ast.Binding], guard: ast.Formula
    ) -> Iterator[tuple[Assignment, int]]:
        if self._among is None or len(bindings) != 1:
            return self._choices(bindings, guard, {})
        domain = self.kb.domain_of(bindings[0])
        chosen = [{bindings[0].name: i} for i in self._among[domain.sort] if i in domain.member_set]
        self._spend(len(chosen) * (1 + effort(self.kb, guard)))
        return ((assignment, TRUE) for assignment in chosen if holds(self.kb, guard, assignment))

    def _choices(
        self, bindings: Sequence[ast.Binding], guard: ast.Formula, outer: Assignment
    ) -> Iterator[tuple[Assignment, int]]:
        """Each choice of individuals, with the formula that it is within the range."""
        self._spend(search_effort(self.kb, bindings, guard))
        return ((assignment, TRUE) for assignment in assignments(self.kb, bindings, guard, outer))

    def _quantified(self, formula: ast.Quantified, outer: Assignment) -> int:
        sign = 1 if formula.quantifier == "forall" else -1
        choices = self._choices(formula.bindings, formula.guard or NO_GUARD, outer)
        return sign * self.propositions.all_of(
            self.propositions.implies(admitted, sign * self.ground(formula.body, assignment))
            for assignment, admitted in choices
        )

    def _atom(self, atom: ast.Atom, assignment: Assignment) -> int:
        arguments = individuals(atom.arguments, assignment)
        true_for = self.kb.symbols[atom.symbol].true_for
        if true_for is None:
            return self.propositions.flag(self._key(atom, assignment, 0))
        return TRUE if arguments in true_for else FALSE

    def _member(self, member: ast.Member, assignment: Assignment) -> int:
        (individual,) = individuals([member.term], assignment)
        return TRUE if individual in self.kb.domains[member.domain].member_set else FALSE

    def _same(self, comparison: ast.Comparison, assignment: Assignment) -> int:
        left, right = individuals([comparison.left, comparison.right], assignment)
        return TRUE if left == right else FALSE

    def _key(self, use: ast.Atom | ast.Apply, assignment: Assignment, digit: int) -> Hashable:
        return GroundAtom(use.symbol, individuals(use.arguments, assignment), digit)

    def _tests(self, use: ast.Apply, assignment: Assignment, digit: int, size: int) -> list[int]:
        """For each value of a concept, or of a label's digit, the formula that it has it."""
        variable = self.propositions.variable(self._key(use, assignment, digit), size)
        return [self.propositions.test(variable, value) for value in range(size)]

    def _comparison(self, comparison: ast.Comparison, assignment: Assignment) -> int:
        sides = comparison.left, comparison.right
        if all(map(self._is_numeric, sides)):
            left, right = (self._linear(side, assignment) for side in sides)
            return self.arithmetic.compare(comparison.operator, left, right)
        first, second = (self._cases(side, assignment) for side in sides)
        equal = self.propositions.any_of(
            self.propositions.all_of((case, second[value]))
            for value, case in first.items()
            if value in second
        )
        return equal if comparison.operator == "=" else -equal

    def _is_numeric(self, term: ast.Term) -> bool:
        if isinstance(term, ast.Apply):
            return self.kb.symbols[term.symbol].numeric
        return not (isinstance(term, ast.Value) and isinstance(term.value, str))

    def _cases(self, term: ast.Term, assignment: Assignment) -> dict[int | float | str, int]:
        if isinstance(term, ast.Value):
            return {term.value: TRUE}
        assert isinstance(term, ast.Apply)
        symbol = self.kb.symbols[term.symbol]
        self._spend(symbol.size)
        if len(self.digits(symbol)) > 1:
            tests = [ast.Comparison("=", term, ast.Value(value)) for value in symbol.values or ()]
            cases = [self.ground(test, assignment) for test in tests]
        else:
            cases = self._tests(term, assignment, 0, symbol.size)
        return dict(zip(symbol.values or (), cases, strict=True))

    def _linear(self, term: ast.Term, assignment: Assignment) -> Linear:
        match term:
            case ast.Value(int(number)):
                return Linear(number, {})
            case ast.Arithmetic(operator, left_term, right_term):
                left, right = (self._linear(side, assignment) for side in (left_term, right_term))
                if operator == "*":
                    return self.arithmetic.times(left, right)
                return left.plus(right if operator == "+" else right.scaled(-1))
        assert isinstance(term, ast.Apply)
        symbol = self.kb.symbols[term.symbol]
        if not isinstance(symbol.values, range):
            cases = {int(value): case for value, case in self._cases(term, assignment).items()}
            return Linear(0, {self._key(term, assignment, 0): Piece(1, cases)})
        return Linear(
            symbol.values.start,
            {
                self._key(term, assignment, index): Piece(
                    place, dict(enumerate(self._tests(term, assignment, index, size)))
                )
                for index, (place, size) in enumerate(self.digits(symbol))
            },
        )
