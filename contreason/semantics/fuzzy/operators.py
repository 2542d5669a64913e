"""The connectives of each fuzzy logic, and the means that stand for quantifiers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from ltn import fuzzy_ops
from torch import Tensor

Binary = Callable[[Tensor, Tensor], Tensor]


class Logic(NamedTuple):
    conjoin: Binary
    disjoin: Binary
    implies: Binary

    def iff(self, left: Tensor, right: Tensor) -> Tensor:
        """(a → b) ∧ (b → a)"""
        return self.conjoin(self.implies(left, right), self.implies(right, left))

    def xor(self, left: Tensor, right: Tensor) -> Tensor:
        """¬(a ↔ b)"""
        return 1 - self.iff(left, right)


LOGICS = {
    "product": Logic(fuzzy_ops.AndProd(), fuzzy_ops.OrProbSum(), fuzzy_ops.ImpliesReichenbach()),
    "godel": Logic(fuzzy_ops.AndMin(), fuzzy_ops.OrMax(), fuzzy_ops.ImpliesGodel()),
    "lukasiewicz": Logic(fuzzy_ops.AndLuk(), fuzzy_ops.OrLuk(), fuzzy_ops.ImpliesLuk()),
}
_KEPT = 1 - fuzzy_ops.eps
# Up to here, the p-th power of LTNtorch's ε is an ordinary single-precision number.
_LARGEST_SAFE_P = 8
_LEAST_SLOPE = 0.1


class _Unsaturated(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, false: Tensor, true: Tensor) -> Tensor:
        context.save_for_backward(false, true)
        return true.exp()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        false, true = context.saved_tensors
        is_to_fall, slopes = gradient > 0, []
        for side in (false, true):
            slopes.append(torch.maximum(side.exp(), _LEAST_SLOPE / (1 - side)))
        return -gradient * slopes[0] * is_to_fall, gradient * slopes[1] * ~is_to_fall


def unsaturated(false: Tensor, true: Tensor) -> Tensor:
    """exp(true), from the logarithms of a truth and of its complement.

    A count or a bound that is far from holding has a truth such as 1e-90, and would teach nothing.
    So where the side that the loss wants is under 0.02, its slope is 0.1 / (1 − its logarithm).
    """
    truth: Tensor = _Unsaturated.apply(*torch.broadcast_tensors(false, true))  # type: ignore[no-untyped-call]
    return truth


def some(truths: Tensor, dims: int, p: float, weights: Tensor | None = None) -> Tensor:
    """∃ over the first `dims` dimensions: (mean π₀(t)ᵖ)^(1/p), or 0 of nothing."""
    return _power_mean(fuzzy_ops.pi_0(truths), dims, p, weights)


def every(truths: Tensor, dims: int, p: float, weights: Tensor | None = None) -> Tensor:
    """∀ over the first `dims` dimensions: 1 − (mean (1 − π₁(t))ᵖ)^(1/p), or 1 of nothing."""
    return 1 - _power_mean(torch.rsub(truths, 1, alpha=_KEPT), dims, p, weights)


def _power_mean(values: Tensor, dims: int, p: float, weights: Tensor | None) -> Tensor:
    """LTNtorch's own means give NaN gradients for a large p, and on an empty guard."""
    over = tuple(range(dims))
    count = values.shape[:dims].numel()
    if not count:
        return values.sum(over)
    scale = None
    if p > _LARGEST_SAFE_P:
        kept = values if weights is None else values * (weights > 0)
        scale = kept.detach().amax(over).clamp(min=fuzzy_ops.eps / 2)
        values = kept / scale
    if weights is None and p == 2:
        mean: Tensor = torch.linalg.vector_norm(values, 2, over) / count**0.5
    elif weights is None:
        mean = values.pow(p).mean(over).pow(1 / p)
    else:
        total = weights.sum(over)
        occupied = total > 0
        powers = (values.pow(p) * weights).sum(over) / torch.where(occupied, total, 1)
        mean = torch.where(occupied, powers, 1).pow(1 / p) * occupied
    return mean if scale is None else mean * scale
