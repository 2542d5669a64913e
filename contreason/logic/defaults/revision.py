"""Facts are kept newest first for as long as they stay consistent with the strict rules."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from contreason.diagnostics import listing, warning
from contreason.knowledge.base import Individuals, KnowledgeBase, Symbol
from contreason.knowledge.evidence import columns_in
from contreason.knowledge.shapes import (
    concluded,
    has_learned_aggregate,
    is_defeasible,
    is_fact,
    is_smooth,
    shape_of,
)
from contreason.language import syntax as ast
from contreason.logic.graphs.guards import for_consistency
from contreason.logic.grounding.grounder import Grounder
from contreason.logic.grounding.groups import Kinds, kinds_of, rule_groups
from contreason.logic.grounding.propositions import TRUE
from contreason.logic.limits import Limits
from contreason.logic.theory import Theory

Retractions = Mapping[str, Sequence[Individuals]]
"""For each fact, the choices of its variables that no longer hold.

For a fact with no variables, they are the numbers of its retracted `parts_of`.
"""


class Claim(NamedTuple):
    """A ground fact. One with a probability claims that its formula can go either way."""

    formula: int
    probability: float | None = None

    @classmethod
    def of(cls, formula: int, probability: float | None) -> Claim:
        if probability in (0, 1):
            return cls(formula if probability else -formula)
        return cls(formula, probability)


def retain(theory: Theory, claims: Sequence[Claim]) -> list[bool]:
    """Whether each claim, the most trusted first, fits the theory and those kept before it."""
    graph = theory.graph
    kept, certain = [False] * len(claims), TRUE
    uncertain: list[int] = []
    pending = [range(len(claims))] if claims else []
    while pending:
        batch = pending.pop()
        sure = graph.all_of([certain, *(claims[i].formula for i in batch if not claims[i][1])])
        open_ = [*uncertain, *(abs(claims[i].formula) for i in batch if claims[i].probability)]
        if (
            len(set(open_)) == len(open_)
            and theory.possible([sure])
            and all(theory.possible([sure, side]) for f in open_ for side in (f, -f))
        ):
            certain, uncertain = sure, open_
            kept[batch.start : batch.stop] = [True] * len(batch)
        elif len(batch) > 1:
            pending += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
    return kept


def revise(kb: KnowledgeBase, limits: Limits) -> dict[str, list[Individuals]]:
    """The facts to retract for the last layer's sake. A later line is newer, like a later file."""
    retracted: dict[str, list[Individuals]] = {}
    kb = for_consistency(kb, limits)
    strict = (rule for rule in kb.trainable if not is_defeasible(rule) and not rule.is_label)
    for rules in rule_groups(kb, strict):
        facts = [rule for rule in rules if is_fact(kb, rule) or _labels_by_domain(kb, rule)]
        if facts and not kb.newest.isdisjoint(rule.name for rule in rules):
            names = {fact.name for fact in facts}
            retracted |= _inconsistent(kb, [r for r in rules if r.name not in names], facts, limits)
    return retracted


def _labels_by_domain(kb: KnowledgeBase, rule: ast.Statement) -> bool:
    """Such as `forall x: p(x) <-> x in D`, which states a fact about each stored row."""
    shape = shape_of(rule.formula)
    match shape.conclusion:
        case ast.Connective("<->", sides) if len(shape.bindings) == 1 and kb.is_crisp(
            shape.condition
        ):
            tests = [node for side in sides if kb.is_crisp(side) for node in ast.walk(side)]
            is_of_rows = kb.sorts[kb.domain_of(shape.bindings[0]).sort].is_observed
            return (
                is_of_rows
                and any(isinstance(node, ast.Member) for node in tests)
                and not columns_in(rule.formula)
            )
    return False


def with_consistent_labels(kb: KnowledgeBase, limits: Limits) -> KnowledgeBase:
    """Real labels are noisy, so those that break a strict rule yield. A note counts them."""
    symbols, overruled = dict(kb.symbols), dict[str, list[Individuals]]()
    suspects: dict[str, list[str]] = {}
    strict = (rule for rule in kb.trainable if kb.labelled and not is_defeasible(rule))
    # Rules about learned reals and counts are only trained, so no label yields to them here.
    strict = (
        r for r in strict if not (is_smooth(r.formula) or has_learned_aggregate(kb, r.formula))
    )
    for rules in rule_groups(kb, strict):
        labels, others = ([r for r in rules if r.is_label is side] for side in (True, False))
        broken = _inconsistent(kb, others, labels, limits) if labels and others else {}
        for fact in (fact for fact in labels if fact.name in broken):
            guard = shape_of(fact.formula).guard
            assert isinstance(guard, ast.Atom)
            rows = (symbols[guard.symbol].true_for or frozenset()).difference(broken[fact.name])
            symbols[guard.symbol] = replace(symbols[guard.symbol], true_for=rows)
            name = concluded(kb, fact)[0]
            overruled.setdefault(name, []).extend(broken[fact.name])
            about = [r for r in others if name in kb.learned_symbols(r.formula)]
            suspects[name] = [rule.name for rule in about or others]
    notes = (
        warning(
            f"'{name}' has {len(rows)} label{'s' * (len(rows) > 1)} that a strict rule overrules: "
            + listing((kb.argument_sorts(name)[0].constant(r).name for (r,) in sorted(rows)), 3),
            symbols[name].span,
            "if the rule has exceptions, write 'default' in place of its 'rule'; "
            f"those about '{name}' are: {listing(suspects[name], 5)}",
        )
        for name, rows in overruled.items()
    )
    return replace(kb, symbols=symbols, notes=(*kb.notes, *notes)) if overruled else kb


