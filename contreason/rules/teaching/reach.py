"""Which symbols a lesson can touch, and on which individuals: worked out from the logic."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import cache, reduce
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.row_rules import as_row_rules
from contreason.knowledge.shapes import (
    concluded,
    conjuncts,
    is_defeasible,
    is_fact,
    is_ground,
    named_individuals,
    shape_of,
)
from contreason.language import syntax as ast
from contreason.rules.deciding.statuses import DISBELIEVED
from contreason.rules.interpretation import Interpretation
from contreason.rules.teaching import differences
from contreason.rules.teaching.differences import Subjects
from contreason.semantics.grounding.clauses import Clause
from contreason.semantics.grounding.frame import Frame
from contreason.semantics.grounding.population import Population
from contreason.tables.table import Mask


class Cause(NamedTuple):
    """A statement that is new, is withdrawn or has new data, and whom that bears on.

    `side` is the run that has it. `symbols` are those that it concludes, and all that follow from
    them by the rules.
    """

    side: Interpretation
    is_withdrawn: bool
    statement: ast.Statement
    subjects: Subjects
    symbols: frozenset[str]
    is_about_one_row: bool

    def mark(self, touched: Mask, sort: str) -> None:
        for ids in (ids for name, ids in self.subjects if name == sort):
            touched[np.asarray(ids, np.int64)] = True


class Reach:
    """A statement touches the individuals for which its condition holds, before or after.

    Args:
        earlier, later: A run, and one that goes on from it.
    """

    def __init__(self, earlier: Interpretation, later: Interpretation) -> None:
        self._earlier, self._later = earlier, later
        self._before, self._kb = earlier.source, later.source
        self.new_symbols = {
            name
            for name, symbol in self._kb.symbols.items()
            if symbol.is_learned
            and (
                name not in earlier.source.symbols
                or (name in later.networks.absent) != (name in earlier.networks.absent)
            )
        }
        self._rules = [
            (set(self._kb.learned_symbols(rule.formula)), concluded(self._kb, rule), rule)
            for rule in self._kb.trainable
            if not rule.is_label
        ]
        self._spread = cache(self._followers)
        self._everyone = cache(lambda side: Population(side.kb, {}, side.population.device))
        self.causes = list(self._causes())
        self.symbols = self.new_symbols.union(*(cause.symbols for cause in self.causes))
        self.individuals = cache(self._individuals)

    def atoms(self, symbol: str, ids: Sequence[Tensor]) -> Tensor:
        """Whether each atom is touched, as it is if any of its arguments is."""
        sorts = self._kb.argument_sorts(symbol)
        marks = (
            torch.as_tensor(self.individuals(symbol, sort.name), device=some.device)[some]
            for sort, some in zip(sorts, ids, strict=True)
        )
        return reduce(torch.logical_or, marks, torch.tensor(not sorts and symbol in self.symbols))

    def decisions(self, symbol: str, sort: str) -> Mask:
        """The touched rows, with those on which strict rules tie it to a touched symbol."""
        before, after = self._before, self._kb
        touched, tied = self.individuals(symbol, sort).copy(), {symbol}
        if after.symbols[symbol].is_defined:
            tied.update(after.program.behind([symbol]))
            is_indirect = symbol not in after.abbreviations and bool(tied & self.symbols)
            touched |= is_indirect or differences.is_redefined(before, after, tied)
            for _, ids in differences.derived_anew(before, after, symbol):
                touched[np.asarray(ids, np.int64)] = True
        strict = [read for read, _, rule in self._rules if not is_defeasible(rule)]
        gone = (
            r for r in before.trainable if before.layer_of.get(r.name) != after.layer_of.get(r.name)
        )
        strict += [set(before.learned_symbols(r.formula)) for r in gone if not is_defeasible(r)]
        while more := {name for read in strict if read & tied for name in read} - tied:
            tied |= more
        for cause in (cause for cause in self.causes if cause.symbols & tied):
            cause.mark(touched, sort)
        return touched

    def _individuals(self, symbol: str, sort: str) -> Mask:
        is_classified = symbol in self._later.networks.absent
        # Through a rule that links individuals, a change may travel to any of them.
        spreads = not is_classified and any(
            read & self.symbols
            and links(self._kb, rule)
            and not self._is_new(rule)
            and symbol in self._spread(frozenset(taught))
            for read, taught, rule in self._rules
        )
        touched = differences.with_new_cells(self._before, self._kb, sort)
        touched |= symbol in self.new_symbols or (spreads and symbol in self.symbols)
        touched[len(self._before.sorts.get(sort, ())) :] = True
        for cause in (cause for cause in self.causes if symbol in cause.symbols):
            cause.mark(touched, sort)
        return touched

    def _causes(self) -> Iterator[Cause]:
        before, after = self._before, self._kb
        earlier = {rule.name: rule for rule in before.trainable}
        for rule in after.trainable:
            if rule.name not in earlier or self._is_new(rule):
                yield self._cause(self._later, rule, self._applying_before_or_after(rule))
            elif subjects := differences.with_new_data(before, after, rule.formula):
                yield self._cause(self._later, rule, subjects)
        for name, rule in earlier.items():
            if name in before.layer_of and before.layer_of[name] != after.layer_of.get(name):
                subjects = self._applying(self._earlier, rule)
                if name in after.layer_of and name not in after.newest:
                    subjects = self._released(rule, subjects)
                if subjects or name not in after.layer_of or name in after.newest:
                    yield self._cause(self._earlier, rule, subjects)

    def _released(self, old: ast.Statement, subjects: Subjects) -> Subjects:
        """Those to whom a rule no longer applies, now that a definition behind it has changed."""
        new = next((rule for rule in self._kb.trainable if rule.name == old.name), None)
        if new is None or shape_of(new.formula).conclusion != shape_of(old.formula).conclusion:
            return subjects
        for sort, still in self._applying(self._later, new):
            subjects = [(s, np.setdiff1d(ids, still) if s == sort else ids) for s, ids in subjects]
        return [(sort, ids) for sort, ids in subjects if len(ids)]

    def _cause(self, side: Interpretation, rule: ast.Statement, subjects: Subjects) -> Cause:
        taught = frozenset(concluded(side.source, rule))
        # A rule that brings a new symbol defines it, and says nothing new of the others.
        symbols = self._spread(taught & self.new_symbols or taught)
        is_about_one_row = not isinstance(as_row_rules(side.source, rule), str)
        return Cause(side, side is not self._later, rule, subjects, symbols, is_about_one_row)

    def _is_new(self, rule: ast.Statement) -> bool:
        return self._kb.layer_of.get(rule.name, 0) >= len(self._before.layers)

    def _followers(self, symbols: frozenset[str]) -> frozenset[str]:
        """A strict rule also acts backwards, from a conclusion that can be contradicted."""
        found = set(symbols)
        stated = {name for _, taught, rule in self._rules if rule.kind == "fact" for name in taught}
        while True:
            more = set[str]()
            for read, taught, rule in (entry for entry in self._rules if entry[0] & found):
                if defined := self.new_symbols.intersection(taught) - stated:
                    more |= defined
                elif not is_defeasible(rule) and found.intersection(taught):
                    more |= read
                else:
                    more.update(taught)
            if more <= found:
                return frozenset(found)
            found |= more

    def _applying_before_or_after(self, rule: ast.Statement) -> Subjects:
        found = self._applying(self._later, rule, self.new_symbols)
        condition = shape_of(rule.formula).condition
        if self._kb.is_crisp(condition) or not differences.can_ask(self._before, rule.formula):
            return found
        return found + self._applying(self._earlier, rule)

    def _applying(
        self, side: Interpretation, rule: ast.Statement, unlearned: Collection[str] = ()
    ) -> Subjects:
        """Those whose condition is not disbelieved. Of `unlearned` symbols, all is possible."""
        kb, shape = side.source, shape_of(rule.formula)
        found: Subjects = [(c.sort, [c.index]) for c in named_individuals(rule.formula)]
        if is_ground(rule.formula):
            return found
        sorts = {
            s.name for a in kb.learned_atoms(rule.formula) for s in kb.argument_sorts(a.symbol)
        }
        sorts &= kb.sorts.keys()
        anyone: Subjects = [(sort, np.arange(len(kb.sorts[sort]))) for sort in sorts]
        if not shape.bindings or not is_ground(shape.conclusion):
            return anyone
        measuring = side.measuring_frame()
        frame = Frame(side.networks, self._everyone(side), measuring.sampling)
        outer = Clause([rule], rule.formula).scope(frame)
        if outer.cap < min(
            measuring.sampling.batch, max((len(ids) for _, ids in anyone), default=0)
        ):
            return anyone
        known = (
            part
            for part in conjuncts(shape.antecedent)
            if not any(atom.symbol in unlearned for atom in kb.learned_atoms(part))
        )
        _, scope, _, mask, _ = frame.open(shape.flattened, outer)
        with side.networks.measuring():
            holds = side.semantics.truth(ast.conjunction(*known), frame, scope) > DISBELIEVED
        holds = (holds if mask is None else holds & mask).expand(scope.shape)
        axes = scope.axes.values()
        return found + [
            (a.range.sort, a.ids.expand(scope.shape)[holds].cpu().numpy()) for a in axes
        ]


def links(kb: KnowledgeBase, rule: ast.Statement) -> bool:
    """Whether what it says of one individual hangs on what is learned of another."""
    atoms = list(kb.learned_atoms(rule.formula))
    reads_defined = any(kb.symbols[atom.symbol].is_defined for atom in atoms)
    if reads_defined and isinstance(as_row_rules(kb, rule), str):
        return True
    return not is_fact(kb, rule) and len({atom.arguments for atom in atoms}) > 1
