"""The rules that speak of one row at a time. Only those can be guaranteed for a new row."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from contreason.knowledge.base import KnowledgeBase, Symbol, width_of
from contreason.knowledge.definitions.clauses import Within
from contreason.knowledge.definitions.program import cases_in
from contreason.knowledge.definitions.unfolding import unfolded
from contreason.knowledge.shapes import (
    Shape,
    concluded,
    conjuncts,
    is_defeasible,
    is_ground,
    is_smooth,
    shape_of,
)
from contreason.language import syntax as ast

ROW = ast.Variable("#")


class RowRule(NamedTuple):
    """A statement, or a part of one, written for `ROW`. One about a named row has its `row`."""

    statement: ast.Statement
    sort: str
    shape: Shape
    row: int | None = None


def as_row_rules(kb: KnowledgeBase, statement: ast.Statement) -> list[RowRule] | str:
    """The statement row by row, or else why it cannot be checked on one row alone."""
    if is_smooth(statement.formula) and not statement.is_label:
        found = as_bounds(kb, statement)
        return found if isinstance(found, str) else "it compares learned numbers"
    return _row_by_row(kb, statement)


def as_bounds(kb: KnowledgeBase, statement: ast.Statement) -> list[RowRule] | str:
    """The same for a rule that compares the functions of one row, and that decisions obey.

    Those are the strict rules, and the defaults that conclude only symbols without labels.
    """
    leaves = [node for node in ast.walk(statement.formula) if isinstance(node, ast.Smooth)]
    if not leaves:
        return "it compares no function"
    if is_defeasible(statement):
        conclusion = shape_of(statement.formula).conclusion
        if is_smooth(conclusion) or any(kb.symbols[n].source for n in concluded(kb, statement)):
            return "it is a default about a function or a labelled symbol"
    if any(isinstance(leaf, ast.RealAtom) for leaf in leaves):
        return "it has a predicate of real numbers"
    if any(isinstance(leaf, ast.Comparison) and leaf.operator == "~=" for leaf in leaves):
        return "'~=' is a matter of degree"
    for node in (node for leaf in leaves for node in ast.walk(leaf)):
        symbol = kb.symbols[node.symbol] if isinstance(node, ast.Apply) else None
        if symbol and any(map(width_of, symbol.domains)):
            return "it has a function of real numbers"
        if isinstance(node, ast.Vector | ast.Point) or (symbol and (symbol.width or 1) > 1):
            return "it compares vectors"
    return _row_by_row(kb, statement)


def is_bound(kb: KnowledgeBase, statement: ast.Statement) -> bool:
    return not isinstance(as_bounds(kb, statement), str)


def _row_by_row(kb: KnowledgeBase, statement: ast.Statement) -> list[RowRule] | str:
    shape = shape_of(statement.formula)
    if statement.is_label or statement.probability not in (None, 1):
        return "it states labels" if statement.is_label else "it has a probability"
    if len(shape.bindings) > 1 or not is_ground(shape.body):
        return "it links rows"
    if shape.bindings:
        domain = kb.domain_of(shape.bindings[0])
        subject = ast.Variable(shape.bindings[0].name)
        within = ast.conjunction() if domain.is_root else ast.Member(subject, domain.name)
        parts = [shape._replace(guard=ast.conjunction(within, shape.guard))]
    elif is_defeasible(statement):
        parts = [shape]
    else:
        parts = [shape_of(p) for p in conjuncts(statement.formula) if not kb.is_crisp(p)]
    rules = []
    for part in parts:
        subjects = {atom.arguments for atom in kb.learned_atoms(part.body)}
        if len(subjects) > 1 or len(arguments := subjects.pop()) != 1:
            return "it links rows"
        sort = kb.argument_sorts(next(kb.learned_atoms(part.body)).symbol)[0]
        if shape.bindings and arguments[0] != subject:
            return "it links rows"
        if not sort.is_observed:
            return "its individuals are no rows"
        if picked_domains(kb, part.body):
            return "a 'where' picks its rows, which labels the training rows only"
        renaming: dict[ast.Tree, ast.Tree] = {arguments[0]: ROW}
        guard, antecedent, conclusion = (ast.rewrite(f, renaming.get) for f in part[1:])
        row = arguments[0].index if isinstance(arguments[0], ast.Constant) else None
        rules.append(RowRule(statement, sort.name, Shape((), guard, antecedent, conclusion), row))
    return rules


def picked_domains(kb: KnowledgeBase, formula: ast.Formula) -> list[str]:
    """The `where` subdomains that it reads, also through definitions. They gain no new row."""
    atoms = (node for node in ast.walk(formula) if isinstance(node, ast.Atom))
    goals = [goal for atom in atoms for goal in kb.program.goals_behind(atom.symbol)]
    nodes = (node for tree in (formula, *cases_in(goals)) for node in ast.walk(tree))
    read = (kb.domains[n.domain] for n in (*nodes, *goals) if isinstance(n, ast.Member | Within))
    return [domain.name for domain in read if not (domain.is_root or domain.is_listed)]


def row_rules(kb: KnowledgeBase, statements: Iterable[ast.Statement], sort: str) -> list[RowRule]:
    found = (as_row_rules(kb, statement) for statement in statements)
    return [r for rules in found if not isinstance(rules, str) for r in rules if r.sort == sort]


def completions(kb: KnowledgeBase) -> list[ast.Statement]:
    """For each abbreviation about one row, the rule that ties its decision to those of its body."""
    found = []
    for name, general in kb.abbreviations.items():
        if len(general.arguments) == 1 and not (symbol := kb.symbols[name]).fixed:
            row, sort = ast.Variable("x"), kb.argument_sorts(name)[0].name
            whole = unfolded(atom := ast.Atom(name, (row,)), kb.abbreviations)
            same = ast.Connective("<->", (atom, ast.disjunction(*ast.children(whole))))  # type: ignore[arg-type]
            formula = ast.Quantified("forall", (ast.Binding(row.name, sort),), same)
            found.append(ast.Statement("definition", name, formula, span=symbol.span))
    return [rule for rule in found if not isinstance(as_row_rules(kb, rule), str)]


def guarantees(kb: KnowledgeBase) -> dict[str, str | None]:
    """For each strict rule and fact: `None` if decisions never break it, or else why they may."""
    strict = (rule for rule in kb.trainable if not is_defeasible(rule) and not rule.is_label)
    found = {r.name: (as_bounds if is_smooth(r.formula) else as_row_rules)(kb, r) for r in strict}
    return {name: rules if isinstance(rules, str) else None for name, rules in found.items()}


def row_symbols(kb: KnowledgeBase, sort: str) -> list[Symbol]:
    """The learned and defined predicates, and the concepts, whose only argument is of this sort."""
    learned = (
        s
        for s in kb.symbols.values()
        if (not picked_domains(kb, ast.Atom(s.name, ())) if s.is_defined else s.is_learned)
        and not s.is_real
    )
    return [s for s in learned if [of.name for of in kb.argument_sorts(s.name)] == [sort]]


def row_functions(kb: KnowledgeBase, sort: str) -> list[Symbol]:
    """The functions whose only argument is of this sort."""
    functions = (symbol for symbol in kb.symbols.values() if symbol.kind == "function")
    return [s for s in functions if [of.name for of in kb.argument_sorts(s.name)] == [sort]]


def supervised_symbols(kb: KnowledgeBase) -> list[str]:
    """Those that a classifier learns from a column of labels and a table's features."""
    return [s.name for s in kb.labelled if s.is_learned and kb.argument_sorts(s.name)[0].features]


def supervised_rules(kb: KnowledgeBase) -> list[ast.Statement]:
    """The labels of those symbols, and the rules that mention no other learned symbol."""
    if not (symbols := set(supervised_symbols(kb))):
        return []
    return [
        r for r in kb.trainable if all(a.symbol in symbols for a in kb.learned_atoms(r.formula))
    ]
