"""A curriculum written by hand, as a TOML file."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from contreason.curriculum.stage import Stage
from contreason.diagnostics import Faults, listing, suggest
from contreason.knowledge.base import KnowledgeBase
from contreason.language.parsing.tokens import normal_name
from contreason.settings.training import Count, Share
from contreason.settings.validation import Strict, TomlFile, validate


class _StageEntry(Strict):
    rules: Annotated[tuple[str, ...], Field(min_length=1)]
    recall: tuple[str, ...] | None = None
    steps: Count | None = None
    rehearsal: Share | None = None


class _Curriculum(Strict):
    version: Literal[1] = 1
    description: str = ""
    skip: tuple[str, ...] = ()
    stage: Annotated[tuple[_StageEntry, ...], Field(min_length=1)]


def read_curriculum(
    name: str | Path, kb: KnowledgeBase, built_in: Iterable[str], done: Collection[str]
) -> list[Stage]:
    file = TomlFile(name, "curricula", built_in)
    written = validate(_Curriculum, file.values, file)
    known, trainable = (
        {rule.name for rule in kb.rules},
        {rule.name for rule in kb.trainable if rule.name not in done},
    )
    faults = Faults()

    def checked(names: tuple[str, ...]) -> tuple[str, ...]:
        for rule in names:
            if normal_name(rule) not in known:
                faults.add(f"there is no rule '{rule}'", file.locate(rule), suggest(rule, known))
        return tuple(rule for rule in dict.fromkeys(map(normal_name, names)) if rule in trainable)

    stages: list[Stage] = []
    taught: set[str] = set()
    for entry in written.stage:
        recall = None if entry.recall is None else checked(entry.recall)
        for rule in recall or ():
            if rule not in taught:
                faults.add(f"'{rule}' is recalled before it is taught", file.locate(rule))
        stages.append(Stage(checked(entry.rules), recall, entry.steps, entry.rehearsal))
        taught.update(stages[-1].rules)
    taught.update(checked(written.skip))
    if not faults.found and (
        missing := [r.name for r in kb.trainable if r.name in trainable and r.name not in taught]
    ):
        hint = "add each to a stage, or to 'skip = [...]' at the top of the file"
        faults.add(f"no stage teaches {listing(missing)}", file.locate("stage"), hint)
    faults.raise_any()
    return stages
