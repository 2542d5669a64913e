"""The table that `ask --why` prints."""

from __future__ import annotations

from pathlib import PurePosixPath

from contreason.diagnostics import printable
from contreason.logic.defaults.explanation import Explanation
from contreason.report.text import table

_MOST_SHOWN = 40


def reasons(explanation: Explanation) -> str:
    if not explanation.reasons:
        return printable(" ".join([f"No rule applies to {explanation.case}.", *explanation.notes]))
    rows = [
        [
            f"  {reason.role}",
            f"{reason.kind} {reason.name}"
            + ("" if reason.rank is None else f", rank {reason.rank}"),
            f"{PurePosixPath(reason.file).name}:{reason.line}" if reason.file else "",
            reason.formula,
        ]
        for reason in explanation.reasons[:_MOST_SHOWN]
    ]
    hidden = len(explanation.reasons) - _MOST_SHOWN
    more = f"\n  and {hidden} more, which --json lists" if hidden > 0 else ""
    notes = "".join(f"\n  {printable(note)}" for note in explanation.notes)
    return printable(f"For {explanation.case}:") + "\n" + table(rows, header=False) + more + notes
