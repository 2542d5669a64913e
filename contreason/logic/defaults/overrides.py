"""Which rule is an exception to which: the conclusions conflict, and it is the more specific."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import groupby

from contreason.diagnostics import InputError
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.crisp import individuals
from contreason.knowledge.facts import stated_literals
from contreason.knowledge.shapes import (
    concluded,
    is_fact,
    literals,
    named_individuals,
    shape_of,
    signed_atoms,
)
from contreason.language import syntax as ast
from contreason.logic.grounding.generic import (
    GenericWorld,
    Signature,
    generic_assignment,
    is_schema,
    signature_of,
)
from contreason.logic.grounding.grounder import Instance
from contreason.logic.limits import BudgetError, Limits
from contreason.logic.theory import Theory

_Sides = tuple[frozenset[str], ...]


@lru_cache(maxsize=1)
def overrides(kb: KnowledgeBase, limits: Limits) -> dict[str, list[str]]:
    """For each rule that is an exception, the names of the rules that it overrides."""
    schemas = [rule for rule in kb.trainable if is_schema(kb, rule) and rule.kind != "closed"]
    compared = cache(lambda signature: _Specificity(kb, limits, signature, schemas))

    @cache
    def overridden(formula: ast.Formula, named: bool) -> list[str]:
        return compared(signature_of(kb, shape_of(formula).bindings)).overridden_by(formula, named)

    try:
        found = {rule.name: overridden(rule.formula, False) for rule in schemas}
        found |= {name: overridden(fact, True) for name, fact in _facts_as_schemas(kb, schemas)}
    except BudgetError as error:
        message = f"{error.subject} has too many variables to compare it with the other rules"
        hint = (
            "split it, raise --max-groundings, or train with --curriculum baseline --defaults plain"
        )
        raise InputError(message, error.diagnostics[0].span, hint) from None
    return {name: general for name, general in found.items() if general}


class _Specificity:
    """Compares the rules in the generic world of one signature."""

    def __init__(
        self, kb: KnowledgeBase, limits: Limits, signature: Signature, schemas: list[ast.Statement]
    ) -> None:
        self._kb = kb
        self._world = GenericWorld(kb, limits, signature, schemas)
        graph = self._world.propositions
        instances = {rule.name: list(self._world.instances(rule)) for rule in schemas}
        self._whole = {n: graph.all_of(i.formula for i in some) for n, some in instances.items()}
        self._numbers = {name: number for number, name in enumerate(self._whole)}
        self._general: dict[int, list[Instance]] = {}
        self._teachers: dict[str, list[ast.Statement]] = {}
        self._symbols = {rule.name: _symbols(kb, rule.formula) for rule in schemas}
        for rule in schemas:
            for symbol in concluded(kb, rule):
                self._teachers.setdefault(symbol, []).append(rule)
            for instance in instances[rule.name]:
                self._general.setdefault(instance.conclusion, []).append(instance)
        self._plain = Theory(kb, (), limits, grounder=self._world)
        self._linked = self._plain.in_world(self._world, _links(kb, schemas))
        self._places = {other: place for place, other in enumerate(self._general)}
        self._by_sign = sorted(self._general)
        self._block = cache(lambda start, stop: graph.all_of(self._by_sign[start:stop]))
        self._rivals = cache(self._conflicting)
        self._sides = {rule.name: self._read_and_concluded(rule.formula) for rule in schemas}
        self._upstream = cache(self._bearing_on)

    def overridden_by(self, formula: ast.Formula, named: bool) -> list[str]:
        """A fact about `named` individuals is more specific than any rule that covers them."""
        world, shape = self._world, shape_of(formula)
        assignment = generic_assignment(shape.bindings)
        admitted = world.admitted(shape.bindings, assignment)
        condition = world.propositions.all_of(
            (admitted, world.evaluate(shape.condition, assignment))
        )
        rivals = self._rivals(world.evaluate(shape.conclusion, assignment))
        rows = [world.propositions.all_of(world.row_constraints())] if rivals else []
        sides = self._read_and_concluded(formula)
        beaten = (r for r in rivals if self._more_specific(condition, sides, r, rows, named))
        return list(dict.fromkeys(general.rule.name for general in beaten))

    def _conflicting(self, conclusion: int) -> list[Instance]:
        excluded = (self._excluded(theory, conclusion) for theory in (self._linked, self._plain))
        others = {-conclusion}.union(*excluded)
        in_order = sorted(others & self._places.keys(), key=self._places.__getitem__)
        return [instance for other in in_order for instance in self._general[other]]

    def _excluded(self, theory: Theory, conclusion: int) -> Iterator[int]:
        """Most conclusions agree, so they are tested in blocks, which are halved if they clash."""
        pending = [(0, len(self._by_sign))] if theory.possible([conclusion]) else []
        while pending:
            start, stop = pending.pop()
            block = self._block(start, stop)
            if theory.possible([conclusion, block]):
                continue
            if stop - start > 1:
                pending += [(start, middle := (start + stop) // 2), (middle, stop)]
            elif theory.possible([block]):
                yield self._by_sign[start]

    def _more_specific(
        self, condition: int, sides: _Sides, general: Instance, rows: list[int], named: bool
    ) -> bool:
        reads, concludes = zip(sides, self._sides[general.rule.name], strict=True)
        upstream = [self._upstream(read, concludes[0] | concludes[1]) for read in reads]
        possible = self._plain.solver.possible_again
        for rules in zip(*upstream, strict=True):
            given = [*rows, *rules]
            if possible([*given, condition]):
                if possible([*given, condition, -general.condition]):
                    return False
                return named or possible([*given, general.condition, -condition])
        return False

    def _read_and_concluded(self, formula: ast.Formula) -> _Sides:
        shape = shape_of(formula)
        sides = shape.antecedent, shape.conclusion
        return tuple(frozenset(_symbols(self._kb, side)) for side in sides)

    def _bearing_on(self, read: frozenset[str], disputed: frozenset[str]) -> tuple[int, int]:
        """The rules that lead to `read` without touching what is disputed: all, and the strict."""
        pending = sorted(read)
        found: dict[str, ast.Statement] = {}
        while pending:
            for rule in self._teachers.get(pending.pop(), ()):
                if rule.name not in found and disputed.isdisjoint(self._symbols[rule.name]):
                    found[rule.name] = rule
                    pending += self._symbols[rule.name]
        strict = (name for name, rule in found.items() if rule.kind != "default")
        return self._all_of(found), self._all_of(strict)

    def _all_of(self, names: Iterable[str]) -> int:
        """As a tree over the rules' places, so that overlapping sets share most of their nodes."""
        level = sorted((self._numbers[name], self._whole[name]) for name in names)
        all_of = self._world.propositions.all_of
        while len(level) > 1:
            groups = groupby(level, lambda entry: entry[0] // 8)
            level = [(place, all_of(formula for _, formula in some)) for place, some in groups]
        return all_of(formula for _, formula in level)


def _symbols(kb: KnowledgeBase, formula: ast.Formula) -> list[str]:
    return list(dict.fromkeys(atom.symbol for atom in kb.learned_atoms(formula)))


def _links(kb: KnowledgeBase, schemas: list[ast.Statement]) -> Iterator[ast.Statement]:
    """The strict rules through which two conclusions can exclude each other.

    A rule whose own conclusion is disputed is no link, unless all it reads is concluded too.
    """
    conditional = [rule for rule in schemas if not is_fact(kb, rule)]
    signs = {
        (atom.symbol, sign)
        for rule in conditional
        for atom, sign in signed_atoms(shape_of(rule.formula).conclusion)
    }
    from_facts = {name for r in kb.trainable if is_fact(kb, r) for name in concluded(kb, r)}
    for rule in conditional:
        shape = shape_of(rule.formula)
        disputed = any((a.symbol, not s) in signs for a, s in signed_atoms(shape.conclusion))
        reads_facts = not from_facts.isdisjoint(_symbols(kb, shape.antecedent))
        if rule.kind != "default" and not (disputed and reads_facts):
            yield rule


def _facts_as_schemas(
    kb: KnowledgeBase, schemas: Iterable[ast.Statement]
) -> Iterator[tuple[str, ast.Formula]]:
    """Each ground literal as the rule "whoever has these individuals' other facts has this one"."""
    taught = {name for rule in schemas if not is_fact(kb, rule) for name in concluded(kb, rule)}
    ground = [rule for rule in kb.rules if not shape_of(rule.formula).bindings]
    about: dict[frozenset[tuple[str, int]], list[tuple[str, tuple[int, ...], bool]]] = {}
    for rule in ground:
        for symbol, arguments, sign in stated_literals(kb, rule):
            sorts = (sort.name for sort in kb.argument_sorts(symbol))
            subjects = frozenset(zip(sorts, arguments, strict=True))
            about.setdefault(subjects, []).append((symbol, arguments, sign))
    for rule in ground:
        stated = literals(rule.formula) or []
        if len(stated) != 1 or stated[0][0].symbol not in taught or not is_fact(kb, rule):
            continue
        named = named_individuals(rule.formula)
        variables = {(c.sort, c.index): ast.Variable(f"x{i}") for i, c in enumerate(named)}
        known: list[ast.Formula] = [
            ast.Member(variable, domain.name)
            for (sort, index), variable in variables.items()
            for domain in kb.domains.values()
            if domain.sort == sort and not domain.is_root and index in domain.member_set
        ]

        def lifted(symbol: str, arguments: tuple[int, ...], sign: bool) -> ast.Formula:
            sorts = kb.argument_sorts(symbol)
            terms = (variables[s.name, i] for s, i in zip(sorts, arguments, strict=True))  # noqa: B023
            atom = ast.Atom(symbol, tuple(terms))
            return atom if sign else ast.Not(atom)

        ((atom, sign),) = stated
        each_alone = (frozenset([one]) for one in variables)
        for subjects in dict.fromkeys([*each_alone, frozenset(variables)]):
            known += [lifted(*fact) for fact in about.get(subjects, ()) if fact[0] != atom.symbol]
        conclusion = lifted(atom.symbol, individuals(atom.arguments, {}), sign)
        body = ast.Connective("->", (ast.conjunction(*known), conclusion))
        bindings = tuple(ast.Binding(v.name, sort) for (sort, _), v in variables.items())
        yield rule.name, ast.Quantified("forall", bindings, body) if bindings else body
