"""The one walk over a formula. Each semantics says what the kinds of node mean."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from contreason.language import syntax as ast

Context = TypeVar("Context")
Result = TypeVar("Result")
Leaf = ast.Truth | ast.Atom | ast.Member | ast.Missing | ast.Comparison

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    # Only between decided values, where it allows for rounding.
    "~=": lambda left, right: abs(left - right) <= 1e-12 * (abs(left) + abs(right)),
}
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


class Evaluator(Generic[Context, Result]):
    """Gives a formula a `Result`. The `Context` says what its free variables stand for."""

    def evaluate(self, formula: ast.Formula, context: Context) -> Result:
        match formula:
            case ast.Not(operand):
                return self.negation(self.evaluate(operand, context))
            case ast.Connective():
                return self.connective(formula, context)
            case ast.Quantified():
                return self.quantified(formula, context)
            case ast.SmoothComparison() | ast.RealAtom():
                return self.smooth(formula, context)
            case ast.Atom() if self.is_learned(formula, context):
                return self.atom(formula, context)
            case ast.Comparison() if self.is_learned(formula, context):
                return self.comparison(formula, context)
        return self.crisp(formula, context)

    def is_learned(self, leaf: ast.Atom | ast.Comparison, context: Context) -> bool:
        """Whether it goes to `atom` or `comparison`. Every other leaf goes to `crisp`."""
        return False

    def crisp(self, leaf: Leaf, context: Context) -> Result:
        raise NotImplementedError

    def atom(self, atom: ast.Atom, context: Context) -> Result:
        raise NotImplementedError

    def comparison(self, comparison: ast.Comparison, context: Context) -> Result:
        raise NotImplementedError

    def smooth(self, leaf: ast.Smooth, context: Context) -> Result:
        raise NotImplementedError

    def negation(self, operand: Result) -> Result:
        raise NotImplementedError

    def connective(self, formula: ast.Connective, context: Context) -> Result:
        raise NotImplementedError

    def quantified(self, formula: ast.Quantified, context: Context) -> Result:
        raise NotImplementedError
