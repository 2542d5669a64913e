"""An atom's spelling in a `.pl` file, and its name. Each can be had from the other."""

from __future__ import annotations

import re
import unicodedata

from contreason.language import syntax as ast

_AS_WRITTEN = re.compile(r"""['"].*|[-+*/\\^<>=~:.?@#&]+|-?[0-9][0-9.e+-]*|""", re.DOTALL)


def name_of(spelling: str) -> str:
    """`'Ann'` is the `Ann` of a table. ProbLog prints needless quotes too, so `'ann'` has them."""
    spelling = unicodedata.normalize("NFC", spelling)
    is_quoted = spelling.startswith("'") and _needs_quotes(spelling[1:-1])
    return spelling[1:-1] if is_quoted else spelling


def spelling_of(name: str) -> str:
    return f"'{name}'" if _needs_quotes(name) else name


def _needs_quotes(name: str) -> bool:
    is_word = name[:1].islower() and name.replace("_", "").isalnum()
    return not (is_word or _AS_WRITTEN.fullmatch(name))


def printed(literal: ast.Formula) -> str:
    """As ProbLog prints it."""
    if isinstance(literal, ast.Not):
        return "\\+" + printed(literal.operand)
    assert isinstance(literal, ast.Atom)
    name = spelling_of(literal.symbol.removesuffix(f"/{len(literal.arguments)}"))
    if name == "call" and len(literal.arguments) == 1:  # It was written as a variable.
        return _argument(literal.arguments[0])
    return name + (f"({','.join(map(_argument, literal.arguments))})" if literal.arguments else "")


def _argument(term: ast.Term) -> str:
    if isinstance(term, ast.Variable):
        return term.name
    assert isinstance(term, ast.Constant | ast.Value)
    return spelling_of(term.name if isinstance(term, ast.Constant) else str(term.value))
