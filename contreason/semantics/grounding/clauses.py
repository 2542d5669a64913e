"""Statements made ready for tensors. Ground statements of one shape become one clause."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any

import torch
from torch import Tensor

from contreason.knowledge.shapes import TRUE, is_ground, named_individuals
from contreason.language import syntax as ast
from contreason.semantics.grounding.frame import Axis, Frame, Scope
from contreason.semantics.grounding.population import Population, Range

EXAMPLE = "#example"
"""The column, and the sort, of the examples in a batch of inputs."""
_PLAIN = (ast.Atom, ast.Not, ast.Connective, ast.Quantified, ast.Variable, ast.Constant)


@dataclass(eq=False)
class Clause:
    """`formula` over the rows of `columns`, if any. `targets` are the rows' probabilities.

    A stack is the first of the clauses that are `alike`, with their `symbols` for each of its own.
    """

    statements: list[ast.Statement]
    formula: ast.Formula
    columns: dict[str, Range] = field(default_factory=dict)
    targets: Tensor | None = None
    alike: Sequence[Clause] = ()
    symbols: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    cache: dict[object, Any] = field(default_factory=dict)

    @property
    def weight(self) -> float:
        return self.statements[0].weight

    @property
    def title(self) -> str:
        others = len(self.statements) - 1
        return self.statements[0].name + (f" and {others} more" if others else "")

    @property
    def is_mean(self) -> bool:
        """Whether its truth is a mean over the rows of its columns."""
        return len(self.statements) > 1 or EXAMPLE in self.columns

    @property
    def rows(self) -> int:
        return max((len(column.ids) for column in self.columns.values()), default=1)

    def is_plain(self, frame: Frame) -> bool:
        """Whether it has only connectives, atoms, and quantifiers whose joins are kept."""
        population = frame.population
        for node in ast.walk(self.formula):
            if type(node) not in _PLAIN and (
                isinstance(node, ast.Connective) or not frame.kb.is_crisp(node)
            ):
                return False
            if isinstance(node, ast.Quantified):
                guard = population.crisp.guarded(node).guard or TRUE
                plan = population.crisp.plan(node.bindings, guard)
                if plan.linked and not population.joined(plan, node.bindings):
                    return False
        return True

    def is_sampled(self, frame: Frame) -> bool:
        nests = _nested_sizes(self.formula, frame.population)
        return max([self.rows, *(n for sizes, _ in nests for n in sizes)]) > self._cap(frame)

    def afresh(self) -> Clause:
        """For another population, in which its columns are the same."""
        return replace(self, cache={})

    def scope(self, frame: Frame) -> Scope:
        scope = Scope({}, 0, self._cap(frame), self.statements[0].p)
        if self.alike:
            members = Range(object(), "", torch.zeros(len(self.alike), dtype=torch.long), None)
            scope = scope._replace(
                axes={"#clause": Axis(members, 1)}, depth=1, symbols=self.symbols
            )
        return frame.bind(scope, self.columns) if self.columns else scope

    def groundings(self, frame: Frame) -> int:
        """The most that its quantifiers hold open at once."""
        nests, cap = _nested_sizes(self.formula, frame.population), self._cap(frame)
        return max(1, *(whole * prod(min(n, cap) for n in sizes) for sizes, whole in nests))

    def targets_in(self, scope: Scope) -> Tensor | None:
        if self.targets is None or _ROW not in scope.axes:
            return self.targets
        return self.targets[scope.axes[_ROW].ids]

    def _cap(self, frame: Frame) -> int:
        """The largest batch at which the clause has no more groundings than a step may hold."""
        batch, cells, _ = frame.sampling
        key = (id(frame.population), batch, cells)
        if key not in self.cache:
            nests = _nested_sizes(self.formula, frame.population)
            nests = [(sizes, whole) for sizes, whole in nests if sizes]
            while batch > 1 and any(
                whole * prod(min(n, batch) for n in sizes) > cells for sizes, whole in nests
            ):
                batch = max(1, min(batch, max(max(sizes) for sizes, _ in nests)) * 15 // 16)
            self.cache[key] = batch
        return int(self.cache[key])


_ROW = "#row"


def clauses_of(statements: Iterable[ast.Statement], population: Population) -> list[Clause]:
    """General clauses come first, so that ground ones find their predicates already evaluated."""
    general: list[Clause] = []
    groups: dict[object, list[tuple[ast.Statement, list[ast.Constant]]]] = {}
    for statement in statements:
        if population.readings.get(statement.name, [None])[0] is not statement:
            population.readings[statement.name] = statement, *_reading(statement, population)
        _, found, named = population.readings[statement.name]
        if isinstance(found, Clause):
            general.append(found)
        else:
            groups.setdefault(found, []).append((statement, named))
    return general + [_grouped(rows, population) for rows in groups.values()]


def _reading(statement: ast.Statement, population: Population) -> tuple[object, list[ast.Constant]]:
    """A general statement's clause; or the number of a ground one's shape, and its individuals."""
    named, soft = named_individuals(statement.formula), statement.probability is not None
    if named and is_ground(statement.formula):
        shape = (template(statement.formula, named), statement.weight, statement.p, soft)
        key = (*shape, statement.kind == "default")
        return population.shapes.setdefault(key, (len(population.shapes), 0))[0], named
    target = torch.tensor(statement.probability, device=population.device) if soft else None
    return Clause([statement], statement.formula, targets=target), []


def template(formula: ast.Formula, named: list[ast.Constant]) -> ast.Formula:
    """The formula with the variable `#i` for its i-th individual."""
    variables: dict[ast.Tree, ast.Tree] = {c: ast.Variable(f"#{i}") for i, c in enumerate(named)}
    return ast.rewrite(formula, lambda n: variables[n] if isinstance(n, ast.Constant) else None)


def _grouped(
    rows: list[tuple[ast.Statement, list[ast.Constant]]], population: Population
) -> Clause:
    statements = [statement for statement, _ in rows]
    first, named = rows[0]
    clause = Clause(statements, template(first.formula, named))
    ids = torch.tensor([[c.index for c in row] for _, row in rows], device=population.device)
    for place, constant in enumerate(named):
        column = ids[:, place].contiguous()
        clause.columns[f"#{place}"] = population.listed(object(), constant.sort, column)
    if first.probability is not None:
        clause.targets = torch.tensor([s.probability for s in statements], device=population.device)
        clause.columns[_ROW] = Range(object(), "", torch.arange(len(rows)).to(ids), None)
    return clause


def _nested_sizes(tree: ast.Tree, population: Population) -> list[tuple[list[int], int]]:
    """For each innermost binder: the sizes of the quantifiers' dimensions that are open there,
    and the number of cases of the counts and sums, which are never sampled.
    """
    opened: list[int] = []
    parts = ast.children(tree)
    if isinstance(tree, ast.Aggregate) and population.kb.is_crisp(tree):
        return [([], 1)]
    if isinstance(tree, ast.Binder):
        added = [tree.term] if isinstance(tree, ast.Aggregate) and tree.term else []
        cases = population.crisp.guarded(tree.cases if isinstance(tree, ast.Aggregate) else tree)
        plan, parts = (
            population.crisp.plan(tree.bindings, cases.guard or TRUE),
            (cases.body, *added),
        )
        opened = [len(ids) for ids in plan.unlinked.values()]
        if plan.linked:
            held = population.joined(plan, tree.bindings)
            opened.append(len(held[plan.linked[0]].ids) if held else plan.most_matches())
    opened, whole = ([], prod(opened)) if isinstance(tree, ast.Aggregate) else (opened, 1)
    inner = [nest for part in parts for nest in _nested_sizes(part, population) if nest != ([], 1)]
    return [(opened + sizes, whole * more) for sizes, more in inner] or [(opened, whole)]
