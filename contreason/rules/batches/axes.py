"""A formula's truth for each choice of some of its variables."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor

from contreason.diagnostics import InputError, listing
from contreason.language import syntax as ast
from contreason.rules.batches.binding import Binding
from contreason.rules.batches.contents import inputs_of
from contreason.rules.interpretation import Interpretation
from contreason.semantics.grounding.clauses import EXAMPLE, Clause
from contreason.semantics.grounding.frame import Scope


def truths_over(
    names: Sequence[str], clause: Clause, stored: Interpretation, binding: Binding | None
) -> Tensor:
    """With a dimension for each name: a universal variable, or an input or label for the examples.

    Where a guard over these variables alone fails, the truth is 1.
    """
    interpretation = binding.interpretation if binding else stored
    kb, formula, frame = interpretation.kb, clause.formula, interpretation.measuring_frame()
    universal = isinstance(formula, ast.Quantified) and formula.quantifier == "forall"
    outer = formula if universal else ast.Quantified("forall", (), formula)
    assert isinstance(outer, ast.Quantified)
    paired = {sort.name for sort in stored.kb.sorts.values() if clause.columns and inputs_of(sort)}
    variables = {b.name: b for b in outer.bindings if kb.domain_of(b).sort not in paired}
    examples = [name for sort in paired for name in inputs_of(stored.kb.sorts[sort])]
    examples += [s.name for s in stored.kb.symbols.values() if s.kind == "label" and clause.columns]
    _check(names, [*variables], examples)
    scope = Scope({}, 0, sys.maxsize)
    for name in reversed(names):
        columns = clause.columns
        if name in variables:
            whole = frame.population.domain(kb.domain_of(variables[name]).name)
            columns = {name: binding.fresh(whole) if binding else whole}
        scope = frame.bind(scope, columns)
    scope = scope._replace(cap=clause.scope(frame).cap)
    if left := tuple(b for b in outer.bindings if b.name not in names):
        truths = interpretation.semantics.truth(replace(outer, bindings=left), frame, scope)
    elif outer.guard is None:
        truths = interpretation.semantics.truth(outer.body, frame, scope)
    else:
        within = frame.holds(outer.guard, scope)
        truths = interpretation.semantics.truth(outer.body, frame, scope._replace(within=within))
        truths = truths.where(within, 1)
    return truths.expand(scope.shape)


def _check(names: Sequence[str], variables: list[str], examples: list[str]) -> None:
    for name in (name for name in names if name not in (*variables, *examples)):
        hint = f"it takes {listing([*variables, *examples])}" if variables or examples else None
        message = f"'over' has '{name}', which is no free or outermost universal variable"
        raise InputError(message, None, hint)
    axes = [name if name in variables else EXAMPLE for name in names]
    if len(set(axes)) < len(axes):
        raise InputError("'over' names one dimension twice", None, "any one input stands for all")
    if examples and EXAMPLE not in axes:
        raise InputError(f"this is about one example, so 'over' needs '{examples[0]}' too")
