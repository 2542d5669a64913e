"""Formulas that the data alone settles, and the individuals that satisfy them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import product
from math import prod
from typing import Any

import numpy as np

from contreason.diagnostics import InputError
from contreason.knowledge.base import Individuals, KnowledgeBase
from contreason.knowledge.definitions.ground import Answer
from contreason.knowledge.definitions.tabling import Tabling
from contreason.knowledge.definitions.values import Free, free
from contreason.knowledge.evidence import as_cell, asks_for_missing_text
from contreason.knowledge.joins import MAX_HELD, ORIGIN, Plan, Sample
from contreason.knowledge.relations import Ids, Relation, Rows, take
from contreason.knowledge.shapes import guarded
from contreason.language import syntax as ast
from contreason.language.arithmetic import calculated, is_finite
from contreason.language.boolean import BooleanEvaluator, Truths
from contreason.language.evaluation import COMPARISONS, Leaf

MAX_CASES = 2_000_000
_MOST_SAMPLES, _MOST_PARTS = 64, 128
_HINT = "guard it with a fixed predicate that lists its tuples, or narrow the domains"
Assignment = Mapping[str, int]
Assignments = Mapping[str, Any]
"""For each variable an individual, or arrays of them that broadcast together.

Under `#name` are a function's decided values, if the formula reads those.
"""


class TooManyCasesError(InputError):
    pass


def too_many_to_add(total: ast.Aggregate) -> TooManyCasesError:
    word = "count" if total.term is None else "sum"
    return TooManyCasesError(f"this '{word}' has too many cases to add up", total.span, _HINT)


def individuals(terms: Sequence[ast.Term], assignment: Assignment) -> Individuals:
    return tuple(
        term.index if isinstance(term, ast.Constant) else assignment[term.name]  # type: ignore[union-attr]
        for term in terms
    )


class Crisp(BooleanEvaluator[Assignments]):
    """Classical truth, for many assignments at once. It keeps the indexes and plans that it makes.

    `spend` is told how many tuples a join will try, and may raise. With `present`, quantifiers
    range only over the individuals of each sort that it marks.
    """

    def __init__(
        self,
        kb: KnowledgeBase,
        spend: Callable[[int], None] | None = None,
        present: Mapping[str, Truths] | None = None,
    ) -> None:
        self.kb, self.spend, self._present = kb, spend or (lambda _: None), present
        self.tabling = Tabling(self, spend or at_most(MAX_CASES))
        self.radix = max(map(len, kb.sorts.values()), default=1)
        self.tuples, self.plan = cache(self._tuples), cache(self._plan)
        # `N = count(...)` in a definition asks for the same total with each value of N.
        self._one_total = lru_cache(1)(lambda total, given: self._total(total, dict(given)))
        self._derived = cache(self._derived_tuples)
        self._by_values = cache(lambda atom: {a.values: a for a in self.answers(atom, {})})
        self.guarded = cache(lambda formula: guarded(kb, formula))
        self._members = cache(lambda domain: np.array(kb.domains[domain].members, np.int64))
        # Python's own integers, since a product of 64-bit ones could overflow.
        self._numbers = cache(
            lambda sort: np.array([*map(int, kb.sorts[sort].individuals)], object)
        )

    def range_of(self, domain: str) -> Ids:
        ids = self._members(domain)
        return ids[self._present[self.kb.domains[domain].sort][ids]] if self._present else ids

    def crisp(self, leaf: Leaf, context: Assignments) -> Truths:
        match leaf:
            case ast.Atom(symbol) if self.kb.symbols[symbol].is_defined and all(
                isinstance(context[name], int) for name in ast.free_variables(leaf)
            ):
                return np.asarray(bool(self.answers(leaf, context)))
            case ast.Atom(symbol, terms):
                ids = tuple(self.value(term, context) for term in terms)
                if all(isinstance(one, int) for one in ids):
                    return np.asarray(ids in (self.kb.symbols[symbol].true_for or ()))
                return self.tuples_for(leaf).contains({str(i): one for i, one in enumerate(ids)})
            case ast.Member(term, domain):
                if isinstance(one := self.value(term, context), int):
                    return np.asarray(one in self.kb.domains[domain].member_set)
                return np.isin(one, self._members(domain))
            case ast.Missing(column):
                return np.asarray(self._cells(column, context)[1])
            case ast.Comparison():
                return self._compared(leaf, context)
        return np.asarray(leaf.value)

    def answers(self, atom: ast.Atom, assignment: Assignment) -> list[Answer]:
        """What may be derived of a defined atom. Its variables outside `assignment` are unbound."""
        lookup, unbound = self.tabling.lookup, dict[str, int]()
        pattern = (
            free(unbound.setdefault(term.name, len(unbound)))
            if isinstance(term, ast.Variable) and term.name not in assignment
            else lookup.value(term, assignment, sort.name)
            for term, sort in zip(atom.arguments, self.kb.argument_sorts(atom.symbol), strict=True)
        )
        if isinstance(atom, ast.AnswerAtom):
            found = self._by_values(ast.Atom(atom.symbol, atom.asked)).get(tuple(pattern))
            return [found] if found else []
        return self.tabling.answers(atom.symbol, tuple(pattern))

    def tuples_for(self, atom: ast.Atom) -> Relation:
        """Of a defined predicate, only those that have the atom's constants are derived."""
        is_defined = self.kb.symbols[atom.symbol].is_defined
        return self._derived(atom) if is_defined else self.tuples(atom.symbol)

    def _derived_tuples(self, atom: ast.Atom) -> Relation:
        ids = [self.tabling.lookup.ids_of(s.name) for s in self.kb.argument_sorts(atom.symbol)]
        rows: list[tuple[Any, ...]] = []
        for answer in self.answers(atom, {}):
            places = zip(atom.arguments, answer.values, ids, strict=True)
            choices = (
                [term.value]
                if isinstance(term, ast.Value)
                else known.values()
                if type(value) is Free
                else [known[value]]
                if value in known
                else []
                for term, value, known in places
            )
            rows += product(*choices)
        return self._relation(rows, len(ids))

    def _compared(self, comparison: ast.Comparison, context: Assignments) -> Truths:
        """A comparison with a missing cell, or with a term that has no value, is false."""
        columns = [node for node in ast.terms_in(comparison) if isinstance(node, ast.Column)]
        sides = [
            as_cell(side, columns[0])
            if columns and isinstance(side, ast.Value)
            else self.value(side, context)
            for side in (comparison.left, comparison.right)
        ]
        sides = [side[0] if isinstance(side, tuple) else side for side in sides]
        truths = np.asarray(COMPARISONS[comparison.operator](*sides), bool)
        if comparison.operator == "!=":
            truths = truths & is_finite(sides[0]) & is_finite(sides[1])
        for column in () if asks_for_missing_text(comparison) else columns:
            truths = truths & ~self._cells(column, context)[1]
        return np.asarray(truths)

    def _cells(self, column: ast.Column, context: Assignments) -> tuple[Any, Any]:
        rows = self.value(column.arguments[0], context)
        if isinstance(column, ast.FunctionValue):
            decided = context.get(f"#{column.name}", np.full(np.shape(rows), np.nan))
            return decided, np.isnan(decided)
        values, missing = self.kb.sorts[column.sort].values(column.name, column.type)
        return values[rows], missing[rows]

    def value(self, term: ast.Term, context: Assignments) -> Any:
        match term:
            case ast.Variable(name):
                return context[name]
            case ast.Constant():
                return term.index
            case ast.Column():
                return self._cells(term, context)[0]
            case ast.Numeral(individual, sort):
                return self._numbers(sort)[self.value(individual, context)]
            case ast.Value(value):
                return value
            case ast.Aggregate() if all(type(one) is int for one in context.values()):
                return self._one_total(term, tuple(context.items()))
            case ast.Aggregate():
                return self._total(term, context)
            case ast.Target(symbol, (row,)):
                targets = np.asarray(self.kb.symbols[symbol].targets)
                return tuple(column[self.value(row, context)] for column in targets.T)
            case ast.Point(individual, sort, ()):
                points = self.kb.sorts[sort].points
                if points is None and len(self.kb.sorts[sort]):
                    raise InputError(f"'{sort}' has no vectors to calculate with", term.span)
                columns = np.zeros((1, 0)) if points is None else points.T
                return tuple(column[self.value(individual, context)] for column in columns)
        assert not isinstance(term, ast.Name | ast.Apply)
        return calculated(term, lambda part: self.value(part, context))

    def _total(self, total: ast.Aggregate, context: Assignments) -> Any:
        """The cases are joined for as many outer ones at a time as can be held."""
        plan = self.plan(total.bindings, ast.conjunction(total.guard, total.body))
        outer, shape = _outer_cases(total, context)
        sums, pending, sample = np.zeros(prod(shape)), [np.arange(prod(shape))], Sample.of(MAX_HELD)
        for _ in range(_MOST_PARTS):
            cases = pending.pop()
            rows, is_sample = plan.join(take(outer, cases), len(cases), sample)
            if is_sample and len(cases) == 1:
                break
            if is_sample:
                pending += filter(len, np.array_split(cases, 4))
                continue
            added = 1 if total.term is None else self.value(total.term, rows)
            added = np.broadcast_to(np.asarray(added, float), (1, len(rows[ORIGIN])))[0]
            sums[cases] = np.bincount(rows[ORIGIN], added, len(cases))
            if not pending:
                return sums.reshape(shape)
        raise too_many_to_add(total)

    def quantified(self, formula: ast.Quantified, context: Assignments) -> Truths:
        """Looks for a witness of each case: for `forall`, a counterexample."""
        universal = formula.quantifier == "forall"
        sought = ast.negation(formula.body) if universal else formula.body
        plan = self.plan(formula.bindings, ast.conjunction(formula.guard, sought))
        outer, shape = _outer_cases(formula, context)
        witnessed = np.zeros(prod(shape), bool)
        pending, sample = [np.arange(len(witnessed))], Sample.of(MAX_HELD)
        for _ in range(_MOST_SAMPLES):
            cases = pending.pop()
            rows, is_sample = plan.join(take(outer, cases), len(cases), sample)
            witnessed[cases[rows[ORIGIN]]] = True
            # A sample can show a witness, but not that there is none.
            if is_sample:
                pending += filter(len, np.array_split(cases[~witnessed[cases]], 2))
            if not pending:
                return np.asarray(witnessed.reshape(shape) != universal)
        raise TooManyCasesError("this quantifier has too many cases to try", formula.span, _HINT)

    def assignments(
        self, bindings: tuple[ast.Binding, ...], guard: ast.Formula, outer: Assignment
    ) -> Iterator[dict[str, int]]:
        """`outer`, extended in every way to the bindings that the guard allows, in order."""
        names, plan = [binding.name for binding in bindings], self.plan(bindings, guard)
        if plan.filters:
            given = {name: np.array([i]) for name, i in outer.items() if name not in names}
            rows = plan.join(given, 1).rows
            chosen = sorted(zip(*(rows[name].tolist() for name in (*names, ORIGIN)), strict=True))
        else:
            self.spend(prod(map(len, plan.domains.values())))
            chosen = list(product(*(ids.tolist() for ids in plan.domains.values())))
        return ({**outer, **dict(zip(names, choice, strict=False))} for choice in chosen)

    def _plan(self, bindings: tuple[ast.Binding, ...], guard: ast.Formula) -> Plan:
        domains = {b.name: self.range_of(self.kb.domain_of(b).name) for b in bindings}
        return Plan(self, domains, guard)

    def _tuples(self, name: str) -> Relation:
        symbol = self.kb.symbols[name]
        return self._relation(sorted(symbol.true_for or ()), len(symbol.domains))

    def _relation(self, tuples: list[Individuals], arity: int) -> Relation:
        """Its columns are named after their places."""
        table = np.array(tuples, np.int64).reshape(-1, arity)
        return Relation({str(place): ids for place, ids in enumerate(table.T)}, self.radix)


def _outer_cases(binder: ast.Binder, context: Assignments) -> tuple[Rows, tuple[int, ...]]:
    """Its free variables' individuals as rows, and the shape that they broadcast to."""
    names = ast.free_variables(binder)
    shape = np.broadcast_shapes(*(np.shape(context[name]) for name in names))
    return {name: np.broadcast_to(context[name], shape).ravel() for name in names}, shape


def holds(kb: KnowledgeBase, formula: ast.Formula, assignment: Assignment) -> bool:
    return bool(Crisp(kb).evaluate(formula, assignment))


def at_most(limit: int, rule: ast.Statement | None = None) -> Callable[[int], None]:
    """A budget for `Crisp`."""
    spent = 0

    def spend(amount: int) -> None:
        nonlocal spent
        if (spent := spent + amount) > limit:
            subject, span = (f"'{rule.name}'", rule.span) if rule else ("this formula", None)
            message = f"{subject} has {spent:,} cases or more to list, and the limit is {limit:,}"
            raise TooManyCasesError(
                message, span, "list the tuples in a table, or narrow the domains"
            )

    return spend
