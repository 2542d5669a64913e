"""Many small models of named individuals, sharing nothing, evaluated as one batch."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


class Ensemble(nn.Module):
    """Each member has its own embeddings, and its own perceptron for each predicate."""

    def __init__(
        self,
        members: int,
        sizes: Mapping[str, int],
        signatures: Mapping[str, Sequence[str]],
        embedding: int,
        hidden: Sequence[int],
    ) -> None:
        super().__init__()
        self._signatures = signatures
        self._rows = {s: nn.Parameter(torch.randn(members, n, embedding)) for s, n in sizes.items()}
        self._layers = {
            symbol: [
                (_uniform(width, members, width, outputs), _uniform(width, members, 1, outputs))
                for width, outputs in pairwise([embedding * len(sorts), *hidden, 1])
            ]
            for symbol, sorts in signatures.items()
        }
        weights = (part for layers in self._layers.values() for layer in layers for part in layer)
        self.parts = nn.ParameterList([*self._rows.values(), *weights])

    def forward(self, symbol: str) -> Tensor:
        """The logits, with a dimension for the members and one for each argument."""
        rows = [self._rows[sort] for sort in self._signatures[symbol]]
        (first, bias), *others = self._layers[symbol]
        signal: Tensor = bias
        for vectors, weight in zip(rows, first.chunk(len(rows), 1), strict=True):
            signal = (signal[:, :, None] + (vectors @ weight)[:, None]).flatten(1, 2)
        for weight, bias in others:
            signal = torch.baddbmm(bias, functional.elu(signal), weight)
        return signal.view(-1, *(vectors.shape[1] for vectors in rows))


def _uniform(inputs: int, *shape: int) -> nn.Parameter:
    bound = 1 / math.sqrt(inputs)
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))
