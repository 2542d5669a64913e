"""The knowledge of each stage of a task, and what an encoder must tell of each input."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from math import prod
from typing import Protocol

from contreason.diagnostics import Diagnostic, InputError, warning
from contreason.knowledge.base import KnowledgeBase, Symbol
from contreason.knowledge.loading.assembly import assemble
from contreason.knowledge.loading.sources import Layer, Reader
from contreason.language import syntax as ast
from contreason.logic.predictor import MAX_LISTED_LABELS

UNKNOWN = -1
"""In place of the position of a concept's value, where that is not annotated."""
MAX_COMBINATIONS = 10_000


class StageFile(Protocol):
    @property
    def knowledge(self) -> str | None: ...

    @property
    def replaces(self) -> bool: ...


class Perception:
    """A stage's file adds to the knowledge before it, and replaces rules of the same name.

    Each is given by its name, or as a layer that a run has stored. The file of a stage that is
    among `replacing` stands alone, and only the concepts of the same name carry over to it.
    """

    def __init__(
        self,
        first: str | Layer,
        further: Sequence[str | Layer | None],
        replacing: Collection[int] = (),
    ) -> None:
        readers = [_reader(first)]
        kb = assemble(readers)
        self.first, self.replacing = kb.layers[0], sorted(replacing)
        self.stages: list[KnowledgeBase] = []
        self.further: list[Layer | None] = []
        for number, file in enumerate(further):
            if file is not None:
                readers = [*([] if number in replacing else readers), _reader(file)]
                kb = assemble(readers)
            self.stages.append(kb)
            self.further.append(None if file is None else kb.layers[-1])
        self.inputs = kb.inputs
        """Those of the last stage."""
        self.slots = max(len(stage.inputs) for stage in [kb, *self.stages])
        """The most inputs of any stage. An example's own come first."""
        concepts: dict[str, Symbol] = {}
        for stage in [kb, *self.stages]:
            for symbol in _concepts_of(stage):
                if concepts.setdefault(symbol.name, symbol).values != symbol.values:
                    message = f"'{symbol.name}' must have the same values in every stage"
                    raise InputError(
                        message, symbol.span, "list them all where it is first declared"
                    )
        self.concepts = list(concepts.values())
        if not self.concepts or not all(map(self.labels, self.stages)):
            raise InputError("a task needs a concept and a label in its knowledge")

    @classmethod
    def of(cls, first: str, stages: Sequence[StageFile]) -> Perception:
        replacing = [number for number, stage in enumerate(stages) if stage.replaces]
        return cls(first, [stage.knowledge for stage in stages], replacing)

    @cached_property
    def lists_labels(self) -> bool:
        """Whether every stage has few enough combinations of labels to give each a probability."""
        return max(map(self.label_count, self.stages)) <= MAX_LISTED_LABELS

    @property
    def is_large(self) -> bool:
        """Whether the combinations of concept values in an example are too many to list."""
        return bool(prod(s.size for s in self.concepts) ** self.slots > MAX_COMBINATIONS)

    @cached_property
    def columns(self) -> dict[str, slice]:
        """Where each concept's values lie among an encoder's outputs. A predicate has two."""
        ends = accumulate(symbol.size for symbol in self.concepts)
        return {s.name: slice(e - s.size, e) for s, e in zip(self.concepts, ends, strict=True)}

    @property
    def width(self) -> int:
        return sum(symbol.size for symbol in self.concepts)

    @staticmethod
    def labels(kb: KnowledgeBase) -> list[Symbol]:
        return [symbol for symbol in kb.symbols.values() if symbol.kind == "label"]

    def label_count(self, kb: KnowledgeBase) -> int:
        return prod(symbol.size for symbol in self.labels(kb))

    def label_values(self, kb: KnowledgeBase, label: int) -> dict[str, int]:
        """The position of each label's value, in the combination of this number."""
        positions = {}
        for symbol in reversed(self.labels(kb)):
            label, positions[symbol.name] = divmod(label, symbol.size)
        return positions

    def doubly_defined(self) -> Iterator[Diagnostic]:
        """Warns where a stage seems meant to replace a label's rule, but only adds to it."""
        for before, kb in pairwise(self.stages):
            kept = [rule for rule in before.rules if rule in kb.rules]
            earlier = {label: rule for rule in kept for label in _defined(kb, rule)}
            for rule in (rule for rule in kb.rules if rule not in kept):
                for label in sorted(_defined(kb, rule) & earlier.keys()):
                    old = earlier[label]
                    message = f"'{old.name}' ({old.span}) still defines '{label}' beside this rule"
                    yield warning(message, rule.span, "to replace it, give both the same name")


def _concepts_of(kb: KnowledgeBase) -> list[Symbol]:
    sorts = [sort.name for sort in kb.sorts.values() if sort.source == "inputs" and len(sort)]
    if len(sorts) != 1:
        message = "a task needs inputs in every stage, all of one domain"
        raise InputError(message, None, "write 'domain Image' and 'input a, b in Image'")
    concepts = [s for s in kb.symbols.values() if s.is_learned and s.kind != "label"]
    for symbol in (symbol for symbol in concepts if list(symbol.domains) != sorts):
        message = f"'{symbol.name}' must take one {sorts[0]}, for an encoder to give it"
        raise InputError(message, symbol.span)
    return concepts


def _defined(kb: KnowledgeBase, rule: ast.Statement) -> set[str]:
    """The labels that stand alone on one side of the rule's `<->` or `=`."""
    match rule.formula:
        case ast.Connective("<->", (left, right)):
            sides: list[ast.Tree] = [left, right]
        case ast.Comparison("=", one, other):
            sides = [one, other]
        case _:
            return set()
    symbols = {side.symbol for side in sides if isinstance(side, ast.Atom | ast.Apply)}
    return {name for name in symbols if kb.symbols[name].kind == "label"}


def _reader(source: str | Layer) -> Reader:
    return Reader.of_file(source) if isinstance(source, str) else Reader(source, offline=True)
