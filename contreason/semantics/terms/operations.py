"""What learned reals and counts share: the data's numbers, operators, and the cases of a sum."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from math import prod
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from contreason.diagnostics import InputError
from contreason.knowledge.crisp import too_many_to_add
from contreason.language import syntax as ast
from contreason.language.arithmetic import Operation, name_of, undefined
from contreason.language.printer import show
from contreason.semantics.exact.chains import IMPOSSIBLE
from contreason.semantics.grounding.frame import Frame, Scope

Odds = tuple[Tensor, Tensor]
"""The logarithms of the degrees to which a formula is false, and true."""
OddsOf = Callable[[ast.Formula, tuple[Frame, Scope]], Odds]

_UNSAMPLED, _MOST_CASES = 2**40, 2**26
_BINARY: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "+": torch.add,
    "-": torch.sub,
    "*": torch.mul,
    "min": torch.minimum,
    "max": torch.maximum,
}


def precision(frame: Frame) -> torch.dtype:
    return torch.float32 if frame.population.device.type == "mps" else torch.float64


def given(term: ast.Term, frame: Frame, scope: Scope) -> Tensor:
    """A term that the data settles, with a last dimension for its width. No value is NaN."""
    ids = {name: axis.ids.cpu().numpy() for name, axis in scope.axes.items()}
    value = frame.population.crisp.value(term, ids)
    parts = np.broadcast_arrays(*(value if isinstance(value, tuple) else [value]))
    numbers = torch.from_numpy(np.stack(parts, -1).astype(float))
    return numbers.to(frame.population.device, precision(frame))


def operated(operation: Operation, operands: Sequence[Tensor], matters: Tensor | None) -> Tensor:
    """Element by element. Where it `matters`, a result that is not finite is an error.

    Elsewhere the operands are replaced first, since a NaN would reach the gradient through a mask.
    """
    name = name_of(operation)
    if name in ("abs", "distance"):
        return reduce(torch.sub, operands).abs()
    if name in _BINARY:
        return reduce(_BINARY[name], operands)
    left, right = operands
    calculate = torch.div if name == "/" else torch.pow
    failing = ~calculate(left.detach(), right.detach()).isfinite()
    if (counted := failing if matters is None else failing & matters).any():
        first = [float(side.detach().expand(counted.shape)[counted][0]) for side in operands]
        raise undefined(operation, first, " for some values of what is learned")
    if name == "/":
        return left / right.where(~failing, 1)
    # A root has no finite slope at 0.
    flat = failing | ((left == 0) & (right < 1))
    return torch.pow(left.where(~flat, 1), right).where(~flat, (right == 0).to(left))


def finished(false: Tensor, true: Tensor, has_value: Tensor) -> Odds:
    """A comparison with a missing cell is false."""
    sides = false.where(has_value, 0), true.where(has_value, IMPOSSIBLE)
    first, second = (side.clamp(IMPOSSIBLE, 0).to(torch.get_default_dtype()) for side in sides)
    return first, second


def require_numbers(weights: Tensor, term: ast.Term) -> None:
    if weights.isnan().any():
        hint = "check its inputs and its module; if training has diverged, lower learning_rate"
        raise InputError(f"a network gives NaN in '{show(term)}'", term.span, hint)


def odds_from(logits: Tensor) -> Odds:
    return functional.logsigmoid(-logits), functional.logsigmoid(logits)


class Addends(NamedTuple):
    """The cases of a `count` or `sum`: the first `dims` dimensions of `scope`."""

    scope: Scope
    dims: int
    odds: Odds

    def listed(self, values: Tensor) -> Tensor:
        """A tensor over the scope and one further dimension, with the cases on the first."""
        shape = self.scope.shape
        whole = values.expand(*shape, values.shape[-1])
        return whole.reshape(prod(shape[: self.dims]), *whole.shape[self.dims :])


def addends(total: ast.Aggregate, frame: Frame, scope: Scope, odds_of: OddsOf) -> Addends:
    """All of them, since the count of a sample is not the count."""
    plan = frame.population.crisp.guarded(total.cases)
    sizes = frame.population.crisp.plan(plan.bindings, plan.guard or ast.Truth(True)).unlinked
    if prod(map(len, sizes.values())) * prod(scope.shape) > _MOST_CASES:
        raise too_many_to_add(total)
    body, inner, dims, mask, missed = frame.open(total.cases, scope._replace(cap=_UNSAMPLED))
    if missed is not None:
        raise too_many_to_add(total)
    inner = inner._replace(cap=scope.cap)
    false, true = (side.to(precision(frame)) for side in odds_of(body, (frame, inner)))
    require_numbers(true if mask is None else true.where(mask, 0), total)
    if mask is not None:
        false, true = false.where(mask, 0), true.where(mask, IMPOSSIBLE)
    return Addends(inner, dims, (false, true))
