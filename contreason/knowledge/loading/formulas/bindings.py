"""Gives each variable of a quantifier its domain: the one written, or the one its uses need."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from contreason.diagnostics import InputError
from contreason.knowledge.base import Domain
from contreason.knowledge.loading.formulas.columns import sorts_with_column
from contreason.knowledge.loading.formulas.scopes import in_scope
from contreason.knowledge.loading.formulas.terms import Scope, Terms
from contreason.language import syntax as ast
from contreason.language.arithmetic import BUILT_IN

MAX_VARIABLES = 32


def bound(terms: Terms, binder: ast.Binder, scope: Scope) -> tuple[tuple[ast.Binding, ...], Scope]:
    """Its bindings with their domains, and the scope inside it."""
    names = {binding.name for binding in binder.bindings}
    inner = {name: domain for name, domain in scope.items() if name not in names}
    shared: Domain | None = None
    for binding in reversed(binder.bindings):
        if binding.domain is not None:
            inner[binding.name] = shared = terms.domain(binding.domain, binding.span)
            continue
        needed = list(needs(terms, binding.name, binder, inner))
        # `x, y in D` puts both in D, unless x is used as something else.
        if shared and all(need.sort == shared.sort for need in needed):
            inner[binding.name] = shared
        elif needed:
            inner[binding.name] = narrowest(needed)
    for binding in binder.bindings:
        if binding.name not in inner:
            inner[binding.name] = _fallback_domain(terms, binding, binder, inner)
    if len(inner) > MAX_VARIABLES:
        message = f"{len(inner)} variables are in scope here, and the limit is {MAX_VARIABLES}"
        raise InputError(message, binder.span, "name a part of the rule with a new predicate")
    return tuple(replace(b, domain=inner[b.name].name) for b in binder.bindings), inner


def needs(terms: Terms, name: str, tree: ast.Tree, scope: Scope) -> Iterator[Domain]:
    """The domains that the uses of a variable ask for."""
    kb, variable = terms.kb, ast.Name(name)
    for node in in_scope(name, tree):
        match node:
            case ast.Atom(symbol, given) | ast.Apply(symbol, given) if symbol in kb.symbols:
                places = zip(given, kb.symbols[symbol].domains, strict=False)
                yield from (kb.domains[d] for t, d in places if t == variable and d in kb.domains)
            case ast.Atom(_, (term,)) | ast.Apply(_, (term,)) if term == variable:
                if len(sorts := sorts_with_column(kb, node)) == 1:
                    yield kb.domains[sorts[0].name]
            case ast.Member(term, domain) if term == variable and domain in kb.domains:
                yield kb.domains[kb.domains[domain].sort]
            case ast.Comparison(_, left, right) | ast.Apply("distance", (left, right)):
                other = right if left == variable else left
                if variable in (left, right) and (sort := terms.sort_of(other, scope)):
                    yield sort


def narrowest(domains: list[Domain]) -> Domain:
    """The one that all the others include, or else the first."""
    return next((one for one in domains if all(d.includes(one) for d in domains)), domains[0])


def _fallback_domain(
    terms: Terms, binding: ast.Binding, binder: ast.Binder, scope: Scope
) -> Domain:
    kb = terms.kb
    if need := next(needs(terms, binding.name, binder, scope), None):
        return need
    if len(kb.sorts) == 1:
        return kb.domains[next(iter(kb.sorts))]
    for use in (node for node in ast.walk(binder) if isinstance(node, ast.Atom | ast.Apply)):
        if use.symbol not in BUILT_IN and not sorts_with_column(kb, use):
            terms.symbol(use, "predicate")  # An unknown one is the likelier fault.
    hint = f"write 'forall {binding.name} in Domain: ...'"
    raise InputError(f"cannot tell the domain of '{binding.name}'", binding.span, hint)
