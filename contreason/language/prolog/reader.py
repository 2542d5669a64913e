"""A `.pl` file as definitions, queries and evidence. A bad clause does not hide the next one."""

from __future__ import annotations

from collections.abc import Container, Iterator
from dataclasses import replace

from contreason.diagnostics import Faults, InputError, Span
from contreason.language import syntax as ast
from contreason.language.declarations import Include, Item
from contreason.language.definitions import Head, chances_of
from contreason.language.prolog import subset
from contreason.language.prolog.facts import MOST_UNLISTED, GroundFacts, listing
from contreason.language.prolog.goals import Goals, negated, signature
from contreason.language.prolog.linking import AGAINST, UnknownFails
from contreason.language.prolog.names import name_of, printed
from contreason.language.prolog.subset import outside
from contreason.language.prolog.terms import Clause, Source, Term

_ASKS = (("query", 1), ("evidence", 1), ("evidence", 2))
_SPECIAL = {*subset.BUILT_IN, *_ASKS, ("forall", 2)}
_NO_EFFECT = ("discontiguous", "table", "nocache")


def is_prolog(file: str) -> bool:
    return file.lower().endswith(".pl")


def parse_prolog(text: str, file: str, faults: Faults) -> list[Item | UnknownFails]:
    """The statements of a file that can be read, for `linked`. Errors go to `faults`."""
    source, position, facts = Source(text, file), 0, GroundFacts(text)
    placed: list[tuple[int, Item | UnknownFails]] = []
    libraries: set[str] = set()

    def read(start: int) -> int:
        clause = Clause(source, start)
        with faults:
            if term := clause.term():
                placed.extend((start, item) for item in _items(term, libraries))
        return clause.end

    while position < len(text) and not faults.are_enough:
        position = facts.take(position, _SPECIAL) or read(position)
    for stated in facts.found.values():
        if len(stated) > MOST_UNLISTED:
            first = next(_items(Clause(source, stated[0].start).term(), libraries))  # type: ignore[arg-type]
            placed.append((stated[0].start, listing(first, stated, source)))  # type: ignore[arg-type]
        else:
            for fact in stated:
                read(fact.start)
    return [item for _, item in sorted(placed, key=lambda pair: pair[0])]


def parse_goal(text: str, symbols: Container[str]) -> ast.Formula | None:
    """A literal about one of the `symbols`, or `None` for any other text."""
    source = Source(text.strip().removesuffix(".") + " .", "formula")
    try:
        term = (clause := Clause(source, 0)).term()
        if term is None or clause.end < len(source.text):
            return None
        atom = Goals(term).atom(negated(term) or term)
    except InputError:
        return None
    names = (f"{atom.symbol}/{len(atom.arguments)}", atom.symbol)
    if not (symbol := next((name for name in names if name in symbols), None)):
        return None
    atom = replace(atom, symbol=symbol)
    return ast.Not(atom) if negated(term) else atom


def _items(clause: Term, libraries: set[str]) -> Iterator[Item | UnknownFails]:
    if clause.is_a(":-", 1):
        (goal,) = clause.arguments
        for directive in _parts(goal, ","):
            yield from _directive(directive, libraries)
        return
    if clause.is_a("?-", 1):
        raise outside("a goal after '?-'", clause.span, "write query(...).")
    goals, is_rule = Goals(clause, libraries), clause.is_a(":-", 2) or clause.is_a("<-", 2)
    head = clause.arguments[0] if is_rule else clause
    if head.kind == "compound" and signature(head) in _ASKS:
        yield from _asked(head, goals, goals.formula(clause.arguments[1]) if is_rule else None)
        return
    heads = [_head(one, goals) for one in _parts(head, ";")]
    body = goals.formula(clause.arguments[1]) if is_rule else ast.Truth(True)
    first = heads[0][0] or heads[0][1]
    yield _definition(heads, body, first.span or clause.span)


def _parts(term: Term, separator: str) -> list[Term]:
    parts = term.arguments if term.is_a(separator) else ()
    return [one for part in parts for one in _parts(part, separator)] or [term]


