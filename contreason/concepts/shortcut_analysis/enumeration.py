"""The support of a benchmark, whose stages are formulas over a source's classes of images."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

from contreason.concepts.perception import Perception
from contreason.concepts.shortcut_analysis.combinations import (
    Combination,
    Labeller,
    Support,
    Traits,
)
from contreason.diagnostics import InputError
from contreason.logic.limits import Limits

MAX_COMBINATIONS = 10_000


class EnumeratedSupport(Support):
    """`concepts` has each concept's value for each class, and `conditions` each stage's formula.

    A stage holds the combinations that satisfy its formula and have exactly one label.
    """

    def __init__(
        self,
        perception: Perception,
        concepts: Mapping[str, Sequence[object]],
        conditions: Sequence[str],
        limits: Limits,
    ) -> None:
        traits = _traits(perception, concepts)
        if len(traits) ** len(perception.inputs) > MAX_COMBINATIONS:
            raise InputError(f"a task has at most {MAX_COMBINATIONS:,} combinations of classes")
        labellers = {kb: Labeller(perception, kb, limits) for kb in set(perception.stages)}
        stages = [
            list(labellers[kb].satisfying(condition, traits))
            for kb, condition in zip(perception.stages, conditions, strict=True)
        ]
        for number, stage in enumerate(stages, 1):
            if not stage:
                raise InputError(f"stage {number} has no examples: nothing satisfies its 'where'")
        super().__init__(perception, traits, stages, limits)
        self.labeller = labellers[perception.stages[-1]]

    @cached_property
    def unseen(self) -> list[Combination]:
        """Those that no stage holds, under the last stage's knowledge."""
        seen = {combination.classes for stage in self.stages for combination in stage}
        return [c for c in self.labeller.satisfying("true", self.traits) if c.classes not in seen]


def _traits(perception: Perception, concepts: Mapping[str, Sequence[object]]) -> list[Traits]:
    for name in concepts.keys() - {symbol.name for symbol in perception.concepts}:
        message = f"the task gives values for '{name}', which is no concept of its knowledge"
        raise InputError(message)
    columns, classes = [], max(map(len, concepts.values()), default=0)
    for symbol in perception.concepts:
        values: Sequence[object] = symbol.choices
        given = concepts.get(symbol.name, ())
        if not given or len(given) != classes:
            message = f"the task must give '{symbol.name}' one of its values for each class"
            raise InputError(message, symbol.span, f"under [concepts]: {symbol.name} = [...]")
        for value in (value for value in given if value not in values):
            message = f"the task's images have the value '{value}', which '{symbol.name}' lacks"
            raise InputError(message, symbol.span)
        columns.append([values.index(value) for value in given])
    return list(zip(*columns, strict=True))
