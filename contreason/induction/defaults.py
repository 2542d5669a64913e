"""Finds the defaults for some examples, and has the reasoner answer each row with them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from contreason.diagnostics import InputError
from contreason.induction.examples.base import Examples
from contreason.induction.results import InducedDefault, free_name, read_back
from contreason.induction.search.conditions import Conditions, row_set
from contreason.induction.search.local_search import shortest
from contreason.induction.search.tree import Bounds, Default, Tree, Trees
from contreason.language.boolean import Truths
from contreason.tables.labels import UNKNOWN, Positions

MAX_ROWS = 50_000
"""The search takes a sample of a longer table."""
_MOST_ROOTS, _MOST_ROUNDS = 3, 8


class Found(NamedTuple):
    """For each default, the rows that it `covers`, and its place among the target's `values`."""

    defaults: list[InducedDefault]
    covers: list[Truths]
    values: list[int]
    conditions: int
    columns: list[str]
    answers: Positions


def find_defaults(examples: Examples, bounds: Bounds, seed: int) -> Found:
    """Defaults that settle ties count against the bounds too, and may cost a second search."""
    room = bounds
    while room.rules >= 1 and room.conditions >= 0:
        found = _Induction(examples, room, seed).run()
        extra = len(found.defaults) - bounds.rules, found.conditions - bounds.conditions
        if max(extra) <= 0:
            return found
        room = Bounds(room.rules - max(0, extra[0]), room.conditions - max(0, extra[1]))
    message = "so few defaults cannot give every row an answer beside your own rules"
    raise InputError(message, None, "allow more rules or conditions")


