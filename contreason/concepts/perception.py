"""The knowledge of each stage of a task, and what an encoder must tell of each input."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from math import prod

from contreason.diagnostics import Diagnostic, InputError, warning
from contreason.knowledge.base import KnowledgeBase, Symbol
from contreason.knowledge.loading.assembly import assemble
from contreason.knowledge.loading.sources import Layer, Reader
from contreason.language import syntax as ast

UNKNOWN = -1
"""In place of the position of a concept's value, where that is not annotated."""


class Perception:
    """A stage's file adds to the knowledge before it, and replaces rules of the same name.

    Each is given by its name, or as a layer that a run has stored.
    """

    def __init__(self, first: str | Layer, further: Sequence[str | Layer | None]) -> None:
        readers = [_reader(first)]
        kb = assemble(readers)
        self.stages: list[KnowledgeBase] = []
        for file in further:
            if file is not None:
                readers.append(_reader(file))
                kb = assemble(readers)
            self.stages.append(kb)
        self.first, *later = kb.layers
        self.further = [None if file is None else later.pop(0) for file in further]
        sorts = [sort for sort in kb.sorts.values() if sort.source == "inputs" and len(sort)]
        if len(sorts) != 1 or any(
            len(stage.sorts.get(sorts[0].name, ())) != len(sorts[0]) for stage in self.stages
        ):
            message = "a task needs the same inputs in every stage, all of one domain"
            raise InputError(message, None, "write 'domain Image' and 'input a, b in Image'")
        self.inputs = sorts[0].individuals
        self.concepts = [s for s in kb.symbols.values() if s.is_learned and s.kind != "label"]
        for symbol in self.concepts:
            if symbol.domains != (sorts[0].name,):
                domain = sorts[0].name
                message = f"'{symbol.name}' must take one {domain}, for an encoder to give it"
                raise InputError(message, symbol.span)
            if any(s.symbols.get(symbol.name, symbol).values != symbol.values for s in self.stages):
                message = f"'{symbol.name}' must have the same values in every stage"
                raise InputError(message, symbol.span, "list them all where it is first declared")
        if not self.concepts or not all(map(self.labels, self.stages)):
            raise InputError("a task needs a concept and a label in its knowledge")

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
