"""Classical connectives on arrays of truths that broadcast together."""

from __future__ import annotations

from functools import reduce

import numpy as np
from numpy.typing import NDArray

from contreason.language import syntax as ast
from contreason.language.evaluation import Context, Evaluator

Truths = NDArray[np.bool_]
_CONNECTIVES: dict[str, np.ufunc] = {
    "and": np.logical_and,
    "or": np.logical_or,
    "xor": np.logical_xor,
    "->": np.less_equal,
    "<->": np.equal,
}


class BooleanEvaluator(Evaluator[Context, Truths]):
    """A subclass gives the leaves their truths, in `crisp`."""

    def negation(self, operand: Truths) -> Truths:
        return np.logical_not(operand)

    def connective(self, formula: ast.Connective, context: Context) -> Truths:
        truths = (self.evaluate(operand, context) for operand in formula.operands)
        return reduce(_CONNECTIVES[formula.operator], truths)
