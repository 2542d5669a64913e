"""Images and other inputs, with the concepts that a network has found in them as conditions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import combinations

import numpy as np

from contreason.induction.examples import columns
from contreason.induction.examples.base import Examples, positions_of
from contreason.induction.search.conditions import Column
from contreason.knowledge.base import KnowledgeBase, Symbol
from contreason.knowledge.relations import Ids
from contreason.language import syntax as ast
from contreason.language.boolean import Truths
from contreason.language.printer import show
from contreason.logic.limits import Limits
from contreason.logic.rows.evidence import distinct_rows
from contreason.logic.theory import Theory
from contreason.tables.labels import UNKNOWN, Positions

_MOST_INPUTS_TO_PAIR = 16


class ConceptRows(Examples):
    """The user's rules take no part, since they would already answer for every row.

    `found` has each row's value of each concept, for each input of a task. Where the rows are
    themselves the images, there is one input.
    """

    def __init__(
        self,
        kb: KnowledgeBase,
        target: Symbol,
        wanted: Positions,
        held_out: Ids,
        limits: Limits,
        found: Mapping[str, Sequence[Positions]],
    ) -> None:
        super().__init__(kb, target, wanted, held_out, limits)
        sort = kb.argument_sorts(next(iter(found)))[0]
        inputs: list[ast.Term] = [ast.Variable(self.variable)]
        inputs = inputs if target.domains else [*map(sort.constant, range(len(sort)))]
        self._found = {
            name: {ast.Apply(name, (one,)): some for one, some in zip(inputs, values, strict=True)}
            for name, values in found.items()
        }

    @cached_property
    def columns(self) -> list[Column]:
        return [column for name in self._found for column in self._columns_of(name)]

    def answers(self, added: Sequence[ast.Statement], patterns: Truths) -> Positions:
        """On an input whose concepts are stated as facts."""
        kb, ranking = self.kb, self.with_ranks(added).ranking
        sorts = kb.argument_sorts(self.target.name)
        stand_in = {self.variable: sorts[0].constant(0)} if sorts else {}
        asked = [self.read(text) for text in self.conclusions]
        first, kinds = distinct_rows(patterns)
        entailed = np.zeros((len(first), len(asked)), bool)
        for kind, row in enumerate(first.tolist()):
            among = {sort.name: [0] for sort in sorts} or None
            theory = Theory(kb, added, self.limits, among=among, ranking=ranking)
            facts = (
                kb.symbols[name].having(int(values[row]), *use.arguments)
                for name, by_use in self._found.items()
                for use, values in by_use.items()
            )
            given, *cases = (
                theory.ground(ast.query(ast.substitute(formula, stand_in)))
                for formula in (ast.conjunction(*facts), *asked)
            )
            theory.assume(given)
            entailed[kind] = [theory.closure.entails(case) for case in cases]
        return positions_of(entailed)[kinds]

    def _columns_of(self, name: str) -> Iterator[Column]:
        """Of each input; and of a few inputs, whether two are alike and what all add up to."""
        symbol, found = self.kb.symbols[name], self._found[name]
        choices = np.array(symbol.choices, float if symbol.numeric else object)
        for use, values in found.items():
            term, words = show(use), show(use).removesuffix(f"({self.variable})")
            if symbol.numeric:
                yield columns.of_numbers(words, term, choices[values], self.training)
            elif symbol.values:
                texts = {value: columns.spelt(value) for value in symbol.values}
                gaps = values == UNKNOWN
                yield columns.of_categories(
                    words, term, choices[values], gaps, texts, self.training
                )
            else:
                yield columns.of_formula(symbol.having(1, *use.arguments), values == 1)
        if symbol.values and 1 < len(found) <= _MOST_INPUTS_TO_PAIR:
            for one, other in combinations(found, 2):
                yield columns.of_formula(
                    ast.Comparison("=", one, other), found[one] == found[other]
                )
            if symbol.numeric:
                total = np.sum([choices[values] for values in found.values()], 0)
                term = " + ".join(map(show, found))
                yield columns.of_numbers(f"total {name}", term, total, self.training)
