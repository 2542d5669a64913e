"""A probability of 0 has no logarithm, so what a rule forbids keeps a tiny one."""

from __future__ import annotations

from torch import Tensor

UNLIKELY = 1e-12
"""The least probability for a value that is allowed, which is still far above the floor."""
_FLOOR = 1e-24


def floored_log(probabilities: Tensor) -> Tensor:
    return probabilities.clamp(min=_FLOOR).log()


def without_floor(truth: float) -> float:
    """As it is reported. A concept's forbidden values may add up to several floors."""
    return truth if truth > 100 * _FLOOR else 0.0
