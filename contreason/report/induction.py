"""What `induce` has found, as text."""

from __future__ import annotations

from contreason.diagnostics import counted, printable
from contreason.induction.results import Induced


def describe_induced(induced: Induced, out: str | None) -> str:
    """Every line but the defaults is a comment, so that the output is a `.fol` file too."""
    size = f"{counted(induced.rules, 'default')} with {counted(induced.conditions, 'condition')}"
    summary = f"Wrote {size} to {out}" if out else f"Found {size}"
    reason = ": the data shows nothing that is missing" * (not induced.rules)
    return "\n".join(map(printable, [*induced.text.split("\n"), f"# {summary}{reason}."]))
