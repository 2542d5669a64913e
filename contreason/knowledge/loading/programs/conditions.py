"""A part of a definition's body that stays a formula, such as `digit(X) = D` or `Age(X) > 18`."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from math import prod
from operator import add, mul, sub

from contreason.diagnostics import Faults, InputError
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.definitions.clauses import Condition
from contreason.knowledge.definitions.values import Value, Values, named
from contreason.knowledge.loading.formulas.resolver import Resolver
from contreason.knowledge.loading.formulas.terms import Scope
from contreason.knowledge.loading.formulas.value_variables import with_values
from contreason.language import syntax as ast

MAX_CASES = 10_000
_OPERATIONS = {"+": add, "-": sub, "*": mul}


def is_open(kb: KnowledgeBase, domain: str) -> bool:
    """Whether no one has declared it, so that a calculation may add a number to it."""
    return domain == ast.IMPLICIT_DOMAIN and kb.sorts[domain].span is None


def is_plain_test(kb: KnowledgeBase, tree: ast.Tree, variables: Collection[str]) -> bool:
    """Whether it has only variables, constants and arithmetic."""
    symbols = kb.symbols
    for node in ast.walk(tree):
        match node:
            case ast.Apply(name) if name in ("abs", "min", "max") and name not in symbols:
                pass
            case ast.Name(name) if name not in variables and name in symbols:
                if symbols[name].kind != "predicate":
                    return False
            case ast.Comparison("~="):
                return False
            case _ if not isinstance(node, ast.Name | ast.Value | ast.Arithmetic | ast.Comparison):
                return False
    return True


def condition(
    resolver: Resolver, formula: ast.Formula, slots: Mapping[str, int], scope: Scope
) -> Condition:
    """It is written out for each value of the variables that it reads as values."""
    kb, ranges, partly = resolver.kb, dict[str, Sequence[Value]](), dict[str, bool]()
    for variable, beside in _read_as_values(kb, formula, slots.keys()):
        domain = scope.get(name := variable.text)
        is_declared = domain is not None and not is_open(kb, domain.name)
        is_calculated = isinstance(beside, ast.Arithmetic | ast.Aggregate)
        if not (is_declared and is_calculated) and (values := values_of(kb, beside)):
            ranges[name] = values
            partly.pop(name, None)
        elif domain:
            if not is_declared and (name in partly or name not in ranges):
                partly[name] = partly.get(name, False) or beside is not None
            names = kb.sorts[domain.sort].individuals
            listed = [named(names[row]) for row in domain.members]
            ranges.setdefault(name, listed if listed or is_declared else [0])
        elif variable.text not in ranges:
            hint = f"give it a domain of numbers, as in: {variable.text} in Amount"
            raise InputError(f"the variable '{variable.text}' is unbound here", variable.span, hint)
    if prod(map(len, ranges.values())) > MAX_CASES:
        message = f"the variables of this condition have more than {MAX_CASES:,} values"
        raise InputError(message, formula.span, "split it, or narrow their domains")
    scope = {name: domain for name, domain in scope.items() if name not in ranges}
    cases = {
        tuple(named(str(v)) for v in values): _case(resolver, formula, [*ranges], scope, values)
        for values in product(*ranges.values())
    }
    read = ast.free_variables(next(iter(cases.values()), ast.Truth(False)))
    return Condition(
        cases,
        tuple(slots[name] for name in ranges),
        tuple((name, slots[name], scope[name].sort) for name in read),
        formula.span,
        partial(_further_case, kb, formula, [*ranges], scope) if partly else None,
        tuple(slots[name] for name, is_equated in partly.items() if is_equated),
    )


def values_of(kb: KnowledgeBase, term: ast.Tree | None) -> Sequence[Value]:
    """Those that a concept, a label, a count or a calculation with them may have, if few."""
    match term:
        case ast.Apply(name) | ast.Name(name) if name in kb.symbols:
            return kb.symbols[name].values or ()
        case ast.Value(int(number)):
            return [number]
        case ast.Aggregate(bindings, term=None) if all(b.values is None for b in bindings):
            most = max(map(len, kb.sorts.values()), default=0) ** len(bindings)
            return range(most + 1) if most < MAX_CASES else ()
        case ast.Arithmetic(operator, left, right) if operator in _OPERATIONS:
            sides = [values_of(kb, side)[: MAX_CASES + 1] for side in (left, right)]
            are_numbers = all(isinstance(value, int) for side in sides for value in side)
            if are_numbers and prod(map(len, sides)) <= 100 * MAX_CASES:
                return sorted({_OPERATIONS[operator](*pair) for pair in product(*sides)})
    return ()


def _case(
    resolver: Resolver, formula: ast.Formula, names: list[str], scope: Scope, values: Values
) -> ast.Formula:
    resolver.copies = 0
    return resolver.formula(with_values(formula, dict(zip(names, values, strict=True))), scope)


def _further_case(
    kb: KnowledgeBase, formula: ast.Formula, names: list[str], scope: Scope, values: Values
) -> ast.Formula:
    case = _case(Resolver(kb, faults := Faults()), formula, names, scope, values)
    return ast.Truth(False) if faults.found else case


def _read_as_values(
    kb: KnowledgeBase, tree: ast.Tree, variables: Collection[str]
) -> Iterator[tuple[ast.Name, ast.Tree | None]]:
    """Each with the other side, where it is one side of `=`."""
    if isinstance(tree, ast.Binder):
        variables = set(variables).difference(binding.name for binding in tree.bindings)
    is_valued = isinstance(tree, ast.Comparison) and not is_plain_test(kb, tree, variables)
    if is_valued or isinstance(tree, ast.Element):
        pending = list(sides := ast.children(tree))
        for node in pending:
            pending += ast.children(node) if isinstance(node, ast.Arithmetic) else ()
            if isinstance(node, ast.Name) and node.text in variables:
                is_side = getattr(tree, "operator", "") == "=" and node in sides
                yield node, sides[node is sides[0]] if is_side else None
    for part in ast.children(tree):
        yield from _read_as_values(kb, part, variables)
