"""A part of a definition's body that stays a formula, such as `digit(X) = D` or `Age(X) > 18`."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import product
from math import prod

from contreason.diagnostics import InputError
from contreason.knowledge.definitions.clauses import Condition
from contreason.knowledge.definitions.values import Value, named
from contreason.knowledge.loading.resolver import Resolver, Scope
from contreason.knowledge.loading.value_variables import with_values
from contreason.language import syntax as ast

MAX_CASES = 10_000


def is_plain_test(resolver: Resolver, tree: ast.Tree, variables: Collection[str]) -> bool:
    """Whether it has only variables, constants and arithmetic."""
    symbols = resolver.kb.symbols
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
    ranges: dict[str, Sequence[Value]] = {}
    for variable, beside in _read_as_values(resolver, formula, slots.keys()):
        concept = resolver.kb.symbols.get(getattr(beside, "symbol", getattr(beside, "text", "")))
        if concept and concept.values:
            ranges[variable.text] = concept.values
        elif variable.text in scope:
            domain = scope[variable.text]
            names = resolver.kb.sorts[domain.sort].individuals
            ranges.setdefault(variable.text, [named(names[row]) for row in domain.members])
        elif variable.text not in ranges:
            hint = f"give it a domain of numbers, as in: {variable.text} in Amount"
            raise InputError(f"the variable '{variable.text}' is unbound here", variable.span, hint)
    if prod(map(len, ranges.values())) > MAX_CASES:
        message = f"the variables of this condition have more than {MAX_CASES:,} values"
        raise InputError(message, formula.span, "split it, or narrow their domains")
    scope = {name: domain for name, domain in scope.items() if name not in ranges}
    cases = {}
    for values in product(*ranges.values()):
        resolver.copies = 0
        case = with_values(formula, dict(zip(ranges, values, strict=True)))
        cases[tuple(named(str(value)) for value in values)] = resolver.formula(case, scope)
    read = ast.free_variables(next(iter(cases.values()), ast.Truth(False)))
    individuals = tuple((name, slots[name], scope[name].sort) for name in read)
    return Condition(cases, tuple(slots[name] for name in ranges), individuals, formula.span)


def _read_as_values(
    resolver: Resolver, tree: ast.Tree, variables: Collection[str]
) -> Iterator[tuple[ast.Name, ast.Tree | None]]:
    """Each with the other side, where it is one side of `=`."""
    if isinstance(tree, ast.Binder):
        variables = set(variables).difference(binding.name for binding in tree.bindings)
    is_valued = isinstance(tree, ast.Comparison) and not is_plain_test(resolver, tree, variables)
    if is_valued or isinstance(tree, ast.Element):
        pending = list(sides := ast.children(tree))
        for node in pending:
            pending += ast.children(node) if isinstance(node, ast.Arithmetic) else ()
            if isinstance(node, ast.Name) and node.text in variables:
                is_side = getattr(tree, "operator", "") == "=" and node in sides
                yield node, sides[node is sides[0]] if is_side else None
    for part in ast.children(tree):
        yield from _read_as_values(resolver, part, variables)
