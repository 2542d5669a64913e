"""Many perceptrons of one shape, run as one."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from math import prod

import torch
from torch import Tensor

from contreason.models.activation import elu
from contreason.models.networks import Networks


class Stacks:
    """Stacks each predicate's weights once, so it serves only until they move."""

    def __init__(self, networks: Networks) -> None:
        self._networks = networks
        self._stacks: dict[object, tuple[dict[str, int], list[Tensor]]] = {}

    def logits(
        self, symbols: Sequence[str], rows: Sequence[Tensor], shapes: Sequence[Sequence[int]]
    ) -> Tensor:
        """As `Networks.logits`, with a first dimension for the symbols, which have one `form`.

        Args:
            symbols: None is named twice.
            rows: Of each argument, (rows, width), or (symbols, rows, width) if they differ.
            shapes: They have one length, and broadcast together.
        """
        weights, count = self._weights(symbols), len(symbols)
        bias, *layers = weights[len(rows) :]
        parts = [
            (weight @ some.to(weight).mT).view(*bias.shape, *shape)
            for weight, some, shape in zip(weights, rows, shapes, strict=False)
        ]
        ones = [1] * len(shapes[0]) if shapes else []
        signal = reduce(torch.add, parts, bias.view(*bias.shape, *ones))
        shape = signal.shape[2:]
        signal = signal.view(*bias.shape, prod(shape))
        for weight, shift in zip(layers[::2], layers[1::2], strict=True):
            signal = torch.baddbmm(shift[..., None], weight, elu(signal))
        if self._networks.is_checked and signal.isnan().any():
            for name, logits in zip(symbols, signal, strict=True):
                self._networks.refuse_nan(name, logits)
        return signal.view(count, *shape)

    def _weights(self, symbols: Sequence[str]) -> list[Tensor]:
        places, stacks = self._stacks.setdefault(self._networks.forms[symbols[0]], ({}, []))
        new = [name for name in symbols if name not in places]
        added = self._add(new, places, stacks)
        if len(new) == len(symbols):
            return added
        chosen = torch.tensor([places[name] for name in symbols], device=stacks[0].device)
        return [stack.index_select(0, chosen) for stack in stacks]

    def _add(self, new: list[str], places: dict[str, int], stacks: list[Tensor]) -> list[Tensor]:
        each = (self._networks.perceptron(name).weights() for name in new)
        added = [torch.stack(column) for column in zip(*each, strict=True)]
        if added:
            stacks[:] = map(torch.cat, zip(stacks, added, strict=True)) if stacks else added
            places.update({name: place for place, name in enumerate(new, len(places))})
        return added
