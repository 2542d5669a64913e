"""How much the cases say about each chance: the curvature of the log-likelihood at its peak."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, null_space

from contreason.logic.fitting.choices import Floats
from contreason.logic.fitting.maximum import Surface
from contreason.logic.grounding.components import connected

MOST_CHANCES, _MOST_EDGE_VISITS = 3000, 2_000_000_000
_STEP = 1e-6
_FLAT = 1e-5
"""A direction is flat below this share of the curvature that it would have with nothing hidden."""
_LEANING = 1e-3
"""An outcome is unsettled if so much of its own direction lies among the flat ones."""


class Information(NamedTuple):
    cases: Floats
    """For each outcome, how many direct observations would settle it as well; 0 if it is flat."""
    tied: list[list[int]]
    """Groups of outcomes that can move together at no loss of likelihood."""


def information(surface: Surface, shares: Floats) -> Information | None:
    """`None` if it would take too long, since it needs a gradient for each chance.

    The roots of a choice's shares lie on a sphere. One observation curves it by 4 in any direction.
    """
    count = len(shares) - len(surface.choices)
    if count > MOST_CHANCES or count * surface.likelihood.size > _MOST_EDGE_VISITS:
        return None
    roots = np.sqrt(shares + 1e-24)
    tangents = block_diag(*(null_space(roots[None, c.places]) for c in surface.choices))
    scales = 2 * np.sqrt(surface.sizes(shares) + 1)
    steps, slope = tangents / scales[:, None], surface.slope(roots)[1]
    moved = np.array([slope - surface.slope(roots + _STEP * way)[1] for way in tangents.T])
    curvature = moved / _STEP @ steps * np.linalg.norm(steps, axis=0)[:, None]
    heights, ways = np.linalg.eigh((curvature + curvature.T) / 2)
    is_flat = heights < _FLAT
    own = tangents / np.linalg.norm(tangents, axis=1, keepdims=True).clip(1e-300) @ ways
    variances = (own[:, ~is_flat] ** 2 / heights[~is_flat]).sum(1) / scales**2
    leaning = own[:, is_flat] @ own[:, is_flat].T
    is_unsettled = leaning.diagonal() > _LEANING
    # Where an outcome never occurs, or always does, each observation curves it half as much.
    cases = np.where(shares % 1 == 0, 2, 1) / (4 * variances + 1e-300)
    unsettled = np.flatnonzero(is_unsettled).tolist()
    tied = connected(unsettled, lambda n: np.flatnonzero(abs(leaning[n]) > _LEANING).tolist())
    return Information(np.where(is_unsettled, 0, cases), tied)
