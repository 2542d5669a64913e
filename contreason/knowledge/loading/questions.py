"""Reads a formula or a term that is asked of a loaded knowledge base."""

from __future__ import annotations

from contreason.diagnostics import Faults
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.checks.definedness import require_defined
from contreason.knowledge.definitions.unfolding import unfolded
from contreason.knowledge.loading.formulas.resolver import Resolver
from contreason.knowledge.loading.statements import closed_goal
from contreason.language import syntax as ast
from contreason.language.parsing.parser import parse_formula, parse_term
from contreason.language.prolog.reader import is_prolog, parse_goal


def read_formula(kb: KnowledgeBase, text: str) -> ast.Formula:
    """A formula, or the name of a query."""
    if named := _query_named(kb, text):
        return named.formula
    faults = Faults()
    goal = prolog_goal(kb, text)
    formula = Resolver(kb, faults).closed(closed_goal(goal) if goal else parse_formula(text))
    faults.raise_any()
    require_defined(kb, [formula], faults)
    faults.raise_any()
    return unfolded(formula, kb.abbreviations)


def read_term(kb: KnowledgeBase, text: str) -> ast.Term:
    faults = Faults()
    with faults:
        term = Resolver(kb, faults).closed_term(parse_term(text))
        require_defined(kb, [ast.Comparison("=", term, term)], faults)
    faults.raise_any()
    return term


def free_variables(kb: KnowledgeBase, text: str) -> list[str]:
    """Of a formula as it is written. The name of a query has none."""
    if _query_named(kb, text):
        return []
    if goal := prolog_goal(kb, text):
        return ast.free_variables(goal)
    return Resolver(kb, Faults()).free_variables(parse_formula(text))


def prolog_goal(kb: KnowledgeBase, text: str) -> ast.Formula | None:
    """Of a `.pl` file, a literal may be asked in its own notation."""
    return parse_goal(text, kb.symbols) if kb.layers and is_prolog(kb.layers[0].root) else None


def _query_named(kb: KnowledgeBase, text: str) -> ast.Statement | None:
    """A symbol hides a query of its name."""
    queries = () if (name := text.strip()) in kb.symbols else kb.queries
    return next((query for query in queries if query.name == name), None)
