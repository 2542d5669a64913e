"""The stage of each rule under `completion` and `separation`, as keys that sort in order."""

from __future__ import annotations

from collections.abc import Mapping

from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.shapes import concluded, is_fact, shape_of
from contreason.language import syntax as ast

Key = tuple[int, int]
Overrides = Mapping[str, list[str]]


def completion(kb: KnowledgeBase, overrides: Overrides) -> dict[str, Key]:
    """Facts first; then each rule once something has been taught of all that it reads."""
    rules = [rule for rule in kb.trainable if rule.kind != "closed"]
    levels = {rule.name: 0 for rule in rules if is_fact(kb, rule)}
    known = {name for rule in rules if rule.name in levels for name in concluded(kb, rule)}
    waiting = [(r.name, _reads(kb, r), concluded(kb, r)) for r in rules if r.name not in levels]
    teachable = {name for *_, taught in waiting for name in taught}
    level = 0
    while waiting:
        level += 1
        unknown = teachable - known
        ready = [entry for entry in waiting if unknown.isdisjoint(entry[1])] or waiting
        for name, _, taught in ready:
            levels[name] = level
            known.update(taught)
        waiting = [entry for entry in waiting if entry[0] not in levels]
    keys = _after_overridden({name: (0, level) for name, level in levels.items()}, overrides)
    return _with_closed_rules(kb, keys)


def separation(kb: KnowledgeBase, overrides: Overrides) -> dict[str, Key]:
    """A stage for each predicate, after those that its rules read."""
    position = {name: index for index, name in enumerate(_dependency_order(kb))}
    keys = {
        rule.name: (max(position[name] for name in concluded(kb, rule)), 0)
        for rule in kb.trainable
        if rule.kind != "closed"
    }
    return _with_closed_rules(kb, _after_overridden(keys, overrides))


def _reads(kb: KnowledgeBase, rule: ast.Statement) -> set[str]:
    read = {atom.symbol for atom in kb.learned_atoms(shape_of(rule.formula).antecedent)}
    return read.difference(concluded(kb, rule))


def _dependency_order(kb: KnowledgeBase) -> list[str]:
    """Ties and cycles go by the order in which the file first teaches each predicate."""
    needs: dict[str, set[str]] = {}
    for rule in kb.trainable:
        for name in concluded(kb, rule):
            needs.setdefault(name, set()).update(_reads(kb, rule))
    order: list[str] = []
    while needs:
        blocked = {name: len(needs.keys() & wanted) for name, wanted in needs.items()}
        ready = [name for name, count in blocked.items() if not count] or [_on_a_cycle(needs)]
        order += ready
        for name in ready:
            del needs[name]
    return order


def _on_a_cycle(needs: dict[str, set[str]]) -> str:
    path = [next(iter(needs))]
    while (step := next(name for name in needs if name in needs[path[-1]])) not in path:
        path.append(step)
    return next(name for name in needs if name in path[path.index(step) :])


def _after_overridden(keys: dict[str, Key], overrides: Overrides) -> dict[str, Key]:
    # An exception overrides only less specific rules, so this ends; the bound is a safeguard.
    for _ in range(len(overrides)):
        before = dict(keys)
        for name, general in overrides.items():
            keys[name] = max(keys[name], *((keys[g][0], keys[g][1] + 1) for g in general))
        if keys == before:
            break
    return keys


def _with_closed_rules(kb: KnowledgeBase, keys: dict[str, Key]) -> dict[str, Key]:
    """A closed world is a predicate's negative evidence, so it comes with the first positive."""
    for closed in kb.trainable:
        if closed.kind == "closed":
            (name,) = concluded(kb, closed)
            concluding = (r for r in kb.trainable if r.name in keys and name in concluded(kb, r))
            first = min(keys.values(), default=(0, 0))
            keys[closed.name] = min((keys[rule.name] for rule in concluding), default=first)
    return keys
