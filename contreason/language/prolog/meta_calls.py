"""Clauses for the goals that choose their predicate or their clause: `call(P)` and `cut(...)`."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from contreason.diagnostics import InputError, Span
from contreason.language import syntax as ast
from contreason.language.prolog import subset
from contreason.language.prolog.goals import CUT, Goals
from contreason.language.prolog.names import spelling_of
from contreason.language.prolog.terms import Term

MAX_INDICES = 100
"""Each clause under a cut excludes all the earlier ones."""

Rule = tuple[ast.Atom, ast.Formula]


def call_rules(
    head: ast.Atom, constants: Iterable[str], known: Collection[tuple[str, int]], *, fails: bool
) -> Iterator[Rule]:
    """One for each constant that names a predicate, and one that reports any other value."""
    (name, *arguments), span = head.arguments, head.span
    assert span is not None
    yield head, _error([_test("var", name)], span, "the variable that is called here is unbound")
    is_known, others = ast.Atom(f"{head.symbol}#names {len(arguments)}", (name,), span=span), []
    for constant in constants:
        body: ast.Formula
        if (constant, len(arguments)) in known:
            body = ast.Atom(constant, tuple(arguments), span=span)
        elif (constant.strip("'"), len(arguments)) in subset.BUILT_IN:
            body = _built_in(constant, arguments, span)
        else:
            continue
        yield replace(head, arguments=(ast.Value(constant), *arguments)), body
        if not fails:
            yield replace(is_known, arguments=(ast.Value(constant),)), ast.Truth(True)
            others = [ast.Not(is_known, span=span)]
    if not fails:
        yield head, _error(others, span, "no clause defines ", name, f"/{len(arguments)}")


def cut_rules(head: ast.Atom, definitions: Iterable[ast.Definition]) -> Iterator[Rule]:
    """The clauses with an index apply where none with a lower index does."""
    index, name = head.arguments[0], head.symbol.removesuffix(CUT)
    indices: set[int] = set()
    for definition in definitions:
        for atom in definition.heads:
            if (atom.symbol, len(atom.arguments)) != (name, len(head.arguments)):
                continue
            written = [row[0] for row in definition.rows] or [
                getattr(atom.arguments[0], "value", "")
            ]
            if not all(str(one).isdecimal() for one in written):
                raise InputError("a clause for cut starts with its index: 1, 2, ...", atom.span)
            indices.update(map(int, written))
    if not indices:
        raise InputError(f"no clause defines {name}/{len(head.arguments)}", head.span)
    if len(indices) > MAX_INDICES:
        raise InputError(f"cut chooses among at most {MAX_INDICES} indices", head.span)
    earlier: list[ast.Formula] = []
    for number in sorted(indices):
        goal = ast.Atom(name, head.arguments, span=head.span)
        case = ast.conjunction(ast.Comparison("=", index, ast.Value(number)), goal)
        yield head, ast.conjunction(*earlier, case)
        earlier.append(ast.Not(case, span=head.span))


def _built_in(name: str, arguments: list[ast.Term], span: Span) -> ast.Formula:
    """One that is refused is an error only if it is called."""
    variables = (Term("variable", variable.name, span) for variable in arguments)  # type: ignore[union-attr]
    goal = Term("compound", spelling_of(name), span, tuple(variables))
    try:
        formula = Goals(goal).formula(goal)
        if not any(isinstance(node, ast.Atom) for node in ast.walk(formula)):
            return formula
    except InputError:
        pass
    return _error([], span, f"calling {name}/{len(arguments)} by a variable {subset.OUTSIDE}")


def _test(name: str, first: ast.Term, *others: ast.Term, span: Span | None = None) -> ast.Formula:
    return ast.Comparison(name, first, ast.Vector(others), span=span)


def _error(conditions: Iterable[ast.Formula], span: Span, *parts: str | ast.Term) -> ast.Formula:
    terms = (ast.Value(part) if isinstance(part, str) else part for part in parts)
    return ast.conjunction(*conditions, _test("error", *terms, span=span))
