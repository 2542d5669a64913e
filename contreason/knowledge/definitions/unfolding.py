"""A definition that only abbreviates a formula is written out wherever a statement uses it.

A rule with it is then the rule that it stands for, to defaults, decisions and lessons alike.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from contreason.language import syntax as ast

Abbreviations = Mapping[str, ast.Unfolded]
"""For each such predicate, its atom with a variable in each place."""


def unfolded(formula: ast.Formula, abbreviations: Abbreviations) -> ast.Formula:
    def written_out(node: ast.Tree) -> ast.Tree | None:
        if not isinstance(node, ast.Atom) or (general := abbreviations.get(node.symbol)) is None:
            return None
        if any(isinstance(term, ast.Value) for term in node.arguments):
            return None
        names = (name for term in general.arguments for name in ast.free_variables(term))
        return ast.substitute(general, dict(zip(names, node.arguments, strict=True)))

    return ast.rewrite(formula, written_out) if abbreviations else formula


def atoms_in(tree: ast.Tree) -> Iterator[ast.Atom]:
    """As they were written: nothing inside an abbreviation."""
    if isinstance(tree, ast.Atom | ast.Unfolded):
        yield tree if isinstance(tree, ast.Atom) else tree.atom
    else:
        yield from (atom for part in ast.children(tree) for atom in atoms_in(part))
