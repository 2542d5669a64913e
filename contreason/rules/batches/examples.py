"""Inputs and labels that go together row by row: LTN's diagonal quantification.

A file with inputs speaks of one example. For n examples, input i of example e is the individual
i·n + e of its sort, and each statement holds for every example.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache
from itertools import product

import torch

from contreason.knowledge.base import Domain, KnowledgeBase, Symbol
from contreason.knowledge.shapes import TRUE
from contreason.knowledge.sorts import Sort
from contreason.language import syntax as ast
from contreason.semantics.grounding.clauses import EXAMPLE, Clause
from contreason.semantics.grounding.population import Population, Range

_EXAMPLE = ast.Variable(EXAMPLE)


def with_examples(kb: KnowledgeBase, paired: Collection[str], count: int) -> KnowledgeBase:
    """The `paired` sorts, with their inputs `count` times over. A label is an example's concept."""
    sorts = {**kb.sorts, EXAMPLE: Sort(EXAMPLE, "names", ("",) * count)}
    domains = {**kb.domains, EXAMPLE: Domain(EXAMPLE, EXAMPLE, range(count))}
    symbols = dict(kb.symbols)
    for domain in (domain for domain in kb.domains.values() if domain.sort in paired):
        members = [i * count + e for i, e in product(domain.members, range(count))]
        domains[domain.name] = replace(domain, members=members)
    for symbol in kb.symbols.values():
        steps = [count * (sort.name in paired) for sort in kb.argument_sorts(symbol.name)]
        if symbol.kind == "label":
            kind = "predicate" if symbol.values is None else "concept"
            symbols[symbol.name] = replace(symbol, kind=kind, domains=(EXAMPLE,))
        elif symbol.true_for and any(steps):
            copies = (
                tuple(i * step + e if step else i for i, step in zip(ids, steps, strict=True))
                for ids, e in product(symbol.true_for, range(count))
            )
            symbols[symbol.name] = replace(symbol, true_for=frozenset(copies))
    for name in paired:
        rows = range(len(kb.sorts[name]) * count)
        sorts[name] = replace(kb.sorts[name], individuals=("",) * len(rows), points=None)
        owners = frozenset((row % count, row) for row in rows)
        symbols[_has(name)] = Symbol("predicate", _has(name), (EXAMPLE, name), true_for=owners)
    return replace(kb, sorts=sorts, domains=domains, symbols=symbols)


def clause_of_examples(
    statement: ast.Statement, paired: Collection[str], population: Population
) -> Clause | None:
    """The statement for each example of `with_examples`, unless it says nothing of one."""
    kb, device = population.kb, population.device
    formula, inputs = _for_an_example(
        statement.formula,
        frozenset((d.name, d.sort) for d in kb.domains.values() if d.sort in paired),
        frozenset(symbol.name for symbol in kb.symbols.values() if EXAMPLE in symbol.domains[-1:]),
    )
    if formula is None:
        return None
    ids = torch.arange(len(kb.sorts[EXAMPLE]), device=device)
    columns = {EXAMPLE: Range(EXAMPLE, EXAMPLE, ids, None)}
    for given in inputs:
        columns[f"#{given.name}"] = Range(given, given.sort, ids + given.index * len(ids), None)
    chance = statement.probability
    targets = None if chance is None else torch.tensor(chance, device=device)
    return Clause([statement], formula, columns, targets)


def _has(sort: str) -> str:
    return f"#has {sort}"


@lru_cache(1024)
def _for_an_example(
    formula: ast.Formula, paired: frozenset[tuple[str, str]], labels: frozenset[str]
) -> tuple[ast.Formula | None, list[ast.Constant]]:
    """An input becomes a variable, and a quantifier keeps to the inputs of the same example."""
    sort_of = dict(paired)
    inputs: dict[ast.Constant, None] = {}

    def change(node: ast.Tree) -> ast.Tree | None:
        if isinstance(node, ast.Constant) and node.sort in sort_of:
            inputs[node] = None
            return ast.Variable(f"#{node.name}", span=node.span)
        if isinstance(node, ast.Atom | ast.Apply) and node.symbol in labels:
            return replace(node, arguments=(_EXAMPLE,))
        if not isinstance(node, ast.Binder):
            return None
        own = [
            ast.Atom(_has(sort_of[b.domain]), (_EXAMPLE, ast.Variable(b.name)))
            for b in node.bindings
            if b.domain in sort_of
        ]
        if not own:
            return None
        guard = ast.conjunction(*own, ast.rewrite(node.guard or TRUE, change))
        if isinstance(node, ast.Aggregate) and node.term is not None:
            node = replace(node, term=ast.rewrite(node.term, change))
        return replace(node, guard=guard, body=ast.rewrite(node.body, change))

    changed = ast.rewrite(formula, change)
    return None if changed == formula else changed, [*inputs]
