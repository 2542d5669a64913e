"""Linear recursion from one start, in time that is linear too (Naughton et al., 1989).

In `reach(X, Z) if edge(X, Y) and reach(Y, Z)`, `Z` is only passed on. Asking each `Y` for all its
`Z` takes quadratic time. It is enough to find each `Y` once, and to ask the other clauses there.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

from contreason.knowledge.definitions.clauses import Call, Clause, Test, Variable
from contreason.knowledge.definitions.recursion import components
from contreason.knowledge.definitions.values import Free, free

if TYPE_CHECKING:
    from contreason.knowledge.definitions.program import Program


class Factoring(NamedTuple):
    """Predicates that stand in for one, with their `clauses`.

    `factored` suits a call in which the `passed` places are unbound, and the others bound.
    `plain` suits the rest.
    """

    passed: frozenset[int]
    factored: str
    plain: str
    clauses: dict[str, list[Clause]]


def factorings(program: Program) -> dict[str, Factoring]:
    found, modeless = {}, set[str]()
    for name, *others in components(program.clauses, program.uses):
        group = {name, *others}
        if not modeless.issuperset({u for one in group for u in program.uses(one)} - group):
            continue
        moded = [c for one in group for c in program.clauses[one] if not _is_modeless(c)]
        if not moded:
            modeless |= group
        # A fact such as `path(X, X)` is harmless here, since its first place is bound.
        is_free = not any(clause.goals or clause.choice for clause in moded)
        if is_free and not others and (factoring := _factored(name, program)):
            found[name] = factoring
    return found


def _is_modeless(clause: Clause) -> bool:
    """Whether it has the same answers, and ends, whichever of its arguments are bound."""
    if not clause.definition.is_prolog:
        return not any(
            isinstance(g, Test) and g.operator in ("=:=", "between") for g in clause.goals
        )
    bound = set(range(len(clause.start))).difference(clause.variables)
    for goal in clause.goals:
        if not (isinstance(goal, Call) and not goal.negated) and not bound.issuperset(goal.slots):
            return False
        bound.update(goal.slots)
    return bound.issuperset(clause.head)


def _factored(name: str, program: Program) -> Factoring | None:
    recursive = [clause for clause in program.clauses[name] if _own_calls(clause)]
    if not recursive or any(clause.choice for clause in recursive):
        return None
    first, stated, plain = recursive[0], f"{name}#stated", name
    exits = [clause for clause in program.clauses[name] if not _own_calls(clause)]
    exits += [_clause(first, name, "A", f"{stated} A")] if program.facts.get(name) else []
    clauses: dict[str, list[Clause]] = {stated: []}
    if not recursive[1:] and _is_transitivity(first):
        base, plain = f"{name}#base", f"{name}#linear"
        recursive = [_clause(first, plain, "x z", f"{base} x y", f"{plain} y z")]
        clauses[base] = [replace(clause, predicate=base) for clause in exits]
        clauses[plain] = [_clause(first, plain, "A", f"{base} A"), *recursive]
    passed = frozenset.intersection(*(frozenset(_passed_on(clause)) for clause in recursive))
    if not passed or len(passed) == len(first.head):
        return None
    visits, factored = f"{name}#visits", f"{name}#factored"
    kept = [place for place in range(len(first.head)) if place not in passed]
    clauses[visits] = [_clause(first, visits, " ".join(map(str, kept * 2)))]
    for clause in recursive:
        (call,) = _own_calls(clause)
        rest = replace(clause, goals=tuple(goal for goal in clause.goals if goal is not call))
        step, start = _after_a_visit(rest, visits, kept)
        head = (*start.values(), *(call.slots[place] for place in kept))
        clauses[visits].append(replace(step, predicate=visits, head=head))
    clauses[factored] = [
        replace(step, predicate=factored, head=tuple(map(start.get, count(), step.head)))
        for step, start in (_after_a_visit(clause, visits, kept) for clause in exits)
    ]
    return Factoring(passed, factored, plain, clauses)


def _own_calls(clause: Clause) -> list[Call]:
    return [g for g in clause.goals if isinstance(g, Call) and g.predicate == clause.predicate]


def _is_transitivity(clause: Clause) -> bool:
    calls = _own_calls(clause)
    if not (len(clause.goals) == len(calls) == len(clause.head) == 2) or any(
        c.negated for c in calls
    ):
        return False
    (x, z), slots = clause.head, {slot for call in calls for slot in call.slots}
    middles = slots - {x, z}
    is_chain = any({call.slots for call in calls} == {(x, y), (y, z)} for y in middles)
    return is_chain and len(slots & clause.variables.keys()) == 3


def _passed_on(clause: Clause) -> Iterator[int]:
    call, *more = _own_calls(clause)
    others = [goal for goal in clause.goals if goal is not call]
    # In Prolog's order, what follows the call may need what it binds.
    is_movable = clause.goals[-1] is call or not clause.definition.is_prolog
    is_movable |= all(isinstance(goal, Call) and not goal.negated for goal in others)
    uses = [*clause.head, *(slot for goal in clause.goals for slot in goal.slots)]
    for place, slot in enumerate(clause.head if is_movable and not (more or call.negated) else ()):
        if call.slots[place] == slot and type(clause.start[slot]) is Free and uses.count(slot) == 2:
            yield place


def _after_a_visit(clause: Clause, visits: str, kept: list[int]) -> tuple[Clause, dict[int, int]]:
    """The clause wherever the recursion has come to, and for each kept place where it started."""
    start = dict(zip(kept, count(len(clause.start))))
    arrived = Call(visits, (*start.values(), *(clause.head[place] for place in kept)))
    return replace(
        clause,
        goals=(arrived, *clause.goals),
        start=(*clause.start, *map(free, start.values())),
        variables={**clause.variables, **dict.fromkeys(start.values(), Variable("_", None, None))},
    ), start


def _clause(like: Clause, predicate: str, head: str, *goals: str) -> Clause:
    """From words that name predicates and variables. `A` stands for all the arguments."""
    slots: dict[str, int] = {}

    def numbered(words: list[str]) -> tuple[int, ...]:
        words = [*map(str, range(len(like.head)))] if words == ["A"] else words
        return tuple(slots.setdefault(word, len(slots)) for word in words)

    calls = tuple(Call(name, numbered(rest)) for name, *rest in map(str.split, goals))
    return Clause(
        replace(like.definition, is_prolog=True),
        predicate,
        numbered(head.split()),
        calls,
        tuple(map(free, slots.values())),
        dict.fromkeys(slots.values(), Variable("_", None, None)),
    )
