from __future__ import annotations

from dataclasses import dataclass

CURRICULA = {
    "baseline": "Every rule in one stage.",
    "completion": "Facts, then the rules that build on them, then their exceptions.",
    "separation": "A stage for each predicate, after those it depends on, then its exceptions.",
    "random": "The rules dealt at random into three stages.",
}


@dataclass(frozen=True)
class Stage:
    """The rules that a stage teaches, by name.

    `recall` lists the earlier rules to rehearse at every step; without it a share of them is
    redrawn at each step. `steps` and `rehearsal` override the run's settings.
    """

    rules: tuple[str, ...]
    recall: tuple[str, ...] | None = None
    steps: int | None = None
    rehearsal: float | None = None
