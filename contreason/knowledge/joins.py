"""The join planner: the tuples that satisfy a guard, found without trying every combination.

A conjunct about one variable narrows its domain. A fixed atom, an equality, and an `or` or `exists`
made of these, is a relation that generates tuples. All other conjuncts filter them.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from contreason.knowledge.relations import Ids, Relation, Rows, take
from contreason.knowledge.shapes import conjuncts
from contreason.language import syntax as ast

if TYPE_CHECKING:
    from contreason.knowledge.crisp import Crisp

MAX_HELD = 2**22
"""A join with more tuples than this is sampled, where a sample will do."""
ORIGIN = "#origin"
"""The column with the number of the outer case that each tuple extends. It is ascending."""


class Join(NamedTuple):
    rows: Rows
    is_sample: bool


class Sample(NamedTuple):
    """A step of a join that has more than `size` tuples goes on with so many, drawn evenly."""

    size: int
    generator: np.random.Generator

    @classmethod
    def of(cls, size: int) -> Sample:
        """One that draws the same tuples on every run."""
        return cls(size, np.random.default_rng(0))


class Plan:
    """How to extend cases of the outer variables to the variables in `domains`, under a guard.

    `relations` generate the `linked` variables, and read the `outer` ones. The `unlinked` variables
    range over their whole domains, narrowed.
    """

    def __init__(self, crisp: Crisp, domains: Rows, guard: ast.Formula) -> None:
        self._crisp = crisp
        self.domains = dict(domains)
        self.filters: list[tuple[set[str], ast.Formula]] = []
        for part in conjuncts(guard):
            names = set(ast.free_variables(part))
            if len(names) == 1 and names <= domains.keys():
                self.domains |= self._filtered({name: self.domains[name] for name in names}, part)
            else:
                self.filters.append((names, part))
        found = (_generated(crisp, part) for names, part in self.filters if names)
        self.relations = [self._within_domains(columns) for columns in found if columns]
        if domains:
            self.relations = [r for r in self.relations if r.columns.keys() & domains.keys()]
        read = dict.fromkeys(name for relation in self.relations for name in relation.columns)
        self.linked = [name for name in domains if name in read]
        self.outer = [name for name in read if name not in domains]
        self.unlinked = {name: ids for name, ids in self.domains.items() if name not in read}
        self._products = [Relation({name: ids}, crisp.radix) for name, ids in self.unlinked.items()]

    def join(self, outer: Rows, cases: int, sample: Sample | None = None) -> Join:
        """The tuples that satisfy the guard. They are paid for from the evaluator's budget."""
        return self._run([*self.relations, *self._products], outer, cases, sample, paid=True)

    def join_linked(self, outer: Rows, cases: int, sample: Sample) -> Join:
        """The same for the linked variables alone, with the conjuncts that these settle."""
        return self._run(self.relations, outer, cases, sample, paid=False)

    def whole_linked(self) -> Rows | None:
        """All of `join_linked` with no outer case, or `None` if it is too large to hold."""
        rows, is_sample = self.join_linked({}, 1, Sample.of(MAX_HELD))
        return None if is_sample else rows

    def most_matches(self) -> int:
        """An upper bound on the linked tuples of one outer case."""
        bound, most = set(self.outer), 1
        while unused := [r for r in self.relations if r.columns.keys() - bound]:
            relation = min(unused, key=lambda r: r.most_matches(bound))
            most *= relation.most_matches(bound)
            bound.update(relation.columns)
        return most

    def _run(
        self, relations: list[Relation], outer: Rows, cases: int, sample: Sample | None, paid: bool
    ) -> Join:
        """Each step takes the relation with the fewest matches. The widest step is the cost."""
        rows = {**outer, ORIGIN: np.arange(cases)}
        filters, widest, is_sample = self.filters, 0, False
        while True:
            for part in (part for names, part in filters if names <= rows.keys()):
                rows = self._filtered(rows, part)
            filters = [(names, part) for names, part in filters if names - rows.keys()]
            steps = [r.matches(rows) for r in relations if r.columns.keys() - rows.keys()]
            if not steps:
                return Join(rows, is_sample)
            step = min(steps, key=lambda matches: matches.total)
            size = min(step.total, sample.size) if sample else step.total
            if paid and size > widest:
                self._crisp.spend(size - widest)
                widest = size
            if sample and size < step.total:
                chosen, is_sample = np.sort(sample.generator.integers(step.total, size=size)), True
            else:
                chosen = np.arange(size)
            rows = step.extend(rows, chosen)

    def _filtered(self, rows: Rows, condition: ast.Formula) -> Rows:
        count = len(next(iter(rows.values())))
        return take(rows, np.broadcast_to(self._crisp.evaluate(condition, rows), count))

    def _within_domains(self, columns: Rows) -> Relation:
        for name in columns.keys() & self.domains.keys():
            columns = take(columns, np.isin(columns[name], self.domains[name]))
        return Relation(columns, self._crisp.radix)


def _generated(crisp: Crisp, formula: ast.Formula) -> Rows:
    """Distinct tuples of some of its variables, among which are all that satisfy the formula."""
    match formula:
        case ast.Atom(_, terms) if terms:
            return _unified(terms, crisp.tuples_for(formula).columns.values())
        case ast.Comparison(
            "=", ast.Variable() | ast.Constant() as left, ast.Variable() | ast.Constant() as right
        ):
            return _unified([left, right], [np.arange(crisp.radix)] * 2)
        case ast.Connective("or", operands):
            return _united(crisp, [_generated(crisp, operand) for operand in operands])
        case ast.Connective("and"):
            return _projected(crisp, formula, ())
        case ast.Quantified("exists", bindings, body, guard):
            return _projected(crisp, ast.conjunction(guard, body), bindings)
    return {}


def _unified(terms: Sequence[ast.Term], columns: Iterable[Ids]) -> Rows:
    """The tuples that have the terms' constants, and agree where a variable is repeated."""
    rows: Rows = {}
    fits = []
    for term, column in zip(terms, columns, strict=True):
        if isinstance(term, ast.Variable):
            fits.append(column == rows.setdefault(term.name, column))
        elif isinstance(term, ast.Constant):
            fits.append(column == term.index)
    return take(rows, np.all(fits, 0))


def _united(crisp: Crisp, parts: Sequence[Rows]) -> Rows:
    shared = [name for name in parts[0] if all(name in part for part in parts)]
    columns = {name: np.concatenate([part[name] for part in parts]) for name in shared}
    return Relation(columns, crisp.radix).distinct().columns if shared else {}


def _projected(crisp: Crisp, formula: ast.Formula, hidden: Sequence[ast.Binding]) -> Rows:
    rows = Plan(crisp, {}, formula).whole_linked() or {}
    gone = {ORIGIN, *(binding.name for binding in hidden)}
    return _united(crisp, [{name: ids for name, ids in rows.items() if name not in gone}])
