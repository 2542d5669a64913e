"""Walks over a formula as it is written, which heed the names that its quantifiers bind."""

from __future__ import annotations

from collections.abc import Iterator

from contreason.language import syntax as ast


def unbound_terms(tree: ast.Tree) -> Iterator[tuple[ast.Name | ast.Value, ast.Tree]]:
    """Each value and each name that nothing in `tree` binds, in reading order, with its parent."""
    pending = [(tree, tree, frozenset[str]())]
    while pending:
        node, parent, bound = pending.pop()
        if isinstance(node, ast.Value) or (isinstance(node, ast.Name) and node.text not in bound):
            yield node, parent
        elif isinstance(node, ast.Binder):
            bound |= {binding.name for binding in node.bindings}
        pending += [(child, node, bound) for child in reversed(ast.children(node))]


def unbound_names(tree: ast.Tree) -> set[str]:
    return {term.text for term, _ in unbound_terms(tree) if isinstance(term, ast.Name)}


def in_scope(name: str, tree: ast.Tree) -> Iterator[ast.Tree]:
    """As `ast.walk`, but without the inner quantifiers that bind the name anew."""
    yield tree
    for child in ast.children(tree):
        if not (isinstance(child, ast.Binder) and any(b.name == name for b in child.bindings)):
            yield from in_scope(name, child)