def _head(term: Term, goals: Goals) -> Head:
    chance = goals.chance(term.arguments[0]) if term.is_a("::", 2) else None
    literal = term if chance is None else term.arguments[1]
    positive = negated(literal) or literal
    atom, (name, arity) = goals.atom(positive), signature(positive)
    if (name, arity) in _ASKS:
        raise InputError(f"{name}/{arity} takes no chance and no negation", positive.span)
    if (name, arity) in subset.BUILT_IN or (name, arity) == ("forall", 2):
        message = f"{name}/{arity} is built in, so it cannot be defined"
        raise InputError(message, positive.span, "give the predicate another name")
    return chance, atom if positive is literal else replace(atom, symbol=atom.symbol + AGAINST)


def _definition(heads: list[Head], body: ast.Formula, span: Span) -> ast.Definition:
    return ast.definition(
        [atom for _, atom in heads],
        body,
        name=f"define_{span.line}",
        unnamed=True,
        is_prolog=True,
        chances=chances_of(heads),
        span=span,
    )


def _asked(head: Term, goals: Goals, body: ast.Formula | None) -> Iterator[ast.Statement]:
    """A query or evidence. A body becomes a predicate of its own, which lists the cases."""
    (kind, _), (goal, *truth) = signature(head), head.arguments
    is_true = True
    while operand := negated(goal):
        goal, is_true = operand, not is_true
    if goal.is_a(",") or goal.is_a(";") or signature(goal) in subset.BUILT_IN:
        what = "several goals" if goal.text in (",", ";") else "a built-in"
        hint = f"define an atom that has it as its body, and give that to {kind}"
        raise outside(f"{kind}(...) of {what}", goal.span, hint)
    atom = goals.formula(goal) if goal.kind == "variable" else goals.atom(goal)
    assert isinstance(atom, ast.Atom)
    cases = {True: body}
    if truth and truth[0].kind == "variable" and body:
        value = goals.argument(truth[0])
        tests = {v: ast.Comparison("==", value, ast.Value(str(v).lower())) for v in (True, False)}
        if isinstance(value, ast.Variable):
            cases = {v: ast.Connective("and", (body, test)) for v, test in tests.items()}
    elif truth and truth[0].text in ("true", "false", "none") and not truth[0].arguments:
        cases = {} if truth[0].text == "none" else {truth[0].text == "true": body}
    elif truth:
        raise InputError("evidence is true or false", truth[0].span)
    for holds, condition in cases.items():
        formula: ast.Formula = atom if holds == is_true else ast.Not(atom, span=atom.span)
        if condition:
            variables = tuple(map(ast.Variable, ast.free_variables(atom)))
            guard = ast.Atom(f"{kind}#{printed(formula)}", variables, span=head.span)
            yield _definition([(None, guard)], condition, head.span)
            formula = ast.Connective("->", (guard, formula))
        name = f"{kind}_{head.span.line}"
        yield ast.Statement(kind, name, formula, unnamed=True, is_prolog=True, span=head.span)


def _directive(goal: Term, libraries: set[str]) -> Iterator[Include | UnknownFails]:
    first = goal.arguments[0] if goal.arguments else goal
    is_loading = goal.is_a("consult", 1) or goal.is_a("use_module", 1)
    if is_loading and first.kind in ("compound", "string") and not first.arguments:
        path = first.text.strip("'\"")
        yield Include(path if is_prolog(path) else f"{path}.pl", span=first.span)
    elif goal.is_a("unknown", 1) and first.text in ("fail", "error"):
        yield from [UnknownFails()] if first.text == "fail" else []
    elif goal.is_a("use_module") and first.is_a("library", 1):
        # Without a list, nothing in the first two can be called.
        if (library := first.arguments[0].text) not in ("lists", "apply", "cut"):
            raise outside(f"the library '{library}'", first.span)
        libraries.add(library)
    elif goal.is_a("dynamic"):
        for named in (n for part in goal.arguments for n in _parts(part, ",")):
            if not named.is_a("/", 2) or not named.arguments[1].text.isdecimal():
                raise InputError("expected a name and an arity, as in p/1", named.span)
            name, arity = named.arguments
            yield UnknownFails((name_of(name.text), int(arity.text)))
    elif not any(map(goal.is_a, _NO_EFFECT)) and signature(goal) not in subset.PRINTING:
        raise outside("the directive {}/{}".format(*signature(goal)), goal.span)
