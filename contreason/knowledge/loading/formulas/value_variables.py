"""A variable over values, such as a concept's, is written out: one copy of its scope for each."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import prod
from typing import TYPE_CHECKING, NamedTuple

from contreason.diagnostics import InputError
from contreason.knowledge.base import KnowledgeBase, Symbol
from contreason.knowledge.crisp import holds
from contreason.knowledge.loading.formulas.bindings import needs
from contreason.knowledge.loading.formulas.scopes import in_scope
from contreason.knowledge.loading.formulas.terms import Scope
from contreason.knowledge.shapes import TRUE, conjuncts, guarded
from contreason.language import syntax as ast
from contreason.language.arrays import indices_of, named

if TYPE_CHECKING:
    from contreason.knowledge.loading.formulas.resolver import Resolver

MAX_COPIES = 10_000
_Values = range | tuple[int | float | str, ...]


class Cases(NamedTuple):
    """`copies` are still unresolved, and bind the other variables. `where` has chosen them."""

    bindings: tuple[ast.Binding, ...]
    where: ast.Formula | None
    copies: list[ast.Binder]


def written_out(resolver: Resolver, binder: ast.Binder, scope: Scope) -> Cases | None:
    """`None` if all its variables range over individuals."""
    ranges: dict[str, ast.Binding] = {}
    shared: _Values | None = None
    values: _Values | None
    for binding in reversed(binder.bindings):
        if sum(other.name == binding.name for other in binder.bindings) > 1:
            raise InputError(f"'{binding.name}' is bound twice here", binding.span)
        if binding.values is None and (indexed := _as_index(resolver, binding, binder, shared)):
            values = indexed
            shared = values if binding.domain else shared
        elif binding.values is not None or binding.domain:
            shared = values = binding.values or _named(resolver.kb, binding)
        elif any(needs(resolver, binding.name, binder, scope)):
            continue
        else:
            compared = next(_concepts_beside(resolver.kb, binding.name, binder), None)
            values = shared or (compared.values if compared else None)
        if values or binding.values is not None:
            ranges[binding.name] = replace(binding, domain=None, values=values or ())
    if not ranges:
        return None
    bindings = tuple(reversed(ranges.values()))
    count = prod(len((b.values or ())[: MAX_COPIES + 1]) for b in bindings)
    resolver.copies += count
    if count > MAX_COPIES or resolver.copies > 10 * MAX_COPIES:
        message = f"variables over values may have at most {MAX_COPIES:,} combinations"
        raise InputError(message, binder.span)
    tests = conjuncts(binder.guard or TRUE)
    own = [test for test in tests if _reads_only(resolver, test, ranges, scope, binder)]
    guard = ast.conjunction(*(test for test in tests if test not in own))
    others = tuple(binding for binding in binder.bindings if binding.name not in ranges)
    rest = replace(binder, bindings=others, guard=None if guard == TRUE else guard)
    where, copies = TRUE, list[ast.Binder]()
    for choice in product(*(binding.values or () for binding in bindings)):
        chosen = {binding.name: value for binding, value in zip(bindings, choice, strict=True)}
        where = resolver.formula(with_values(ast.conjunction(*own), chosen), scope)  # type: ignore[assignment]
        if not own or holds(resolver.kb, where, {}):
            copies.append(with_values(rest, chosen))
    return Cases(bindings, where if own else None, copies)


def quantified(
    resolver: Resolver, written: ast.Quantified, cases: Cases, scope: Scope
) -> ast.Formula:
    """Individuals are bound outside where they can be, so that a rule about one row stays one."""
    operator = "and" if written.quantifier == "forall" else "or"

    def each(operands: Sequence[ast.Formula]) -> ast.Each:
        return ast.Each(
            operator, tuple(operands), cases.bindings, cases.where, written.p, span=written.span
        )

    def resolved(copy: ast.Binder) -> ast.Formula:
        if copy.bindings:
            return resolver.formula(copy, scope)  # type: ignore[arg-type]
        body = resolver.formula(copy.body, scope)
        if copy.guard is None:
            return body
        sign = "->" if operator == "and" else "and"
        return ast.Connective(sign, (resolver.guard(copy.guard, scope), body), span=copy.span)

    if not (copies := [resolved(copy) for copy in cases.copies]):
        return ast.Truth(operator == "and", span=written.span)
    inner = [guarded(resolver.kb, copy) for copy in copies if isinstance(copy, ast.Quantified)]
    headers = {replace(copy, body=TRUE) for copy in inner}
    if len(inner) < len(copies) or len(headers) > 1:
        return each(copies)
    if (inner[0].quantifier, inner[0].p) != (written.quantifier, written.p):
        return each(copies)
    guard = None if inner[0].guard == TRUE else inner[0].guard
    return replace(inner[0], body=each([copy.body for copy in inner]), guard=guard)


def _named(kb: KnowledgeBase, binding: ast.Binding) -> range | tuple[int | str, ...] | None:
    """`c in cluster` takes the values of that concept, unless a domain has its name."""
    symbol = None if binding.domain in kb.domains else kb.symbols.get(binding.domain or "")
    return symbol.values if symbol else None


def _as_index(
    resolver: Resolver, binding: ast.Binding, binder: ast.Binder, shared: _Values | None
) -> _Values | None:
    """An index ranges over its domain of numbers, or else over the array that it indexes alone."""
    kb, variable = resolver.kb, ast.Name(binding.name)
    elements = [
        n for n in ast.walk(binder) if isinstance(n, ast.Element) and variable in ast.walk(n)
    ]
    if not elements:
        return None
    if binding.domain:
        if not ((domain := kb.domains.get(binding.domain)) and resolver.is_numbered(domain.sort)):
            return None
        return tuple(int(kb.sorts[domain.sort].individuals[row]) for row in domain.members)
    found = (
        indices
        for element in elements
        for index, indices in zip(
            element.arguments, indices_of(element.array, kb.inputs), strict=False
        )
        if index == variable
    )
    if shared or not (indices := next(found, None)):
        return shared
    whole = range(indices[0], indices[-1] + 1)
    return whole if len(whole) == len(indices) else tuple(indices)


def _concepts_beside(kb: KnowledgeBase, name: str, binder: ast.Tree) -> Iterator[Symbol]:
    """Those in the comparisons that have the variable as a term."""
    for test in (node for node in in_scope(name, binder) if isinstance(node, ast.Comparison)):
        terms = list(ast.terms_in(test))
        uses = [term for term in terms if isinstance(term, ast.Apply)]
        if terms.count(ast.Name(name)) > sum(use.arguments.count(ast.Name(name)) for use in uses):
            names = [u.symbol for u in uses] + [t.text for t in terms if isinstance(t, ast.Name)]
            yield from (s for s in map(kb.symbols.get, names) if s and s.values and s.name != name)


def _reads_only(
    resolver: Resolver,
    test: ast.Formula,
    ranges: Mapping[str, object],
    scope: Scope,
    binder: ast.Binder,
) -> bool:
    """Whether the values alone settle a part of the guard."""
    taken = {*scope, *(binding.name for binding in binder.bindings), *resolver.kb.symbols}
    return not any(
        isinstance(node, ast.Atom | ast.Apply | ast.Binder)
        or (isinstance(node, ast.Name) and node.text in taken and node.text not in ranges)
        for node in ast.walk(test)
    )


def with_values(tree: ast.AnyTree, values: Mapping[str, int | float | str]) -> ast.AnyTree:
    def change(node: ast.Tree) -> ast.Tree | None:
        if isinstance(node, ast.Name) and node.text in values:
            return ast.Value(values[node.text], span=node.span, stands_for=node.text)
        if isinstance(node, ast.Element):
            indices = tuple(with_values(index, values) for index in node.arguments)
            return named(replace(node, arguments=indices))
        hidden = {b.name for b in node.bindings} if isinstance(node, ast.Binder) else set()
        if hidden.isdisjoint(values):
            return None
        return with_values(node, {n: value for n, value in values.items() if n not in hidden})

    return ast.rewrite(tree, change)
