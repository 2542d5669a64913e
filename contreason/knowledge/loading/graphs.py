"""A `graph` declaration, spelled out: a domain, a predicate for each relation, and its facts."""

from __future__ import annotations

from collections.abc import Iterator

from contreason.diagnostics import Diagnostic, Faults, InputError, warning
from contreason.knowledge.loading.inference import looks_like_variable
from contreason.knowledge.loading.sources import Reader
from contreason.language import syntax as ast
from contreason.language.declarations import GraphDeclaration, Item, SymbolDeclaration
from contreason.tables.files.triples import RELATION, doubts_about

MAX_RELATIONS = 5000


def with_graphs(
    items: list[Item], reader: Reader, layer: int, faults: Faults, notes: list[Diagnostic]
) -> list[Item]:
    """The items of a layer, with its graphs read. A graph that has a fault has no `entities`."""
    read: list[Item] = []
    pairs: dict[str, dict[tuple[str, str], None]] = {}
    owners: dict[str, GraphDeclaration] = {}
    for graph in (item for item in items if isinstance(item, GraphDeclaration)):
        entities: dict[str, None] = {}
        with faults:
            triples = reader.triples(graph.path)
            if (count := len(triples.columns[RELATION].texts)) > MAX_RELATIONS:
                message = (
                    f"'{triples.file}' has {count:,} relations; the limit is {MAX_RELATIONS:,}"
                )
                raise InputError(message, graph.path.span, "the relation is the second column")
            for head, relation, tail in zip(*map(triples.cells, range(3)), strict=True):
                if (owner := owners.setdefault(relation, graph)).name != graph.name:
                    message = f"'{relation}' is already a relation of '{owner.name}'"
                    raise InputError(message, graph.path.span)
                entities[head] = entities[tail] = None
                pairs.setdefault(relation, {})[head, tail] = None
            notes += doubts_about(triples) if reader.is_new else ()
            notes += _shadowed_variables(entities, items)
        read.append(GraphDeclaration(graph.name, graph.path, tuple(entities), span=graph.span))
    titles = {item.name for item in items if isinstance(item, ast.Statement)}
    for relation, listed in pairs.items():
        read += _spelled_out(owners[relation], relation, tuple(listed), layer, titles)
    return [*read, *(item for item in items if not isinstance(item, GraphDeclaration))]


def _spelled_out(
    graph: GraphDeclaration,
    relation: str,
    pairs: tuple[tuple[str, str], ...],
    layer: int,
    titles: set[str],
) -> Iterator[Item]:
    """Each layer has a fact of its own, so that a later one's triples are the newer facts."""
    span, number = graph.span, f" {layer + 1}" * bool(layer)
    domains, guard = (ast.Name(graph.name, span=span),) * 2, f"{relation} is listed{number}"
    yield SymbolDeclaration("predicate", relation, domains, in_graph=True, span=span)
    yield SymbolDeclaration("predicate", guard, domains, fixed=True, tuples=pairs, span=span)
    bindings = tuple(ast.Binding(name, graph.name, span=span) for name in "xy")
    variables = tuple(ast.Name(binding.name, span=span) for binding in bindings)
    stated, listed = (ast.Atom(name, variables, span=span) for name in (relation, guard))
    name = ast.fresh_name(f"{relation}_listed{number.replace(' ', '_')}", titles)
    formula = ast.Quantified("forall", bindings, stated, listed, span=span)
    yield ast.Statement("fact", name, formula, is_listing=True, span=span)


def _shadowed_variables(entities: dict[str, None], items: list[Item]) -> Iterator[Diagnostic]:
    doubtful = set(filter(looks_like_variable, entities))
    rules = (i for i in items if doubtful and isinstance(i, ast.Statement) and i.kind != "fact")
    for rule in rules:
        nodes = list(ast.walk(rule.formula))
        bound = {b.name for n in nodes if isinstance(n, ast.Quantified) for b in n.bindings}
        for name in (n for n in nodes if isinstance(n, ast.Name) and n.text in doubtful - bound):
            doubtful.remove(name.text)
            message = f"'{name.text}' is an entity of the graph, so it is no variable here"
            yield warning(message, name.span, f"for a variable, write 'forall {name.text}: ...'")
