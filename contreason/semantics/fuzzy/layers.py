"""Products and p-means of single truths, in layers that each take a few calls of numpy."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from contreason.models.activation import is_transformed
from contreason.semantics.fuzzy.operators import Degree

FALSE = 0
"""The place of the truth 0. That of 1 comes next."""
_Array = NDArray[Any]


class _Terms(NamedTuple):
    """`scale · truths[reads] + shift`."""

    reads: _Array
    scale: _Array
    shift: _Array

    def of(self, truths: Any) -> Any:
        return self.scale * truths[self.reads] + self.shift


class _Layer(NamedTuple):
    """Fills its `places` with the products of two rows of terms.

    With `means`, which are the owner, the weight and the p of each term, and the 1/p of each place,
    a place gets (Σ weight · termᵖ)^(1/p) over the terms that it owns.
    """

    places: _Array
    terms: _Terms
    means: list[_Array]


class Layers:
    """Each truth has a place in one vector. The base of a `Degree` here holds such places."""

    def __init__(self) -> None:
        self._depths = [0, 0]
        self._inputs: list[_Array] = []
        self._parts: dict[tuple[int, bool], list[tuple[_Array, ...]]] = {}

    def input(self, shape: Sequence[int]) -> Tensor:
        places = self._new(prod(shape), 0)
        self._inputs.append(places)
        return torch.from_numpy(places).view(tuple(shape))

    def product(self, left: Degree, right: Degree) -> Degree:
        shape = np.broadcast_shapes(left.base.shape, right.base.shape)
        sides = (_flat(side.raised().expand(shape)) for side in (left, right))
        terms = [np.stack(pair) for pair in zip(*sides, strict=True)]
        return self._add(shape, terms)

    def some(self, truths: Degree, dims: int, p: float, mask: Tensor | None = None) -> Degree:
        """As the operator of that name."""
        whole = truths.base.shape
        kept = np.broadcast_to(True if mask is None else mask.numpy(), whole).ravel()
        owners = len(self._depths) + np.flatnonzero(kept) % max(1, prod(whole[dims:]))
        _, groups, sizes = np.unique(owners, return_inverse=True, return_counts=True)
        terms = [some[kept] for some in _flat(truths.raised())]
        powers = np.full(len(owners), float(p)), np.full(prod(whole[dims:]), 1 / p)
        return self._add(whole[dims:], [*terms, owners, 1 / sizes[groups], *powers])

    def finish(self, results: Sequence[Degree]) -> None:
        """Each of the `results` is one truth."""
        self._layers = []
        for _, parts in sorted(self._parts.items()):
            places, *rest = (np.concatenate(column, -1) for column in zip(*parts, strict=True))
            if means := rest[3:]:
                means[0] = places.searchsorted(means[0])
            self._layers.append(_Layer(places, _Terms(*rest[:3]), means))
        self._given = np.concatenate([np.zeros(0, int), *self._inputs])
        self._results = _Terms(*map(np.concatenate, zip(*map(_flat, results), strict=True)))

    def __call__(self, inputs: Sequence[Tensor]) -> Tensor:
        """The results, from the truths of each input."""
        if is_transformed() or any(i.dtype == torch.bfloat16 for i in inputs):
            return self._on_tensors(inputs)
        return _Pass.apply(self, *inputs)  # type: ignore[no-any-return]

    def _on_tensors(self, inputs: Sequence[Tensor]) -> Tensor:
        """Slower, but autograd sees all of it."""
        given = torch.cat([some.flatten() for some in inputs])
        truths = torch.ones(len(self._depths), dtype=torch.double)
        truths[FALSE], truths[self._given] = 0, given.double()
        for places, terms, means in self._layers:
            values = _Terms(*map(torch.from_numpy, terms)).of(truths)  # type: ignore[arg-type]
            if means:
                owners, weights, p, roots = map(torch.from_numpy, means)
                totals = torch.zeros_like(roots).index_add(0, owners, weights * values**p)
                values = totals.where(totals > 0, 1) ** roots * (totals > 0)
            truths = truths.index_put(
                (torch.from_numpy(places),), values if means else values.prod(0)
            )
        results: Tensor = _Terms(*map(torch.from_numpy, self._results)).of(truths)  # type: ignore[arg-type]
        return results.to(given)

    def _new(self, count: int, depth: int) -> _Array:
        self._depths += [depth] * count
        return np.arange(len(self._depths) - count, len(self._depths))

    def _add(self, shape: Sequence[int], terms: list[_Array]) -> Degree:
        depth = 1 + max(map(self._depths.__getitem__, terms[0].ravel().tolist()), default=0)
        places = self._new(prod(shape), depth)
        self._parts.setdefault((depth, len(terms) > 3), []).append((places, *terms))
        return Degree(torch.from_numpy(places).view(tuple(shape)))


def _flat(truths: Degree) -> list[_Array]:
    places = truths.base.numpy().ravel()
    return [places, *(np.full(len(places), float(number)) for number in truths[1:])]


class _Pass(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, layers: Layers, *inputs: Tensor) -> Tensor:
        truths = np.ones(len(layers._depths))
        truths[FALSE] = 0
        truths[layers._given] = np.concatenate([some.detach().numpy().ravel() for some in inputs])
        context.layers, context.slopes = layers, []
        for places, terms, means in layers._layers:
            values = terms.of(truths)
            if means:
                owners, weights, p, roots = means
                powers = weights * values**p
                totals = np.bincount(owners, powers, len(places))
                truths[places] = found = totals**roots
                context.slopes.append(powers / totals[owners] * found[owners] / values)
            else:
                truths[places] = values[0] * values[1]
                context.slopes.append(values[::-1])
        context.save_for_backward(*inputs)
        return torch.as_tensor(layers._results.of(truths), dtype=inputs[0].dtype)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        layers, inputs = context.layers, context.saved_tensors
        if torch.is_grad_enabled():  # A second derivative is wanted.
            return None, *torch.func.vjp(layers._on_tensors, inputs)[1](gradient)[0]
        size, results = len(layers._depths), layers._results
        flows = np.bincount(results.reads, gradient.numpy() * results.scale, size)
        for (places, terms, means), slopes in zip(
            layers._layers[::-1], context.slopes[::-1], strict=True
        ):
            arriving = flows[places][means[0]] if means else flows[places]
            flows += np.bincount(
                terms.reads.ravel(), (arriving * slopes * terms.scale).ravel(), size
            )
        pairs = zip(layers._inputs, inputs, strict=True)
        return None, *(
            torch.as_tensor(flows[at].reshape(some.shape), dtype=some.dtype) for at, some in pairs
        )
