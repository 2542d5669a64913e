"""Puts a knowledge base together from its layers: the first file, then each one taught later."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from contreason.arguments import check_arguments
from contreason.diagnostics import Faults, InputError, suggest
from contreason.knowledge.base import Individuals, KnowledgeBase, Symbol
from contreason.knowledge.checks.definedness import require_defined
from contreason.knowledge.crisp import stated_literals
from contreason.knowledge.definitions.unfolding import atoms_in, unfolded
from contreason.knowledge.loading.domains import Domains
from contreason.knowledge.loading.formulas.resolver import Resolver
from contreason.knowledge.loading.formulas.wording import doubtful_wording
from contreason.knowledge.loading.graphs import with_graphs
from contreason.knowledge.loading.inference import constants_in, infer_predicates
from contreason.knowledge.loading.programs.defined_symbols import (
    refuse_recursion_over_graphs,
    with_defined_symbols,
)
from contreason.knowledge.loading.programs.definitions import program_of
from contreason.knowledge.loading.programs.definitions_as_rules import (
    abbreviations_of,
    implications_of,
)
from contreason.knowledge.loading.rows.labels import label_facts, refuse_labels_as_evidence
from contreason.knowledge.loading.sources import Layer, Reader
from contreason.knowledge.loading.symbols import declare_all
from contreason.knowledge.shapes import shape_of
from contreason.language import syntax as ast
from contreason.language.declarations import (
    DomainDeclaration,
    GraphDeclaration,
    Item,
    SymbolDeclaration,
    Withdrawal,
)
from contreason.language.parsing.parser import parse_formula, parse_term
from contreason.language.prolog.linking import linked
from contreason.language.prolog.reader import is_prolog, parse_goal
from contreason.tables.features import Feature
from contreason.tables.files.frames import DataFrame

GENERIC_INDIVIDUAL = "someone"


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


def read_formula(kb: KnowledgeBase, text: str) -> ast.Formula:
    """A formula, or the name of a query."""
    named = {query.name: query.formula for query in kb.queries if query.name not in kb.symbols}
    if text.strip() in named:
        return named[text.strip()]
    faults = Faults()
    goal = prolog_goal(kb, text)
    formula = Resolver(kb, faults).closed(_closed(goal) if goal else parse_formula(text))
    faults.raise_any()
    require_defined(kb, [formula], faults)
    faults.raise_any()
    return unfolded(formula, kb.abbreviations)


def read_term(kb: KnowledgeBase, text: str) -> ast.Term:
    faults = Faults()
    with faults:
        term = Resolver(kb, faults).closed_term(parse_term(text))
        require_defined(kb, [ast.Comparison("=", term, term)], faults)
    faults.raise_any()
    return term


def free_variables(kb: KnowledgeBase, text: str) -> list[str]:
    """Of a formula as it is written. The name of a query has none."""
    if any(query.name == text.strip() and query.name not in kb.symbols for query in kb.queries):
        return []
    if goal := prolog_goal(kb, text):
        return ast.free_variables(goal)
    return Resolver(kb, Faults()).free_variables(parse_formula(text))


def prolog_goal(kb: KnowledgeBase, text: str) -> ast.Formula | None:
    """Of a `.pl` file, a literal may be asked in its own notation."""
    return parse_goal(text, kb.symbols) if kb.layers and is_prolog(kb.layers[0].root) else None


def _closed(goal: ast.Formula) -> ast.Formula:
    """A `.pl` file's variables are known by their spelling, so they are bound outright."""
    if not (names := ast.free_variables(goal)):
        return goal
    body = ast.substitute(goal, {name: ast.Name(name) for name in names})
    return ast.Quantified("forall", tuple(map(ast.Binding, names)), body)


