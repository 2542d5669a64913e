"""Reasoning shortcuts that learn one concept in the place of another."""

from __future__ import annotations

from itertools import islice, permutations
from math import factorial

from contreason.concepts.perception import UNKNOWN
from contreason.concepts.shortcut_analysis.combinations import Support
from contreason.concepts.shortcut_analysis.fitting import FittingMaps
from contreason.logic.limits import TooHardError

_GROUNDINGS_A_COMBINATION = 100


def swapping_maps(support: Support) -> list[int] | None:
    """After each stage, the fitting maps under every other order of its concepts.

    `None` if that passes the budgets, or if some concept's true value is not known.
    """
    names = [symbol.name for symbol in support.perception.concepts]
    combinations = (factorial(len(names)) - 1) * max(1, sum(map(len, support.stages)))
    if combinations * _GROUNDINGS_A_COMBINATION > support.limits.groundings:
        return None
    if combinations and any(UNKNOWN in traits for traits in support.traits):
        return None
    counts = [0] * len(support.stages)
    try:
        for order in islice(permutations(names), 1, None):
            moved = {name: other for name, other in zip(names, order, strict=True) if name != other}
            maps = FittingMaps(support, moved)
            for number, kb in enumerate(support.perception.stages):
                maps.add_stage(number)
                if not maps.exist():
                    break
                if moved.keys() <= kb.symbols.keys():
                    counts[number] += maps.count()
    except TooHardError:
        return None
    return counts
