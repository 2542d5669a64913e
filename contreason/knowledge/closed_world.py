"""A closed predicate as a rule to train on: false unless a fact or another rule supports it."""

from __future__ import annotations

from collections.abc import Container, Iterator
from dataclasses import replace

from contreason.knowledge.base import Individuals, KnowledgeBase, Symbol
from contreason.knowledge.crisp import individuals
from contreason.knowledge.shapes import TRUE, is_ground, shape_of, signed_atoms
from contreason.language import syntax as ast


def closed_world_rules(kb: KnowledgeBase, taken: Container[str]) -> Iterator[ast.Statement]:
    """For each closed predicate, the statement that it is false. Its name is none of `taken`."""
    for symbol in (symbol for symbol in kb.symbols.values() if symbol.closed):
        bindings = tuple(ast.Binding(f"x{i}", domain) for i, domain in enumerate(symbol.domains, 1))
        denial = ast.Not(ast.Atom(symbol.name, tuple(ast.Variable(b.name) for b in bindings)))
        formula = ast.Quantified("forall", bindings, denial) if bindings else denial
        name = ast.fresh_name(f"closed_{symbol.name}", taken)
        yield ast.Statement("closed", name, formula, span=symbol.span)


def with_completions(kb: KnowledgeBase) -> KnowledgeBase:
    """Replaces each `closed` statement with the predicate's Clark completion."""
    symbols = dict(kb.symbols)
    statements = []
    for statement in kb.statements:
        if statement.kind == "closed":
            formula, stated = _completion(kb, statement)
            symbols[stated.name] = stated
            statement = replace(statement, formula=formula)
        statements.append(statement)
    return replace(kb, symbols=symbols, statements=tuple(statements))


def _completion(kb: KnowledgeBase, closed: ast.Statement) -> tuple[ast.Formula, Symbol]:
    shape = shape_of(closed.formula)
    target = next(kb.learned_atoms(shape.conclusion))
    stated: set[Individuals] = set()
    supports: list[ast.Formula] = []
    for rule in kb.rules:
        if rule.kind == "closed" or rule.probability == 0:
            continue
        other = shape_of(rule.formula)
        for atom, sign in signed_atoms(other.conclusion):
            if atom.symbol != target.symbol or not (sign or rule.probability is not None):
                continue
            if is_ground(rule.formula) and other.antecedent == TRUE:
                stated.add(individuals(atom.arguments, {}))
            else:
                supports.append(_support(rule.formula, atom, target))
    domains = kb.symbols[target.symbol].domains
    symbol = Symbol("predicate", f"stated {target.symbol}", domains, true_for=frozenset(stated))
    crisp = [support for support in supports if kb.is_crisp(support)]
    learned = [support for support in supports if not kb.is_crisp(support)]
    guard = ast.Not(ast.disjunction(ast.Atom(symbol.name, target.arguments), *crisp))
    body = shape.conclusion
    if learned:
        body = ast.Connective("->", (ast.Not(ast.disjunction(*learned)), body))
    if not shape.bindings:
        return ast.Connective("->", (guard, body)), symbol
    return ast.Quantified("forall", shape.bindings, body, guard), symbol


def _support(
    rule: ast.Formula, atom: ast.Atom | ast.Apply, target: ast.Atom | ast.Apply
) -> ast.Formula:
    """When `rule` gives a reason for `target`, whose arguments are distinct variables."""
    shape = shape_of(rule)
    condition = shape.condition
    if isinstance(shape.conclusion, ast.Connective) and shape.conclusion.operator == "<->":
        left, right = shape.conclusion.operands
        if atom in (left, right):
            condition = ast.conjunction(condition, right if atom == left else left)
    domains = {binding.name: binding.domain or "" for binding in shape.bindings}
    renamed: dict[str, ast.Term] = {}
    guards: list[ast.Formula] = []
    for term, variable in zip(atom.arguments, target.arguments, strict=True):
        if not isinstance(term, ast.Variable):
            guards.append(ast.Comparison("=", variable, term))
        elif term.name in renamed:
            guards.append(ast.Comparison("=", variable, renamed[term.name]))
        elif term.name in domains:
            renamed[term.name] = variable
            guards.append(ast.Member(variable, domains[term.name]))
    rest = tuple(replace(b, name=f"{b.name} ") for b in shape.bindings if b.name not in renamed)
    renamed.update({binding.name[:-1]: ast.Variable(binding.name) for binding in rest})
    condition = ast.substitute(condition, renamed)
    if rest:
        # A large p makes the mean nearly a maximum: one reason is enough.
        condition = ast.Quantified("exists", rest, condition, p=ast.Exponent(50, 50))
    return ast.conjunction(*guards, condition)
