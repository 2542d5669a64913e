"""The rank of each default, by System Z's tolerance test. A higher rank is more specific."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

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


def rank_defaults(theory: Theory) -> Ranking:
    """A closed world yields to every default. One about named individuals moves no schema."""
    kb, rules = theory.kb, theory.rules
    defaults = [rule for rule in rules if rule.kind == "default"]
    strict = [rule for rule in rules if not is_defeasible(rule) and is_schema(kb, rule)]
    strict += kb.implications
    schemas = [rule for rule in defaults if not _is_particular(rule)]
    worlds: dict[Signature | None, _Tolerance] = {}

    def tolerance(rule: ast.Statement) -> _Tolerance:
        bindings = shape_of(rule.formula).bindings
        key = None if _is_particular(rule) else signature_of(kb, bindings)
        if key not in worlds:
            worlds[key] = _Tolerance(theory, key, strict, defaults if key is None else schemas)
        return worlds[key]

    tests = {rule.name: tolerance(rule) for rule in defaults}
    ranks = {rule.name: CLOSED_WORLD_RANK for rule in rules if rule.kind == "closed"}
    rank = 0
    while defaults:
        obeyed = {id(world): world.all_of(defaults) for world in worlds.values()}
        tolerated = [r for r in defaults if tests[r.name].allows(r, obeyed[id(tests[r.name])])]
        ranks.update((rule.name, rank) for rule in tolerated or defaults)
        if not tolerated:
            break
        defaults, rank = [rule for rule in defaults if rule.name not in ranks], rank + 1
    return Ranking(ranks, [_never_tolerated(rule) for rule in defaults])


def _is_particular(rule: ast.Statement) -> bool:
    return not shape_of(rule.formula).bindings and bool(named_individuals(rule.formula))


def _never_tolerated(rule: ast.Statement) -> Diagnostic:
    message = f"the default '{rule.name}' is never tolerated, so it ranks highest"
    hint = "wherever it applies, it breaks a strict rule or a default that is no more general"
    return warning(message, rule.span, hint)


class _Tolerance:
    """Tests defaults of one signature, or with `None` those about named individuals."""

    def __init__(
        self,
        theory: Theory,
        signature: Signature | None,
        strict: Sequence[ast.Statement],
        defaults: Sequence[ast.Statement],
    ) -> None:
        world = GenericWorld(theory.kb, theory.limits, signature or (), [*strict, *defaults])
        self._world, self._strict = world, theory.in_world(world, strict)
        instances = {rule.name: list(world.instances(rule)) for rule in defaults}
        self._strict.assume(world.propositions.all_of(world.row_constraints()))
        self._formulas = {
            name: world.propositions.all_of(
                i.formula for i in some if signature is None or self._counts(i)
            )
            for name, some in instances.items()
        }

    def all_of(self, defaults: Iterable[ast.Statement]) -> int:
        formulas = (self._formulas[r.name] for r in defaults if r.name in self._formulas)
        return self._world.propositions.all_of(formulas)

    def allows(self, default: ast.Statement, obeyed: int) -> bool:
        world, shape = self._world, shape_of(default.formula)
        assignment = generic_assignment(shape.bindings)
        verified = world.evaluate(ast.conjunction(shape.condition, shape.conclusion), assignment)
        return self._strict.possible([obeyed, world.admitted(shape.bindings, assignment), verified])

    def _counts(self, instance: Instance) -> bool:
        """A named individual may be an exception, and so may a relation's diagonal."""
        chosen = list(instance.assignment.values())
        if chosen and min(chosen) >= 0:
            return False
        return len(set(chosen)) == len(chosen) or self._strict.possible([instance.formula])
