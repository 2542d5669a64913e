"""Definitions read as ordinary formulas, where they can be: as implications and abbreviations."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from contreason.diagnostics import Faults, InputError
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.definitions.recursion import components
from contreason.knowledge.definitions.unfolding import unfolded
from contreason.knowledge.loading.formulas.resolver import Resolver
from contreason.language import syntax as ast

_MOST_NODES, _MOST_DEEP = 2000, 20


def implications_of(kb: KnowledgeBase) -> tuple[ast.Statement, ...]:
    """By these, a default about a defined class is more general than one about its members."""
    rules = ((definition, _as_rule(kb, definition)) for definition in kb.definitions)
    return tuple(
        ast.Statement("rule", d.name, unfolded(rule, kb.abbreviations), span=d.span)
        for d, rule in rules
        if isinstance(rule, ast.Quantified) or (rule and not d.heads[0].arguments)
    )


def abbreviations_of(kb: KnowledgeBase) -> dict[str, ast.Unfolded]:
    """The predicates with no fact, no chance, no recursion and no variable outside their heads."""
    program, found, depths = kb.program, dict[str, ast.Unfolded](), dict[str, int]()
    by_head: dict[str, list[ast.Definition]] = {}
    for definition in kb.definitions:
        for head in definition.heads:
            by_head.setdefault(head.symbol, []).append(definition)
    for name, *others in components(by_head, program.uses):
        if name not in by_head or others or name in program.uses(name) or program.facts.get(name):
            continue
        if not (general := _abbreviation(kb, name, by_head[name])):
            continue
        inner = [n.symbol for n in ast.walk(general) if isinstance(n, ast.Atom)]
        depths[name] = 1 + max((depths[symbol] for symbol in inner if symbol in found), default=0)
        whole = replace(general, operands=tuple(unfolded(body, found) for body in general.operands))
        nodes = list(islice(ast.walk(whole), _MOST_NODES))
        if len(nodes) < _MOST_NODES and depths[name] < _MOST_DEEP and _is_exact(kb, nodes):
            found[name] = whole
    return found


def _abbreviation(
    kb: KnowledgeBase, name: str, definitions: Sequence[ast.Definition]
) -> ast.Unfolded | None:
    places = tuple(ast.Variable(f"#place {n}") for n in range(len(kb.symbols[name].domains)))
    bodies = []
    for definition in definitions:
        rule, bindings = _as_rule(kb, definition), dict[str, str]()
        if isinstance(rule, ast.Quantified):
            bindings, rule = {b.name: kb.domain_of(b).name for b in rule.bindings}, rule.body
        match rule:
            case ast.Connective("->", (body, ast.Atom(_, terms))):
                names = [term.name for term in terms if isinstance(term, ast.Variable)]
            case _:
                return None
        if sorted(names) != sorted(bindings) or len(names) < len(terms):
            return None
        narrowed = (n for n in names if not kb.domains[bindings[n]].is_root)
        within = ast.conjunction(
            *(ast.Member(ast.Variable(n), bindings[n]) for n in narrowed), body
        )
        bodies.append(ast.substitute(within, dict(zip(names, places, strict=True))))
    return ast.Unfolded("or", tuple(bodies), name, places)


def _is_exact(kb: KnowledgeBase, nodes: list[ast.Tree]) -> bool:
    """A rule's circuit takes a quantifier's cases, and other defined atoms, for independent."""
    return not any(
        (isinstance(node, ast.Binder) and not kb.is_crisp(node))
        or (isinstance(node, ast.Atom) and kb.symbols[node.symbol].is_derived)
        for node in nodes
    )


def _as_rule(kb: KnowledgeBase, definition: ast.Definition) -> ast.Formula | None:
    """`None` if it has a chance or no body, or says what no rule can."""
    terms = (node for node in ast.walk(definition.formula) if isinstance(node, ast.Variable))
    is_fact = definition.body == ast.Truth(True)
    if not (is_fact or definition.chances or definition.is_prolog or any(terms)):
        with suppress(InputError):
            rule = Resolver(kb, faults := Faults()).closed(definition.formula)
            return None if faults.found else rule
    return None
