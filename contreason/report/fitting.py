"""Fitted chances as text."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from contreason.diagnostics import printable
from contreason.report.text import table

if TYPE_CHECKING:
    from contreason.rules.fitting import Fit


def describe_fit(fit: Fit, out: str | None) -> str:
    rows = [["line", "chance", "standard error", "effective cases", "definition"]]
    heads, files = Counter(c.name for c in fit.chances), {c.file for c in fit.chances}
    for one in fit.chances:
        place = f"{one.file}:" * (len(files) > 1) + str(one.line)
        count = "" if one.effective_cases is None else f"{one.effective_cases:,.0f}"
        shown = f"{one.head} in {one.definition}" if heads[one.name] > 1 else one.definition
        rows.append([place, _share(one.chance), _share(one.standard_error), count, shown])
    summary = f"cases: {fit.cases:,}, log-likelihood: {fit.log_likelihood + 0:,.2f}"
    ending = f"wrote {out}" if out else "to write the fitted file, add --out"
    return f"{table(rows)}\n\n{summary}\n{printable(ending)}"


def _share(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.2g}" if 0 < value < 0.001 else f"{value:.3f}"
