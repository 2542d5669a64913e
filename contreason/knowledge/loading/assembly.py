"""Puts a knowledge base together from its layers: the first file, then each one taught later."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from contreason.arguments import check_arguments
from contreason.diagnostics import Faults, InputError
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.checks.definedness import require_defined
from contreason.knowledge.checks.leaks import leaked_labels, refuse_labels_as_evidence
from contreason.knowledge.closed_world import closed_world_rules
from contreason.knowledge.definitions.unfolding import unfolded
from contreason.knowledge.facts import with_fixed_facts
from contreason.knowledge.loading.domains import Domains
from contreason.knowledge.loading.formulas.resolver import Resolver
from contreason.knowledge.loading.formulas.wording import doubtful_wording
from contreason.knowledge.loading.graphs import with_graphs
from contreason.knowledge.loading.inference import (
    implicit_individuals,
    infer_predicates,
    statements_without_declarations,
)
from contreason.knowledge.loading.programs.defined_symbols import (
    refuse_recursion_over_graphs,
    with_defined_symbols,
)
from contreason.knowledge.loading.programs.definitions import program_of
from contreason.knowledge.loading.programs.definitions_as_rules import (
    abbreviations_of,
    implications_of,
)
from contreason.knowledge.loading.rows.labels import label_facts
from contreason.knowledge.loading.sources import Layer, Reader
from contreason.knowledge.loading.statements import (
    live_definitions,
    named_statements,
    redefined,
    resolved_statement,
)
from contreason.knowledge.loading.symbols import declare_all
from contreason.language import syntax as ast
from contreason.language.declarations import (
    DomainDeclaration,
    GraphDeclaration,
    Item,
    SymbolDeclaration,
)
from contreason.language.prolog.linking import linked
from contreason.language.prolog.reader import is_prolog
from contreason.tables.features import Feature
from contreason.tables.files.frames import DataFrame


def load(path: str | Path, *, tables: Mapping[str, DataFrame] | None = None) -> KnowledgeBase:
    """Reads a `.fol` file, or a `.pl` file of ProbLog. One `InputError` has every fault.

    Args:
        path: The file, or the name of a bundled one.
        tables: Data frames, of pandas or Polars, to read in place of the files of these names.
    """
    check_arguments(load, locals())
    return assemble([Reader.of_file(path).with_tables(tables)])


def parse(text: str, *, tables: Mapping[str, DataFrame] | None = None) -> KnowledgeBase:
    """Reads text in the `.fol` language.

    Args:
        text: The statements. Paths in it are relative to the current folder.
        tables: Data frames, of pandas or Polars, to read in place of the files of these names.
    """
    check_arguments(parse, locals())
    return assemble([Reader.of_text(text).with_tables(tables)])


def reassembled(
    layers: Sequence[Layer], features: Mapping[str, Sequence[Feature]], *further: Reader
) -> KnowledgeBase:
    """From the texts and features that a run has stored, and any `further` layers after them."""
    return assemble([*(Reader(layer, offline=True) for layer in layers), *further], features)


def as_knowledge(source: KnowledgeBase | str | Path) -> KnowledgeBase:
    return source if isinstance(source, KnowledgeBase) else load(source)


def assemble(
    readers: Sequence[Reader], features: Mapping[str, Sequence[Feature]] | None = None
) -> KnowledgeBase:
    """`features` are those of the sorts that a run has trained on."""
    faults = Faults()
    read = [reader.items(faults, readers[:number]) for number, reader in enumerate(readers)]
    layers = linked(read, faults)
    # A declaration that did not parse must not make each use of its names an error too.
    lines = (f.span.text for f in faults.found if f.span and not is_prolog(f.span.file))
    unread = {word for line in lines for word in _declared_in(line)}
    domains = Domains(faults, features or {})
    for number, reader in enumerate(readers):
        layers[number] = with_graphs(layers[number], reader, number, faults, domains.notes)
        domains.add_layer(layers[number], reader)
    kb, failed = _declared(layers, readers, domains, unread, faults)
    # In format 1, a declared name in the wrong role counted as true, and runs have learned so.
    resolvers = [
        Resolver(kb, faults, () if r.corrects and not faults.found else failed) for r in readers
    ]
    kb = _with_statements(kb, layers, resolvers, faults)
    for name in readers[-1].unread_frames.values():
        hint = "a key of 'tables' is a file's name, as it is written after 'from'"
        raise InputError(f"no statement reads the table '{name}'", None, hint)
    kb = replace(kb, symbols=with_fixed_facts(kb))
    require_defined(kb, (statement.formula for statement in kb.statements), faults)
    faults.raise_any()
    kb = _with_implied_statements(kb, layers)
    written = [i for i in layers[-1] if isinstance(i, ast.Statement) and not i.is_prolog]
    notes = (
        *dict.fromkeys([*domains.notes, *kb.notes, *leaked_labels(kb)]),
        *doubtful_wording(kb, written),
    )
    return replace(kb, layers=tuple(reader.layer for reader in readers), notes=notes)


def _declared(
    layers: list[list[Item]],
    readers: Sequence[Reader],
    domains: Domains,
    unread: set[str],
    faults: Faults,
) -> tuple[KnowledgeBase, set[str]]:
    """The domains and symbols, and the names that have a declaration, with a fault or without."""
    items = list(chain(*layers))
    # Without its triples, each relation in a rule would be reported as an unknown name.
    if any(isinstance(i, GraphDeclaration) and i.name in domains.failed for i in items):
        faults.raise_any()
    inferred = [] if unread else statements_without_declarations(layers)
    if inferred and not any(isinstance(item, DomainDeclaration) for item in layers[0]):
        domains.add_implicit(implicit_individuals(inferred, layers, domains.sorts.values()))
    domains.failed |= unread
    kb = KnowledgeBase(domains.sorts, domains.finish(), {})
    kb = replace(kb, symbols=declare_all(layers, readers, domains, faults))
    declared = {item.name for item in items if isinstance(item, SymbolDeclaration)}
    failed = domains.failed | domains.subdomain_names | declared
    stated = [item for item in items if isinstance(item, ast.Statement)]
    defined = {head.symbol for s in stated if isinstance(s, ast.Definition) for head in s.heads}
    # Without its table, each column in a rule would be reported as an unknown name.
    tables = {i.name for i in layers[-1] if isinstance(i, DomainDeclaration) and i.path}
    if tables & domains.failed or (inferred and domains.failed):
        faults.raise_any()
    if not domains.failed:
        is_bare = set(kb.sorts) == {ast.IMPLICIT_DOMAIN} and not declared
        found = infer_predicates(inferred, failed if is_bare else failed | defined, kb, faults)
        kb = replace(kb, symbols={**found, **kb.symbols})
    if defined:
        kb = with_defined_symbols(kb, stated, live_definitions(layers), failed, faults)
        faults.raise_any()
    return kb, failed


def _with_statements(
    kb: KnowledgeBase, layers: list[list[Item]], resolvers: list[Resolver], faults: Faults
) -> KnowledgeBase:
    """Those that are written, resolved, and the program that the definitions among them make."""
    resolve = [partial(resolved_statement, resolver, faults) for resolver in resolvers]
    resolved, newest, layer_of = named_statements(layers, resolve, faults)
    definitions = tuple(s for s in resolved if isinstance(s, ast.Definition))
    defines = any(symbol.is_defined for symbol in kb.symbols.values())
    kb = replace(
        kb,
        statements=tuple(s for s in resolved if s.kind not in ("define", "evidence")),
        definitions=definitions,
        program=program_of(definitions, resolvers[-1], faults) if defines else kb.program,
        evidence=tuple(s for s in resolved if s.kind == "evidence"),
    )
    refuse_labels_as_evidence(kb, faults)
    faults.raise_any()
    refuse_recursion_over_graphs(kb)
    kb = replace(kb, abbreviations=abbreviations_of(kb))
    if definitions and any(statement.kind == "default" for statement in kb.statements):
        kb = replace(kb, implications=implications_of(kb))
    if defines and layers[1:]:
        layer_of |= redefined(kb, layers, layer_of)
    notes = tuple(note for resolver in resolvers for note in resolver.notes)
    return replace(kb, notes=notes, newest=newest, layer_of=layer_of)


def _with_implied_statements(kb: KnowledgeBase, layers: list[list[Item]]) -> KnowledgeBase:
    """Labels become facts, abbreviations are written out, and closed predicates get their rules."""
    taken = {statement.name for statement in kb.statements}
    labels = list(label_facts(kb, taken))
    taught = [i.span for i in layers[-1] if isinstance(i, SymbolDeclaration)] if layers[1:] else []
    statements = [*(fact for fact, _ in labels), *kb.statements]
    if kb.abbreviations:
        statements = [
            s if s.is_prolog else replace(s, formula=unfolded(s.formula, kb.abbreviations))
            for s in statements
        ]
    return replace(
        kb,
        symbols={**kb.symbols, **{guard.name: guard for _, guard in labels}},
        statements=(*statements, *closed_world_rules(kb, taken)),
        newest=kb.newest | {fact.name for fact, _ in labels if fact.span in taught},
    )


def _declared_in(line: str) -> list[str]:
    words = "".join(char if char.isalnum() or char in "_'" else " " for char in line).split()
    keywords = ("domain", "predicate", "concept", "function", "label", "fixed", "closed", "include")
    is_graph = words[:1] == ["graph"] and line.lstrip()[5:6].isspace()
    return words if is_graph or (words and words[0] in keywords) else []
