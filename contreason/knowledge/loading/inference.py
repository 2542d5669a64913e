"""Predicates and constants for a file that declares no predicate."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from contreason.diagnostics import Faults
from contreason.knowledge.base import Domain, Symbol
from contreason.knowledge.sorts import Sort
from contreason.language import syntax as ast
from contreason.language.arithmetic import BUILT_IN


def looks_like_variable(name: str) -> bool:
    return re.fullmatch(r"[A-Zu-z][0-9]?", name) is not None


def constants_in(statements: Sequence[ast.Statement], not_constants: Collection[str]) -> list[str]:
    names = (
        name
        for statement in statements
        for name in _unbound_names(statement.formula, frozenset(), not_constants)
        if statement.kind == "fact" or not looks_like_variable(name)
    )
    return [name for name in dict.fromkeys(names) if name not in not_constants]


def _unbound_names(
    tree: ast.Tree, bound: frozenset[str], declared: Collection[str]
) -> Iterator[str]:
    if isinstance(tree, ast.Binder):
        bound |= {binding.name for binding in tree.bindings}
    elif isinstance(tree, ast.Name) and tree.text not in bound:
        yield tree.text
    takes_individuals = isinstance(tree, ast.Atom) or (
        isinstance(tree, ast.Apply) and (tree.symbol not in BUILT_IN or tree.symbol in declared)
    )
    for child in ast.children(tree):
        if takes_individuals and isinstance(child, ast.Value):
            yield str(child.value)
        yield from _unbound_names(child, bound, declared)


def infer_predicates(
    statements: Sequence[ast.Statement],
    known: Collection[str],
    sorts: Mapping[str, Sort],
    domains: Mapping[str, Domain],
    faults: Faults,
) -> dict[str, Symbol]:
    """A predicate takes the arguments of its first use, and their sorts from any use."""
    first_use: dict[str, ast.Atom] = {}
    for statement in statements:
        for node in ast.walk(statement.formula):
            # `missing(Age(x))` takes a column, and is no predicate.
            if (
                isinstance(node, ast.Atom)
                and node.symbol not in known
                and not (
                    node.symbol == "missing"
                    and any(isinstance(a, ast.Apply) for a in node.arguments)
                )
            ):
                first_use.setdefault(node.symbol, node)
    only_sort = next(iter(sorts)) if len(sorts) == 1 else None
    found = {} if only_sort else _argument_sorts(statements, sorts, domains)
    symbols = {}
    for name, atom in first_use.items():
        arguments = [found.get((name, i), only_sort) for i in range(len(atom.arguments))]
        if None in arguments:
            hint = "declare the file's predicates: predicate name(Domain)"
            faults.add(f"cannot tell which domains '{name}' is about", atom.span, hint)
        symbols[name] = Symbol("predicate", name, tuple(filter(None, arguments)), span=atom.span)
    return symbols


def _argument_sorts(
    statements: Sequence[ast.Statement], sorts: Mapping[str, Sort], domains: Mapping[str, Domain]
) -> dict[tuple[str | int, str | int], str]:
    """Spreads sorts from constants and `x in D` to argument places and variables, and back."""
    found: dict[tuple[str | int, str | int], str] = {}
    links: list[tuple[tuple[str, int], tuple[int, str]]] = []
    for number, statement in enumerate(statements):
        for node in ast.walk(statement.formula):
            if isinstance(node, ast.Binder):
                typed = (b for b in node.bindings if b.domain in domains)
                found.update({(number, b.name): domains[b.domain or ""].sort for b in typed})
            elif isinstance(node, ast.Atom):
                for place, term in enumerate(node.arguments):
                    name = term.text if isinstance(term, ast.Name) else ""
                    links.append(((node.symbol, place), (number, name)))
                    for sort in sorts.values():
                        if name in sort.rows_named:
                            found.setdefault((number, name), sort.name)
    size = -1
    while size != len(found):
        size = len(found)
        for argument, term_key in links:
            if sort_name := found.get(argument) or found.get(term_key):
                found.setdefault(argument, sort_name)
                found.setdefault(term_key, sort_name)
    return found
