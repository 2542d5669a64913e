"""A definition from its heads and body, as a `.fol` or `.pl` file writes them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from contreason.diagnostics import InputError
from contreason.language import syntax as ast
from contreason.language.arrays import constant

Head = tuple[ast.Term | None, ast.Atom]
"""An atom, after its chance if it has one."""

ROUNDING = 1e-6
"""By so much the chances of a choice may pass 1, as six times 0.1666667 does."""


def written_definition(heads: Sequence[Head], body: ast.Formula | None) -> ast.Definition:
    """Each `_` is a variable of its own. Without a body, a small letter names an individual."""
    numbers = count(1)

    def settled(node: ast.Tree) -> ast.Tree | None:
        if isinstance(node, ast.Name) and node.text == "_":
            return ast.Variable(f"_{next(numbers)}", span=node.span)
        if isinstance(node, ast.Name) and body is None and re.fullmatch("[u-z][0-9]?", node.text):
            return ast.Value(node.text, span=node.span)
        return None

    return ast.definition(
        [ast.rewrite(atom, settled) for _, atom in heads],
        ast.rewrite(body or ast.Truth(True), settled),
        name="",
        unnamed=True,
        chances=chances_of(heads),
    )


def chances_of(heads: Sequence[Head]) -> tuple[ast.Term, ...]:
    """Checked, and calculated where they have no variable. Learned ones start from equal shares."""
    chances: list[ast.Term] = []
    for chance, atom in heads:
        if chance is None and heads[1:]:
            hint = "write 0.3::a or 0.7::b; to derive both, write two definitions"
            raise InputError("each head of a choice needs its chance", atom.span, hint)
        if chance is not None and not isinstance(chance, ast.LearnedChance):
            value = constant(chance)
            chance = (
                chance
                if value is None
                else ast.Value(float(max(-1, min(value, 2))), span=chance.span)
            )
        chances += [] if chance is None else [chance]
    stated = 0.0
    for chance in chances:
        if isinstance(chance, ast.Value) and not isinstance(chance.value, str):
            if not 0 <= chance.value <= 1:
                raise InputError("a probability lies between 0 and 1", chance.span)
            if (stated := stated + chance.value) > 1 + ROUNDING:
                message = f"the chances of this choice add up to {stated:g} or more, past 1"
                raise InputError(message, chance.span, "at most one head of a choice holds")
    unstarted = [c for c in chances if isinstance(c, ast.LearnedChance) and not c.value]
    share = max(0, 1 - stated) / (len(unstarted) + 1)
    return tuple(replace(c, value=share) if c in unstarted else c for c in chances)
