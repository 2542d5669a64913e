"""Sets of triples with weights, and an evaluator for which they are the true ones."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.crisp import Assignments, Crisp
from contreason.knowledge.relations import Ids, Relation
from contreason.language import syntax as ast
from contreason.language.boolean import Truths
from contreason.language.evaluation import Leaf

Weights = NDArray[np.float64]
_TAILS = 2**31


def code_of(heads: Ids | int, tails: Ids | int) -> Ids:
    return np.asarray(heads, np.int64) * _TAILS + np.asarray(tails, np.int64)


class Pairs(NamedTuple):
    """The heads and tails of one relation, as distinct codes in ascending order."""

    codes: Ids
    weights: Weights

    @classmethod
    def of(cls, codes: Ids, weights: Weights) -> Pairs:
        """A pair that comes several times has the greatest of its weights."""
        distinct, places = np.unique(codes, return_inverse=True)
        np.maximum.at(best := np.zeros(len(distinct)), places, weights)
        return cls(distinct, best)

    @classmethod
    def union(cls, parts: Iterable[Pairs]) -> Pairs:
        return cls.of(*map(np.concatenate, zip(NO_PAIRS, *parts, strict=True)))

    @property
    def heads(self) -> Ids:
        return self.codes // _TAILS

    @property
    def tails(self) -> Ids:
        return self.codes % _TAILS

    def weight_of(self, codes: Ids) -> Weights:
        """0 for a pair that is not among them."""
        if not len(self.codes):
            return np.zeros(np.shape(codes))
        places = self.codes.searchsorted(codes).clip(max=len(self.codes) - 1)
        return np.where(self.codes[places] == codes, self.weights[places], 0)

    def part(self, chosen: Truths) -> Pairs:
        return Pairs(self.codes[chosen], self.weights[chosen])


NO_PAIRS = Pairs(np.zeros(0, np.int64), np.zeros(0))


class KnownTriples(Crisp):
    """Takes each relation to be fixed, and true of its `known` pairs, so that joins can read it."""

    def __init__(self, kb: KnowledgeBase, known: Mapping[str, Pairs]) -> None:
        super().__init__(kb)
        self.known = known

    def codes(self, atom: ast.Atom, context: Assignments) -> Ids:
        return code_of(*(self.value(term, context) for term in atom.arguments))

    def weights(self, atom: ast.Atom, context: Assignments) -> Weights:
        return self.known[atom.symbol].weight_of(self.codes(atom, context))

    def crisp(self, leaf: Leaf, context: Assignments) -> Truths:
        if isinstance(leaf, ast.Atom) and leaf.symbol in self.known:
            return np.asarray(self.weights(leaf, context) > 0)
        return super().crisp(leaf, context)

    def _tuples(self, name: str) -> Relation:
        if name not in self.known:
            return super()._tuples(name)
        return Relation({"0": self.known[name].heads, "1": self.known[name].tails}, self.radix)
