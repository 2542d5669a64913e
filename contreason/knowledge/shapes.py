"""The anatomy of a rule: its variables, what it assumes and what it concludes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.evidence import columns_in
from contreason.language import syntax as ast

TRUE = ast.Truth(True)


class Shape(NamedTuple):
    """`forall bindings where guard: antecedent -> conclusion`. Absent parts are `true`."""

    bindings: tuple[ast.Binding, ...]
    guard: ast.Formula
    antecedent: ast.Formula
    conclusion: ast.Formula

    @property
    def condition(self) -> ast.Formula:
        return ast.conjunction(self.guard, self.antecedent)

    @property
    def body(self) -> ast.Formula:
        """The rule for one choice of its variables."""
        if self.condition == TRUE:
            return self.conclusion
        return ast.Connective("->", (self.condition, self.conclusion))

    @property
    def flattened(self) -> ast.Quantified:
        """The rule under one quantifier."""
        body = self._replace(guard=TRUE).body
        return ast.Quantified("forall", self.bindings, body, self.guard)


def shape_of(formula: ast.Formula) -> Shape:
    bindings: list[ast.Binding] = []
    guards: list[ast.Formula] = []
    antecedents: list[ast.Formula] = []
    while True:
        match formula:
            case ast.Quantified("forall", more, body, guard) if _are_fresh(more, bindings):
                bindings += more
                guards += [] if guard is None else [guard]
                formula = body
            case ast.Connective("->", (antecedent, conclusion)):
                antecedents.append(antecedent)
                formula = conclusion
            case _:
                return Shape(
                    tuple(bindings),
                    ast.conjunction(*guards),
                    ast.conjunction(*antecedents),
                    formula,
                )


def _are_fresh(more: tuple[ast.Binding, ...], bindings: list[ast.Binding]) -> bool:
    return {binding.name for binding in more}.isdisjoint(binding.name for binding in bindings)


def conjuncts(formula: ast.Formula) -> list[ast.Formula]:
    match formula:
        case ast.Connective("and", parts):
            pass
        case ast.Not(ast.Connective("or", operands)):
            parts = tuple(map(ast.negation, operands))
        case ast.Not(ast.Connective("->", (antecedent, conclusion))):
            parts = antecedent, ast.negation(conclusion)
        case _:
            return [] if formula == TRUE else [formula]
    return [conjunct for part in parts for conjunct in conjuncts(part)]


def guarded(kb: KnowledgeBase, formula: ast.Quantified) -> ast.Quantified:
    """The quantifier with each test of a fixed predicate, column or number moved to its guard.

    A condition is a conjunct of an antecedent under `forall`, or of the body under `exists`.
    """
    moved: list[ast.Formula] = []

    def without_guards(condition: ast.Formula) -> ast.Formula:
        if type(condition) is ast.Connective and condition.operator == "and":
            return ast.conjunction(*map(without_guards, condition.operands))
        if kb.is_crisp(condition) and any(
            isinstance(n, ast.Atom | ast.Column | ast.Numeral | ast.Point)
            for n in ast.walk(condition)
        ):
            moved.append(condition)
            return TRUE
        return condition

    def implication(body: ast.Formula) -> ast.Formula:
        if not isinstance(body, ast.Connective) or body.operator != "->":
            return body
        return Shape((), TRUE, without_guards(body.operands[0]), implication(body.operands[1])).body

    body = (implication if formula.quantifier == "forall" else without_guards)(formula.body)
    guard = ast.conjunction(formula.guard, *moved)
    return replace(formula, body=body if moved else formula.body, guard=guard)


def literals(formula: ast.Formula, sign: bool = True) -> list[tuple[ast.Atom, bool]] | None:
    """The atoms and signs of a conjunction of literals; `None` for any other formula."""
    match formula:
        case ast.Atom():
            return [(formula, sign)]
        case ast.Not(operand):
            return literals(operand, not sign)
        case ast.Connective(operator, operands) if operator == ("and" if sign else "or"):
            parts = [literals(operand, sign) for operand in operands]
            return None if None in parts else [found for part in parts for found in part or ()]
    return None


def signed_atoms(
    formula: ast.Formula, sign: bool = True
) -> Iterator[tuple[ast.Atom | ast.Apply, bool]]:
    """Each atom with the truth that helps the formula hold. Some come with both."""
    match formula:
        case ast.Atom():
            yield formula, sign
        case ast.RealAtom(use):
            yield use, sign
            inner = (n for term in use.arguments for n in ast.walk(term))
            uses = (node for node in inner if isinstance(node, ast.Atom | ast.Apply))
            yield from ((node, side) for node in uses for side in (True, False))
        case ast.Not(operand):
            yield from signed_atoms(operand, not sign)
        case ast.Connective("and" | "or", operands):
            for operand in operands:
                yield from signed_atoms(operand, sign)
        case ast.Connective("->", (antecedent, conclusion)):
            yield from signed_atoms(antecedent, not sign)
            yield from signed_atoms(conclusion, sign)
        case ast.Quantified():
            yield from signed_atoms(formula.body, sign)
        case _:
            for node in ast.walk(formula):
                if isinstance(node, ast.Atom | ast.Apply):
                    yield from ((node, True), (node, False))


def concluded(kb: KnowledgeBase, rule: ast.Statement) -> list[str]:
    """The learned symbols that a rule teaches: its conclusion's, or else all that it reads."""
    return kb.learned_symbols(shape_of(rule.formula).conclusion) or kb.learned_symbols(rule.formula)


