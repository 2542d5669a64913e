"""The statements of all layers: their names, which of them still count, and how new each is."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from contreason.diagnostics import Faults, InputError, suggest
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.definitions.unfolding import atoms_in
from contreason.knowledge.loading.formulas.resolver import Resolver
from contreason.language import syntax as ast
from contreason.language.declarations import (
    Item,
    Withdrawal,
)


def named_statements(
    layers: list[list[Item]],
    resolve: Sequence[Callable[[ast.Statement], ast.Statement]],
    faults: Faults,
) -> tuple[list[ast.Statement], frozenset[str], dict[str, int]]:
    """All statements, the last layer's names, and each one's layer.

    A later layer's statement replaces one of its name. `resolve` has a function for each layer.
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
            statement = resolve[layer](item)
            if item.unnamed:
                name = earlier.pop(replace(statement, name=""), None) if earlier else None
                while name is None or name in titles:
                    repeats[item.name] = number = repeats[item.name] + 1
                    name = f"{item.name}_{number}" if number > 1 else item.name
                    name = None if name in statements else name
                statement = replace(statement, name=name) if name != item.name else statement
            if statements.pop(statement.name, None) != statement:
                layer_of[statement.name] = layer
            statements[statement.name] = statement
            newest.add(statement.name)
    return list(statements.values()), frozenset(newest), {n: layer_of[n] for n in statements}


def live_definitions(layers: list[list[Item]]) -> list[ast.Definition]:
    """Those that no later statement replaces or withdraws. Faults are reported later."""
    found = named_statements(layers, [lambda statement: statement] * len(layers), Faults())[0]
    return [statement for statement in found if isinstance(statement, ast.Definition)]


def redefined(
    kb: KnowledgeBase, layers: list[list[Item]], layer_of: Mapping[str, int]
) -> dict[str, int]:
    """A rule is as new as the last change to a definition that it rests on."""
    changed, before = dict[str, int](), set[ast.Definition]()
    for layer in range(len(layers)):
        now = {replace(d, name="") for d in live_definitions(layers[: layer + 1])}
        changed |= {head.symbol: layer for definition in now ^ before for head in definition.heads}
        before = now
    return {
        rule.name: max([layer_of[rule.name], *(changed.get(name, 0) for name in behind)])
        for rule in kb.statements
        if (behind := kb.program.behind(a.symbol for a in atoms_in(rule.formula)))
    }


def resolved_statement(resolver: Resolver, faults: Faults, written: ast.Statement) -> ast.Statement:
    if isinstance(written, ast.Definition):
        return written
    formula = closed_goal(written.formula) if written.is_prolog else written.formula
    formula = resolver.closed(formula, quantify=written.kind != "fact")
    statement = replace(written, formula=formula)
    with faults:
        _check_probability(resolver.kb, statement)
        _require_something_learned(resolver.kb, statement)
    return statement


def closed_goal(goal: ast.Formula) -> ast.Formula:
    """A `.pl` file's variables are known by their spelling, so they are bound outright."""
    if not (names := ast.free_variables(goal)):
        return goal
    body = ast.substitute(goal, {name: ast.Name(name) for name in names})
    return ast.Quantified("forall", tuple(map(ast.Binding, names)), body)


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