def assemble(
    readers: Sequence[Reader], features: Mapping[str, Sequence[Feature]] | None = None
) -> KnowledgeBase:
    """`features` are those of the sorts that a run has trained on."""
    faults = Faults()
    read = [reader.items(faults, readers[:number]) for number, reader in enumerate(readers)]
    layers = linked(read, faults)
    # A declaration that did not parse must not make each use of its names an error too.
    unread = {
        word for fault in faults.found if fault.span for word in _declared_in(fault.span.text)
    }
    domains = Domains(faults, features or {})
    for number, reader in enumerate(readers):
        layers[number] = with_graphs(layers[number], reader, number, faults, domains.notes)
        domains.add_layer(layers[number], reader)
    # Without its triples, each relation in a rule would be reported as an unknown name.
    if any(isinstance(i, GraphDeclaration) and i.name in domains.failed for i in chain(*layers)):
        faults.raise_any()
    inferred = [] if unread else _statements_without_declarations(layers)
    if inferred and not any(isinstance(item, DomainDeclaration) for item in layers[0]):
        _add_implicit_domain(domains, inferred, layers)
    domains.failed |= unread
    kb = KnowledgeBase(domains.sorts, domains.finish(), {})
    symbols = declare_all(layers, readers, domains, faults)
    declared = {i.name for items in layers for i in items if isinstance(i, SymbolDeclaration)}
    failed = domains.failed | domains.subdomain_names | declared
    stated = [item for item in chain(*layers) if isinstance(item, ast.Statement)]
    defined = {head.symbol for s in stated if isinstance(s, ast.Definition) for head in s.heads}
    # Without its table, each column in a rule would be reported as an unknown name.
    if any(
        isinstance(i, DomainDeclaration) and i.path and i.name in domains.failed for i in layers[-1]
    ):
        faults.raise_any()
    if not domains.failed:
        known = replace(kb, symbols=symbols)
        symbols = (
            infer_predicates(
                inferred,
                failed
                | (set() if set(kb.sorts) == {ast.IMPLICIT_DOMAIN} and not declared else defined),
                known,
                faults,
            )
            | symbols
        )
    elif inferred:
        faults.raise_any()
    kb = replace(kb, symbols=symbols)
    if defined:
        kb = with_defined_symbols(kb, stated, _live_definitions(layers), failed, faults)
        faults.raise_any()
    resolver = Resolver(kb, faults, failed)
    resolved, newest, layer_of = _named(layers, partial(_resolved, resolver, faults), faults)
    statements = [s for s in resolved if s.kind not in ("define", "evidence")]
    definitions = tuple(s for s in resolved if isinstance(s, ast.Definition))
    kb = replace(
        kb,
        definitions=definitions,
        program=program_of(definitions, resolver, faults) if defined else kb.program,
        evidence=tuple(s for s in resolved if s.kind == "evidence"),
    )
    conditions = (ast.Statement("define", "", formula) for formula in kb.program.conditions())
    refuse_labels_as_evidence(kb, [*statements, *conditions], faults)
    faults.raise_any()
    refuse_recursion_over_graphs(kb)
    kb = replace(kb, abbreviations=abbreviations_of(kb))
    if kb.definitions and any(statement.kind == "default" for statement in statements):
        kb = replace(kb, implications=implications_of(kb))
    if defined and layers[1:]:
        layer_of |= _redefined(kb, layers, statements, layer_of)
    for name in readers[-1].unread_frames.values():
        hint = "a key of 'tables' is a file's name, as it is written after 'from'"
        raise InputError(f"no statement reads the table '{name}'", None, hint)
    labels = list(label_facts(kb, {statement.name for statement in statements}))
    if layers[1:]:
        taught = [i.span for i in layers[-1] if isinstance(i, SymbolDeclaration)]
        newest |= {fact.name for fact, _ in labels if fact.span in taught}
    written = [
        item for item in layers[-1] if isinstance(item, ast.Statement) and not item.is_prolog
    ]
    kb = replace(kb, symbols=_with_fixed_facts(kb, statements))
    require_defined(kb, (statement.formula for statement in statements), faults)
    faults.raise_any()
    if kb.abbreviations:
        statements = [_with_abbreviations(kb, statement) for statement in statements]
        labels = [(_with_abbreviations(kb, fact), guard) for fact, guard in labels]
    return replace(
        kb,
        symbols={**kb.symbols, **{guard.name: guard for _, guard in labels}},
        statements=(
            *(fact for fact, _ in labels),
            *statements,
            *_closed_world_rules(kb, statements),
        ),
        layers=tuple(reader.layer for reader in readers),
        notes=(*dict.fromkeys([*domains.notes, *resolver.notes]), *doubtful_wording(kb, written)),
        newest=newest,
        layer_of=layer_of,
    )


