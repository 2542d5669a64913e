"""Combinations of concept values, and the labels that the knowledge gives them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from contreason.concepts.perception import MAX_COMBINATIONS, UNKNOWN, Perception
from contreason.diagnostics import InputError
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.loading.questions import read_formula
from contreason.language import syntax as ast
from contreason.logic.grounding.grounder import GroundAtom
from contreason.logic.limits import Limits
from contreason.logic.predictor import Predictor

Traits = tuple[int, ...]
"""The position of each concept's value, for one input."""


class Combination(NamedTuple):
    """A class for each input. `label` numbers the labels' values jointly; `digits` spells them."""

    classes: tuple[int, ...]
    label: int
    digits: Mapping[GroundAtom, int]


@dataclass(eq=False)
class Support:
    """The combinations that each stage holds. `traits` are those of each class."""

    perception: Perception
    traits: Sequence[Traits]
    stages: Sequence[Sequence[Combination]]
    limits: Limits

    def values(self, combination: Combination) -> dict[GroundAtom, int]:
        return _values(self.perception, [self.traits[number] for number in combination.classes])


class Labeller:
    """Answers for one stage's knowledge."""

    def __init__(self, perception: Perception, kb: KnowledgeBase, limits: Limits) -> None:
        self._perception, self._predictor = perception, Predictor(kb, None, limits)
        self._theory, self._graph = self._predictor.theory, self._predictor.graph

    def label(self, inputs: Sequence[Traits]) -> int | None:
        """The label of these inputs, if they have exactly one."""
        predictor, graph = self._predictor, self._graph
        given = self._tests(_values(self._perception, inputs))
        variables = [v for spelling in predictor.label_variables.values() for v in spelling]
        if (model := self._theory.solver.model(given, variables)) is None:
            return None
        if self._theory.possible([*given, -graph.all_of(graph.test(*t) for t in model.items())]):
            return None
        label = 0
        for name, spelling in predictor.label_variables.items():
            pairs = zip(predictor.digits[name], spelling, strict=True)
            label *= predictor.kb.symbols[name].size
            label += sum(digit.place * model[variable] for digit, variable in pairs)
        return label

    def allows(self, inputs: Sequence[Traits], label: int) -> bool:
        """Whether the rules can hold with this label, and with those traits that are known."""
        values = _values(self._perception, inputs) | self.digits(label)
        return self._theory.possible(self._tests(values))

    def digits(self, label: int) -> dict[GroundAtom, int]:
        return label_digits(self._perception, self._predictor, label)

    def satisfying(self, condition: str, traits: Sequence[Traits]) -> Iterator[Combination]:
        """Of the classes that have these traits: the combinations with exactly one label."""
        formula = self._theory.ground(ast.query(read_formula(self._predictor.kb, condition)))

        def completions(classes: tuple[int, ...]) -> Iterator[Combination]:
            inputs = [traits[number] for number in classes]
            given = self._tests(_values(self._perception, inputs))
            if not self._theory.possible([formula, *given]):
                return
            if len(classes) < len(self._perception.inputs):
                for number in range(len(traits)):
                    yield from completions((*classes, number))
            elif (label := self.label(inputs)) is not None:
                yield Combination(classes, label, self.digits(label))

        return completions(())

    def _tests(self, values: Mapping[GroundAtom, int]) -> list[int]:
        found = ((self._graph.find(atom), value) for atom, value in values.items())
        return [self._graph.test(v, value) for v, value in found if v is not None]


def label_digits(perception: Perception, predictor: Predictor, label: int) -> dict[GroundAtom, int]:
    return {
        GroundAtom(name, (), index): value // digit.place % digit.size
        for name, value in perception.label_values(predictor.kb, label).items()
        for index, digit in enumerate(predictor.digits[name])
    }


def _values(perception: Perception, inputs: Sequence[Traits]) -> dict[GroundAtom, int]:
    return {
        GroundAtom(symbol.name, (place,)): value
        for place, traits in enumerate(inputs)
        for symbol, value in zip(perception.concepts, traits, strict=True)
        if value != UNKNOWN
    }


class EnumeratedSupport(Support):
    """A benchmark's: a stage holds what satisfies its formula and has exactly one label.

    `concepts` has each concept's value for each class of images, and `conditions` the formulas.
    """

    def __init__(
        self,
        perception: Perception,
        concepts: Mapping[str, Sequence[object]],
        conditions: Sequence[str],
        limits: Limits,
    ) -> None:
        traits = traits_of(perception, concepts)
        if any(len(kb.inputs) != perception.slots for kb in perception.stages):
            raise InputError("this task needs as many inputs in every stage")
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


def traits_of(perception: Perception, concepts: Mapping[str, Sequence[object]]) -> list[Traits]:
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
