"""Declarations of predicates, concepts, labels and functions, to symbols."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from contreason.diagnostics import Faults, InputError, listing, suggest
from contreason.knowledge.base import Domain, Individuals, Symbol, space_of
from contreason.knowledge.loading.domains import Domains
from contreason.knowledge.loading.functions import declared_width, space_named
from contreason.knowledge.loading.rows.labels import with_classes, with_labels
from contreason.knowledge.loading.sources import Reader
from contreason.language import syntax as ast
from contreason.language.declarations import Item, SymbolDeclaration, Values
from contreason.tables.conditions import yes_or_no
from contreason.tables.table import Table

MAX_CONCEPT_VALUES = 10_000


def declare_all(
    layers: Sequence[list[Item]], readers: Sequence[Reader], domains: Domains, faults: Faults
) -> dict[str, Symbol]:
    """Layer by layer, so that each concept's values stay in the order in which they came."""
    symbols: dict[str, Symbol] = {}
    for layer, (items, reader) in enumerate(zip(layers, readers, strict=True)):
        settled = set(symbols) if reader.corrects else set()
        for item in (item for item in items if isinstance(item, SymbolDeclaration)):
            with faults:
                earlier = symbols.get(item.name)
                if earlier and item.name in settled:
                    earlier, item = _with_further_values(earlier, item)
                symbols[item.name] = _declare(item, earlier, domains, reader, layer)
        sorts, notes = domains.sorts | domains.sorts_after[reader], domains.notes
        for symbol in [symbol for symbol in symbols.values() if symbol.source]:
            sort = sorts[domains.get(symbol.domains[0], None).sort]
            with _unless_faulty(symbols, symbol.name, faults):
                symbols[symbol.name] = with_classes(symbol, sort, notes if reader.is_new else [])
    for name, symbol in list(symbols.items()):
        with _unless_faulty(symbols, name, faults):
            if symbol.kind == "concept" and symbol.size > MAX_CONCEPT_VALUES:
                message = f"a concept has at most {MAX_CONCEPT_VALUES:,} values"
                raise InputError(message, symbol.span)
            if symbol.source:
                domain = domains.get(symbol.domains[0], None)
                sort = domains.sorts[domain.sort]
                symbols[name] = with_labels(symbol, domain, sort, domains.notes)
    return symbols


@contextmanager
def _unless_faulty(symbols: dict[str, Symbol], name: str, faults: Faults) -> Iterator[None]:
    """Drops the symbol at a fault, so that its uses are not reported too."""
    with faults:
        try:
            yield
        except InputError:
            del symbols[name]
            raise


def _with_further_values(
    earlier: Symbol, declaration: SymbolDeclaration
) -> tuple[Symbol, SymbolDeclaration]:
    """A lesson may list more values of a concept. The earlier ones keep their positions."""
    old, new = earlier.values, declaration.values
    if not (earlier.kind == declaration.kind == "concept" and old and new):
        return earlier, declaration
    if max(earlier.size, replace(earlier, values=new).size) > MAX_CONCEPT_VALUES:
        return earlier, declaration
    before, listed = set(old), set(new)
    if lost := [str(value) for value in old if value not in listed]:
        message = f"'{earlier.name}' may gain values, but this list lacks {listing(lost)}"
        raise InputError(message, declaration.span, f"it is declared at {earlier.span}")
    values: Values = (*old, *(value for value in new if value not in before))
    values = old if listed == before else new if values == tuple(new) else values
    return replace(earlier, values=values, is_listed=True), replace(declaration, values=values)


def _declare(
    declaration: SymbolDeclaration,
    earlier: Symbol | None,
    domains: Domains,
    reader: Reader,
    layer: int,
) -> Symbol:
    """The symbol, merged with an earlier declaration of it that has the same signature."""
    _check_form(declaration)
    arguments = [_argument(declaration, name, domains) for name in declaration.domains]
    from_table = declaration.fixed and bool(declaration.source or declaration.condition)
    symbol = Symbol(
        declaration.kind,
        declaration.name,
        tuple(domain.name for domain in arguments),
        declaration.values,
        declaration.hidden,
        declaration.closed,
        _true_for(declaration, arguments, domains, reader) if declaration.fixed else None,
        from_table,
        declaration.span,
        conditions=(declaration.condition,) if declaration.condition else (),
        layer=earlier.layer if earlier and earlier.source else layer,
        source=None if declaration.fixed else declaration.source,
        is_listed=declaration.values is not None,
        width=declared_width(declaration),
        scale=declaration.scale or (earlier.scale if earlier else None),
        unit=declaration.unit or (earlier.unit if earlier else None),
        in_graph=declaration.in_graph,
    )
    if symbol.source and earlier and symbol.values is None and symbol.kind == earlier.kind:
        symbol = replace(symbol, values=earlier.values, is_listed=earlier.is_listed)
    if earlier is None:
        return symbol
    same_network = symbol.hidden in (None, earlier.hidden)
    same_network &= earlier.in_graph or not symbol.in_graph
    if _signature(earlier) != _signature(symbol) or not same_network:
        raise InputError(f"'{symbol.name}' is declared differently at {earlier.span}", symbol.span)
    if earlier.true_for is not None and symbol.true_for is not None:
        return replace(
            earlier,
            true_for=earlier.true_for | symbol.true_for,
            conditions=earlier.conditions + symbol.conditions,
        )
    return replace(
        symbol if symbol.source else earlier,
        closed=earlier.closed or symbol.closed,
        hidden=earlier.hidden,
        scale=symbol.scale,
        unit=symbol.unit,
    )


