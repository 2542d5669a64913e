"""Muon (Jordan et al., 2024): each step of a layer's weights is made nearly orthogonal."""

from __future__ import annotations

import torch
from torch import Tensor

from contreason.training.optimiser import Adam

_MOMENTUM = 0.85
_GAIN = 8
"""Of the rate, so that one rate suits both this and Adam."""
_QUINTIC = (3.4445, -4.775, 2.0315)
_ITERATIONS = 3


class Muon(Adam):
    """Muon for matrices and the kernels of convolutions, and Adam for biases and scales.

    `torch.optim.Muon` takes no kernels, and works in half precision, which is slow on a CPU.
    """

    def step(self) -> None:
        with torch.no_grad():
            for weights, mean, _, _ in self._state:
                if weights.dim() > 1 and weights.grad is not None:
                    mean.lerp_(weights.grad, 1 - _MOMENTUM)
                    direction = orthogonalised(weights.grad.lerp(mean, _MOMENTUM).flatten(1))
                    weights.sub_(direction.view(weights.shape), alpha=_GAIN * self.rate)
                    weights.grad = None
        super().step()


def orthogonalised(matrix: Tensor) -> Tensor:
    """Newton–Schulz steps: they keep the singular vectors, and bring the values towards 1."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T.contiguous()
    linear, cubic, quintic = _QUINTIC
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = linear * matrix + (cubic * gram + quintic * gram @ gram) @ matrix
    return matrix
