"""What the user's knowledge offers to induction: rules to go on from, and formulas to test."""

from __future__ import annotations

from collections.abc import Iterator

from contreason.knowledge.base import KnowledgeBase, Symbol
from contreason.knowledge.definitions.unfolding import unfolded
from contreason.knowledge.row_rules import picked_domains
from contreason.knowledge.shapes import concluded, conjuncts, is_defeasible, is_smooth, shape_of
from contreason.language import syntax as ast
from contreason.logic.grounding.groups import rule_groups
from contreason.tables.conditions import columns_read

_MOST_VALUES = 20


def rules_about_a_row(
    kb: KnowledgeBase, target: Symbol, variable: str
) -> Iterator[tuple[ast.Statement, list[ast.Formula], ast.Formula]]:
    """The defaults that may bear on the target, and the strict rules that the data sets off.

    Each comes with its conditions and its conclusion, written for `variable`.
    """
    row, domain = ast.Variable(variable), kb.domains[target.domains[0]]
    groups = rule_groups(kb, (rule for rule in kb.trainable if not rule.is_label))
    linked = (group for group in groups if any(_reads(kb, r.formula, target) for r in group))
    for rule in next(linked, ()):
        shape = shape_of(rule.formula)
        if len(shape.bindings) != 1 or rule.kind == "closed" or is_smooth(rule.formula):
            continue
        within = kb.domain_of(shape.bindings[0])
        condition, conclusion = (
            ast.substitute(part, {shape.bindings[0].name: row})
            for part in (shape.condition, shape.conclusion)
        )
        is_usable = not _reads(kb, condition, target)
        if rule.kind != "default":
            is_usable = kb.is_crisp(condition) and _reads(kb, conclusion, target)
        if is_usable and within.sort == domain.sort:
            parts = [ast.Member(row, within.name)] * (not within.includes(domain))
            yield rule, [*parts, *conjuncts(condition)], conclusion


def premises_in(kb: KnowledgeBase, target: Symbol, variable: str) -> Iterator[ast.Formula]:
    """Of the symbols that the data or the rules settle for a row, without the target's help.

    One with labels of its own counts only if the user has made it a condition too.
    """
    shapes = [(rule, shape_of(rule.formula)) for rule in kb.trainable if not rule.is_label]
    read = {atom.symbol for _, shape in shapes for atom in kb.learned_atoms(shape.condition)}
    taught = {name for rule, _ in shapes for name in concluded(kb, rule)}
    about = [rule for rule, _ in shapes if _reads(kb, rule.formula, target)]
    # A strict rule runs backwards too, so an exception could overturn its premises.
    strict = (rule.formula for rule in about if not is_defeasible(rule))
    after = {atom.symbol for formula in strict for atom in kb.learned_atoms(formula)}
    after.update(name for rule in about for name in concluded(kb, rule))
    labels = set(columns_read(target.source)) if target.source else set()
    row, domain = (ast.Variable(variable),), kb.domains[target.domains[0]]
    for name, symbol in kb.symbols.items():
        if len(symbol.domains) != 1 or symbol.is_real or symbol.span is None or name in after:
            continue
        if symbol.fixed or symbol.is_defined:
            atom, behind = ast.Atom(name, row), kb.program.behind([name])
            tests = (test for other in behind for test in kb.symbols[other].conditions)
            is_usable = not (
                any(labels & set(columns_read(test)) for test in tests)
                or target.name in kb.learned_symbols(atom)
                or picked_domains(kb, atom)
            )
        else:
            is_usable = name in (read if symbol.source else taught) and name != target.name
        if is_usable and kb.domains[symbol.domains[0]].includes(domain):
            if symbol.values is None:
                yield unfolded(ast.Atom(name, row), kb.abbreviations)
            elif symbol.size <= _MOST_VALUES:
                yield from (symbol.having(position, *row) for position in range(symbol.size))


def _reads(kb: KnowledgeBase, formula: ast.Formula, target: Symbol) -> bool:
    return target.name in kb.learned_symbols(formula)
