"""Small clauses of product logic, traced once into a few flat layers of products and means.

On a handful of groundings a tensor operation costs far more than its arithmetic. A trace takes a
few operations for all of its clauses, and no walk over their formulas.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np
from torch import Tensor

from contreason.knowledge.shapes import is_learned
from contreason.language import syntax as ast
from contreason.language.evaluation import Evaluator, Leaf
from contreason.semantics.fuzzy.layers import FALSE, Layers
from contreason.semantics.fuzzy.operators import Degree, product_logic
from contreason.semantics.grounding.clauses import Clause
from contreason.semantics.grounding.frame import Axis, Frame, Scope, select
from contreason.semantics.interface import Site
from contreason.settings.training import Shared

_LEAST_CLAUSES, _MOST_GROUNDINGS = 3, 1024
# Up to here, the p-th power of LTNtorch's ε is an ordinary double-precision number.
_LARGEST_P = 64


class Trace(Evaluator[Site, Degree]):
    """The `clauses` that it could take of those offered: their groundings are the same each step.

    While it traces, the base of a `Degree` holds places in the layers, and no truths.
    """

    def __init__(self, offered: Sequence[Clause], frame: Frame, settings: Shared) -> None:
        self._settings, self._layers = settings, Layers()
        self._connectives = product_logic(self._layers.product).connectives
        self._atoms: dict[object, tuple[ast.Atom, Scope, Tensor]] = {}
        is_usable = settings.logic == "product" and frame.population.device.type == "cpu"
        self.clauses = [clause for clause in offered if is_usable and self._can_take(clause, frame)]
        if len(self.clauses) < _LEAST_CLAUSES:
            self.clauses = []
        else:
            self._layers.finish([self._score(clause, frame) for clause in self.clauses])

    def scores(self, frame: Frame) -> Tensor:
        beliefs = [frame.belief(atom, scope) for atom, scope, _ in self._atoms.values()]
        return self._layers(beliefs)

    def _can_take(self, clause: Clause, frame: Frame) -> bool:
        if clause.alike or clause.targets is not None or not clause.is_plain(frame):
            return False
        nodes = ast.walk(clause.formula)
        written = [clause.statements[0].p, *(n.p for n in nodes if isinstance(n, ast.Quantified))]
        largest = max(
            self._settings.p_forall, self._settings.p_exists, *(p.end for p in written if p)
        )
        return (
            all(p.start == p.end for p in written if p)
            and largest <= _LARGEST_P
            and clause.rows * clause.groundings(frame) <= _MOST_GROUNDINGS
            and not clause.is_sampled(frame)
        )

    def _score(self, clause: Clause, frame: Frame) -> Degree:
        scope = clause.scope(frame)
        truth = self.evaluate(clause.formula, (frame, scope))
        p = scope.p.end if scope.p else self._settings.p_forall
        return ~self._layers.some((~truth).expand(scope.shape), 1, p) if clause.is_mean else truth

    def is_learned(self, leaf: ast.Atom | ast.Comparison, context: Site) -> bool:
        return is_learned(context[0].kb, leaf)

    def crisp(self, leaf: Leaf, context: Site) -> Degree:
        return Degree(FALSE + context[0].holds(leaf, context[1]).long())

    def atom(self, atom: ast.Atom, context: Site) -> Degree:
        frame, scope = context
        axes = frame.axes(atom.arguments, scope)
        if not (axes and frame.has_small_table(atom.symbol, axes)):
            return Degree(self._input(atom, scope, axes))
        whole = {
            f"#{place}": Axis(frame.population.domain(axis.range.sort), len(axes) - place)
            for place, axis in enumerate(axes)
        }
        atom = ast.Atom(atom.symbol, tuple(map(ast.Variable, whole)))
        table = self._input(atom, Scope(whole, len(axes), scope.cap), list(whole.values()))
        return Degree(select(table, axes))

    def _input(self, atom: ast.Atom, scope: Scope, axes: list[Axis]) -> Tensor:
        key = (atom.symbol, *((axis.range.key, axis.depth) for axis in axes))
        if key not in self._atoms:
            shape = np.broadcast_shapes(*(axis.shape for axis in axes))
            self._atoms[key] = atom, scope, self._layers.input(shape)
        return self._atoms[key][2]

    def negation(self, operand: Degree) -> Degree:
        return ~operand

    def connective(self, formula: ast.Connective, context: Site) -> Degree:
        truths = (self.evaluate(operand, context) for operand in formula.operands)
        return reduce(self._connectives[formula.operator], truths)

    def quantified(self, formula: ast.Quantified, context: Site) -> Degree:
        frame, scope = context
        body, inner, dims, mask, _ = frame.open(formula, scope)
        truths = self.evaluate(body, (frame, inner)).expand(inner.shape)
        universal, written = formula.quantifier == "forall", formula.p or scope.p
        usual = self._settings.p_forall if universal else self._settings.p_exists
        p, some = written.end if written else usual, self._layers.some
        return ~some(~truths, dims, p, mask) if universal else some(truths, dims, p, mask)
