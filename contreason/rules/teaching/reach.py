"""Which symbols a lesson can touch, and on which individuals: worked out from the logic."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import cache, reduce
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.crisp import Crisp
from contreason.knowledge.definitions.program import cases_in
from contreason.knowledge.evidence import columns_in
from contreason.knowledge.row_rules import ROW, as_row_rules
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
from contreason.semantics.grounding.clauses import Clause
from contreason.semantics.grounding.frame import Frame
from contreason.semantics.grounding.population import Population
from contreason.tables.features import is_absent
from contreason.tables.table import Mask

Subjects = list[tuple[str, Sequence[int] | np.ndarray]]
"""Individuals, each group with its sort."""


class Cause(NamedTuple):
    """A statement that is `stated`, `withdrawn`, or has new `data`, and whom that bears on.

    `symbols` are those that it concludes, and all that follow from them by the rules.
    """

    kind: str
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
        before, self._kb = earlier.source, later.source
        self.new_symbols = {
            name
            for name, symbol in self._kb.symbols.items()
            if symbol.is_learned
            and (
                name not in before.symbols
                or (name in later.networks.absent) != (name in earlier.networks.absent)
            )
        }
        self._rules = [
            (
                set(self._kb.learned_symbols(rule.formula)),
                concluded(self._kb, rule),
                rule,
            )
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
        touched, tied = self.individuals(symbol, sort).copy(), {symbol}
        if self._kb.symbols[symbol].is_defined:
            tied.update(self._kb.program.behind([symbol]))
            is_indirect = symbol not in self._kb.abbreviations and bool(tied & self.symbols)
            touched |= is_indirect or self._is_redefined(tied)
            for _, ids in self._derived_anew(symbol):
                touched[np.asarray(ids, np.int64)] = True
        strict = [read for read, _, rule in self._rules if not is_defeasible(rule)]
        before, after = self._earlier.source.layer_of, self._kb.layer_of
        gone = (
            r for r in self._earlier.source.trainable if before.get(r.name) != after.get(r.name)
        )
        strict += [self._read(rule) for rule in gone if not is_defeasible(rule)]
        while more := {name for read in strict if read & tied for name in read} - tied:
            tied |= more
        for cause in (cause for cause in self.causes if cause.symbols & tied):
            cause.mark(touched, sort)
        return touched

    def with_new_cells(self, sort: str) -> Mask:
        """The rows that have gained a feature's value: in a gap, or in a new column."""
        new = self._kb.sorts[sort]
        old, gained = self._earlier.source.sorts.get(sort, new), np.zeros(len(new), bool)
        for place, values in enumerate(new.columns):
            was_absent = is_absent(old.columns[place]) if place < len(old.columns) else True
            gained[: len(old)] |= was_absent & ~is_absent(values[: len(old)])
        return gained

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
        touched = self.with_new_cells(sort) | (
            symbol in self.new_symbols or (spreads and symbol in self.symbols)
        )
        touched[len(self._earlier.source.sorts.get(sort, ())) :] = True
        for cause in (cause for cause in self.causes if symbol in cause.symbols):
            cause.mark(touched, sort)
        return touched

    def _causes(self) -> Iterator[Cause]:
        before, after = self._earlier.source, self._kb
        earlier = {rule.name: rule for rule in before.trainable}
        for rule in after.trainable:
            if rule.name not in earlier or self._is_new(rule):
                yield self._cause("stated", after, rule, self._applying(rule))
            elif subjects := self._with_new_data(rule):
                yield self._cause("data", after, rule, subjects)
        for name, rule in earlier.items():
            if name in before.layer_of and before.layer_of[name] != after.layer_of.get(name):
                subjects = _applying(self._earlier, self._everyone(self._earlier), rule)
                if name in after.layer_of and name not in after.newest:
                    subjects = self._released(rule, subjects)
                if subjects or name not in after.layer_of or name in after.newest:
                    yield self._cause("withdrawn", before, rule, subjects)

    def _released(self, old: ast.Statement, subjects: Subjects) -> Subjects:
        """Those to whom a rule no longer applies, now that a definition behind it has changed."""
        new = next((rule for rule in self._kb.trainable if rule.name == old.name), None)
        if new is None or shape_of(new.formula).conclusion != shape_of(old.formula).conclusion:
            return subjects
        for sort, still in _applying(self._later, self._everyone(self._later), new):
            subjects = [(s, np.setdiff1d(ids, still) if s == sort else ids) for s, ids in subjects]
        return [(sort, ids) for sort, ids in subjects if len(ids)]

    def _cause(
        self, kind: str, kb: KnowledgeBase, rule: ast.Statement, subjects: Subjects
    ) -> Cause:
        taught = frozenset(concluded(kb, rule))
        # A rule that brings a new symbol defines it, and says nothing new of the others.
        symbols = self._spread(taught & self.new_symbols or taught)
        return Cause(kind, rule, subjects, symbols, not isinstance(as_row_rules(kb, rule), str))

    def _is_redefined(self, symbols: set[str]) -> bool:
        changed = {*self._earlier.source.definitions} ^ {*self._kb.definitions}
        return any(head.symbol in symbols for definition in changed for head in definition.heads)

    def _is_new(self, rule: ast.Statement) -> bool:
        return self._kb.layer_of.get(rule.name, 0) >= len(self._earlier.source.layers)

    def _read(self, rule: ast.Statement) -> set[str]:
        return set(self._earlier.source.learned_symbols(rule.formula))

    def _followers(self, symbols: frozenset[str]) -> frozenset[str]:
        """A strict rule also acts backwards, from a conclusion that can be contradicted."""
        found = set(symbols)
        stated = {name for _, taught, rule in self._rules if rule.kind == "fact" for name in taught}
        while True:
            more = set[str]()
            for read, taught, rule in (entry for entry in self._rules if entry[0] & found):
                if defined := self.new_symbols.intersection(taught) - stated:
                    more |= defined
                else:
                    more |= (
                        read
                        if not is_defeasible(rule) and found.intersection(taught)
                        else {*taught}
                    )
            if more <= found:
                return frozenset(found)
            found |= more

    def _applying(self, rule: ast.Statement) -> Subjects:
        found = _applying(self._later, self._everyone(self._later), rule, self.new_symbols)
        condition = shape_of(rule.formula).condition
        if self._kb.is_crisp(condition) or not can_ask(self._earlier.source, rule.formula):
            return found
        return found + _applying(self._earlier, self._everyone(self._earlier), rule)

    def _derived_anew(self, name: str) -> Subjects:
        """The earlier individuals of whom other data may derive something else."""
        before, after = self._earlier.source, self._kb
        if name not in before.symbols:
            return []
        everyone: Subjects = [(s.name, range(len(s))) for s in before.argument_sorts(name)]
        if len(everyone) == 1 and before.symbols[name].fixed and after.symbols[name].fixed:
            atom, ids = ast.Atom(name, (ROW,)), np.array(everyone[0][1], np.int64)
            then, now = (Crisp(kb).evaluate(atom, {ROW.name: ids}) for kb in (before, after))
            return [(everyone[0][0], ids[np.broadcast_to(then != now, len(ids))])]
        if self._is_redefined({*after.program.behind([name])}):
            return []
        fixed = (n for n in after.program.behind([name]) if not after.symbols[n].is_defined)
        read = [*(ast.Atom(n, ()) for n in fixed), *cases_in(after.program.goals_behind(name))]
        changed = self._with_new_data(ast.query(ast.Connective("and", tuple(read))))
        is_old = any(min(ids) < len(before.sorts[sort]) for sort, ids in changed)
        return everyone if is_old else []

    def _with_new_data(self, rule: ast.Statement) -> Subjects:
        """The individuals for which a domain, fixed predicate or column that it reads differs."""
        before, after, found = self._earlier.source, self._kb, Subjects()
        for node in ast.walk(rule.formula):
            domains = [node.domain] if isinstance(node, ast.Member) else []
            if isinstance(node, ast.Binder):
                domains += (after.domain_of(binding).name for binding in node.bindings)
            for name in domains:
                old, new = before.domains[name], after.domains[name]
                found.append(
                    (
                        new.sort,
                        np.setxor1d(old.members, new.members) if old.members != new.members else (),
                    )
                )
            if isinstance(node, ast.Atom) and after.symbols[node.symbol].is_defined:
                found += self._derived_anew(node.symbol)
            elif (
                isinstance(node, ast.Atom)
                and (now := after.symbols[node.symbol].true_for) is not None
            ):
                then = before.symbols[node.symbol].true_for if node.symbol in before.symbols else ()
                sorts = (sort.name for sort in after.argument_sorts(node.symbol))
                found += zip(
                    sorts, zip(*now.symmetric_difference(then or ()), strict=True), strict=False
                )
        for column in columns_in(rule.formula):
            corrections = after.sorts[column.sort].corrections[
                len(before.sorts[column.sort].corrections) :
            ]
            found += (
                (column.sort, ids)
                for table, ids in corrections
                if table.find(column.name) is not None
            )
        return [(sort, ids) for sort, ids in found if len(ids)]


