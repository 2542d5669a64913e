"""A file as a predictor: networks give its inputs, and the rules carry them to its labels."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from math import prod
from typing import NamedTuple

from contreason.diagnostics import InputError, suggest
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.shapes import is_defeasible
from contreason.language import syntax as ast
from contreason.logic.compilation.layout import Layout, lay_out
from contreason.logic.defaults.closure import Asked
from contreason.logic.grounding.components import independent, split
from contreason.logic.grounding.grounder import GroundAtom
from contreason.logic.grounding.propositions import Constraint
from contreason.logic.limits import Limits
from contreason.logic.theory import Theory

MAX_LISTED_LABELS = 10_000


class Part(NamedTuple):
    """An independent part. It is `total` if every assignment of its inputs has a model."""

    layout: Layout
    outputs: int
    total: bool


class Predictor:
    """`inputs` names the symbols that networks give; by default all predicates and concepts."""

    def __init__(self, kb: KnowledgeBase, inputs: Collection[str] | None, limits: Limits) -> None:
        learned = [s.name for s in kb.symbols.values() if s.is_learned and s.kind != "label"]
        for name in set(inputs or ()).difference(learned):
            hint = suggest(name, learned)
            raise InputError(f"there is no predicate or concept '{name}'", None, hint)
        for rule in filter(is_defeasible, kb.rules):
            hint = "state it as a 'rule', or train the file with contreason.train"
            raise InputError("a circuit takes no default or closed predicate", rule.span, hint)
        for symbol in (symbol for symbol in kb.symbols.values() if symbol.is_real):
            hint = "use contreason.Model with semantics='exact', which takes your own modules"
            raise InputError("a circuit's inputs are logits, not real numbers", symbol.span, hint)
        self.kb = kb
        self.inputs = [name for name in learned if inputs is None or name in inputs]
        self.theory = Theory(kb, (*kb.rules, *kb.evidence), limits).consistent()
        self.graph = graph = self.theory.graph
        labels = (symbol for symbol in kb.symbols.values() if symbol.kind == "label")
        self.digits = {label.name: self.theory.grounder.digits(label) for label in labels}
        self.label_variables = {
            name: [graph.variable(GroundAtom(name, (), i), d.size) for i, d in enumerate(digits)]
            for name, digits in self.digits.items()
        }

    def input_atom(self, variable: int) -> GroundAtom | None:
        """The atom whose network weighs this variable. A probabilistic fact has its own weight."""
        key = self.graph.keys[variable]
        is_input = isinstance(key, GroundAtom) and key.symbol in self.inputs
        return key if is_input and variable not in self.theory.chances else None  # type: ignore[return-value]

    def indicator(self, formula: ast.Formula) -> tuple[int, Constraint]:
        """A new variable, and the constraint that makes it the formula's truth."""
        ground = self.theory.ground(ast.query(formula))
        asked = self.graph.variable(Asked(ground))
        return asked, Constraint(self.graph.iff(ground, self.graph.test(asked, 1)), None)

    def parts(
        self, extra: Sequence[Constraint] = (), *, listing_labels: bool = False
    ) -> list[Part]:
        graph = self.graph
        labels = [v for variables in self.label_variables.values() for v in reversed(variables)]
        random = {
            variable
            for variable, key in enumerate(graph.keys)
            if variable in self.theory.chances
            or self.input_atom(variable)
            or (isinstance(key, GroundAtom) and self.kb.symbols[key.symbol].kind == "concept")
        }
        parts, required = [], [*split(graph, self.theory.strict), *extra]
        for constraints, digits in independent(graph, required, labels):
            last = digits if listing_labels else []
            layout = lay_out(graph, constraints, random, self.theory.limits, also=digits, last=last)
            assignments = prod(graph.sizes[v] for v in layout.variables if v in random)
            total = layout.diagram.paths_to(layout.frontier) == assignments
            parts.append(Part(layout, len(last), total))
        return parts
