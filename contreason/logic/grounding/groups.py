"""Rules that share no symbol are reasoned about apart, and individuals that are alike only once."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import contains

import numpy as np

from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.crisp import MAX_CASES, Crisp, TooManyCasesError, at_most
from contreason.knowledge.shapes import named_individuals, shape_of
from contreason.knowledge.split import HeldOut
from contreason.language import syntax as ast
from contreason.logic.grounding.components import connected

Kinds = dict[str, dict[int, list[int]]]
"""For each sort, each representative and all the individuals that it stands for."""


def rule_groups(kb: KnowledgeBase, rules: Iterable[ast.Statement]) -> list[list[ast.Statement]]:
    return connected(list(rules), lambda rule: kb.learned_symbols(rule.formula))


def without_rows(kb: KnowledgeBase, rows: HeldOut) -> KnowledgeBase:
    """The knowledge base with these individuals in no domain and no fixed predicate."""
    domains = {
        name: replace(domain, members=[i for i in domain.members if i not in rows[domain.sort]])
        for name, domain in kb.domains.items()
        if rows.get(domain.sort)
    }
    symbols = dict(kb.symbols)
    for name, symbol in kb.symbols.items():
        if symbol.true_for:
            gone = [rows.get(sort.name, ()) for sort in kb.argument_sorts(name)]
            kept = (t for t in symbol.true_for if not any(map(contains, gone, t)))
            symbols[name] = replace(symbol, true_for=frozenset(kept))
    return replace(kb, domains={**kb.domains, **domains}, symbols=symbols)


def kinds_of(
    kb: KnowledgeBase,
    rules: Sequence[ast.Statement],
    marks: Mapping[tuple[str, int], Hashable] | None = None,
) -> Kinds | None:
    """The individuals that the rules and `marks` cannot tell apart.

    `None` if a rule links one individual to others, since then each one counts, or if telling them
    apart is too much work to do outside the grounder's budget.
    """
    tests: dict[str, dict[ast.Formula, None]] = {}
    named: set[tuple[str, int]] = set()
    for rule in rules:
        shape = shape_of(rule.formula)
        if len(shape.bindings) > 1:
            return None
        variables = tuple(ast.Variable(binding.name) for binding in shape.bindings)
        crisp = []
        for part in _parts(kb, shape.body):
            if isinstance(part, ast.Atom | ast.Apply) and not kb.symbols[part.symbol].fixed:
                if kb.symbols[part.symbol].is_defined or (
                    variables and part.arguments != variables
                ):
                    return None
            elif kb.is_crisp(part):
                crisp.append(part)
            else:
                return None
        if not variables:
            named.update((c.sort, c.index) for c in named_individuals(rule.formula))
            continue
        domain = kb.domain_of(shape.bindings[0])
        for test in (ast.Member(variables[0], domain.name), *crisp):
            renamed = ast.substitute(test, {variables[0].name: ast.Variable("#")})
            tests.setdefault(domain.sort, {})[renamed] = None  # type: ignore[index]
    kinds: Kinds = {}
    evaluator = Crisp(kb, at_most(MAX_CASES))
    for sort in kb.sorts:
        alike: dict[Hashable, list[int]] = {}
        rows = evaluator.range_of(sort)
        try:
            answers = [evaluator.evaluate(test, {"#": rows}) for test in tests.get(sort, ())]
        except TooManyCasesError:
            return None
        columns = (np.broadcast_to(answer, len(rows)).tolist() for answer in answers)
        for row, *truths in zip(rows.tolist(), *columns, strict=True):
            key = row if (sort, row) in named else ((marks or {}).get((sort, row)), *truths)
            alike.setdefault(key, []).append(row)
        kinds[sort] = {kind[0]: kind for kind in alike.values()}
    return kinds


def _parts(kb: KnowledgeBase, tree: ast.Tree) -> Iterator[ast.Tree]:
    """The learned atoms, the quantified formulas and the largest crisp formulas."""
    is_counting = isinstance(tree, ast.Aggregate) and not kb.is_crisp(tree)
    if is_counting or isinstance(tree, ast.Atom | ast.Apply | ast.Quantified):
        yield tree
    elif not kb.is_crisp(tree):
        for child in ast.children(tree):
            yield from _parts(kb, child)
    elif isinstance(tree, ast.Formula):
        yield tree
