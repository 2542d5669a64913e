"""The connectives of each fuzzy logic, and the means that stand for quantifiers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from ltn import fuzzy_ops
from torch import Tensor

_EPSILON, _KEPT = fuzzy_ops.eps, 1 - fuzzy_ops.eps
# Up to here, the p-th power of LTNtorch's ε is an ordinary single-precision number.
_LARGEST_SAFE_P = 8
_LEAST_SLOPE = 0.1
# From this many numbers on, exp(p · log) is faster than torch's own power.
_MANY = 4096


class Degree(NamedTuple):
    """The truth `scale · base + shift`. Negations and LTNtorch's projections touch no tensor."""

    base: Tensor
    scale: float = 1
    shift: float = 0

    def __invert__(self) -> Degree:
        return Degree(self.base, -self.scale, 1 - self.shift)

    def raised(self) -> Degree:
        """π₀, which is never 0."""
        return Degree(self.base, self.scale * _KEPT, self.shift * _KEPT + _EPSILON)

    def expand(self, shape: tuple[int, ...]) -> Degree:
        return self._replace(base=self.base.expand(shape))

    def unshifted(self) -> Degree:
        if abs(self.scale) < 0.5:  # In a long product, the base would overflow.
            return Degree(self.tensor())
        return Degree(self.base + self.shift / self.scale, self.scale)

    def tensor(self) -> Tensor:
        is_plain = self.scale == 1 and not self.shift
        return self.base if is_plain else torch.rsub(self.base, self.shift, alpha=-self.scale)

    def bounded(self) -> Tensor:
        """As `tensor`, where no rounding may pass 0 or 1."""
        return self.tensor() if abs(self.scale) == 1 else self.tensor().clamp(0, 1)


Binary = Callable[[Degree, Degree], Degree]


class Logic(NamedTuple):
    conjoin: Binary
    disjoin: Binary
    implies: Binary

    @property
    def connectives(self) -> dict[str, Binary]:
        own = {"and": self.conjoin, "or": self.disjoin, "->": self.implies}
        return own | {"<->": self.iff, "xor": self.xor}

    def iff(self, left: Degree, right: Degree) -> Degree:
        """(a → b) ∧ (b → a)"""
        return self.conjoin(self.implies(left, right), self.implies(right, left))

    def xor(self, left: Degree, right: Degree) -> Degree:
        """¬(a ↔ b)"""
        return ~self.iff(left, right)


def _product(left: Degree, right: Degree) -> Degree:
    left, right = left.raised().unshifted(), right.raised().unshifted()
    return Degree(left.base * right.base, left.scale * right.scale)


def product_logic(product: Binary) -> Logic:
    """De Morgan turns LTNtorch's stable product into its sum and its Reichenbach implication."""
    return Logic(product, lambda a, b: ~product(~a, ~b), lambda a, b: ~product(a, ~b))


def _of_ltn(*operators: Callable[[Tensor, Tensor], Tensor]) -> Logic:
    return Logic(*(lambda a, b, f=f: Degree(f(a.bounded(), b.bounded())) for f in operators))


LOGICS = {
    "product": product_logic(_product),
    "godel": _of_ltn(fuzzy_ops.AndMin(), fuzzy_ops.OrMax(), fuzzy_ops.ImpliesGodel()),
    "lukasiewicz": _of_ltn(fuzzy_ops.AndLuk(), fuzzy_ops.OrLuk(), fuzzy_ops.ImpliesLuk()),
}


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


def every(truths: Tensor, dims: int, p: float, weights: Tensor | None = None) -> Tensor:
    """∀ over the first `dims` dimensions: 1 − (mean (1 − π₁(t))ᵖ)^(1/p), or 1 of nothing."""
    return (~some(~Degree(truths), dims, p, weights)).tensor()


def some(truths: Degree, dims: int, p: float, weights: Tensor | None = None) -> Degree:
    """∃ over the first `dims` dimensions: (mean π₀(t)ᵖ)^(1/p), or 0 of nothing.

    LTNtorch's own means give NaN gradients for a large p, and on an empty guard.
    """
    over = tuple(range(dims))
    count = truths.base.shape[:dims].numel()
    if not count:
        return Degree(truths.base.sum(over))
    is_plain = weights is None and p <= _LARGEST_SAFE_P
    if is_plain and (p == 2 or truths.base.numel() < _MANY):
        values, scale, _ = truths.raised().unshifted()
        return Degree(torch.linalg.vector_norm(values, p, over), abs(scale) / count ** (1 / p))
    values, largest = truths.raised().tensor(), None
    if is_plain and values.element_size() >= 4:
        return Degree(values.log().mul_(p).exp_().sum(over).pow(1 / p), count ** (-1 / p))
    if p > _LARGEST_SAFE_P:
        kept = values if weights is None else values * (weights > 0)
        largest = kept.detach().amax(over).clamp(min=_EPSILON / 2)
        values = kept / largest
    if weights is None:
        mean = values.pow(p).mean(over).pow(1 / p)
    else:
        total = weights.sum(over)
        occupied = total > 0
        powers = (values.pow(p) * weights).sum(over) / torch.where(occupied, total, 1)
        mean = torch.where(occupied, powers, 1).pow(1 / p) * occupied
    return Degree(mean if largest is None else mean * largest)
