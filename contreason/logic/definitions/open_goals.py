"""A query or evidence of a `.pl` file stands for each of its instances that may be derived."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from contreason.diagnostics import InputError
from contreason.knowledge.crisp import Crisp
from contreason.knowledge.definitions.values import Free
from contreason.knowledge.shapes import shape_of
from contreason.language import syntax as ast


def instances_of(crisp: Crisp, statement: ast.Statement) -> Iterator[ast.Statement]:
    """Each is named as ProbLog prints it. Any other statement is its own only instance."""
    if not statement.is_prolog:
        yield statement
        return
    shape = shape_of(statement.formula)
    cases = [shape.conclusion]
    if isinstance(guard := shape.antecedent, ast.Atom):
        cases = [ast.substitute(cases[0], terms) for terms in _bindings(crisp, guard)]
    for case in cases:
        atom = case.operand if isinstance(case, ast.Not) else case
        assert isinstance(atom, ast.Atom)
        for terms in _bindings(crisp, atom) if ast.free_variables(atom) else [{}]:
            ground = ast.substitute(case, terms)
            for name in ast.free_variables(ground):
                message = f"the variable '{name}' is unbound in an answer to this {statement.kind}"
                raise InputError(message, statement.span, "ask about named individuals")
            yield replace(statement, name=printed(ground), formula=ground, is_prolog=False)


def _bindings(crisp: Crisp, atom: ast.Atom) -> Iterator[dict[str, ast.Term]]:
    sorts = crisp.kb.argument_sorts(atom.symbol)
    for answer in crisp.answers(atom, {}):
        yield {
            term.name: crisp.tabling.lookup.term(value, sort.name)
            for term, value, sort in zip(atom.arguments, answer.values, sorts, strict=True)
            if isinstance(term, ast.Variable) and type(value) is not Free
        }


def printed(literal: ast.Formula) -> str:
    if isinstance(literal, ast.Not):
        return "\\+" + printed(literal.operand)
    assert isinstance(literal, ast.Atom)
    terms = (t.name if isinstance(t, ast.Constant) else str(t.value) for t in literal.arguments)  # type: ignore[union-attr]
    name = literal.symbol.removesuffix(f"/{len(literal.arguments)}")
    return name + (f"({','.join(terms)})" if literal.arguments else "")
