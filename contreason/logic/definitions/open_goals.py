"""A query or evidence of a `.pl` file stands for each of its instances that may be derived."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from contreason.diagnostics import InputError
from contreason.knowledge.crisp import Crisp
from contreason.knowledge.definitions.ground import Answer
from contreason.knowledge.definitions.values import Free
from contreason.knowledge.shapes import shape_of
from contreason.language import syntax as ast
from contreason.language.prolog.names import printed


def instances_of(crisp: Crisp, statement: ast.Statement) -> Iterator[ast.Statement]:
    """Each is named as ProbLog prints it. Any other statement is its own only instance."""
    if not statement.is_prolog:
        yield statement
        return
    shape = shape_of(statement.formula)
    cases = [shape.conclusion]
    if isinstance(guard := shape.antecedent, ast.Atom):
        cases = [_bound(crisp, cases[0], guard, answer) for answer in crisp.answers(guard, {})]
    for case in cases:
        for literal, formula in _instances(crisp, case, statement):
            yield replace(statement, name=_name(literal), formula=formula, is_prolog=False)


def _instances(
    crisp: Crisp, literal: ast.Formula, statement: ast.Statement
) -> Iterator[tuple[ast.Formula, ast.Formula]]:
    """Each with what it means. One that keeps a variable holds for everyone, or for no one."""
    if not ast.free_variables(literal):
        yield literal, literal
        return
    atom = literal.operand if isinstance(literal, ast.Not) else literal
    assert isinstance(atom, ast.Atom)
    if not (answers := crisp.answers(atom, {})):
        yield literal, ast.Truth(literal is not atom)
    for answer in answers:
        instance = _bound(crisp, literal, atom, answer)
        if (unbound := ast.free_variables(instance)) and not answer.sure:
            message = (
                f"the variable '{unbound[0]}' is unbound in an answer to this {statement.kind}"
            )
            raise InputError(message, statement.span, "ask about named individuals")
        yield instance, ast.Truth(literal is atom) if unbound else instance


def _bound(crisp: Crisp, literal: ast.Formula, atom: ast.Atom, answer: Answer) -> ast.Formula:
    """With the values that an answer gives to the atom's variables."""
    terms: dict[str, ast.Term] = {}
    unbound: dict[Free, ast.Term] = {}
    sorts, lookup = crisp.kb.argument_sorts(atom.symbol), crisp.tabling.lookup
    for term, value, sort in zip(atom.arguments, answer.values, sorts, strict=True):
        if isinstance(term, ast.Variable) and type(value) is Free:
            terms[term.name] = unbound.setdefault(value, term)
        elif isinstance(term, ast.Variable):
            terms[term.name] = lookup.term(value, sort.name)
    return ast.substitute(literal, terms)


def _name(literal: ast.Formula) -> str:
    """ProbLog numbers the variables that it prints, and starts after their count."""
    names = ast.free_variables(literal)
    numbered = {name: ast.Variable(f"X{n}") for n, name in enumerate(names, len(names) + 1)}
    return printed(ast.substitute(literal, numbered) if names else literal)
