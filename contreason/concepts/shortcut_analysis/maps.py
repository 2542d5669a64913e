"""Reasoning shortcuts: maps from true concept values to learned ones that keep every label right.

A map is a variable for each true value seen so far. Each combination's label constrains those, and
the maps are the models of the constraints, counted on circuits.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, islice, zip_longest
from math import prod
from typing import NamedTuple

from contreason.concepts.shortcut_analysis.combinations import Support
from contreason.diagnostics import Diagnostic, warning
from contreason.knowledge.crisp import Assignment, individuals
from contreason.language import syntax as ast
from contreason.logic.compilation.diagrams import DEAD
from contreason.logic.compilation.layout import Layout, lay_out
from contreason.logic.grounding.components import independent, propagate
from contreason.logic.grounding.grounder import GroundAtom, Grounder
from contreason.logic.grounding.propositions import Constraint, Propositions
from contreason.logic.limits import BudgetError

_EXAMPLES = 5
Value = int | str


class Seen(NamedTuple):
    """The key of the variable for what a concept's true value is learned as."""

    concept: str
    value: int


@dataclass(frozen=True)
class StageShortcuts:
    """`maps` counts the intended map too, so 1 means no shortcut.

    `pinned` has the values that every map gets right. `examples` are a few of the wrong maps.
    """

    maps: int
    pinned: dict[str, list[Value]]
    examples: list[dict[str, list[tuple[Value, Value]]]]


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


class _Mapped(Grounder):
    """Grounds the rules on one combination, with each concept read through the map."""

    truth: Mapping[GroundAtom, int]

    def _key(
        self, use: ast.Atom | ast.Apply, assignment: Assignment, digit: int
    ) -> Seen | GroundAtom:
        atom = GroundAtom(use.symbol, individuals(use.arguments, assignment), digit)
        return Seen(use.symbol, self.truth[atom]) if atom in self.truth else atom


class Maps:
    def __init__(self, support: Support) -> None:
        self._support, self._graph = support, Propositions()
        self._symbols = {symbol.name: symbol for symbol in support.perception.concepts}
        self._constraints: list[Constraint] = []
        self.first_seen: dict[Seen, int] = {}
        self.stages = []
        for number in range(len(support.stages)):
            self._add_stage(number)
            self.stages.append(self._summary())

    def advice(self) -> list[Seen]:
        """Greedily, the values whose annotation leaves only the intended map."""
        chosen: list[Seen] = []
        while open_ := self.open_values(chosen):
            # Annotating a value can matter only within its own part.
            for part in open_:
                chosen.append(min(part, key=lambda seen: self._count([*chosen, seen])))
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
        return Shortcuts(self.stages, advice)

    def _add_stage(self, number: int) -> None:
        kb, graph = self._support.perception.stages[number], self._graph
        grounder = _Mapped(kb, self._support.limits, propositions=graph)
        for combination in self._support.stages[number]:
            grounder.truth = self._support.values(combination)
            for atom, value in grounder.truth.items():
                if atom.symbol in kb.symbols:
                    self.first_seen.setdefault(Seen(atom.symbol, value), number)
            for rule in (rule for rule in kb.rules if rule.probability in (None, 1)):
                with grounder.apart():
                    formula = grounder.whole(rule)
                found = ((graph.find(atom), value) for atom, value in combination.digits.items())
                labels = {variable: value for variable, value in found if variable is not None}
                self._constraints.append(Constraint(graph.restrict(formula, labels), rule))

    def _variable(self, seen: Seen) -> int:
        return self._graph.variable(seen, self._symbols[seen.concept].size)

    def _layouts(self, annotated: Sequence[Seen] = ()) -> list[Layout]:
        """The independent parts. A value that is forced is in none."""
        graph = self._graph
        given = [Constraint(graph.test(self._variable(s), s.value), None) for s in annotated]
        forced, rest = propagate(graph, [*given, *self._constraints])
        free = [v for v in map(self._variable, self.first_seen) if v not in forced]
        parts = independent(graph, rest, free)
        return [lay_out(graph, some, (), self._support.limits, also=also) for some, also in parts]

    def _count(self, annotated: Sequence[Seen] = ()) -> int:
        return prod(layout.diagram.counts[0][0] for layout in self._layouts(annotated))

    def _summary(self) -> StageShortcuts:
        loose = {seen for part in self.open_values() for seen in part}
        pinned: dict[str, list[Value]] = {seen.concept: [] for seen in self.first_seen}
        for seen in sorted(self.first_seen.keys() - loose):
            pinned[seen.concept].append(self._named(*seen))
        wrong = (found for layout in self._layouts() for found in self._wrong_maps(layout))
        return StageShortcuts(self._count(), pinned, list(islice(wrong, _EXAMPLES)))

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
