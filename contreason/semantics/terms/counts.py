"""The probability of a comparison of counts and sums, with their cases independent.

The distributions of the addends are convolved in pairs, in log space, so n cases cost O(n²), and
O(nk) against a bound of k. Past a budget, the sum is taken to be normal.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from math import prod
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from contreason.diagnostics import InputError
from contreason.language import syntax as ast
from contreason.language.arithmetic import Operation, name_of
from contreason.language.evaluation import COMPARISONS
from contreason.semantics.exact.chains import IMPOSSIBLE
from contreason.semantics.grounding.frame import Frame, Scope
from contreason.semantics.terms.operations import (
    Odds,
    OddsOf,
    addends,
    finished,
    given,
    operated,
    require_numbers,
)

MAX_PRODUCTS = 2**24
"""Of one convolution, over all the cases of the outer variables."""

_MOST_POINTS, _LEAST_POINTS = 2**20, 256
_TOLERANCE = 1e-9


class Spread(NamedTuple):
    """Independent quantities: (quantities, *outer cases, values), and the log-weight of each."""

    values: Tensor
    weights: Tensor

    @property
    def is_possible(self) -> Tensor:
        return self.weights > IMPOSSIBLE / 2


class _Linear(NamedTuple):
    """`constant`, which the data gives, plus all the quantities of the `pieces`."""

    constant: Tensor
    pieces: tuple[Spread, ...] = ()

    def scaled(self, factor: Tensor) -> _Linear:
        safe = factor.nan_to_num(0, 0, 0)[..., None]
        pieces = tuple(Spread(piece.values * safe, piece.weights) for piece in self.pieces)
        return _Linear(self.constant * factor, pieces)


class Counts:
    """Evaluates terms in one frame. `odds_of` gives the degrees of the counted formulas."""

    def __init__(self, frame: Frame, odds_of: OddsOf) -> None:
        self._frame, self._odds_of = frame, odds_of

    def odds(self, tests: Sequence[ast.Comparison], scope: Scope) -> Odds:
        """That all the tests hold. Several must have one left side, and data on the right."""
        term, bounds = self._linear(tests[0].left, scope), []
        for test in tests:
            other = self._linear(test.right, scope).scaled(-term.constant.new_ones(()))
            term = _Linear(term.constant, term.pieces + other.pieces)
            bounds.append(-other.constant - term.constant)
        has_value = reduce(torch.logical_and, (bound.isfinite() for bound in bounds))
        bounds = [bound.nan_to_num(0, 0, 0) for bound in bounds]
        values, weights = _summed(term.pieces, scope, reduce(torch.maximum, bounds))
        holds = torch.ones((), dtype=torch.bool, device=values.device)
        for test, bound in zip(tests, bounds, strict=True):
            gap = values - bound[..., None]
            is_equal = (
                gap.abs()
                <= _slack(values) * torch.maximum(values.abs().amax(-1), bound.abs())[..., None]
            )
            holds = holds & COMPARISONS[test.operator](gap.masked_fill(is_equal, 0), 0)
        false, true = (weights.where(side, IMPOSSIBLE).logsumexp(-1)[0] for side in (~holds, holds))
        return finished(false, true, has_value)

    def _linear(self, term: ast.Term, scope: Scope) -> _Linear:
        frame = self._frame
        if frame.kb.is_crisp(term):
            return _Linear(given(term, frame, scope)[..., 0])
        zero = given(ast.Value(0), frame, scope)[0]
        if isinstance(term, ast.Apply):
            weights = frame.logits(term, scope).log_softmax(-1).to(zero)
            require_numbers(weights, term)
            values = zero.new_tensor(list(frame.kb.symbols[term.symbol].values or ()))
            return _Linear(zero, (Spread(_lifted(values, scope), _lifted(weights, scope)),))
        if isinstance(term, ast.Aggregate):
            return _Linear(zero, (self._addends(term, scope),))
        assert isinstance(term, Operation)
        name, parts = name_of(term), [self._linear(part, scope) for part in ast.children(term)]  # type: ignore[arg-type]
        if name in "+-":
            parts = parts if name == "+" else [parts[0], parts[1].scaled(zero - 1)]
            constant = reduce(torch.add, (part.constant for part in parts))
            return _Linear(constant, tuple(piece for part in parts for piece in part.pieces))
        if name in "*/" and not parts[1].pieces:
            return parts[0].scaled(parts[1].constant if name == "*" else 1 / parts[1].constant)
        if name == "*" and not parts[0].pieces:
            return parts[1].scaled(parts[0].constant)
        gaps = reduce(torch.add, (0 * part.constant for part in parts))
        spreads = [_collapsed(part, scope) for part in parts]
        matters = gaps.isfinite() if scope.within is None else gaps.isfinite() & scope.within
        if name == "abs":
            return _Linear(gaps, (spreads[0]._replace(values=spreads[0].values.abs()),))
        return _Linear(gaps, (reduce(lambda a, b: _paired(term, a, b, matters), spreads),))

    def _addends(self, total: ast.Aggregate, scope: Scope) -> Spread:
        """Each is 0 where its formula is false."""
        cases = addends(total, self._frame, scope, self._odds_of)
        added = _collapsed(self._linear(total.term or ast.Value(1), cases.scope), cases.scope)
        false, true = (side[..., None] for side in cases.odds)
        weights = cases.listed(false), cases.listed(true + added.weights[0])
        return Spread(cases.listed(functional.pad(added.values[0], (1, 0))), torch.cat(weights, -1))


def _lifted(tensor: Tensor, scope: Scope) -> Tensor:
    """As one quantity, with a dimension for each variable in scope."""
    return tensor.reshape(*[1] * (scope.depth + 2 - tensor.dim()), *tensor.shape)


def _slack(like: Tensor) -> float:
    return max(_TOLERANCE / 1000, 8 * torch.finfo(like.dtype).eps)


def _collapsed(linear: _Linear, scope: Scope) -> Spread:
    """As one quantity."""
    constant = _lifted(linear.constant.nan_to_num(0, 0, 0)[..., None], scope)
    if not linear.pieces:
        return Spread(constant, torch.zeros_like(constant))
    values, weights = _summed(linear.pieces, scope)
    return Spread(values + constant, weights)


def _paired(operation: Operation, left: Spread, right: Spread, matters: Tensor) -> Spread:
    outer = torch.broadcast_shapes(*(part.shape[:-1] for part in (*left, *right)))  # type: ignore[no-untyped-call]
    if prod(outer) * left.values.shape[-1] * right.values.shape[-1] > MAX_PRODUCTS:
        message = "the two sides of this operation have too many values to pair them"
        raise InputError(message, operation.span, "counts are best only added and compared")
    weights = left.weights[..., None] + right.weights[..., None, :]
    possible = (weights > IMPOSSIBLE / 2) & matters[..., None, None]
    values = operated(operation, [left.values[..., None], right.values[..., None, :]], possible)
    return Spread(values.flatten(-2), weights.flatten(-2))


def _summed(pieces: Sequence[Spread], scope: Scope, bound: Tensor | None = None) -> Spread:
    """The one quantity that is their sum. Its values over `bound` may be lumped into one."""
    if len(pieces) == 1 and len(pieces[0].weights) == len(pieces[0].values) == 1:
        return pieces[0]
    like, pieces = pieces[0].weights, [piece for piece in pieces if piece.weights.numel()]
    if not pieces:
        nothing = _lifted(like.new_zeros(1), scope)
        return Spread(nothing, nothing)
    outer = torch.broadcast_shapes(*(part.shape[1:-1] for piece in pieces for part in piece))  # type: ignore[no-untyped-call]
    least, shifted = like.new_zeros(()), []
    for piece in pieces:
        shape = (len(piece.weights), *outer, piece.weights.shape[-1])
        values, possible = piece.values.expand(shape), piece.is_possible.expand(shape)
        lowest = values.where(possible, torch.inf).amin(-1, keepdim=True)
        least = least + lowest.sum(0, keepdim=True)
        shifted.append(Spread((values - lowest).where(possible, 0), piece.weights.expand(shape)))
    widest = float(sum(piece.values.amax(-1).sum(0) for piece in shifted).max())  # type: ignore[union-attr]
    step = _common_step(torch.cat([piece.values.flatten() for piece in shifted]), widest)
    size = whole = round(widest / step) + 1
    if bound is not None:
        size = min(size, max(0, int(float((bound - least[..., 0]).max()) / step + 1e-6)) + 2)
    count = sum(len(piece.values) for piece in shifted)
    leaf = min(size, round(max(float(piece.values.max()) for piece in shifted) / step) + 1)
    if prod(outer) * count * leaf * size > 2 * MAX_PRODUCTS:
        return _normal(shifted, least, widest, whole)
    rows = [_on_lattice(piece, step, leaf) for piece in shifted]
    weights = _convolved(torch.cat(rows), size)
    return Spread(least + step * torch.arange(weights.shape[-1]).to(least), weights)


def _common_step(values: Tensor, widest: float) -> float:
    """The largest of which all are multiples, by Euclid's algorithm."""
    values = values[values > 0]
    step = float(values.min()) if len(values) else 1.0
    while len(values) and step > widest / 2**40:
        rests = (values - (values / step).round() * step).abs()
        if not len(rests := rests[rests > max(_TOLERANCE, _slack(values)) * values]):
            break
        step = float(rests.min())
        # Each step is the rest of a rounded division, so its own error would grow.
        step = (
            float(values.max()) / round(float(values.max()) / step)
            if _divides(step, values)
            else step
        )
    return step


