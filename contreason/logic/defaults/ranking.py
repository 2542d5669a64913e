"""The rank of each default, by System Z's tolerance test. A higher rank is more specific."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple

from contreason.diagnostics import Diagnostic, warning
from contreason.knowledge.shapes import is_defeasible, named_individuals, shape_of
from contreason.language import syntax as ast
from contreason.logic.grounding.generic import (
    GenericWorld,
    Signature,
    generic_assignment,
    is_schema,
    signature_of,
)
from contreason.logic.grounding.grounder import Instance

if TYPE_CHECKING:
    from contreason.logic.theory import Theory

CLOSED_WORLD_RANK = -1


class Ranking(NamedTuple):
    ranks: dict[str, int]
    warnings: list[Diagnostic]


def rank_defaults(
    theory: Theory, likely: Mapping[str, int] | None = None, kept: Worlds | None = None
) -> Ranking:
    """A closed world yields to every default. One about named individuals moves no schema.

    The `likely` ranks are tried first, with two tests a default. `kept` has the worlds of earlier
    calls on this knowledge base, and gains those of this one.
    """
    kb, rules = theory.kb, theory.rules
    defaults = [rule for rule in rules if rule.kind == "default"]
    strict = [rule for rule in rules if not is_defeasible(rule) and is_schema(kb, rule)]
    strict += kb.implications
    schemas = [rule for rule in defaults if not _is_particular(rule)]
    worlds: dict[Signature | None, _Tolerance] = {}
    kept = {} if kept is None else kept

    def tolerance(rule: ast.Statement) -> _Tolerance:
        bindings = shape_of(rule.formula).bindings
        key = None if _is_particular(rule) else signature_of(kb, bindings)
        if key not in worlds:
            tested = defaults if key is None else schemas
            if key not in kept or not kept[key].can_grow_to([*strict, *tested]):
                kept[key] = _World(kb, theory.limits, key or (), [*strict, *tested])
            worlds[key] = _Tolerance(theory, kept[key], key, strict, tested)
        return worlds[key]

    tests = {rule.name: tolerance(rule) for rule in defaults}
    ranks = {rule.name: CLOSED_WORLD_RANK for rule in rules if rule.kind == "closed"}
    if likely and (confirmed := _confirmed(likely, defaults, tests)):
        return Ranking(ranks | confirmed, [])
    rank = 0
    while defaults:
        obeyed = {id(world): world.all_of(defaults) for world in worlds.values()}
        tolerated = [r for r in defaults if tests[r.name].allows(r, obeyed[id(tests[r.name])])]
        ranks.update((rule.name, rank) for rule in tolerated or defaults)
        if not tolerated:
            break
        defaults, rank = [rule for rule in defaults if rule.name not in ranks], rank + 1
    return Ranking(ranks, [_never_tolerated(rule) for rule in defaults])


def _confirmed(
    likely: Mapping[str, int], defaults: Sequence[ast.Statement], tests: Mapping[str, _Tolerance]
) -> dict[str, int] | None:
    """System Z's ranks, if they are the likely ones, with any further default fitted in.

    They are if the defaults from each one's rank up tolerate it, and those from one below do not.
    """

    def tolerates(rule: ast.Statement, rank: int) -> bool:
        return tests[rule.name].allows(rule, obeyed[tests[rule.name]][rank])

    def from_each_rank() -> dict[_Tolerance, list[int]]:
        layers: list[list[ast.Statement]] = [[] for _ in range(max(ranks.values(), default=0) + 2)]
        for rule in (rule for rule in defaults if rule.name in ranks):
            layers[ranks[rule.name]].append(rule)
        return {world: world.from_each(layers) for world in dict.fromkeys(tests.values())}

    ranks = {rule.name: likely[rule.name] for rule in defaults if likely.get(rule.name, -1) >= 0}
    obeyed, levels = from_each_rank(), range(max(ranks.values(), default=0) + 1)
    if further := [rule for rule in defaults if rule.name not in ranks]:
        ranks |= {r.name: bisect_left(levels, True, key=partial(tolerates, r)) for r in further}
        obeyed = from_each_rank()
    for rule in defaults:
        if not tolerates(rule, rank := ranks[rule.name]) or (rank and tolerates(rule, rank - 1)):
            return None
    return dict(sorted(((r.name, ranks[r.name]) for r in defaults), key=lambda entry: entry[1]))


def _is_particular(rule: ast.Statement) -> bool:
    return not shape_of(rule.formula).bindings and bool(named_individuals(rule.formula))


def _never_tolerated(rule: ast.Statement) -> Diagnostic:
    message = f"the default '{rule.name}' is never tolerated, so it ranks highest"
    hint = "wherever it applies, it breaks a strict rule or a default that is no more general"
    return warning(message, rule.span, hint)


class _World(GenericWorld):
    """Grounds each rule once. `variables` counts those of its rules, not those of the tests."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._grounded: dict[int, tuple[ast.Statement, list[Instance]]] = {}
        self.verified: dict[str, tuple[int, int]] = {}
        self.variables = 0

    def instances(self, rule: ast.Statement) -> Iterator[Instance]:
        if id(rule) not in self._grounded:
            self._grounded[id(rule)] = rule, list(super().instances(rule))
        return iter(self._grounded[id(rule)][1])

    def can_grow_to(self, rules: Sequence[ast.Statement]) -> bool:
        """Whether it would then have the individuals and variables of a new world."""
        further = (rule for rule in rules if id(rule) not in self._grounded)
        return (
            len(self.propositions.keys) == self.variables
            and self._grounded.keys() <= set(map(id, rules))
            and not any(named_individuals(rule.formula) for rule in further)
        )


Worlds = dict[Signature | None, _World]


class _Tolerance:
    """Tests defaults of one signature, or with `None` those about named individuals."""

    def __init__(
        self,
        theory: Theory,
        world: _World,
        signature: Signature | None,
        strict: Sequence[ast.Statement],
        defaults: Sequence[ast.Statement],
    ) -> None:
        self._world, self._strict = world, theory.in_world(world, strict)
        instances = {rule.name: list(world.instances(rule)) for rule in defaults}
        self._strict.assume(world.propositions.all_of(world.row_constraints()))
        world.variables = len(world.propositions.keys)
        self._formulas = {
            name: world.propositions.all_of(
                i.formula for i in some if signature is None or self._counts(i)
            )
            for name, some in instances.items()
        }

    def all_of(self, defaults: Iterable[ast.Statement]) -> int:
        formulas = (self._formulas[r.name] for r in defaults if r.name in self._formulas)
        return self._world.propositions.all_of(formulas)

    def from_each(self, layers: Sequence[Sequence[ast.Statement]]) -> list[int]:
        """For each layer, all of its defaults and those of the later ones."""
        all_of = self._world.propositions.all_of
        return [*accumulate(map(self.all_of, layers[::-1]), lambda *both: all_of(both))][::-1]

    def allows(self, default: ast.Statement, obeyed: int) -> bool:
        if default.name not in (world := self._world).verified:
            shape = shape_of(default.formula)
            case = generic_assignment(shape.bindings)
            verified = world.evaluate(ast.conjunction(shape.condition, shape.conclusion), case)
            world.verified[default.name] = world.admitted(shape.bindings, case), verified
        return self._strict.possible([obeyed, *world.verified[default.name]])

    def _counts(self, instance: Instance) -> bool:
        """A named individual may be an exception, and so may a relation's diagonal."""
        chosen = list(instance.assignment.values())
        if chosen and min(chosen) >= 0:
            return False
        return len(set(chosen)) == len(chosen) or self._strict.possible([instance.formula])
