"""A curriculum's name to its stages."""

from __future__ import annotations

import random
from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from contreason.arguments import check_arguments
from contreason.curriculum import ordering
from contreason.curriculum.stage import CURRICULA, Stage
from contreason.diagnostics import InputError
from contreason.knowledge.base import KnowledgeBase
from contreason.logic.limits import Limits

_RANDOM_STAGES = 3


def plan(
    knowledge: KnowledgeBase | str | Path,
    curriculum: str | Path = "completion",
    *,
    stages: int | None = None,
    seed: int = 0,
    limits: Limits | None = None,
) -> list[Stage]:
    """The stages in which a curriculum teaches the rules.

    Symbols with a column of labels come first, in one stage with the rules about them alone.
    Graphs come next, likewise.

    Args:
        knowledge: A `.fol` file, the name of a bundled one, or a `KnowledgeBase`.
        curriculum: `completion`, `separation`, `baseline`, `random`, or a TOML file.
        stages: Merges or splits to this many.
        seed: Deals the rules of `random`.
        limits: The budgets for finding which rules are exceptions; by default `Limits()`.
    """
    # These bring numpy, which listing the curricula does not need.
    from contreason.knowledge.loading.assembly import as_knowledge
    from contreason.knowledge.row_rules import supervised_rules
    from contreason.logic.graphs.horn import graph_rules

    check_arguments(plan, locals())
    kb = as_knowledge(knowledge)
    if not kb.trainable:
        hint = (
            "'ask' answers from definitions, and 'fit' learns chances" if kb.definitions else None
        )
        message = "there is nothing to train: no rule or fact mentions a learned predicate"
        raise InputError(message, None, hint)
    firsts = [tuple(r.name for r in rules(kb)) for rules in (supervised_rules, graph_rules)]
    rest = stages_after(kb, sum(firsts, ()), curriculum, stages, seed, limits or Limits())
    return [*map(Stage, filter(None, firsts)), *rest]


def stages_after(
    whole: KnowledgeBase,
    done: Collection[str],
    curriculum: str | Path,
    stages: int | None,
    seed: int,
    limits: Limits,
) -> list[Stage]:
    """The stages of the rules that are not `done`."""
    from contreason.logic.defaults.overrides import overrides

    kb = (
        replace(whole, statements=tuple(r for r in whole.statements if r.name not in done))
        if done
        else whole
    )
    if not (names := [rule.name for rule in kb.trainable]):
        return []
    if curriculum not in CURRICULA:
        from contreason.curriculum.handwritten import read_curriculum

        written = read_curriculum(curriculum, whole, CURRICULA, done)
        if stages not in (None, len(written)):
            raise InputError(f"'{curriculum}' has {len(written)} stages, and cannot be resized")
        return written
    if curriculum == "baseline":
        return [Stage(tuple(names))]
    if stages is not None and not 1 <= stages <= len(names):
        raise InputError(f"{len(names)} rules can make from 1 to {len(names)} stages, not {stages}")
    if curriculum == "random":
        count = stages or min(_RANDOM_STAGES, len(names))
        shuffled = random.Random(seed).sample(names, len(names))
        groups = [shuffled[start::count] for start in range(count)]
    else:
        exceptions = overrides(kb, limits)
        order = ordering.completion if curriculum == "completion" else ordering.separation
        keys = order(kb, exceptions)
        by_key: dict[ordering.Key, list[str]] = {key: [] for key in sorted(keys.values())}
        for name in names:
            by_key[keys[name]].append(name)
        groups = _resized(list(by_key.values()), stages or len(by_key), exceptions)
    position = {name: index for index, name in enumerate(names)}
    return [Stage(tuple(sorted(group, key=position.__getitem__))) for group in groups]


def _resized(
    groups: list[list[str]], count: int, exceptions: ordering.Overrides
) -> list[list[str]]:
    """Merges the earliest neighbours that keep exceptions apart, or halves the largest stage."""
    while len(groups) > count:
        joins = [
            any(not set(earlier).isdisjoint(exceptions.get(name, ())) for name in later)
            for earlier, later in pairwise(groups)
        ]
        at = joins.index(min(joins))
        groups[at : at + 2] = [groups[at] + groups[at + 1]]
    while len(groups) < count:
        at = max(range(len(groups)), key=lambda index: len(groups[index]))
        half = (len(groups[at]) + 1) // 2
        groups[at : at + 1] = [groups[at][:half], groups[at][half:]]
    return groups
