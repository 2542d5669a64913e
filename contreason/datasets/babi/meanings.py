"""The right side of a pattern: the facts that a sentence states, or the atom that is asked."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from contreason.diagnostics import Faults, InputError, Span, listing
from contreason.knowledge.base import Domain, KnowledgeBase, Symbol
from contreason.knowledge.loading.formulas.resolver import Resolver
from contreason.knowledge.loading.programs.conditions import is_open
from contreason.knowledge.shapes import literals
from contreason.language import syntax as ast
from contreason.language.parsing.parser import parse

NOW, NTH, UNKNOWN = "now", "nth", "_"
"""The count of sentences so far, an answer's place in a list, and what `?` is parsed as."""


class Meaning(NamedTuple):
    """Each slot that the `statements` use is a variable in them, over one of the `domains`."""

    statements: tuple[ast.Statement, ...]
    domains: dict[str, Domain]


def is_recorded(symbol: Symbol) -> bool:
    """Whether it is false unless it is stated or derived. Other predicates are revised."""
    return symbol.fixed or symbol.is_defined


def parse_meaning(line: Span, start: int, end: int, *, is_question: bool) -> list[ast.Statement]:
    """The statements in this part of the line, with `;` between them."""
    text, statements = line.text[:end], list[ast.Statement]()
    if found := re.compile(r"(?<!\w)_(?!\w)").search(text, start):
        hint = "write ? for what is asked; to leave an argument out, define a predicate without it"
        raise InputError("a pattern cannot have '_'", _within(line, found), hint)
    if extra := list(re.compile(r"\?").finditer(text, start))[is_question:]:
        hint = "a question's wording ends in '?', and it asks for one argument at most"
        raise InputError("nothing can be asked here", _within(line, extra[0]), hint)
    for part in re.compile(r"[^;\s][^;]*").finditer(text.replace("?", UNKNOWN), start):
        faults = Faults()
        with _placed(line):
            items = parse(" " * part.start() + part[0], line.file, faults)
            faults.raise_any()
        match items:
            case [ast.Statement("fact" | "rule") as statement]:
                statements.append(replace(statement, kind="fact", span=_within(line, part)))
            case _:
                hint = "declarations, definitions and defaults belong in the .fol file"
                raise InputError("expected a formula", _within(line, part), hint)
    if not statements:
        hint = "for a sentence that states nothing, write: => true"
        raise InputError("expected a formula after '=>'", line._replace(column=start - 1), hint)
    last = statements[-1]
    is_atom = isinstance(last.formula, ast.Atom) and last.probability is None
    if is_question and (statements[1:] or not is_atom):
        hint = "define a predicate for it in the .fol file"
        raise InputError("a question is one atom, such as at(p, ?)", last.span, hint)
    return statements


def resolved(
    kb: KnowledgeBase, written: list[ast.Statement], slots: Collection[str], *, is_question: bool
) -> Meaning:
    """A slot has the domain of the first argument that it fills."""
    variables = {*slots, NOW, *((NTH, UNKNOWN) if is_question else ())}
    faults, domains, line = Faults(), dict[str, Domain](), written[0].span
    resolver = Resolver(kb, faults)
    assert line is not None
    with _placed(line):
        for node in (node for statement in written for node in ast.walk(statement.formula)):
            if isinstance(node, ast.Atom | ast.Apply) and node.symbol in kb.symbols:
                _add_domains(resolver, node, variables, domains)
        statements = [replace(s, formula=resolver.formula(s.formula, domains)) for s in written]
        faults.raise_any()
    for name in domains.keys() & {NOW, NTH}:
        sort = domains[name].sort
        if not (is_open(kb, sort) or resolver.is_numbered(sort)):
            message = f"'{name}' is a number, but '{sort}' is not a domain of numbers"
            raise InputError(message, line, f"declare it as: domain {sort} = {{0}}")
    if is_question and NTH in domains and UNKNOWN not in domains:
        raise InputError(f"'{NTH}' puts the answers in order, so it needs a '?' beside it", line)
    for statement in () if is_question else statements:
        _require_plain_record(kb, statement)
    return Meaning(tuple(statements), domains)


def _add_domains(
    resolver: Resolver, use: ast.Atom | ast.Apply, variables: set[str], domains: dict[str, Domain]
) -> None:
    kb = resolver.kb
    resolver.require_arity(use, symbol := kb.symbols[use.symbol])
    if symbol.kind != "predicate" or symbol.is_real:
        message = f"'{symbol.name}' is no predicate of individuals, so a story cannot use it"
        raise InputError(message, use.span)
    for term, name in zip(use.arguments, symbol.domains, strict=True):
        if isinstance(term, ast.Name) and term.text in variables:
            domains.setdefault(term.text, kb.domains[name])


def _require_plain_record(kb: KnowledgeBase, fact: ast.Statement) -> None:
    atoms = (node for node in ast.walk(fact.formula) if isinstance(node, ast.Atom))
    revised = {atom.symbol: not is_recorded(kb.symbols[atom.symbol]) for atom in atoms}
    is_plain = fact.probability is None and literals(fact.formula) and not any(revised.values())
    if not all(revised.values()) and not is_plain:
        names = listing(f"'{name}'" for name in revised if not revised[name])
        message = f"a sentence can only state or deny what is fixed or defined, such as {names}"
        hint = "give it a fact of its own, after a ';', with no probability"
        raise InputError(message, fact.span, hint)


def _within(line: Span, found: re.Match[str]) -> Span:
    return line._replace(column=found.start() + 1, length=len(found[0].rstrip()))


@contextmanager
def _placed(line: Span) -> Iterator[None]:
    """A formula is parsed by itself, in its own columns, so its faults lack only their line."""
    try:
        yield
    except InputError as error:
        spans = ((fault, fault.span or line) for fault in error.diagnostics)
        placed = [replace(f, span=s._replace(line=line.line, text=line.text)) for f, s in spans]
        raise InputError(placed) from None
