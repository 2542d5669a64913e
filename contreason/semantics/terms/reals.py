"""Learned reals, and the smooth truth of their comparisons.

    a ~= b   exp(−‖a − b‖ / s)
    a <= b   sigmoid(10 · (b − a) / s)

`s` is the scale of the learned parts, so that no rule needs tuning to the units of its terms.
"""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor

from contreason.diagnostics import InputError
from contreason.knowledge.base import width_of
from contreason.language import syntax as ast
from contreason.language.arithmetic import Operation, name_of
from contreason.language.printer import show
from contreason.semantics.grounding.frame import Frame, Scope
from contreason.semantics.terms.operations import (
    Odds,
    OddsOf,
    addends,
    finished,
    given,
    odds_from,
    operated,
    precision,
)

SHARPNESS = 10
_CLOSEST = 1e-12


class Real(NamedTuple):
    """A term's value, with a last dimension for its width. The other two have one of size 1.

    `scale` is 0 for what the data settles. Where a cell is missing, `value` is a stand-in.
    """

    value: Tensor
    scale: Tensor
    has_value: Tensor


class Reals:
    """Evaluates terms in one frame. `odds_of` gives the degrees of the formulas inside a sum."""

    def __init__(self, frame: Frame, odds_of: OddsOf) -> None:
        self._frame, self._odds_of = frame, odds_of
        self._one = torch.ones(1, dtype=precision(frame), device=frame.population.device)

    def odds(self, leaf: ast.Smooth, scope: Scope) -> Odds:
        if isinstance(leaf, ast.RealAtom):
            logits, _, has_value = self.real(leaf.term, scope)
            return finished(*odds_from(logits[..., 0]), has_value[..., 0])
        left, right = self.real(leaf.left, scope), self.real(leaf.right, scope)
        _require_one_width(leaf, [left, right])
        scale = torch.maximum(left.scale, right.scale)
        gap = (right.value - left.value) / scale.where(scale > 0, 1)
        gap = _finite(gap, leaf, scope)
        if leaf.operator[0] in "<>":
            _require_one_width(leaf, [left, self._constant(1)])
            odds = odds_from(SHARPNESS * gap[..., 0])
        else:
            apart = torch.linalg.vector_norm(gap, dim=-1)
            odds = (-torch.expm1(-apart.clamp(min=_CLOSEST))).log(), -apart
        false, true = odds[::-1] if leaf.operator[0] in ">!" else odds
        return finished(false, true, (left.has_value & right.has_value)[..., 0])

    def real(self, term: ast.Term, scope: Scope) -> Real:
        frame = self._frame
        if isinstance(term, ast.Point) and not term.arguments:
            (axis,) = frame.axes([term.term], scope)
            rows = frame.networks.rows(term.sort, axis.range.ids)
            rows = rows.reshape(*axis.shape, rows.shape[1:].numel()).to(self._one)
            return self._constant(0)._replace(value=_finite(rows, term, scope))
        if frame.kb.is_crisp(term) and not _reads_a_tensor(term):
            value = given(term, frame, scope)
            has_value = value.isfinite().all(-1, keepdim=True)
            return Real(value.where(has_value, 1), 0 * self._one, has_value)
        if isinstance(term, ast.Apply):
            return self._applied(term, scope)
        if isinstance(term, ast.Aggregate):
            return self._total(term, scope)
        parts = [self.real(part, scope) for part in ast.children(term)]  # type: ignore[arg-type]
        has_value = reduce(torch.logical_and, (part.has_value for part in parts))
        scale = reduce(torch.maximum, (part.scale for part in parts))
        values = [part.value for part in parts]
        if not isinstance(term, Operation):
            return Real(torch.cat(torch.broadcast_tensors(*values), -1), scale, has_value)  # type: ignore[no-untyped-call]
        if (name := name_of(term)) in "*/^":
            _require_one_width(term, [part for part in parts if part.value.shape[-1] > 1])
            scale = _scale_of_product(name, *parts)
            if name == "/":  # The data's zeros were reported when it was read, where they matter.
                has_value = has_value & ((values[1] != 0) | (parts[1].scale > 0)).all(-1, True)
        else:
            _require_one_width(term, parts)
        if name == "distance":
            value = torch.linalg.vector_norm(values[0] - values[1], dim=-1, keepdim=True)
        else:
            value = operated(term, values, has_value & _matters(scope, has_value))
        return Real(value, scale, has_value)

    def _constant(self, scale: float) -> Real:
        return Real(self._one, scale * self._one, self._one > 0)

    def _applied(self, use: ast.Apply, scope: Scope) -> Real:
        """A concept, which can only stand in a sum here, counts with its expected value."""
        frame, symbol = self._frame, self._frame.kb.symbols[use.symbol]
        if symbol.values is not None:
            chances = frame.logits(use, scope).softmax(-1).to(self._one)
            expected = chances @ chances.new_tensor(list(symbol.values))
            return self._constant(1)._replace(value=expected[..., None])
        found = self._constant(frame.networks.magnitudes.scale_of(use.symbol))
        if not any(widths := [width_of(domain) for domain in symbol.domains]):
            return found._replace(value=_finite(frame.logits(use, scope).to(self._one), use, scope))
        rows, shapes, has_value = [], [], found.has_value
        for term, width in zip(use.arguments, widths, strict=True):
            if width is None:
                (axis,) = frame.axes([term], scope)
                rows.append(frame.networks.rows(axis.range.sort, axis.range.ids))
                shapes.append(axis.shape)
                continue
            value, _, is_there = self.real(term, scope)
            if value.shape[-1] != width:
                message = f"'{show(term)}' has {value.shape[-1]} numbers, but '{use.symbol}'"
                raise InputError(f"{message} takes {width}", term.span)
            rows.append(value.reshape(-1, width))
            shapes.append(tuple(value.shape[:-1]))
            has_value = has_value & is_there
        value = frame.networks.logits(use.symbol, rows, shapes).to(self._one)
        value = value if symbol.width else value[..., None]
        return Real(_finite(value, use, scope), found.scale, has_value)

    def _total(self, total: ast.Aggregate, scope: Scope) -> Real:
        """Each case counts with its degree. Its scale is that of a sum of independent terms."""
        cases = addends(total, self._frame, scope, self._odds_of)
        added = self._constant(0) if total.term is None else self.real(total.term, cases.scope)
        degrees = cases.odds[1].exp()[..., None] * added.has_value
        each = added.scale.where(added.scale > 0, _size(added) / 2) * (degrees > 0)
        scale = torch.linalg.vector_norm(cases.listed(each), dim=0)
        return Real(cases.listed(degrees * added.value).sum(0), scale, self._one > 0)


