"""Finds a division by zero, or a power with no finite value, among the cases that a rule has.

A case that a guard or another test of the data leaves out does not count, so that
`Debt(X) > 0 and Income(X) / Debt(X) > 2` is defined on every row.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from contreason.diagnostics import Faults
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.crisp import Crisp, TooManyCasesError
from contreason.knowledge.joins import MAX_HELD, ORIGIN, Sample
from contreason.knowledge.shapes import TRUE, conjuncts
from contreason.language import syntax as ast
from contreason.language.arithmetic import UNDEFINED, undefined
from contreason.language.boolean import Truths

_Bindings = tuple[ast.Binding, ...]


def require_defined(
    kb: KnowledgeBase,
    formulas: Iterable[ast.Formula],
    faults: Faults,
    present: Mapping[str, Truths] | None = None,
) -> None:
    """Of the terms that the data settles. Where a rule has very many cases, a sample is tried.

    Args:
        kb: Has the data.
        formulas: Closed ones.
        faults: Takes an error for each such term.
        present: The individuals of each sort that variables range over; by default all.
    """
    crisp = Crisp(kb, present=present)
    for formula in filter(is_partial, formulas):
        for term, bindings, known in _partial_terms(kb, formula, (), TRUE):
            fails = ast.Comparison("=", ast.Call(UNDEFINED, (term,)), ast.Value(1))
            with faults, suppress(TooManyCasesError):
                plan = crisp.plan(bindings, ast.conjunction(known, fails))
                rows, _ = plan.join({}, 1, Sample.of(MAX_HELD))
                if len(rows[ORIGIN]):
                    case = {name: int(ids[0]) for name, ids in rows.items()}
                    operands = [crisp.value(side, case) for side in (term.left, term.right)]
                    least = [min(o, key=abs) if isinstance(o, tuple) else o for o in operands]
                    raise undefined(term, least, _described(kb, term, bindings, case))


def is_partial(tree: ast.Tree) -> bool:
    """Whether it has an operation that some operands leave without a value."""
    return any(isinstance(n, ast.Arithmetic) and n.operator in "/^" for n in ast.walk(tree))


def _partial_terms(
    kb: KnowledgeBase, tree: ast.Tree, bindings: _Bindings, known: ast.Formula
) -> Iterator[tuple[ast.Arithmetic, _Bindings, ast.Formula]]:
    """Each with the variables in its scope, and what the data must satisfy for it to matter."""
    parts = ast.children(tree)
    contexts: list[ast.Formula] = []
    match tree:
        case ast.Quantified() | ast.Aggregate():
            names = {binding.name for binding in tree.bindings}
            known = ast.conjunction(
                *(test for test in conjuncts(known) if names.isdisjoint(ast.free_variables(test)))
            )
            bindings = (*(b for b in bindings if b.name not in names), *tree.bindings)
            contexts = [tree.guard] if tree.guard else []
            contexts += [tree.body] if isinstance(tree, ast.Aggregate) else []
        case ast.Connective("and", operands):
            contexts = list(operands)
        case ast.Connective("or", operands):
            contexts = [*map(ast.negation, operands)]
        case ast.Connective("->", (antecedent, _)):
            contexts = [antecedent]
        case ast.Arithmetic("/", _, divisor) if divisor == ast.Value(0):
            yield ast.Arithmetic("/", ast.Value(1), divisor, span=tree.span), bindings, known
        case ast.Arithmetic("/", dividend, divisor) if kb.is_crisp(divisor):
            dividend = dividend if kb.is_crisp(dividend) else ast.Value(1)
            yield ast.Arithmetic("/", dividend, divisor, span=tree.span), bindings, known
        case ast.Arithmetic("^") if kb.is_crisp(tree):
            yield tree, bindings, known
    for place, part in enumerate(parts):
        if is_partial(part):
            others = (t for n, c in enumerate(contexts) if n != place for t in conjuncts(c))
            settled = ast.conjunction(known, *filter(kb.is_crisp, others))
            yield from _partial_terms(kb, part, bindings, settled)


def _described(
    kb: KnowledgeBase, term: ast.Term, bindings: _Bindings, case: Mapping[str, int]
) -> str:
    read = [binding for binding in bindings if binding.name in ast.free_variables(term)]
    names = []
    for binding in read:
        sort, row = kb.sorts[kb.domain_of(binding).sort], case[binding.name]
        name = sort.individuals[row]
        for table in () if name else sort.tables:
            if 0 <= row < len(table):
                name = f"the row at {table.span(row, 0)}"
            row -= len(table)
        names.append(f"{binding.name} is {name or sort.constant(case[binding.name]).name}")
    return f" where {' and '.join(names)}" if names else ""
