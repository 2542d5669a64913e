"""A perceptron on every pair of two sets of rows, in blocks that stay in the CPU's cache.

In the first layer, a unit's sum is l + r, and eˡ⁺ʳ = eˡ · eʳ needs no exponential for each pair.
With one hidden layer, a block is cheaper to compute again than to keep for the way back.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from contreason.models.activation import elu, is_transformed, untracked_elu

_BLOCK, _REUSED_BLOCK, _MOST_KEPT = 2**17, 2**19, 2**26
# The product of two exponentials within this bound is an ordinary single-precision number.
_LARGEST = 40.0
_elu_backward = torch.ops.aten.elu_backward.grad_input


def finish(signal: Tensor, layers: Sequence[Tensor]) -> Tensor:
    """From the first layer's sums, which it overwrites. `layers` has each weight, then its bias."""
    for place in range(0, len(layers), 2):
        signal = functional.linear(elu(signal), layers[place], layers[place + 1])
    return signal


def on_pairs(left: Tensor, right: Tensor, layers: Sequence[Tensor]) -> Tensor:
    """`finish` on each `left[i] + right[j]`, with the shape (i, j, outputs)."""
    if (
        not layers
        or not left.is_cpu
        or left.element_size() < 4
        or is_transformed()
        or not torch.cat([left, right]).detach().abs().max() < _LARGEST
    ):
        return finish(left[:, None] + right, layers)
    is_shallow = len(layers) == 2 and len(layers[0]) == 1
    table: Tensor = (_Shallow if is_shallow else _Deep).apply(left, right, *layers)
    return table.movedim(0, -1)


def _differentiable(gradient: Tensor, *inputs: Tensor) -> tuple[Tensor, ...]:
    """The gradients as a second derivative needs them."""
    _, pull, *_ = torch.func.vjp(lambda a, b, *rest: finish(a[:, None] + b, rest), *inputs)
    return tuple(pull(gradient.movedim(0, -1)))


class _Shallow(torch.autograd.Function):
    """One hidden layer and one output. ELU(l + r) + 1 = r + max(l, −r) − eˡ · max(−e⁻ˡ, −eʳ)."""

    @staticmethod
    def forward(context: Any, left: Tensor, right: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(left, right, weight, bias)
        factors = torch.cat([weight.expand_as(left), -weight * left.exp()], 1)[:, None]
        table = (weight @ right.T + (bias - weight.sum())).repeat(1, len(left), 1)
        for maxima, factor, rows in _maxima(left, right, factors, table[0, :, None]):
            rows.baddbmm_(factor, maxima)
        return table

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        if torch.is_grad_enabled():
            return _differentiable(gradient, *context.saved_tensors)
        left, right, weight, _ = context.saved_tensors
        units, flows, factors = left.shape[1], gradient[0, :, None].contiguous(), -left.exp()
        by_row, to_right = left.new_empty(len(left), 1, 2 * units), right.new_zeros(right.T.shape)
        for maxima, flow, sums, factor in _maxima(left, right, flows, by_row, factors):
            torch.bmm(flow, maxima.mT, out=sums)
            slopes = maxima[:, units:].mul_(flow).transpose(0, 1)
            to_right[:, None].baddbmm_(factor.T.contiguous()[:, None], slopes)
        by_column = flows.sum(0)
        to_left, to_bias = by_row[:, 0, units:] * factors, by_column.sum(1)
        to_weight = (by_row[:, 0, :units] + to_left).sum(0) + by_column @ right - to_bias
        return to_left * weight, to_right.T * weight, to_weight, to_bias


def _maxima(left: Tensor, right: Tensor, *others: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """Both maxima for some rows of `left`, (rows, 2 · units, right), and those rows of `others`."""
    left = torch.cat([left, -(-left).exp()], 1)[..., None]
    right = -torch.cat([right, right.exp()], 1).T.contiguous()
    step = min(len(left), max(1, _REUSED_BLOCK // right.numel()))
    block = left.new_empty(step, *right.shape)
    for part, *rest in zip(*(some.split(step) for some in (left, *others)), strict=True):  # type: ignore[no-untyped-call]
        yield torch.maximum(part, right, out=block[: len(part)]), *rest


class _Deep(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, left: Tensor, right: Tensor, *layers: Tensor) -> Tensor:
        context.save_for_backward(left, right, *layers)
        numbers = len(left) * len(right) * sum(weight.shape[1] for weight in layers[::2])
        keeps = any(context.needs_input_grad[:2]) and numbers <= _MOST_KEPT
        context.kept, parts = [], []
        for units in _hidden(left, right, layers):
            parts.append(layers[-2] @ units[-1])
            context.kept += [units] if keeps else []
        return torch.cat(parts, 1).view(-1, len(left), len(right)) + layers[-1][:, None, None]

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        if torch.is_grad_enabled():
            return _differentiable(gradient, *context.saved_tensors)
        left, right, *layers = context.saved_tensors
        weights, flows, done = [weight.T for weight in layers[::2]], gradient.flatten(1), 0
        to_left, to_right = [], right.new_zeros(right.T.shape)
        to_layers = [torch.zeros_like(layer) for layer in layers]
        # BLAS is several times faster on a long product if its result is this narrow.
        strips = [some.split(8 if len(some) <= 32 else len(some)) for some in to_layers[::2]]  # type: ignore[no-untyped-call]
        for units in context.kept or _hidden(left, right, layers):
            flow = flows[:, done : (done := done + units[0].shape[1])]
            for number in reversed(range(len(weights))):
                parts, below = flow.split(len(strips[number][0])), units[number].T  # type: ignore[no-untyped-call]
                for strip, part in zip(strips[number], parts, strict=True):
                    strip.addmm_(part, below)
                to_layers[2 * number + 1].add_(flow.sum(1))
                flow = weights[number] @ flow if len(flow) > 1 else weights[number] * flow
                _elu_backward(flow, 1, 1, 1, True, units[number], grad_input=flow)
            flow = flow.view(len(flow), -1, len(right))
            to_left.append(flow.sum(2))
            to_right += flow.sum(1)
        context.kept = []
        return torch.cat(to_left, 1).T, to_right.T, *to_layers


def _hidden(left: Tensor, right: Tensor, layers: Sequence[Tensor]) -> Iterator[list[Tensor]]:
    """Each hidden layer's units, (units, pairs), for some rows of `left` at a time."""
    later = [(w, bias[:, None]) for w, bias in zip(layers[:-2:2], layers[1::2], strict=False)]
    step = max(1, _BLOCK // (max(weight.shape[1] for weight in layers[::2]) * len(right)))
    left, right = left.T[:, :, None].contiguous(), right.T[:, None].contiguous()
    factor, less = right.exp(), torch.full_like(right, -1)
    for part, power in zip(left.split(step, 1), left.exp().split(step, 1), strict=True):  # type: ignore[no-untyped-call]
        units = [(part + right).clamp_(min=less.addcmul(power, factor).clamp_(max=0)).flatten(1)]
        for weight, bias in later:
            units.append(untracked_elu((weight @ units[-1]).add_(bias)))
        yield units