def _declared_in(line: str) -> list[str]:
    words = "".join(char if char.isalnum() or char in "_'" else " " for char in line).split()
    keywords = ("domain", "predicate", "concept", "function", "label", "fixed", "closed", "include")
    is_graph = words[:1] == ["graph"] and line.lstrip()[5:6].isspace()
    return words if is_graph or (words and words[0] in keywords) else []


def _statements_without_declarations(layers: list[list[Item]]) -> list[ast.Statement]:
    statements: list[ast.Statement] = []
    for items in layers:
        if any(
            isinstance(i, SymbolDeclaration) and (i.kind in ("predicate", "function") or i.source)
            for i in items
        ):
            break
        statements += [item for item in items if isinstance(item, ast.Statement)]
    return statements


def _add_implicit_domain(
    domains: Domains, statements: list[ast.Statement], layers: list[list[Item]]
) -> None:
    """A first file with no constants keeps its generic individual when later files name some."""
    taken = {name for sort in domains.sorts.values() for name in sort.individuals}
    for item in (item for items in layers for item in items):
        if isinstance(item, SymbolDeclaration):
            named = item.values if isinstance(item.values, tuple) else ()
            taken |= {item.name, *(value for value in named if isinstance(value, str))}
    first = [item for item in layers[0] if isinstance(item, ast.Statement)]
    names = constants_in(first, taken) or [GENERIC_INDIVIDUAL]
    domains.add_implicit([*names, *constants_in(statements, taken)])


def _with_abbreviations(kb: KnowledgeBase, statement: ast.Statement) -> ast.Statement:
    if statement.is_prolog:
        return statement
    return replace(statement, formula=unfolded(statement.formula, kb.abbreviations))


def _redefined(
    kb: KnowledgeBase,
    layers: list[list[Item]],
    statements: list[ast.Statement],
    layer_of: Mapping[str, int],
) -> dict[str, int]:
    """A rule is as new as the last change to a definition that it rests on."""
    changed, before = dict[str, int](), set[ast.Definition]()
    for layer in range(len(layers)):
        now = {replace(d, name="") for d in _live_definitions(layers[: layer + 1])}
        changed |= {head.symbol: layer for definition in now ^ before for head in definition.heads}
        before = now
    return {
        rule.name: max([layer_of[rule.name], *(changed.get(name, 0) for name in behind)])
        for rule in statements
        if (behind := kb.program.behind(a.symbol for a in atoms_in(rule.formula)))
    }


def _live_definitions(layers: list[list[Item]]) -> list[ast.Definition]:
    """Those that no later statement replaces or withdraws. Faults are reported later."""
    found = _named(layers, lambda statement: statement, Faults())[0]
    return [statement for statement in found if isinstance(statement, ast.Definition)]


def _resolved(resolver: Resolver, faults: Faults, written: ast.Statement) -> ast.Statement:
    if isinstance(written, ast.Definition):
        return written
    formula = _closed(written.formula) if written.is_prolog else written.formula
    formula = resolver.closed(formula, quantify=written.kind != "fact")
    statement = replace(written, formula=formula)
    with faults:
        _check_probability(resolver.kb, statement)
        _require_something_learned(resolver.kb, statement)
    return statement


