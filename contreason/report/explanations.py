"""The table that `ask --why` prints."""

from __future__ import annotations

from pathlib import PurePosixPath

from contreason.diagnostics import printable
from contreason.logic.defaults.explanation import Derivation, Explanation, Reason
from contreason.report.text import table

_MOST_SHOWN = 40


def reasons(explanation: Explanation) -> str:
    blocks = [*map(_derivation, explanation.derivations)]
    if explanation.reasons:
        return "\n\n".join([*blocks, _rules(explanation)])
    sentences = [f"No rule applies to {explanation.case}."] * (not blocks) + [*explanation.notes]
    return "\n\n".join(filter(None, [*blocks, printable(" ".join(sentences))]))


def _derivation(derivation: Derivation) -> str:
    rows = [[f"  {step.formula}", _place(step)] for step in derivation.steps[:_MOST_SHOWN]]
    title = f"{derivation.atom} is derived with probability {derivation.probability:.3g} by:"
    return printable(title) + "\n" + table(rows, header=False) + _more(len(derivation.steps))


def _place(reason: Reason) -> str:
    return f"{PurePosixPath(reason.file).name}:{reason.line}" if reason.file else ""


def _more(count: int) -> str:
    return f"\n  and {count - _MOST_SHOWN} more, which --json lists" if count > _MOST_SHOWN else ""


def _rules(explanation: Explanation) -> str:
    rows = [
        [
            f"  {reason.role}",
            f"{reason.kind} {reason.name}"
            + ("" if reason.rank is None else f", rank {reason.rank}"),
            _place(reason),
            reason.formula,
        ]
        for reason in explanation.reasons[:_MOST_SHOWN]
    ]
    more = _more(len(explanation.reasons))
    notes = "".join(f"\n  {printable(note)}" for note in explanation.notes)
    return printable(f"For {explanation.case}:") + "\n" + table(rows, header=False) + more + notes
