"""Formulas that the data alone settles, and the individuals that satisfy them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from math import prod
from operator import add, mul, sub
from typing import Any

from contreason.diagnostics import InputError
from contreason.knowledge.base import Individuals, KnowledgeBase
from contreason.knowledge.shapes import TRUE, is_fact, literals, shape_of
from contreason.language import syntax as ast
from contreason.tables.conditions import COMPARISONS

MAX_CASES = 2_000_000
Assignment = Mapping[str, int]
ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {"+": add, "-": sub, "*": mul}


def individuals(terms: Sequence[ast.Term], assignment: Assignment) -> Individuals:
    return tuple(
        term.index if isinstance(term, ast.Constant) else assignment[term.name]  # type: ignore[union-attr]
        for term in terms
    )


def holds(kb: KnowledgeBase, formula: ast.Formula, assignment: Assignment) -> bool:
    match formula:
        case ast.Truth(value):
            return value
        case ast.Atom(symbol, arguments):
            return individuals(arguments, assignment) in (kb.symbols[symbol].true_for or ())
        case ast.Member(term, domain):
            return individuals([term], assignment)[0] in kb.domains[domain].member_set
        case ast.Comparison(sign, left, right):
            return bool(COMPARISONS[sign](_value(left, assignment), _value(right, assignment)))
        case ast.Not(operand):
            return not holds(kb, operand, assignment)
        case ast.Connective(operator, operands):
            truths = [holds(kb, operand, assignment) for operand in operands]
            if operator in ("->", "<->"):
                return truths[0] <= truths[1] if operator == "->" else truths[0] == truths[1]
            return (
                sum(truths) % 2 == 1
                if operator == "xor"
                else {"and": all, "or": any}[operator](truths)
            )
    cases = assignments(kb, formula.bindings, formula.guard or TRUE, assignment)
    combine = all if formula.quantifier == "forall" else any
    return combine(holds(kb, formula.body, case) for case in cases)


def _value(term: ast.Term, assignment: Assignment) -> int | float | str:
    if isinstance(term, ast.Arithmetic):
        sides = _value(term.left, assignment), _value(term.right, assignment)
        return ARITHMETIC[term.operator](*sides)  # type: ignore[no-any-return]
    return term.value if isinstance(term, ast.Value) else individuals([term], assignment)[0]


def listing_atom(
    kb: KnowledgeBase, bindings: Sequence[ast.Binding], guard: ast.Formula
) -> ast.Atom | None:
    """A fixed atom of the guard over exactly these variables. Its tuples list the candidates."""
    is_conjunction = isinstance(guard, ast.Connective) and guard.operator == "and"
    variables = {ast.Variable(binding.name) for binding in bindings}
    for part in ast.children(guard) if is_conjunction else [guard]:
        if not isinstance(part, ast.Atom) or not kb.symbols[part.symbol].fixed:
            continue
        if len(part.arguments) == len(bindings) and set(part.arguments) == variables:
            return part
    return None


def candidate_count(kb: KnowledgeBase, bindings: Sequence[ast.Binding], guard: ast.Formula) -> int:
    """How many assignments `assignments` has to try."""
    if atom := listing_atom(kb, bindings, guard):
        return len(kb.symbols[atom.symbol].true_for or ())
    return prod(len(kb.domain_of(binding).members) for binding in bindings)


def effort(kb: KnowledgeBase, tree: ast.Tree) -> int:
    """The most assignments that the quantifiers in a crisp formula make `holds` try."""
    inner = sum(effort(kb, child) for child in ast.children(tree))
    if isinstance(tree, ast.Quantified):
        return candidate_count(kb, tree.bindings, tree.guard or TRUE) * (1 + inner)
    return inner


def search_effort(kb: KnowledgeBase, bindings: Sequence[ast.Binding], guard: ast.Formula) -> int:
    """The same for `assignments`."""
    return candidate_count(kb, bindings, guard) * (1 + effort(kb, guard))


def assignments(
    kb: KnowledgeBase, bindings: Sequence[ast.Binding], guard: ast.Formula, outer: Assignment
) -> Iterator[dict[str, int]]:
    """`outer`, extended in every way to the bindings that the guard allows."""
    domains = {binding.name: kb.domain_of(binding) for binding in bindings}
    if atom := listing_atom(kb, bindings, guard):
        names = [term.name for term in atom.arguments if isinstance(term, ast.Variable)]
        choices: Iterator[Individuals] = (
            choice
            for choice in sorted(kb.symbols[atom.symbol].true_for or ())
            if all(i in domains[name].member_set for name, i in zip(names, choice, strict=True))
        )
    else:
        names, choices = list(domains), product(*(domain.members for domain in domains.values()))
    unguarded = guard == TRUE
    for choice in choices:
        assignment = {**outer, **dict(zip(names, choice, strict=True))}
        if unguarded or holds(kb, guard, assignment):
            yield assignment


def stated_literals(
    kb: KnowledgeBase, rule: ast.Statement
) -> Iterator[tuple[str, Individuals, bool]]:
    """The ground literals that a fact states outright."""
    if not is_fact(kb, rule) or rule.probability not in (None, 0, 1):
        return
    shape = shape_of(rule.formula)
    stated = literals(shape.conclusion, sign=rule.probability != 0)
    if stated and kb.is_crisp(shape.antecedent):
        if (cases := search_effort(kb, shape.bindings, shape.condition)) > MAX_CASES:
            raise InputError(
                f"'{rule.name}' has {cases:,} cases to list, and the limit is {MAX_CASES:,}",
                rule.span,
                "list the tuples in a table, or narrow the domains",
            )
        for assignment in assignments(kb, shape.bindings, shape.condition, {}):
            for atom, sign in stated:
                yield atom.symbol, individuals(atom.arguments, assignment), sign
