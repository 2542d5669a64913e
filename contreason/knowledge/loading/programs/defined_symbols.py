"""The predicates that definitions introduce: their domains, and which of them the data settles."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from contreason.diagnostics import Faults, InputError
from contreason.knowledge.base import Domain, KnowledgeBase
from contreason.knowledge.definitions.recursion import components
from contreason.knowledge.loading.inference import (
    argument_sorts,
    constants_in,
    infer_predicates,
    looks_like_variable,
)
from contreason.knowledge.loading.programs.conditions import MAX_CASES, values_of
from contreason.knowledge.sorts import Sort
from contreason.language import syntax as ast

_MOST_ENTITIES = 6


def with_defined_symbols(
    kb: KnowledgeBase,
    written: Sequence[ast.Statement],
    live: Sequence[ast.Definition],
    failed: Collection[str],
    faults: Faults,
) -> KnowledgeBase:
    """`written` are all statements as parsed, and `live` the definitions that still count."""
    heads: dict[str, ast.Atom] = {}
    for definition in (s for s in written if isinstance(s, ast.Definition)):
        for head in definition.heads:
            heads.setdefault(head.symbol, head)
    if undeclared := heads.keys() - kb.symbols.keys() - set(failed):
        kb = _with_inferred(kb, written, undeclared, faults)
    symbols, uncertain = dict(kb.symbols), _uncertain(kb, heads, live)
    for name in (heads.keys() & kb.domains.keys()) - symbols.keys():
        hint = "give the predicate another name"
        faults.add(f"'{name}' is a domain, so it cannot be defined", heads[name].span, hint)
    for name in filter(symbols.__contains__, heads):
        symbol = symbols[name]
        if symbol.kind != "predicate" or symbol.is_real:
            message = f"'{name}' is no predicate of individuals, so it cannot be defined"
            faults.add(
                message, heads[name].span, "define a predicate, with the value as an argument"
            )
        elif symbol.true_for or symbol.from_table or symbol.in_graph:
            message = f"'{name}' is read from a table, so it cannot be defined too"
            faults.add(
                message, heads[name].span, f"define another: define {name}2(..) if {name}(..)"
            )
        else:
            true_for = None if name in uncertain else frozenset[tuple[int, ...]]()
            symbols[name] = replace(symbol, is_defined=True, closed=False, true_for=true_for)
    return replace(kb, symbols=symbols)


def refuse_recursion_over_graphs(kb: KnowledgeBase) -> None:
    """Every unlisted triple may hold, so each pair of entities would be a step of each path."""
    program = kb.program
    for group in components(program.clauses, program.uses) if kb.graphs else ():
        is_recursive = bool(group[1:]) or group[0] in program.uses(group[0])
        for name in program.behind(group if is_recursive else ()):
            if kb.symbols[name].in_graph and len(kb.argument_sorts(name)[0]) > _MOST_ENTITIES:
                head = kb.symbols[group[0].partition("#")[0]]
                message = f"'{head.name}' is recursive, so it can read the learned relation "
                message += f"'{name}' only in a graph of up to {_MOST_ENTITIES} entities"
                hint = f'read the known triples, as in "{name} is listed"(X, Y); or write rules'
                raise InputError(message, head.span, hint)


def _with_inferred(
    kb: KnowledgeBase, written: Sequence[ast.Statement], names: Collection[str], faults: Faults
) -> KnowledgeBase:
    """An argument that holds numbers or a concept's values, and no individual, is in no domain."""
    sorts, domains = dict(kb.sorts), dict(kb.domains)
    found = argument_sorts(written, kb, {})
    values = {
        (number, name): ast.IMPLICIT_DOMAIN
        for number, statement in enumerate(written)
        if isinstance(statement, ast.Definition)
        for name in _used_as_values(statement.formula)
    }
    found = argument_sorts(written, kb, values | found)
    places = [
        (statement, node.arguments[place])
        for statement in written
        for node in ast.walk(statement.formula)
        if isinstance(node, ast.Atom) and node.symbol in names
        for place in range(len(node.arguments))
        if found.get((node.symbol, place)) == ast.IMPLICIT_DOMAIN
    ]
    if places and (name := ast.IMPLICIT_DOMAIN) not in sorts:
        uses = [ast.query(ast.Atom("", _standing_for(kb, *place))) for place in places]
        individuals = tuple(constants_in(uses, ()))
        sorts[name] = Sort(name, "names", individuals)
        domains[name] = Domain(name, name, range(len(individuals)))
    others = {n.symbol for s in written for n in ast.walk(s.formula) if isinstance(n, ast.Atom)}
    inferred = infer_predicates(written, others - set(names), kb, faults, found)
    return replace(kb, sorts=sorts, domains=domains, symbols={**kb.symbols, **inferred})


def _standing_for(
    kb: KnowledgeBase, statement: ast.Statement, term: ast.Term
) -> tuple[ast.Term, ...]:
    """A concept or label stands for its values, and so does a variable that is equal to one."""
    if not isinstance(term, ast.Name | ast.Apply):
        return (term,)
    equal = (
        other
        for node in ast.walk(statement.formula)
        if isinstance(node, ast.Comparison) and node.operator == "="
        for side, other in ((node.left, node.right), (node.right, node.left))
        if side == term and isinstance(term, ast.Name) and looks_like_variable(term.text)
    )
    values = [v for one in (term, *equal) for v in values_of(kb, one)[:MAX_CASES]]
    return tuple(map(ast.Value, values)) or (term,)


def _used_as_values(formula: ast.Formula) -> Iterator[str]:
    for node in ast.walk(formula):
        sides = ast.children(node) if isinstance(node, ast.Comparison | ast.Arithmetic) else ()
        if isinstance(node, ast.Arithmetic) or not all(isinstance(s, ast.Name) for s in sides):
            yield from (side.text for side in sides if isinstance(side, ast.Name))
        for term in node.arguments if isinstance(node, ast.Atom) else ():
            if isinstance(term, ast.Value) and not isinstance(term.value, str):
                yield str(term.value)


def _uncertain(
    kb: KnowledgeBase, defined: Collection[str], definitions: Sequence[ast.Definition]
) -> set[str]:
    """The defined predicates that rest on a chance, on something learned, or on their negation."""
    uses: dict[str, set[str]] = {name: set() for name in defined}
    negated: dict[str, set[str]] = {name: set() for name in defined}
    uncertain = {name for name in defined if name in kb.symbols and kb.symbols[name].source}
    for definition in definitions:
        read, below, is_open = set(), set(), bool(definition.chances)
        for node in ast.walk(definition.body):
            name = node.symbol if isinstance(node, ast.Atom | ast.Apply) else None
            symbol = kb.symbols.get(node.text if isinstance(node, ast.Name) else name or "")
            if name in uses:
                read.add(name)
            elif symbol and (name or symbol.kind != "predicate"):
                is_open |= not symbol.fixed
            is_open |= isinstance(node, ast.Comparison) and node.operator == "~="
            if (
                isinstance(node, ast.Not)
                or getattr(node, "operator", "") == "->"
                or getattr(node, "quantifier", "") == "forall"
            ):
                below |= {part.symbol for part in ast.walk(node) if isinstance(part, ast.Atom)}
        for head in definition.heads:
            uses[head.symbol] |= read
            negated[head.symbol] |= below
            uncertain |= {head.symbol} if is_open else set()
    for group in components(uses, uses.__getitem__):
        is_stratified = set(group).isdisjoint(n for name in group for n in negated[name])
        if not is_stratified or any(uncertain & {name, *uses[name]} for name in group):
            uncertain.update(group)
    return uncertain
