"""A query or evidence of a `.pl` file stands for each of its instances that may be derived."""

from __future__ import annotations

from collections.abc import Iterator

from contreason.diagnostics import InputError
from contreason.knowledge.crisp import Crisp
from contreason.knowledge.definitions.ground import Answer
from contreason.knowledge.definitions.values import Free
from contreason.knowledge.shapes import literals, shape_of
from contreason.language import syntax as ast
from contreason.language.printer import show
from contreason.language.prolog.names import printed
from contreason.logic.definitions.listing import possible


def instances_of(crisp: Crisp, statement: ast.Statement) -> Iterator[ast.Statement]:
    """Each is named as ProbLog prints it. Any other statement is its own only instance."""
    if not statement.is_prolog:
        yield statement
        return
    shape = shape_of(statement.formula)
    ((atom, sign),) = literals(shape.conclusion) or []
    goals = [atom]
    if isinstance(guard := shape.antecedent, ast.Atom):
        cases = (zip(guard.arguments, terms, strict=True) for _, terms in _answers(crisp, guard))
        goals = [ast.substitute(atom, {old.name: new for old, new in case}) for case in cases]  # type: ignore[union-attr]
    for goal in goals:
        for name, formula in _instances(crisp, goal, statement):
            if sign and statement.kind == "evidence" and formula == ast.Truth(False):
                message = f"this evidence is impossible: nothing derives {show(goal)}"
                raise InputError(message, statement.span)
            if not sign:
                name, formula = f"\\+{name}", ast.Not(formula)
            yield ast.Statement(statement.kind, name, formula, unnamed=True, span=statement.span)


def for_everyone(crisp: Crisp, formula: ast.Formula) -> ast.Formula:
    """A literal for all individuals, from one open call, so that no clause meets a stranger."""
    ((atom, sign),) = literals(shape_of(formula).conclusion) or []
    names = ast.free_variables(atom)
    answers = list(_answers(crisp, atom)) if names else []
    if not names or any(Free in map(type, answer.values) for answer, _ in answers):
        return formula
    found = [ast.AnswerAtom(atom.symbol, t, atom.arguments, answer.sure) for answer, t in answers]
    if not sign:
        return ast.conjunction(*map(ast.Not, found))
    everyone = set(crisp.tabling.lookup.members(ast.IMPLICIT_DOMAIN))
    places = [n for n, term in enumerate(atom.arguments) if isinstance(term, ast.Variable)]
    covered = sum(everyone.issuperset(a.values[n] for n in places) for a, _ in answers)
    is_complete = covered == len(everyone) ** len(names)
    # Those that are found stay in the formula, so that an explanation shows their derivations.
    return ast.Connective("and", (*found, ast.Truth(is_complete))) if found else ast.Truth(False)


def _instances(
    crisp: Crisp, goal: ast.Atom, statement: ast.Statement
) -> Iterator[tuple[str, ast.Formula]]:
    """One that keeps a variable holds for everyone, or for no one."""
    if not ast.free_variables(goal):
        yield printed(goal), goal
        return
    if not (answers := list(_answers(crisp, goal))):
        yield _with_numbered_variables(goal), ast.Truth(False)
    for answer, terms in answers:
        instance = ast.AnswerAtom(goal.symbol, terms, goal.arguments, answer.sure)
        if Free not in map(type, answer.values):
            yield printed(instance), instance
        elif answer.sure:
            yield _with_numbered_variables(instance), ast.Truth(True)
        else:
            message = f"an answer to this {statement.kind} has an unbound variable"
            hint = "ask about named individuals"
            raise InputError(f"{message}: {show(instance)}", statement.span, hint)


def _answers(crisp: Crisp, atom: ast.Atom) -> Iterator[tuple[Answer, tuple[ast.Term, ...]]]:
    """Each with the arguments that it gives to the atom."""
    sorts, lookup = crisp.kb.argument_sorts(atom.symbol), crisp.tabling.lookup
    for answer in possible(crisp.answers(atom, {})):
        unbound: dict[Free, ast.Term] = {}
        terms = (
            unbound.setdefault(value, term)
            if type(value) is Free
            else lookup.term(value, sort.name)
            if isinstance(term, ast.Variable)
            else term
            for term, value, sort in zip(atom.arguments, answer.values, sorts, strict=True)
        )
        yield answer, tuple(terms)


def _with_numbered_variables(atom: ast.Atom) -> str:
    """ProbLog numbers the variables that it prints, and starts after their count."""
    names = ast.free_variables(atom)
    numbered = {name: ast.Variable(f"X{n}") for n, name in enumerate(names, len(names) + 1)}
    return printed(ast.substitute(atom, numbered))