class _Induction:
    def __init__(self, examples: Examples, bounds: Bounds, seed: int) -> None:
        self._examples, self._seed = examples, seed
        columns, allowed = examples.columns, examples.allowed
        self._is_open = allowed.sum(1) > 1
        rows = examples.training[self._is_open[examples.training]]
        rows = np.sort(np.random.default_rng(seed).permutation(rows)[:MAX_ROWS])
        self._conditions = Conditions(columns, rows)
        rows_allowing = [row_set(some[rows]) for some in allowed.T]
        self._trees = Trees(self._conditions, examples.wanted[rows], rows_allowing, bounds)
        numbers = {condition.text: number for number, condition in enumerate(self._conditions.each)}
        self._stated = {
            stated: tuple(numbers[text] for text in stated.conditions) for stated in examples.stated
        }

    def run(self) -> Found:
        tree = (
            shortest(self._trees, [*self._starts()], self._seed).tree if self._is_open.any() else ()
        )
        found = self._written(tree)
        for _ in range(_MOST_ROUNDS):
            if not (more := [*self._tie_breakers(tree, found.answers)]):
                break
            found = self._written(tree := (*tree, *more))
        return found

    def _starts(self) -> Iterator[Tree]:
        """The user's defaults, beside each of the likeliest values as the most general one."""
        examples, trees = self._examples, self._trees
        stated = [(s, own, s.value) for s, own in self._stated.items() if s.value is not None]
        everywhere = examples.allowed[self._is_open].all(0)
        values = [*trees.having] or examples.allowed[self._is_open].any(0).nonzero()[0].tolist()
        values = [value for value in values if everywhere[value]] or values
        values.sort(key=lambda value: -trees.having.get(value, 0).bit_count())
        has_root = any(not own for _, own, _ in stated)
        for roots in [[]] if has_root else ([trees.root(v)] for v in values[:_MOST_ROOTS]):
            tree = (*roots, *(trees.root(value, own, one.name) for one, own, value in stated))
            if stated:
                named = self._named(tree)
                ranks = examples.with_ranks(read_back(examples.kb, named.values())).ranking.ranks
                for one in tree:
                    one.rank = ranks[one.name or named[one].name]
            for idle in trees.right(tree)[1]:
                idle.needs_a_row = False
            yield tree

    def _tie_breakers(self, tree: Tree, answers: Positions) -> Iterator[Default]:
        """Where the user's rules leave rows with no answer: one more specific than them all."""
        examples, trees = self._examples, self._trees
        waiting = np.zeros(len(answers), bool)
        waiting[examples.members] = answers[examples.members] == UNKNOWN
        others = [own for stated, own in self._stated.items() if stated.value is None]
        while waiting.any():
            row = slice(first := int(waiting.argmax()), first + 1)
            applying = [one for one in tree if self._covers(one.written, row)]
            top = max((one.rank for one in applying), default=0)
            parts = [one.written for one in applying if one.rank == top]
            parts += ([*own] for own in others if self._covers([*own], row))
            own = tuple(dict.fromkeys(number for part in parts for number in part))
            rows = examples.training[(waiting & self._covers([*own]))[examples.training]]
            here, overall = (
                np.bincount(examples.wanted[some], minlength=examples.target.size)
                for some in (rows, examples.training)
            )
            value = int(np.lexsort((overall, here, examples.allowed[first]))[-1])
            new = trees.exception(None, own, value)
            new.rank = top + 1
            if not any((one.region, one.value) == (new.region, new.value) for one in tree):
                yield new
            waiting &= ~self._covers(new.written)
            waiting[first] = False

    def _covers(self, numbers: list[int], rows: slice = slice(None)) -> Truths:
        covers = np.ones(len(self._examples.wanted), bool)[rows]
        for number in numbers:
            covers &= self._conditions.truths(number)[rows]
        return covers

    def _written(self, tree: Tree) -> Found:
        examples, named = self._examples, self._named(tree)
        covers = [self._covers(one.written) for one in named]
        patterns = np.array(covers, bool).reshape(len(covers), len(examples.wanted)).T
        answers = examples.answers(read_back(examples.kb, named.values()), patterns)
        values = [one.value for one in named]
        size = sum(self._conditions.each[n].size for one in named for n in self._shown(one))
        read = {self._conditions.column_of[number] for one in named for number in one.written}
        columns = [examples.columns[column].name for column in sorted(read)]
        return Found([*named.values()], covers, values, size, columns, answers)

    def _named(self, tree: Tree) -> dict[Default, InducedDefault]:
        """Each default that is not the user's, followed by its exceptions, the widest first."""
        examples, each = self._examples, self._conditions.each
        taken = {statement.name for statement in examples.kb.statements}
        named: dict[Default, InducedDefault] = {}
        pending = [one for one in reversed(tree) if not one.parent]
        while pending:
            one = pending.pop()
            exceptions = (other for other in tree if other.parent is one)
            pending += sorted(exceptions, key=lambda other: other.applies.bit_count())
            if one.name:
                continue
            taken.add(name := free_name(self._phrases(one), taken))
            condition = " and ".join(each[number].text for number in self._shown(one))
            formula = f"{condition} -> " * bool(condition) + examples.conclusions[one.value]
            covers = self._covers(one.written)[examples.training]
            right = covers & (examples.wanted[examples.training] == one.value)
            parent = (one.parent.name or named[one.parent].name) if one.parent else None
            named[one] = InducedDefault(name, formula, int(covers.sum()), int(right.sum()), parent)
        return named

    def _shown(self, one: Default) -> list[int]:
        return self._conditions.shortened([n for n in self._ordered(one) if n in one.written])

    def _ordered(self, one: Default) -> list[int]:
        """Its parent's conditions and then its own, of which the narrowest comes first."""
        own = sorted(one.own, key=lambda number: self._conditions.rows_of(number).bit_count())
        inherited = self._ordered(one.parent) if one.parent else []
        return [*dict.fromkeys([*inherited, *(one.own if one.name else own)])]

    def _phrases(self, one: Default) -> list[str]:
        """For its name: its conclusion, and what it adds to its parent."""
        target, wanted = self._examples.target, self._examples.wanted[self._examples.training]
        conclusion = f"{target.name} {target.choices[one.value]}"
        conclusion = conclusion if target.values else "not " * (not one.value) + target.name
        if not one.own:
            is_commonest = np.bincount(wanted).argmax() == one.value
            return [f"{'usually' if is_commonest else 'otherwise'} {conclusion}"]
        first, *rest = (self._conditions.each[n].words for n in self._ordered(one) if n in one.own)
        return [f"{conclusion} if {first}", *(f"and {words}" for words in rest)]
