"""Predicates and constants for a file that declares no predicate."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain

from contreason.diagnostics import Faults
from contreason.knowledge.base import KnowledgeBase, Symbol
from contreason.knowledge.loading.formulas.columns import sorts_with_column
from contreason.knowledge.loading.formulas.scopes import unbound_terms
from contreason.knowledge.sorts import Sort
from contreason.language import syntax as ast
from contreason.language.arithmetic import BUILT_IN
from contreason.language.declarations import Item, SymbolDeclaration
from contreason.language.printer import show

GENERIC_INDIVIDUAL = "someone"
Place = tuple[str | int, str | int]
"""A predicate and the number of an argument, or a statement's number and a name in it."""


def looks_like_variable(name: str) -> bool:
    return re.fullmatch(r"[A-Zu-z][0-9]?", name) is not None


def statements_without_declarations(layers: list[list[Item]]) -> list[ast.Statement]:
    statements: list[ast.Statement] = []
    for items in layers:
        declared = (item for item in items if isinstance(item, SymbolDeclaration))
        if any(one.kind in ("predicate", "function") or one.source for one in declared):
            break
        statements += [item for item in items if isinstance(item, ast.Statement)]
    return statements


def implicit_individuals(
    statements: list[ast.Statement], layers: list[list[Item]], sorts: Iterable[Sort]
) -> list[str]:
    """A first file with no constants keeps its generic individual when later files name some."""
    taken = {name for sort in sorts for name in sort.individuals}
    for item in (item for item in chain(*layers) if isinstance(item, SymbolDeclaration)):
        named = item.values if isinstance(item.values, tuple) else ()
        taken |= {item.name, *(value for value in named if isinstance(value, str))}
    first = [item for item in layers[0] if isinstance(item, ast.Statement)]
    names = constants_in(first, taken) or [GENERIC_INDIVIDUAL]
    return [*names, *constants_in(statements, taken)]


def constants_in(statements: Sequence[ast.Statement], not_constants: Collection[str]) -> list[str]:
    names: dict[str, None] = {}
    for statement in statements:
        for term, parent in unbound_terms(statement.formula):
            if isinstance(term, ast.Name):
                if statement.kind == "fact" or not looks_like_variable(term.text):
                    names[term.text] = None
            elif isinstance(parent, ast.Atom) or (
                isinstance(parent, ast.Apply)
                and (parent.symbol not in BUILT_IN or parent.symbol in not_constants)
            ):
                names[str(term.value)] = None
        if isinstance(statement, ast.Definition):
            names |= dict.fromkeys(chain.from_iterable(statement.rows))
    return [name for name in names if name not in not_constants]


def infer_predicates(
    statements: Sequence[ast.Statement],
    known: Collection[str],
    kb: KnowledgeBase,
    faults: Faults,
    found: Mapping[Place, str] | None = None,
) -> dict[str, Symbol]:
    """A predicate takes the arguments of its first use, and their sorts from any use."""
    first_use: dict[str, ast.Atom] = {}
    nodes = (node for statement in statements for node in ast.walk(statement.formula))
    for atom in (n for n in nodes if isinstance(n, ast.Atom) and n.symbol not in known):
        # `missing(Age(x))` takes a column, and is no predicate.
        if atom.symbol != "missing" or not any(isinstance(a, ast.Apply) for a in atom.arguments):
            first_use.setdefault(atom.symbol, atom)
    only_sort = next(iter(kb.sorts)) if len(kb.sorts) == 1 else None
    found = found or ({} if only_sort else argument_sorts(statements, kb, {}))
    symbols = {}
    for name, atom in first_use.items():
        arguments = [found.get((name, i), only_sort) for i in range(len(atom.arguments))]
        if None in arguments:
            hint = "declare the file's predicates: predicate name(Domain)"
            faults.add(f"cannot tell which domains '{name}' is about", atom.span, hint)
        symbols[name] = Symbol("predicate", name, tuple(filter(None, arguments)), span=atom.span)
    return symbols


def argument_sorts(
    statements: Sequence[ast.Statement], kb: KnowledgeBase, given: Mapping[Place, str]
) -> dict[Place, str]:
    """Spreads sorts from constants, `x in D` and declarations to places and variables, and back."""
    found, sorts, domains = dict(given), kb.sorts, kb.domains
    for symbol in kb.symbols.values():
        declared = enumerate(kb.argument_sorts(symbol.name))
        found.update({(symbol.name, place): sort.name for place, sort in declared})
    links: list[tuple[tuple[str, int], tuple[int, str]]] = []
    for number, statement in enumerate(statements):
        for node in ast.walk(statement.formula):
            if isinstance(node, ast.Binder):
                typed = (b for b in node.bindings if b.domain in domains)
                found.update({(number, b.name): domains[b.domain or ""].sort for b in typed})
            elif isinstance(node, ast.Member) and isinstance(node.term, ast.Name):
                if node.domain in domains:
                    found.setdefault((number, node.term.text), domains[node.domain].sort)
            elif isinstance(node, ast.Atom | ast.Apply):
                for place, term in enumerate(node.arguments):
                    name = show(term) if not isinstance(term, ast.Name) else term.text
                    links.append(((node.symbol, place), (number, name)))
                    for sort in sorts.values():
                        if name in sort.rows_named or sort in sorts_with_column(kb, node):
                            found.setdefault((number, name), sort.name)
    size = -1
    while size != len(found):
        size = len(found)
        for argument, term_key in links:
            if sort_name := found.get(argument) or found.get(term_key):
                found.setdefault(argument, sort_name)
                found.setdefault(term_key, sort_name)
    return found
