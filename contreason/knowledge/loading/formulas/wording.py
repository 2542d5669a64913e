"""Warnings for statements that parse, but may not mean what their writer thinks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from contreason.diagnostics import Diagnostic, warning
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.loading.inference import looks_like_variable
from contreason.language import syntax as ast


def doubtful_wording(kb: KnowledgeBase, written: Sequence[ast.Statement]) -> Iterator[Diagnostic]:
    """`written` are statements as parsed, before their names are resolved."""
    implicit = kb.sorts.get(ast.IMPLICIT_DOMAIN)
    doubtful = set(filter(looks_like_variable, implicit.individuals if implicit else ()))
    if implicit:
        yield from _foreign_variables(implicit.rows_named.keys() - doubtful, written)
    chances: dict[ast.Formula, ast.Statement] = {}
    for statement in written:
        if _is_problogs_evidence(statement):
            hint = (
                "write 'evidence FORMULA', or end the file's name in .pl to have it read as ProbLog"
            )
            yield warning("this states a predicate named 'evidence'", statement.span, hint)
        if statement.probability is not None and (first := chances.get(statement.formula)):
            message = f"this formula already has a probability at {first.span}"
            yield warning(message, statement.span, "keep one: as independent facts, they multiply")
        elif statement.probability is not None:
            chances[statement.formula] = statement
        for node in ast.walk(statement.formula):
            if isinstance(node, ast.Quantified) and node.reaches_past_brackets:
                yield warning(
                    f"this '{node.quantifier}' reaches past its brackets, to the formula's end",
                    node.span,
                    "to stop it there, bracket the quantifier too: (forall x: p(x)) -> q",
                )
            elif name := _stated_of(statement, node) & doubtful:
                message = f"in a fact, '{name.pop()}' is one individual; elsewhere it is a variable"
                hint = "write 'rule' for a general statement, or give the individual a longer name"
                yield warning(message, node.span, hint)


def _stated_of(statement: ast.Statement, node: ast.Tree) -> set[str]:
    if isinstance(node, ast.Value) and statement.kind == "define":
        return {str(node.value)}
    return {node.text} if isinstance(node, ast.Name) and statement.kind == "fact" else set()


def _is_problogs_evidence(statement: ast.Statement) -> bool:
    match statement.formula:
        case ast.Atom("evidence", (_, ast.Name("true" | "false") | ast.Value("true" | "false"))):
            return True
    return False


def _foreign_variables(
    inferred: Collection[str], written: Sequence[ast.Statement]
) -> Iterator[Diagnostic]:
    """Prolog's `_` and `Bird`, and Markov logic's `p1`, would be taken for individuals here."""
    uses = [
        [n for n in ast.walk(statement.formula) if isinstance(n, ast.Name) and n.text in inferred]
        for statement in written
    ]
    is_rule = [statement.kind != "fact" and _has_arrow(statement) for statement in written]
    elsewhere = {
        n.text for names, rule in zip(uses, is_rule, strict=True) if not rule for n in names
    }
    for names in uses:
        counts = Counter(name.text for name in names)
        for text, name in {name.text: name for name in reversed(names)}.items():
            is_link = counts[text] > 1 and text not in elsewhere
            if text == "_" or (is_link and not (text.islower() and len(text) > 2)):
                hint = f"for a variable, write 'forall {text.strip('_') or 'x'}: ...'"
                yield warning(f"'{text}' is taken for one individual", name.span, hint)
            elif text[:1] == text[-1:] == "'":
                message = f"the apostrophes of {text} are part of its name"
                yield warning(message, name.span, "quote a name with double quotes")


def _has_arrow(statement: ast.Statement) -> bool:
    if isinstance(statement, ast.Definition):
        return statement.body != ast.Truth(True)
    nodes = ast.walk(statement.formula)
    return any(isinstance(n, ast.Connective) and n.operator in ("->", "<->") for n in nodes)
