"""The chances under which the cases are likeliest.

A few steps of expectation-maximisation come first, and L-BFGS ends the climb. It moves the square
roots of the chances: every outcome is about as steep there, and 0 is a point like any other.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from contreason.logic.fitting.choices import Choice, Floats
from contreason.logic.fitting.likelihood import Likelihood

_EM_STEPS, MOST_STEPS = 4, 1000
_TINY = 1e-150
_NEGLIGIBLE = (1e-4, 1e-6, 1e-9)
"""Shares that are taken for 0, if the log-likelihood loses next to nothing by it."""
_TIE = 1e-4
"""Log-likelihoods that differ by less are the same."""


class Peak(NamedTuple):
    """`shares` are each outcome's share of its choice's room."""

    shares: Floats
    log_likelihood: float
    has_converged: bool


class Surface:
    """The log-likelihood, of the shares or of any numbers in proportion to their roots."""

    def __init__(self, likelihood: Likelihood, choices: Sequence[Choice]) -> None:
        self.likelihood, self.choices = likelihood, choices
        self._owners = np.repeat(np.arange(len(choices)), [len(c.start) for c in choices])
        self._log_rooms = np.log([choice.room for choice in choices])[self._owners]
        self.start = np.concatenate([choice.start for choice in choices])

    def totals(self, values: Floats) -> Floats:
        """For each outcome, the sum over its choice."""
        return np.bincount(self._owners, values).astype(float)[self._owners]

    def at(self, shares: Floats) -> tuple[float, Floats]:
        """The log-likelihood, and the expected count of each outcome."""
        return self.likelihood(np.log(shares + _TINY) + self._log_rooms)

    def sizes(self, shares: Floats) -> Floats:
        """For each outcome, how often its choice is expected to matter."""
        return self.totals(self.likelihood.exposures(np.log(shares + _TINY) + self._log_rooms))

    def slope(self, roots: Floats) -> tuple[float, Floats]:
        """The log-likelihood, and its gradient."""
        norms = self.totals(roots**2)
        value, counts = self.at(shares := roots**2 / norms)
        return value, 2 * roots / norms * (counts / (shares + _TINY) - self.totals(counts))

    def peaks(self, starts: int, seed: int) -> list[Peak]:
        """One for each start, the best first. The file's own start comes first, and wins a tie."""
        generator, peaks = np.random.default_rng(seed), [self._climbed(self.start)]
        for _ in range(0 if self.likelihood.is_concave else starts - 1):
            drawn = generator.gamma(2, size=len(self.start))
            peaks.append(self._climbed(drawn / self.totals(drawn)))
        best = max(peak.log_likelihood for peak in peaks)
        return sorted(peaks, key=lambda peak: peak.log_likelihood < best - _TIE)

    def rivals(self, peaks: Sequence[Peak]) -> list[Peak]:
        """The other peaks that are as high as the first."""
        return [p for p in peaks[1:] if abs(p.log_likelihood - peaks[0].log_likelihood) < 10 * _TIE]

    def _climbed(self, shares: Floats) -> Peak:
        sizes = self.sizes(shares)
        shares = np.where(sizes > 0, shares, self.start)
        for _ in range(0 if self.likelihood.is_conditional else _EM_STEPS):
            sizes = self.totals(counts := self.at(shares)[1])
            shares = np.where(sizes > 0, counts / (sizes + _TINY), shares)
        found = minimize(
            lambda roots: tuple(-part for part in self.slope(roots)),
            2 * np.sqrt(shares * (sizes + 1)),
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": MOST_STEPS, "maxcor": 30, "ftol": 1e-14, "gtol": 1e-6},
        )
        shares = found.x**2 / self.totals(found.x**2)
        for least in _NEGLIGIBLE:
            tidy = np.where(shares < least, 0, shares)
            if (tidy == shares).all():
                break
            if (value := self.at(tidy := tidy / self.totals(tidy))[0]) > -found.fun - _TIE / 10:
                return Peak(tidy, value, found.status != 1)
        return Peak(shares, -float(found.fun), found.status != 1)
