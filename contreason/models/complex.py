"""ComplEx (Trouillon et al., 2016), the network of a graph's relation."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

SPREAD = 0.1
"""The standard deviation of a new embedding's numbers."""


class ComplEx(nn.Module):
    """logit(h, t) = scale · (Re Σᵢ hᵢ rᵢ t̄ᵢ + bias), for complex vectors h, r and t.

    The sum is the triple's score. Each vector is stored as pairs of a real and an imaginary part.

    Args:
        dimensions: How many complex numbers a vector has.
    """

    def __init__(self, dimensions: int) -> None:
        super().__init__()
        self.vector = nn.Parameter(SPREAD * torch.randn(2 * dimensions))
        self.log_scale = nn.Parameter(torch.tensor(math.log(2)))
        self.bias = nn.Parameter(torch.tensor(-3.0))

    def forward(self, heads: Tensor, tails: Tensor) -> Tensor:
        """From (..., 2 · dimensions) twice to (..., 1). Shapes broadcast, and nothing is copied."""
        if heads.numel() <= tails.numel():
            heads = times(heads, self.vector)
        else:
            tails = times(tails, self.vector, conjugate=True)
        scores = torch.einsum("...d,...d->...", heads, tails)
        return calibrated(scores, self.log_scale, self.bias)[..., None]


def calibrated(scores: Tensor, log_scale: Tensor, bias: Tensor) -> Tensor:
    return log_scale.exp() * (scores + bias)


def times(left: Tensor, right: Tensor, *, conjugate: bool = False) -> Tensor:
    """The complex product entry by entry; or that with the right side's conjugate."""
    one, other = (
        torch.view_as_complex(side.contiguous().view(*side.shape[:-1], side.shape[-1] // 2, 2))
        for side in (left, right)
    )
    return torch.view_as_real(one * (other.conj() if conjugate else other)).flatten(-2)


def cubed_moduli(vectors: Tensor) -> Tensor:
    """Σᵢ |vᵢ|³ of each row: its share of the N3 penalty (Lacroix et al., 2018)."""
    squares = vectors[:, ::2].square() + vectors[:, 1::2].square() + 1e-12
    return (squares * squares.sqrt()).sum(1)