def _named(
    layers: list[list[Item]], resolved: Callable[[ast.Statement], ast.Statement], faults: Faults
) -> tuple[list[ast.Statement], frozenset[str], dict[str, int]]:
    """All statements, the last layer's names, and each one's layer.

    A later layer's statement replaces one of its name.
    """
    statements: dict[str, ast.Statement] = {}
    layer_of: dict[str, int] = {}
    for layer, items in enumerate(layers):
        written = [item for item in items if isinstance(item, ast.Statement)]
        titles: dict[str, ast.Statement] = {}
        for one in written:
            if not one.unnamed and (first := titles.setdefault(one.name, one)) is not one:
                faults.add(f"the name '{one.name}' is already used at {first.span}", one.span)
        earlier = {replace(old, name=""): name for name, old in statements.items() if old.unnamed}
        repeats: Counter[str] = Counter()
        newest: set[str] = set()
        for item in (item for item in items if isinstance(item, ast.Statement | Withdrawal)):
            if isinstance(item, Withdrawal):
                if statements.pop(item.name, None) is None:
                    hint = suggest(item.name, statements) or "'contreason history RUN' lists them"
                    faults.add(f"there is no statement '{item.name}' to withdraw", item.span, hint)
                newest.discard(item.name)
                continue
            statement = resolved(item)
            if item.unnamed:
                name = earlier.pop(replace(statement, name=""), None) if earlier else None
                while name is None or (name in titles):
                    repeats[item.name] += 1
                    name = (
                        f"{item.name}_{repeats[item.name]}" if repeats[item.name] > 1 else item.name
                    )
                    name = None if name in statements else name
                statement = replace(statement, name=name) if name != item.name else statement
            if statements.pop(statement.name, None) != statement:
                layer_of[statement.name] = layer
            statements[statement.name] = statement
            newest.add(statement.name)
    return list(statements.values()), frozenset(newest), {n: layer_of[n] for n in statements}


def _check_probability(kb: KnowledgeBase, fact: ast.Statement) -> None:
    if fact.probability is None:
        return
    for node in ast.walk(fact.formula):
        if isinstance(node, ast.Atom) and kb.symbols[node.symbol].fixed:
            raise InputError(f"'{node.symbol}' is fixed, so it takes no probability", node.span)


def _require_something_learned(kb: KnowledgeBase, rule: ast.Statement) -> None:
    if rule.kind != "query" and not (
        any(kb.learned_atoms(rule.formula)) or kb.is_crisp(rule.formula)
    ):
        hint = "for a test of the data, write distance(a, b) < 0.1"
        raise InputError("this rule has '~=', but nothing that is learned", rule.span, hint)


def _with_fixed_facts(kb: KnowledgeBase, statements: list[ast.Statement]) -> dict[str, Symbol]:
    """A fixed predicate is true exactly where its table or a fact says so."""
    true_for: dict[str, set[Individuals]] = {
        name: set(symbol.true_for)
        for name, symbol in kb.symbols.items()
        if symbol.true_for is not None and not symbol.is_defined
    }
    for statement in statements if true_for else ():
        shape = shape_of(statement.formula)
        states_fixed = any(
            isinstance(node, ast.Atom) and node.symbol in true_for
            for node in ast.walk(shape.conclusion)
        )
        if states_fixed and shape.condition == ast.Truth(True):
            for symbol, individuals, sign in stated_literals(kb, statement):
                if symbol in true_for and sign:
                    true_for[symbol].add(individuals)
    return {
        name: replace(symbol, true_for=frozenset(true_for[name])) if name in true_for else symbol
        for name, symbol in kb.symbols.items()
    }


def _closed_world_rules(kb: KnowledgeBase, statements: list[ast.Statement]) -> list[ast.Statement]:
    rules = []
    taken = {statement.name for statement in statements}
    for symbol in kb.symbols.values():
        if not symbol.closed:
            continue
        bindings = tuple(ast.Binding(f"x{i}", domain) for i, domain in enumerate(symbol.domains, 1))
        formula: ast.Formula = ast.Not(
            ast.Atom(symbol.name, tuple(ast.Variable(binding.name) for binding in bindings))
        )
        if bindings:
            formula = ast.Quantified("forall", bindings, formula)
        name = f"closed_{symbol.name}"
        while name in taken:
            name += "_"
        rules.append(ast.Statement("closed", name, formula, span=symbol.span))
    return rules