def _argument(declaration: SymbolDeclaration, name: ast.Name, domains: Domains) -> Domain:
    if (width := space_named(name, domains.names)) is None:
        return domains.get(name.text, name.span)
    is_plain = not (declaration.fixed or declaration.closed or declaration.source)
    if declaration.kind not in ("predicate", "function") or not is_plain:
        message = "only a learned predicate or function without labels takes real numbers"
        raise InputError(message, name.span, "teach it by rules, as in: high(price(X)) <-> rich(X)")
    return Domain(space_of(width), space_of(width), ())


def _signature(symbol: Symbol) -> tuple[object, ...]:
    return symbol.kind, symbol.domains, symbol.values, symbol.fixed, symbol.width


def _check_form(declaration: SymbolDeclaration) -> None:
    kind, span = declaration.kind, declaration.span
    if kind == "predicate" and declaration.values is not None:
        raise InputError("a predicate is true or false", span, "for other values, write 'concept'")
    has_values = declaration.values is not None or declaration.source or declaration.space
    if kind == "concept" and not has_values:
        hint = "add 'in 0..9', 'in {red, green}' or 'from COLUMN', or declare a 'predicate'"
        raise InputError(f"the concept '{declaration.name}' needs its values", span, hint)
    if kind == "label" and declaration.domains:
        raise InputError("a label takes no arguments", span, "declare a 'concept' or 'predicate'")
    if declaration.condition and not declaration.fixed:
        hint = "write 'fixed predicate'; or, for labels to learn from, 'from' in place of 'where'"
        raise InputError("only a fixed predicate is read from a table", span, hint)
    if (source := declaration.source) and declaration.fixed:
        if not isinstance(source, ast.Atom) or source.arguments:
            hint = "for a condition on columns, write 'where'"
            raise InputError("after 'from', a fixed predicate names a file", source.span, hint)
    elif source and len(declaration.domains) != 1:
        hint = "for a table of tuples, write 'fixed predicate'"
        raise InputError("labels from a column are for a symbol of one argument", span, hint)
    if declaration.hidden is not None and (declaration.fixed or kind == "label"):
        raise InputError(f"'{declaration.name}' is not learned, so it has no network", span)
    if declaration.condition and (declaration.source or len(declaration.domains) != 1):
        raise InputError("'where' defines a predicate of one argument, without 'from'", span)


def _true_for(
    declaration: SymbolDeclaration, arguments: list[Domain], domains: Domains, reader: Reader
) -> frozenset[Individuals]:
    if declaration.condition is not None:
        return frozenset((row,) for row in domains.rows_where(arguments[0], declaration.condition))
    known = [domains.sorts[domain.sort].rows_named for domain in arguments]
    if not isinstance(declaration.source, ast.Atom):
        places = (zip(known, names, strict=True) for names in declaration.tuples)
        return frozenset(tuple(rows[name][0] for rows, name in some) for some in places)
    path = ast.Name(declaration.source.symbol, span=declaration.source.span)
    table, arity = reader.table(path), len(arguments)
    if len(table.header) not in (arity, arity + 1) or not arity:
        raise InputError(
            f"'{table.file}' has {len(table.header)} columns, but '{declaration.name}' takes "
            f"{arity} arguments",
            path.span,
            table.spacing or "give a column for each argument, and optionally a last one of 1 or 0",
        )
    if all(title in names for title, names in zip(table.header, known, strict=False)):
        message = f"'{table.file}' starts with individuals, but its first row must be a header"
        raise InputError(message, path.span)
    holds = yes_or_no(table, arity) if len(table.header) > arity else np.ones(len(table), bool)
    return frozenset(
        tuple(_individual(table, row, i, domain, domains) for i, domain in enumerate(arguments))
        for row in range(len(table))
        if holds[row]
    )


def _individual(table: Table, row: int, column: int, domain: Domain, domains: Domains) -> int:
    name, named = table.row(row)[column], domains.sorts[domain.sort].rows_named
    rows = [index for index in named.get(name, ()) if index in domain.member_set]
    if len(rows) == 1:
        return rows[0]
    span = table.span(row, column)
    if rows:
        raise InputError(f"{len(rows)} rows of '{domain.name}' are named '{name}'", span)
    raise InputError(f"'{domain.name}' has no individual '{name}'", span, suggest(name, named))
