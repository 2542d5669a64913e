"""Iterated local search for the tree of exceptions that takes the fewest bits."""

from __future__ import annotations

import random
from collections.abc import Iterable, Iterator
from functools import lru_cache
from math import inf
from typing import NamedTuple

import numpy as np

from contreason.induction.search.conditions import RowSet
from contreason.induction.search.growing import conjunctions
from contreason.induction.search.tree import Default, Tree, Trees

_MOST_WORK = 1_000_000_000
"""In the units of `Conditions.work`. Unlike a limit on time, it gives the same tree everywhere."""
_PATIENCE = 80
_DEEPEST = 6
_SLIGHT = 1e-6


class Scored(NamedTuple):
    tree: Tree
    bits: float


def shortest(trees: Trees, starts: list[Tree], seed: int) -> Scored:
    """Improves each start, and then shakes them in turn, the better ones more often."""
    search, conditions = _Search(trees, seed), trees.conditions
    budget, found = conditions.work + _MOST_WORK, list[Scored]()
    for start in starts:
        if not found or conditions.work < budget:
            found.append(search.improved(Scored(start, trees.bits(start))))
    failures = turn = 0
    while failures < _PATIENCE and conditions.work < budget:
        found.sort(key=lambda one: one.bits)
        turn += 1
        place = min(int(turn % 3 == 0), len(found) - 1)
        trial = search.improved(search.shaken(found[place].tree) or found[place])
        failures = 0 if trial.bits < found[0].bits - _SLIGHT else failures + 1
        found[place] = min(trial, found[place], key=lambda one: one.bits)
    return min(found, key=lambda one: one.bits)


