"""The built-in network of a predicate or concept."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from itertools import pairwise, zip_longest

import torch
from torch import Tensor, nn
from torch.nn import functional

from contreason.models.pairs import finish, on_pairs

_FEW_PAIRS = 4096


class Perceptron(nn.Module):
    """An ELU network over the joined vectors of its arguments.

    The first layer is applied to each argument alone and the results are broadcast, so a relation
    over n individuals never copies them into n² rows.
    """

    def __init__(self, widths: Sequence[int], hidden: Sequence[int], outputs: int) -> None:
        super().__init__()
        sizes = [*(hidden if widths else ()), outputs]
        bound = 1 / math.sqrt(max(1, sum(widths)))
        self.inputs = nn.ParameterList(
            torch.empty(sizes[0], width).uniform_(-bound, bound) for width in widths
        )
        self.bias = nn.Parameter(torch.empty(sizes[0]).uniform_(-bound, bound))
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(sizes))

    def weights(self) -> list[Tensor]:
        """Of each argument, then the bias, then the weight and the bias of each further layer."""
        later = (some for layer in self.layers for some in (layer.weight, layer.bias))
        # A walk through the list itself would take longer than a small network does.
        return [*self.inputs._parameters.values(), self.bias, *later]  # type: ignore[list-item]

    def forward(self, rows: Sequence[Tensor], shapes: Sequence[Sequence[int]]) -> Tensor:
        """Each argument's `rows` are laid out in its shape. The outputs are the last dimension."""
        weights = self.weights()
        bias, *layers = weights[len(rows) :]
        if not rows:
            return bias
        parts = [
            functional.linear(some, weight, None if place else bias)
            for place, (some, weight) in enumerate(zip(rows, weights, strict=False))
        ]
        if all(shape == shapes[0] for shape in shapes):
            return _laid_out(finish(reduce(torch.add, parts), layers), shapes[0])
        signal, *others = map(_laid_out, parts, shapes)
        rest = reduce(torch.add, others)
        shape = tuple(map(max, zip_longest(*(s[::-1] for s in shapes), fillvalue=1)))[::-1]
        if not all(map(len, rows)):
            return finish(signal + rest, layers)
        for left, right in ((signal, rest), (rest, signal)):
            are_pairs = left.dim() > right.dim() and math.prod(left.shape[-right.dim() : -1]) == 1
            if are_pairs and math.prod(shape) > _FEW_PAIRS and right.numel() > 16 * len(bias):
                table = on_pairs(left.view(-1, len(bias)), right.view(-1, len(bias)), layers)
                return table.reshape(*shape, -1)
        return finish((signal + rest).flatten(0, -2), layers).view(*shape, -1)


def _laid_out(rows: Tensor, shape: Sequence[int]) -> Tensor:
    return rows if len(shape) == 1 else rows.view(*shape, rows.shape[1])
