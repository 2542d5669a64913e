"""First-order formulas to ground ones, over the individuals of a knowledge base."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from fractions import Fraction
from functools import partial, reduce
from math import isfinite
from typing import NamedTuple

from contreason.diagnostics import InputError
from contreason.knowledge.base import Individuals, KnowledgeBase, Symbol
from contreason.knowledge.crisp import Assignment, Crisp, individuals
from contreason.knowledge.shapes import TRUE as NO_GUARD
from contreason.knowledge.shapes import is_learned, shape_of
from contreason.language import syntax as ast
from contreason.language.arithmetic import Operation, exact, exactly, name_of
from contreason.language.evaluation import Evaluator, Leaf
from contreason.logic.definitions.formulas import Formulas
from contreason.logic.grounding.arithmetic import Arithmetic, Linear, Piece
from contreason.logic.grounding.digits import Digit, digits_of
from contreason.logic.grounding.propositions import FALSE, TRUE, Propositions
from contreason.logic.grounding.reals import RealAtoms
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


class NoValueError(Exception):
    """A term reads a missing cell, so its comparison is false."""


class Grounder(Evaluator[Assignment, int]):
    """Evaluates a formula to a node of `propositions`.

    With `among`, a rule of one variable is grounded only on those individuals of each sort.
    """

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
        self.data = Crisp(kb, self._spend)
        self.definitions = Formulas(self, self._spend)
        self.chances: dict[int, Sequence[float]] = {}
        """The probability of each value of the random variables."""
        self._reals = RealAtoms(self.propositions)
        self._digits: dict[str, list[Digit]] = {}
        self._spent = 0
        self._rule: ast.Statement | None = None

    def instances(self, rule: ast.Statement) -> Iterator[Instance]:
        self._rule = rule
        shape = shape_of(rule.formula)
        if shape.bindings:
            shape = shape_of(self.data.guarded(shape.flattened))
        for assignment, admitted in self._outer_choices(shape.bindings, shape.guard):
            antecedent = self.evaluate(shape.antecedent, assignment)
            condition = self.propositions.all_of((admitted, antecedent))
            if condition != FALSE:
                conclusion = self.evaluate(shape.conclusion, assignment)
                formula = self.propositions.implies(condition, conclusion)
                yield Instance(rule, assignment, condition, conclusion, formula)

    def whole(self, rule: ast.Statement) -> int:
        return self.propositions.all_of([instance.formula for instance in self.instances(rule)])

    @contextmanager
    def apart(self) -> Iterator[None]:
        """What is grounded inside has a budget of its own."""
        spent, self._spent = self._spent, 0
        try:
            yield
        finally:
            self._spent = spent

    def is_learned(self, leaf: ast.Atom | ast.Comparison, context: Assignment) -> bool:
        return is_learned(self.kb, leaf)

    def crisp(self, leaf: Leaf, context: Assignment) -> int:
        return TRUE if self.data.crisp(leaf, context) else FALSE

    def atom(self, atom: ast.Atom, context: Assignment) -> int:
        if self.kb.symbols[atom.symbol].is_defined:
            return self.definitions.any_of(self.data.answers(atom, context))
        return self.propositions.flag(self._key(atom, context, 0))

    def negation(self, operand: int) -> int:
        return -operand

    def connective(self, formula: ast.Connective, context: Assignment) -> int:
        graph = self.propositions
        parts = (self.evaluate(operand, context) for operand in formula.operands)
        match formula.operator:
            case "and":
                return graph.all_of(parts)
            case "or":
                return graph.any_of(parts)
            case "xor":
                return reduce(lambda rest, part: graph.iff(part, -rest), reversed(list(parts)))
        return graph.implies(*parts) if formula.operator == "->" else graph.iff(*parts)

    def quantified(self, formula: ast.Quantified, context: Assignment) -> int:
        formula = self.data.guarded(formula)
        sign = 1 if formula.quantifier == "forall" else -1
        choices = self._choices(formula.bindings, formula.guard or NO_GUARD, context)
        return sign * self.propositions.all_of(
            self.propositions.implies(admitted, sign * self.evaluate(formula.body, assignment))
            for assignment, admitted in choices
        )

    def comparison(self, comparison: ast.Comparison, context: Assignment) -> int:
        sides = comparison.left, comparison.right
        if all(map(self._is_numeric, sides)):
            try:
                left, right = (self.linear(side, context) for side in sides)
            except NoValueError:
                return FALSE
            return self.arithmetic.compare(comparison.operator, left, right)
        first, second = (self._cases(side, context) for side in sides)
        equal = self.propositions.any_of(
            self.propositions.all_of((case, second[value]))
            for value, case in first.items()
            if value in second
        )
        return equal if comparison.operator == "=" else -equal

    def smooth(self, leaf: ast.Smooth, context: Assignment) -> int:
        return self._reals.formula(leaf, context)

    def digits(self, symbol: Symbol) -> list[Digit]:
        if symbol.kind != "label":
            return [Digit(1, symbol.size)]
        if symbol.name not in self._digits:
            self._digits[symbol.name] = digits_of(self.kb, symbol)
        return self._digits[symbol.name]

    def label_bounds(self) -> list[int]:
        """Digits can spell numbers past a label's range; these formulas rule them out."""
        return [
            self.evaluate(ast.Comparison("<", ast.Apply(name, ()), ast.Value(values.stop)), {})
            for name, label in self.kb.symbols.items()
            if label.kind == "label" and isinstance(values := label.values, range)
        ]

    def _spend(self, amount: int) -> None:
        self._spent += amount
        if self._spent > self.limits.groundings:
            clause = self.data.tabling.clause
            raise BudgetError(
                self.limits, "groundings", clause.definition if clause else self._rule
            )

    def _outer_choices(
        self, bindings: tuple[ast.Binding, ...], guard: ast.Formula
    ) -> Iterator[tuple[Assignment, int]]:
        if self._among is None or len(bindings) != 1:
            return self._choices(bindings, guard, {})
        domain = self.kb.domain_of(bindings[0])
        chosen = [{bindings[0].name: i} for i in self._among[domain.sort] if i in domain.member_set]
        self._spend(len(chosen))
        return ((case, TRUE) for case in chosen if self.data.evaluate(guard, case))

    def _choices(
        self, bindings: tuple[ast.Binding, ...], guard: ast.Formula, outer: Assignment
    ) -> Iterator[tuple[Assignment, int]]:
        """Each choice of individuals, with the formula that it is within the range."""
        return ((case, TRUE) for case in self.data.assignments(bindings, guard, outer))

    def _key(self, use: ast.Atom | ast.Apply, assignment: Assignment, digit: int) -> Hashable:
        return GroundAtom(use.symbol, individuals(use.arguments, assignment), digit)

    def _tests(self, use: ast.Apply, assignment: Assignment, digit: int, size: int) -> list[int]:
        """For each value of a concept, or of a label's digit, the formula that it has it."""
        variable = self.propositions.variable(self._key(use, assignment, digit), size)
        return [self.propositions.test(variable, value) for value in range(size)]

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
            cases = [self.evaluate(test, assignment) for test in tests]
        else:
            cases = self._tests(term, assignment, 0, symbol.size)
        return dict(zip(symbol.values or (), cases, strict=True))

    def _operated(self, operation: Operation, operands: list[Linear]) -> Linear:
        name, first, last = name_of(operation), operands[0], operands[-1]
        if name in "+-":
            return Linear.total(operands) if name == "+" else first.plus(last.scaled(-1))
        if name == "*":
            return self.arithmetic.times(first, last)
        if name == "/" and last.constant and not last.pieces:
            return first.scaled(1 / Fraction(last.constant))
        applied = partial(self.arithmetic.applied, partial(exactly, operation))
        try:
            return reduce(applied, operands) if operands[1:] else applied(first)
        except BudgetError:
            raise
        except InputError:
            # The data's own faults were reported when it was read, wherever they matter.
            if self.kb.is_crisp(ast.children(operation)[-1] if name == "/" else operation):
                raise NoValueError from None
            raise

    def _addends(self, total: ast.Aggregate, outer: Assignment) -> Iterator[Linear]:
        cases = self.data.guarded(total.cases)
        for assignment, _ in self._choices(cases.bindings, cases.guard or NO_GUARD, outer):
            if (holds := self.evaluate(cases.body, assignment)) == FALSE:
                continue
            is_in = Linear.of_cases({0: -abs(holds), 1: abs(holds)})
            is_in = is_in if holds > 0 else Linear(1, {}).plus(is_in.scaled(-1))
            if total.term is None:
                yield is_in
            else:
                yield self.arithmetic.times(is_in, self.linear(total.term, assignment))

    def linear(self, term: ast.Term, assignment: Assignment) -> Linear:
        """A numeric term as a sum of pieces."""
        if isinstance(term, ast.Aggregate) and not self.kb.is_crisp(term):
            return Linear.total(self._addends(term, assignment))
        if isinstance(term, Operation) and not (
            name_of(term) == "distance" and self.kb.is_crisp(term)
        ):
            return self._operated(term, [self.linear(t, assignment) for t in ast.children(term)])  # type: ignore[arg-type]
        if not isinstance(term, ast.Apply):
            value = self.data.value(term, assignment)
            value = value[0] if isinstance(value, tuple) else value
            if not isinstance(value, int) and not isfinite(value):
                raise NoValueError
            return Linear(exact(value), {})
        symbol = self.kb.symbols[term.symbol]
        if not isinstance(symbol.values, range):
            cases = {int(value): case for value, case in self._cases(term, assignment).items()}
            return Linear(0, {self._key(term, assignment, 0): Piece(1, cases)})
        pieces = {}
        for index, (place, size) in enumerate(self.digits(symbol)):
            tests = self._tests(term, assignment, index, size)
            pieces[self._key(term, assignment, index)] = Piece(place, dict(enumerate(tests)))
        return Linear(symbol.values.start, pieces)