def _inconsistent(
    kb: KnowledgeBase, rules: list[ast.Statement], facts: list[ast.Statement], limits: Limits
) -> dict[str, list[Individuals]]:
    """The cases of each fact that do not fit the rules and the later facts."""
    kinds = kinds_of(kb, [*rules, *facts])
    theory = Theory(kb, rules, limits, among=kinds)
    # Rules that contradict each other would rule out every fact.
    while clashing := theory.clash():
        theory = Theory(kb, (r for r in theory.rules if r is not clashing[0]), limits, among=kinds)
    claims = [
        (fact.name, cases, Claim.of(formula, fact.probability))
        for fact in reversed(facts)
        for cases, formula in _cases(theory.grounder, fact, kinds)
    ]
    found: dict[str, list[Individuals]] = {}
    kept = retain(theory, [claim for *_, claim in claims])
    for (name, cases, _), stays in zip(claims, kept, strict=True):
        if not stays:
            found.setdefault(name, []).extend(cases)
    return found


def parts_of(fact: ast.Statement) -> list[ast.Formula]:
    """A certain conjunction stands or falls part by part."""

    def split(formula: ast.Formula) -> list[ast.Formula]:
        if isinstance(formula, ast.Connective) and formula.operator == "and":
            return [part for operand in formula.operands for part in split(operand)]
        return [formula]

    return split(fact.formula) if fact.probability is None else [fact.formula]


def _cases(
    grounder: Grounder, fact: ast.Statement, kinds: Kinds | None
) -> Iterator[tuple[list[Individuals], int]]:
    """Each ground claim of a fact, the newest first, with the cases that it stands for."""
    if not (bindings := shape_of(fact.formula).bindings):
        for number, part in reversed(list(enumerate(parts_of(fact)))):
            yield [(number,)], grounder.whole(replace(fact, formula=part))
        return
    for instance in grounder.instances(fact):
        chosen = tuple(instance.assignment[binding.name] for binding in bindings)
        alike = kinds[grounder.kb.domain_of(bindings[0]).sort][chosen[0]] if kinds else ()
        yield [(row,) for row in alike] or [chosen], instance.formula


def merged(
    kb: KnowledgeBase, earlier: Retractions, later: Retractions
) -> dict[str, list[Individuals]]:
    """`later` numbers the parts of a fact that `earlier` left. The result numbers those in `kb`."""
    every = {name: list(cases) for name, cases in earlier.items()}
    for fact in (fact for fact in kb.rules if fact.name in later):
        cases = list(later[fact.name])
        if not shape_of(fact.formula).bindings:
            gone = every.get(fact.name, ())
            left = [(n,) for n in range(len(parts_of(fact))) if (n,) not in gone]
            cases = [left[number] for (number,) in cases]
        every.setdefault(fact.name, []).extend(cases)
    return every


def without_retracted(kb: KnowledgeBase, retractions: Retractions) -> KnowledgeBase:
    """A fact about a subdomain stays, with a guard that leaves out the retracted individuals."""
    symbols, statements = dict(kb.symbols), []
    for statement in kb.statements:
        if statement.name not in retractions:
            statements.append(statement)
        elif (shape := shape_of(statement.formula)).bindings:
            name = f"retracted from {statement.name}"
            domains = tuple(kb.domain_of(binding).name for binding in shape.bindings)
            gone = frozenset(retractions[statement.name])
            symbols[name] = Symbol("predicate", name, domains, true_for=gone)
            excepted = ast.Atom(name, tuple(ast.Variable(b.name) for b in shape.bindings))
            guard = ast.conjunction(shape.condition, ast.Not(excepted))
            formula = ast.Quantified("forall", shape.bindings, shape.conclusion, guard)
            statements.append(replace(statement, formula=formula))
        else:
            gone = frozenset(retractions[statement.name])
            left = [part for n, part in enumerate(parts_of(statement)) if (n,) not in gone]
            statements += [replace(statement, formula=ast.conjunction(*left))] if left else []
    taught_later = kb.newest | kb.taught if kb.layers[1:] else frozenset()
    revised = frozenset(
        name
        for rule in kb.trainable
        if rule.name in retractions or (rule.name in taught_later and is_fact(kb, rule))
        for name in concluded(kb, rule)
    )
    return replace(kb, symbols=symbols, statements=tuple(statements), revised=revised)
