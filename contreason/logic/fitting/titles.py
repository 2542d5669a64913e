"""A column's title as a ground formula. It is written as in a `.fol` file, or as in ProbLog."""

from __future__ import annotations

from dataclasses import replace

from contreason.diagnostics import Faults, InputError
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.loading.formulas.resolver import Resolver
from contreason.knowledge.loading.programs.conditions import is_open
from contreason.knowledge.loading.questions import free_variables, read_formula
from contreason.language import syntax as ast
from contreason.language.parsing.parser import parse_formula
from contreason.language.prolog.reader import parse_prolog

_ONE_EACH = "give each individual a column of its own"


def read_title(kb: KnowledgeBase, title: str, *, is_prolog: bool) -> ast.Formula:
    if is_prolog and (atom := _defined(kb, _as_prolog(title))):
        return atom
    if atom := _defined(kb, parse_formula(title)):
        return atom
    formula = read_formula(kb, title)
    for name in free_variables(kb, title):
        raise InputError(f"'{name}' is a variable", None, _ONE_EACH)
    if isinstance(formula, ast.Truth):
        raise InputError("it names no predicate")
    return formula


def _as_prolog(title: str) -> ast.Formula | None:
    match parse_prolog(f"query({title}).", "title", Faults()):
        case [ast.Statement(formula=formula)]:
            for name in ast.free_variables(formula):
                raise InputError(f"'{name}' is a variable", None, _ONE_EACH)
            return formula
    return None


def _defined(kb: KnowledgeBase, atom: ast.Formula | None) -> ast.Atom | None:
    """An atom with values that the file need not name, such as a number that it calculates."""
    if not isinstance(atom, ast.Atom) or Resolver(kb, Faults()).free_variables(atom):
        return None
    symbol = kb.symbols.get(f"{atom.symbol}/{len(atom.arguments)}") or kb.symbols.get(atom.symbol)
    if not (symbol and symbol.is_defined and len(symbol.domains) == len(atom.arguments)):
        return None
    arguments = (
        term
        if isinstance(term, ast.Value) and is_open(kb, domain)
        else Resolver(kb, Faults()).individual(term, kb.domains[domain], {})
        for term, domain in zip(atom.arguments, symbol.domains, strict=True)
    )
    return replace(atom, symbol=symbol.name, arguments=tuple(arguments))