class _Search:
    def __init__(self, trees: Trees, seed: int) -> None:
        self._trees, self._conditions, self._random = trees, trees.conditions, random.Random(seed)
        self._conjunctions = lru_cache(4096)(
            lambda gains, losses, rates: conjunctions(
                trees.conditions, gains, losses, rates.prices(trees.conditions)
            )
        )
        self._limit = self._conditions.work + 4 * _MOST_WORK

    def improved(self, now: Scored) -> Scored:
        """Until no edit and no further exception saves bits."""
        while self._conditions.work < self._limit:
            before, place = now, 0
            while place < len(now.tree):
                edited = self._best(self._edits(now.tree, now.tree[place]), now.bits)
                now, place = edited or now, place + (not edited)
            now = self._with_exceptions(now, now.tree)
            if now is before:
                break
        return now

    def shaken(self, tree: Tree) -> Scored | None:
        """A random change for the worse, and the exceptions that best make up for it."""
        trees, draw = self._trees, self._random
        editable = [one for one in tree if one.parent]
        if not editable or draw.random() < 0.4:
            return self._best(self._random_exceptions(tree, draw.choice(tree)), inf)
        one = draw.choice(editable)
        if len(one.own) > 1 and draw.random() < 0.6:
            changed = trees.edited(tree, one, draw.sample(one.own, len(one.own) - 1))
            found = self._best([changed], inf)
            return found and self._with_exceptions(found, set(found.tree) - set(tree))
        found = self._best([trees.edited(tree, one, None)], inf)
        return found and self._best(self._random_exceptions(found.tree, one.parent), inf)

    def _best(self, candidates: Iterable[Tree], to_beat: float) -> Scored | None:
        best = None
        for tree in candidates:
            if found := self._sound(tree, to_beat - _SLIGHT):
                best, to_beat = found, found.bits
        return best

    def _sound(self, tree: Tree, to_beat: float) -> Scored | None:
        """Less its idle exceptions, and with conditions that keep rival defaults apart."""
        trees = self._trees
        if (bits := trees.bits(tree)) == inf:
            for idle in trees.right(tree)[1]:
                tree = trees.edited(tree, idle, None) if idle.parent else tree
            bits = trees.bits(tree)
        while bits < to_beat and (clash := trees.clash(tree)):
            narrowed = (
                trees.edited(tree, one, (*one.own, opposite))
                for one, other in (clash, clash[::-1])
                for number in (other.written if one.parent else ())
                for opposite in self._conditions.opposites(number)
            )
            scored = (Scored(new, trees.bits(new)) for new in narrowed)
            tree, bits = min(scored, key=lambda one: one.bits, default=Scored(tree, inf))
        return Scored(tree, bits) if bits < to_beat else None

    def _edits(self, tree: Tree, one: Default) -> Iterator[Tree]:
        """Without it; with a condition less, changed or more; or under another parent."""
        if not one.parent:
            return
        trees, conditions = self._trees, self._conditions
        yield (without := trees.edited(tree, one, None))
        right, _ = trees.right(without)
        prices = trees.rates(trees.right(tree)[0], one.parent).prices(conditions)
        for dropped in (*one.own, None):
            rest = [number for number in one.own if number != dropped]
            wider = trees.edited(tree, one, rest)
            if rest and dropped is not None:
                yield wider
            now, _ = trees.right(wider)
            worth = conditions.counts(now & ~right) - conditions.counts(right & ~now) - prices
            if (best := int(np.argmax(worth))) not in one.own:
                yield trees.edited(tree, one, [*rest, best])
        if len(without) == len(tree) - 1:
            for parent in (other for other in without if other.value != one.value):
                if parent is not one.parent and one.applies | parent.applies == parent.applies:
                    own = (n for n in one.written if parent.region & ~conditions.region_of(n))
                    yield (*without, trees.exception(parent, tuple(own) or one.own, one.value))

    def _with_exceptions(self, now: Scored, parents: Iterable[Default]) -> Scored:
        """Adds the best one for each parent and value, for as long as each still saves bits."""
        trees, chosen, (right, _) = self._trees, set(parents), self._trees.right(now.tree)
        offers = []
        for parent in (one for one in now.tree if one in chosen and one.rank < _DEEPEST):
            for value in trees.having.keys() - {parent.value}:
                gains, losses = self._stakes(now.tree, right, parent, value)
                for own in self._conjunctions(gains, losses, trees.rates(right, parent)):
                    new = trees.exception(parent, own, value)
                    offers.append((trees.bits((*now.tree, new)), new))
        to_beat = now.bits
        for bits, new in sorted(offers, key=lambda offer: offer[0]):
            if bits < to_beat and new.parent in now.tree:
                now = self._best([(*now.tree, new)], now.bits) or now
        return now

    def _random_exceptions(self, tree: Tree, parent: Default | None) -> Iterator[Tree]:
        """Those that begin with a condition on a random column, for a random wrong row's value."""
        assert parent is not None
        trees, conditions, (right, _) = self._trees, self._conditions, self._trees.right(tree)
        stakes = {
            v: self._stakes(tree, right, parent, v) for v in trees.having if v != parent.value
        }
        counts = [gains.bit_count() for gains, _ in stakes.values()]
        if any(counts) and conditions.each and parent.rank < _DEEPEST:
            value = self._random.choices(list(stakes), counts)[0]
            gains, losses = stakes[value]
            gained, lost = conditions.counts(gains), conditions.counts(losses)
            lift = gained / gains.bit_count() - lost / max(1, losses.bit_count())
            column = self._random.choice(sorted(set(conditions.column_of)))
            beside = conditions.beside[conditions.column_of.index(column)]
            first = beside.start + int(lift[beside].argmax())
            prices = trees.rates(right, parent).prices(conditions)
            for own in conjunctions(conditions, gains, losses, prices, (first,)):
                yield (*tree, trees.exception(parent, own, value))

    def _stakes(
        self, tree: Tree, right: RowSet, parent: Default, value: int
    ) -> tuple[RowSet, RowSet]:
        """The rows that an exception for this value could put right, and could put wrong."""
        rows, having = self._trees.exception(parent, (), value).decides, self._trees.having[value]
        for higher in (one for one in tree if one.rank > parent.rank + 1):
            rows &= ~higher.decides
        return rows & having & ~right, rows & right & ~having
