"""Draws the classes of a program's inputs from its circuit, without listing their combinations."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Literal

import torch
from torch import Tensor

from contreason.concepts.perception import Perception
from contreason.concepts.programs.label_circuit import label_circuit
from contreason.concepts.shortcut_analysis.combinations import Traits, label_digits
from contreason.diagnostics import InputError
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.loading.questions import read_formula
from contreason.language import syntax as ast
from contreason.logic.grounding.grounder import GroundAtom
from contreason.logic.grounding.propositions import Constraint
from contreason.logic.limits import Limits
from contreason.logic.predictor import Part, Predictor
from contreason.semantics.exact.chains import IMPOSSIBLE
from contreason.semantics.exact.decoding import decoder_of

Draw = Literal["random", "balanced", "near_misses"]

MAX_BALANCED = 200
_AT_ONCE, _ROUNDS_OF_CHANGES, _CERTAIN = 512, 30, 1e4


class Drawing:
    """Examples are the class of each input, in the shape (examples, inputs).

    Args:
        perception: Of the task.
        kb: The stage's knowledge.
        traits: For each class, the position of each concept's value.
        where: The formula that the stage's examples satisfy.
        limits: The budgets for its circuits.
    """

    def __init__(
        self,
        perception: Perception,
        kb: KnowledgeBase,
        traits: Sequence[Traits],
        where: str,
        limits: Limits,
    ) -> None:
        self._perception, self._kb, self._traits = perception, kb, torch.tensor(traits)
        self._where = None if where.strip() == "true" else where
        self._limits, self._rules = limits, label_circuit(perception, kb, limits)
        starts = torch.tensor([at.start for at in perception.columns.values()])
        self._logits = torch.full((len(traits), perception.width), -_CERTAIN)
        self._logits.scatter_(1, self._traits + starts, 0)
        self._sampler: _Sampler | None = None

    def examples(
        self, shuffled: Tensor, draw: Draw, generator: torch.Generator
    ) -> tuple[Tensor, list[int]]:
        """As many as `shuffled` has, and their labels. Those without exactly one are left out.

        `shuffled` are examples at random. They are taken as they are if all of them will do.
        """
        if draw != "random":
            labels = self.labels(classes := self._balanced(len(shuffled), draw, generator))
        elif self._where or None in (labels := self.labels(classes := shuffled)):
            labels = self.labels(classes := self._sampled(len(shuffled), None, generator))
        kept = [row for row, label in enumerate(labels) if label is not None]
        return classes[kept], [label for label in labels if label is not None]

    def labels(self, classes: Tensor) -> list[int | None]:
        """Of each example that has exactly one, and satisfies the formula."""
        found: list[int | None] = []
        for some in classes.split(_AT_ONCE):  # type: ignore[no-untyped-call]
            rules, logits = self._rules, self._logits[some]
            labels = rules.likeliest(logits)
            sure = rules.log_likelihood(logits, labels, self._where) > -1e-3
            sure &= rules.circuit.log_probability(rules.by_symbol(logits)) > -_CERTAIN / 2
            found += (n if is_sure else None for n, is_sure in zip(labels, sure, strict=True))
        return found

    def _sampled(self, count: int, label: int | None, generator: torch.Generator) -> Tensor:
        self._sampler = self._sampler or _Sampler(
            self._perception, self._kb, self._traits, self._where, self._limits
        )
        return self._sampler.drawn(count, label, generator)

    def _balanced(self, count: int, draw: Draw, generator: torch.Generator) -> Tensor:
        """The labels take turns, so that the first examples are balanced too."""
        if (size := self._perception.label_count(self._kb)) > MAX_BALANCED:
            message = f"at most {MAX_BALANCED} combinations of labels can be balanced"
            raise InputError(message, None, 'write draw = "random"')
        drawn = {label: self._sampled(count, label, generator) for label in range(size)}
        if not (drawn := {label: some for label, some in drawn.items() if len(some)}):
            return torch.zeros(0, len(self._kb.inputs), dtype=torch.long)
        each = -(-count // len(drawn))
        if draw == "near_misses" and len(drawn) > 1:
            at_random = self.labels(self._sampled(_AT_ONCE, None, generator))
            common = max(drawn, key=at_random.count)
            others = torch.cat([some[each:] for label, some in drawn.items() if label != common])
            starts = others[torch.randperm(len(others), generator=generator)[:each]]
            self._change(starts, common, drawn[common], generator)
        return torch.stack([some[:each] for some in drawn.values()], 1).flatten(0, 1)[:count]

    def _change(self, classes: Tensor, label: int, out: Tensor, generator: torch.Generator) -> None:
        """Replaces one input or swaps two, until each example has the label and is put in `out`."""
        rows, inputs = torch.arange(len(classes)), classes.shape[1]
        for _ in range(_ROUNDS_OF_CHANGES):
            if not len(rows):
                return
            one, other, swaps, new = (
                torch.randint(n, rows.shape, generator=generator)
                for n in (inputs, inputs, 2, len(self._traits))
            )
            first, second = classes[rows, one], classes[rows, other]
            classes[rows, other] = first.where(swaps.bool(), second)
            classes[rows, one] = second.where(swaps.bool(), new)
            done = torch.tensor([found == label for found in self.labels(classes[rows])])
            out[rows[done]], rows = classes[rows[done]], rows[~done]


class _Sampler:
    """Draws uniformly from the models of the rules and the formula, among the classes' traits."""

    def __init__(
        self,
        perception: Perception,
        kb: KnowledgeBase,
        traits: Tensor,
        where: str | None,
        limits: Limits,
    ) -> None:
        self._perception, self._predictor = perception, Predictor(kb, None, limits)
        graph, theory = self._predictor.graph, self._predictor.theory
        known = [s for s in perception.concepts if s.name in kb.symbols]
        self._traits = traits[:, [perception.concepts.index(symbol) for symbol in known]]
        self._variables = [
            [graph.variable(GroundAtom(s.name, (place,)), s.size) for s in known]
            for place in range(len(kb.inputs))
        ]
        self._required = [theory.ground(ast.query(read_formula(kb, where)))] if where else []
        extra = [Constraint(formula, None) for formula in self._required]
        if len(kinds := self._traits.unique(dim=0).tolist()) < prod(s.size for s in known):  # type: ignore[no-untyped-call]
            for variables in self._variables:
                tests = (graph.all_of(map(graph.test, variables, kind)) for kind in kinds)
                self._required.append(graph.any_of(tests))
                extra.append(Constraint(self._required[-1], next(iter(kb.rules), None)))
        is_possible = theory.possible(self._required)
        self._parts: list[Part] = self._predictor.parts(extra) if is_possible else []

    def drawn(self, count: int, label: int | None, generator: torch.Generator) -> Tensor:
        """With this label, if one is given. There are none if no model has it."""
        predictor, graph = self._predictor, self._predictor.graph
        digits = {} if label is None else label_digits(self._perception, predictor, label)
        given = {graph.variable(atom): value for atom, value in digits.items()}
        if not predictor.theory.possible(
            [*self._required, *map(graph.test, given, given.values())]
        ):
            return torch.zeros(0, len(self._variables), dtype=torch.long)
        values: dict[int, Tensor] = {}
        for variables, diagram, _ in (part.layout for part in self._parts if part.layout.variables):
            is_out = [n != given.get(v, n) for v in variables for n in range(graph.sizes[v])]
            weights = torch.tensor(is_out)[:, None] * IMPOSSIBLE
            values |= zip(
                variables, decoder_of(diagram).drawn(weights, count, generator), strict=True
            )
        classes = []
        for variables in self._variables:
            fitting = torch.ones(count, len(self._traits))
            for variable, of_class in zip(variables, self._traits.T, strict=True):
                fitting *= values[variable][:, None] == of_class if variable in values else 1
            classes.append(torch.multinomial(fitting, 1, generator=generator))
        return torch.cat(classes, 1)