def links(kb: KnowledgeBase, rule: ast.Statement) -> bool:
    """Whether what it says of one individual hangs on what is learned of another."""
    atoms = list(kb.learned_atoms(rule.formula))
    if any(kb.symbols[atom.symbol].is_defined for atom in atoms) and isinstance(
        as_row_rules(kb, rule), str
    ):
        return True
    return not is_fact(kb, rule) and len({atom.arguments for atom in atoms}) > 1


def can_ask(kb: KnowledgeBase, formula: ast.Formula) -> bool:
    """Whether `kb` has all the symbols, domains and individuals of a later run's formula."""
    for node in ast.walk(formula):
        match node:
            case ast.Atom(symbol) | ast.Apply(symbol) if symbol not in kb.symbols:
                return False
            case ast.Comparison(_, ast.Apply(symbol), ast.Value(str() as value)) if (
                symbol in kb.symbols and value not in kb.symbols[symbol].choices
            ):
                return False
            case ast.Constant(_, sort, index) if index >= len(kb.sorts.get(sort, ())):
                return False
            case ast.Member(_, domain) if domain not in kb.domains:
                return False
            case ast.Quantified() | ast.Aggregate() if any(
                b.domain not in kb.domains for b in node.bindings
            ):
                return False
    return all(kb.sorts[column.sort].find(column.name) for column in columns_in(formula))


def _applying(
    side: Interpretation, everyone: Population, rule: ast.Statement, unlearned: Collection[str] = ()
) -> Subjects:
    """Those for which the condition is not disbelieved. Of `unlearned` symbols, all is possible."""
    kb, shape = side.source, shape_of(rule.formula)
    found: Subjects = [(c.sort, [c.index]) for c in named_individuals(rule.formula)]
    if is_ground(rule.formula):
        return found
    sorts = {s.name for a in kb.learned_atoms(rule.formula) for s in kb.argument_sorts(a.symbol)}
    sorts &= kb.sorts.keys()
    anyone: Subjects = [(sort, np.arange(len(kb.sorts[sort]))) for sort in sorts]
    if not shape.bindings or not is_ground(shape.conclusion):
        return anyone
    measuring = side.measuring_frame()
    frame = Frame(side.networks, everyone, measuring.sampling)
    outer = Clause([rule], rule.formula).scope(frame)
    if outer.cap < min(measuring.sampling.batch, max((len(ids) for _, ids in anyone), default=0)):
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
    return found + [(a.range.sort, a.ids.expand(scope.shape)[holds].cpu().numpy()) for a in axes]