def _divides(step: float, values: Tensor) -> bool:
    quotient = float(values.max()) / step
    return abs(quotient - round(quotient)) < 1e-6 * quotient


def _on_lattice(piece: Spread, step: float, size: int) -> Tensor:
    """The log-weight of each multiple of `step`. The last stands for all further ones."""
    places = (piece.values / step).round().clamp(max=size - 1).long()
    floor = piece.weights.new_full((*places.shape[:-1], size), IMPOSSIBLE)
    peaks = floor.scatter_reduce(-1, places, piece.weights.detach(), "amax")
    masses = torch.zeros_like(peaks).scatter_add(
        -1, places, (piece.weights - peaks.gather(-1, places)).exp()
    )
    return peaks + masses.where(masses > 0, 1).log()


def _convolved(rows: Tensor, size: int) -> Tensor:
    """The log-distribution of the sum of the rows. Position `size − 1` takes all from there on."""
    while len(rows) > 1:
        width = rows.shape[-1]
        if len(rows) % 2:
            certain_zero = torch.full_like(rows[:1], IMPOSSIBLE)
            certain_zero[..., 0] = 0
            rows = torch.cat([rows, certain_zero])
        products = rows[::2, ..., None] + rows[1::2, ..., None, :]
        # With one more column than is read back, each row moves right by its own number.
        skewed = functional.pad(products, (0, width), value=IMPOSSIBLE).flatten(-2)[..., :-width]
        rows = (
            torch.unflatten(skewed, -1, (width, 2 * width - 1)).logsumexp(-2).clamp(min=IMPOSSIBLE)
        )
        if rows.shape[-1] > size:
            rows = torch.cat([rows[..., : size - 1], rows[..., size - 1 :].logsumexp(-1, True)], -1)
    return rows


def _normal(pieces: Sequence[Spread], least: Tensor, widest: float, size: int) -> Spread:
    """With the sum's mean and variance, on its own lattice if that is not too fine."""
    mean = variance = torch.zeros_like(least)
    for values, weights in pieces:
        chances = weights.exp()
        each = (chances * values).sum(-1, keepdim=True)
        mean = mean + each.sum(0, keepdim=True)
        variance = variance + (chances * (values - each).square()).sum((0, -1), keepdim=True)
    points = min(size, max(_LEAST_POINTS, _MOST_POINTS // mean.numel()))
    step = widest / max(1, points - 1)
    grid = step * torch.arange(points).to(least)
    weights = (-(grid - mean).square() / (2 * variance + step**2 / 50)).log_softmax(-1)
    return Spread(least + grid, weights)
