"""Reasoning shortcuts: maps from true concept values to learned ones that keep every label right.

A map is a variable for each true value seen so far. Each combination's label constrains those, and
the maps are the models of the constraints, counted on circuits.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice, zip_longest

from contreason.concepts.shortcut_analysis.combinations import Support
from contreason.concepts.shortcut_analysis.fitting import FittingMaps, Seen, UncountableError
from contreason.concepts.shortcut_analysis.swaps import swapping_maps
from contreason.diagnostics import Diagnostic, warning
from contreason.logic.compilation.diagrams import DEAD
from contreason.logic.compilation.layout import Layout
from contreason.logic.limits import BudgetError

_EXAMPLES = 5
Value = int | str


@dataclass(frozen=True)
class StageShortcuts:
    """`maps` counts the intended map too, so 1 means no shortcut.

    `pinned` has the values that every map gets right. `examples` are a few of the wrong maps.
    `maps_with_swaps` also counts those that read one concept into another, if the budgets allow.
    """

    maps: int
    pinned: dict[str, list[Value]]
    examples: list[dict[str, list[tuple[Value, Value]]]]
    maps_with_swaps: int | None = None


@dataclass(frozen=True)
class Advice:
    """Annotate an example of this stage, counted from 1, in which the concept has this value."""

    stage: int
    concept: str
    value: Value


@dataclass(frozen=True)
class Shortcuts:
    stages: list[StageShortcuts]
    advice: list[Advice]


class Maps(FittingMaps):
    def __init__(self, support: Support) -> None:
        super().__init__(support, {})
        self.stages = []
        for number in range(len(support.stages)):
            self.add_stage(number)
            self.stages.append(self._summary())

    def advice(self) -> list[Seen]:
        """Greedily, the values whose annotation leaves only the intended map."""
        chosen: list[Seen] = []
        while open_ := self.open_values(chosen):
            # Annotating a value can matter only within its own part.
            for part in open_:
                chosen.append(min(part, key=lambda seen: self.count([*chosen, seen])))
        return chosen

    def open_values(self, annotated: Sequence[Seen] = ()) -> list[list[Seen]]:
        """For each independent part that has some, the values that a map can get wrong."""
        parts = []
        for variables, diagram, _ in self._layouts(annotated):
            keys = enumerate(self._graph.keys[variable] for variable in variables)
            seen = ((key, diagram.edges(level)) for level, key in keys if isinstance(key, Seen))
            parts.append([key for key, edges in seen if any(v != key.value for _, v, _ in edges)])
        return [part for part in parts if part]

    def result(self) -> Shortcuts:
        advice = [
            Advice(self.first_seen[seen] + 1, seen.concept, self._named(*seen))
            for seen in sorted(self.advice(), key=self.first_seen.__getitem__)
        ]
        if (swapping := swapping_maps(self._support)) is None:
            return Shortcuts(self.stages, advice)
        pairs = zip(self.stages, swapping, strict=True)
        return Shortcuts([replace(s, maps_with_swaps=s.maps + more) for s, more in pairs], advice)

    def _summary(self) -> StageShortcuts:
        loose = {seen for part in self.open_values() for seen in part}
        pinned: dict[str, list[Value]] = {seen.concept: [] for seen in self.first_seen}
        for seen in sorted(self.first_seen.keys() - loose):
            pinned[seen.concept].append(self._named(*seen))
        wrong = (found for layout in self._layouts() for found in self._wrong_maps(layout))
        return StageShortcuts(self.count(), pinned, list(islice(wrong, _EXAMPLES)))

    def _wrong_maps(self, layout: Layout) -> Iterator[dict[str, list[tuple[Value, Value]]]]:
        """Of one part. Each lists only the values that it gets wrong."""
        pending: list[tuple[int, tuple[int, ...]]] = [(0, ())]
        while pending:
            node, path = pending.pop()
            if len(path) < len(layout.variables):
                row = enumerate(layout.diagram.levels[len(path)][node])
                pending += [(child, (*path, value)) for value, child in row if child != DEAD]
                continue
            found: dict[str, list[tuple[Value, Value]]] = {}
            keys = (self._graph.keys[variable] for variable in layout.variables)
            pairs = ((key, v) for key, v in zip(keys, path, strict=True) if isinstance(key, Seen))
            for (concept, true), learned in sorted(pairs):
                if true != learned:
                    change = self._named(concept, true), self._named(concept, learned)
                    found.setdefault(concept, []).append(change)
            if found:
                yield found

    def _named(self, concept: str, position: int) -> Value:
        return self._symbols[concept].choices[position]


def unguarded_shortcuts(support: Support) -> list[Diagnostic]:
    """The warning for a run that annotates nothing, if the task has shortcuts."""
    try:
        maps = Maps(support).stages[-1].maps
    except BudgetError:
        return [warning("no concept is annotated, and this task's shortcuts are too many to count")]
    except UncountableError:
        return [warning("no concept is annotated, and shortcuts cannot be counted under chances")]
    if maps == 1 and (swapping := swapping_maps(support)):
        maps += swapping[-1]
    message = f"{maps:,} maps of the concepts fit all of this task's labels, and none is annotated"
    hint = "see 'contreason shortcuts', or pass --supervision advised"
    return [warning(message, None, hint)] if maps > 1 else []


def worth_annotating(support: Support) -> list[tuple[int, int, int]]:
    """The stage, concept and value of each annotation: the advised, then all the others.

    A value that the labels pin down can still be missed by gradient descent, so the rest are taken
    from each stage in turn.
    """
    maps, names = Maps(support), [symbol.name for symbol in support.perception.concepts]
    by_stage = (list(group) for _, group in groupby(maps.first_seen, maps.first_seen.__getitem__))
    in_turn = (seen for turn in zip_longest(*by_stage) for seen in turn if seen is not None)
    values = dict.fromkeys([*maps.advice(), *in_turn])
    return [(maps.first_seen[seen], names.index(seen.concept), seen.value) for seen in values]