def _reads_a_tensor(term: ast.Term) -> bool:
    return any(isinstance(node, ast.Point) and not node.arguments for node in ast.terms_in(term))


def _size(real: Real) -> Tensor:
    return real.value.detach().abs().amax(-1, keepdim=True)


def _scale_of_product(name: str, left: Real, right: Real) -> Tensor:
    """A factor that the data gives counts with its size, and a learned one with its scale."""
    first, second = (side.scale.where(side.scale > 0, _size(side)) for side in (left, right))
    if name == "^":
        scale = first.pow(right.value.detach()[..., :1].where(right.scale == 0, 1))
    else:
        scale = first * second if name == "*" else first / second
    return scale.nan_to_num(1, 1) * ((left.scale > 0) | (right.scale > 0))


def _matters(scope: Scope, like: Tensor) -> Tensor:
    return like.new_ones((), dtype=torch.bool) if scope.within is None else scope.within[..., None]


def _finite(value: Tensor, term: ast.Tree, scope: Scope) -> Tensor:
    if (finite := value.isfinite()).all():
        return value
    if (~finite & _matters(scope, value)).any():
        hint = "check its inputs and its module; if training has diverged, lower learning_rate"
        raise InputError(f"'{show(term)}' is not finite", term.span, hint)
    return value.where(finite, 0)


def _require_one_width(whole: ast.Tree, parts: list[Real]) -> None:
    """The width of a tensor from Python is only known now."""
    if len(widths := list(dict.fromkeys(part.value.shape[-1] for part in parts))) > 1:
        message = f"'{show(whole)}' joins vectors of {widths[0]} and of {widths[1]} numbers"
        raise InputError(message, whole.span)