def is_defeasible(rule: ast.Statement) -> bool:
    return rule.kind in ("default", "closed")


def is_random(rule: ast.Statement) -> bool:
    return rule.probability not in (None, 0, 1)


def possible_truths(rule: ast.Statement) -> tuple[bool, ...]:
    """Those that the statement allows its formula."""
    return (True, False) if is_random(rule) else (rule.probability != 0,)


def is_fact(kb: KnowledgeBase, rule: ast.Statement) -> bool:
    """A `fact`, or a rule that states literals of individuals whom the data alone picks out.

    A rule that reads a column is none: it covers new rows too, and no later fact retracts it.
    """
    if rule.kind != "rule":
        return rule.kind == "fact"
    if literals(rule.formula):  # Most facts, at a fraction of the cost.
        return True
    shape = shape_of(rule.formula)
    if not kb.is_crisp(shape.antecedent) or columns_in(shape.condition):
        return False
    conclusion = shape.conclusion
    if isinstance(conclusion, ast.Comparison) and conclusion.operator == "=":
        return isinstance(conclusion.left, ast.Apply) and isinstance(conclusion.right, ast.Value)
    return literals(conclusion) is not None


def named_individuals(formula: ast.Formula) -> list[ast.Constant]:
    return list(dict.fromkeys(n for n in ast.walk(formula) if isinstance(n, ast.Constant)))


def is_learned(kb: KnowledgeBase, leaf: ast.Atom | ast.Comparison) -> bool:
    """The opposite of `kb.is_crisp`, without a walk for an atom."""
    return not (kb.symbols[leaf.symbol].fixed if isinstance(leaf, ast.Atom) else kb.is_crisp(leaf))


def is_ground(formula: ast.Formula) -> bool:
    return not any(isinstance(node, ast.Binder) for node in ast.walk(formula))


def is_smooth(formula: ast.Formula) -> bool:
    """Whether some part of it has a degree of truth that rests on real numbers."""
    return any(isinstance(node, ast.Smooth) for node in ast.walk(formula))


def counting_tests(kb: KnowledgeBase, formula: ast.Formula) -> list[ast.Comparison]:
    """A comparison of learned counts; or those of a conjunction that bounds one such term."""
    is_plain_and = type(formula) is ast.Connective and formula.operator == "and"
    parts = ast.children(formula) if is_plain_and else (formula,)
    tests = [part for part in parts if type(part) is ast.Comparison]
    if len(tests) < len(parts) or not has_learned_aggregate(kb, tests[0]):
        return []
    are_bounds = all(test.left == tests[0].left and kb.is_crisp(test.right) for test in tests)
    return tests if are_bounds or not tests[1:] else []


def has_learned_aggregate(kb: KnowledgeBase, tree: ast.Tree) -> bool:
    """Whether it has a `count` or `sum` that the data does not settle."""
    return any(isinstance(n, ast.Aggregate) and not kb.is_crisp(n) for n in ast.walk(tree))
