"""Follows a plan of stages, for a first training or a lesson, and keeps the run in its folder."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from contreason.curriculum.planning import plan
from contreason.curriculum.stage import Stage
from contreason.diagnostics import Diagnostic, warn
from contreason.knowledge.base import Individuals, KnowledgeBase
from contreason.models.user.source import source_of
from contreason.rules.interpretation import Interpretation
from contreason.rules.learning.stages import Learning, teach_stages
from contreason.rules.state import RunState, read_state
from contreason.rules.teaching.history import Lesson, recorded
from contreason.rules.teaching.revision import Revision
from contreason.settings.training import Settings
from contreason.storage.checkpoints import Checkpoints
from contreason.storage.documents import Recipe, checksum, recipe_of, require_same
from contreason.storage.folders import CHECKPOINT, MANIFEST, require_one_of
from contreason.storage.manifests import as_bytes
from contreason.storage.reading import recipe_in
from contreason.storage.writing import claimed, store_run
from contreason.training.loop import Callback, Hooks


class TrainingPlan(NamedTuple):
    """Stages for some networks to follow. `known` names the rules that they were taught before."""

    learning: Learning
    stages: Sequence[Stage]
    known: Sequence[str]
    retracted: dict[str, list[Individuals]]
    parent: str | None = None
    """The checksum of the weights that it goes on from."""
    forbidden: Sequence[Diagnostic] = ()
    """Of the lesson's own facts, and of rules for new rows too, that had to be retracted."""
    lessons: tuple[Lesson, ...] = ()
    """Those that the parent has had."""

    @property
    def interpretation(self) -> Interpretation:
        return self.learning.interpretation

    def recipe(self) -> Recipe:
        interpretation = self.interpretation
        modules, rows = interpretation.networks.user_parts()
        parts = (part for module in modules.values() for part in module.modules())
        # Rows that are learned change as the run goes on.
        given = {name: rows[name] for name in rows if name in interpretation.feature_sorts}
        further = {
            "parent": self.parent,
            "code": source_of([interpretation.settings.encoder, *parts]),
            "tensors": given and checksum(as_bytes(given)),
        }
        return recipe_of(
            interpretation.settings,
            files=list(interpretation.kb.checksums.values()),
            curriculum=[asdict(stage) for stage in self.stages],
            known=self.known,
            **{name: source for name, source in further.items() if source},
        )

    def follow(self, hooks: Hooks) -> RunState:
        learning, later, lessons = self.learning, self.interpretation, self.lessons
        results = teach_stages(learning, self.stages, hooks, self.known)
        if isinstance(learning, Revision):
            lesson, doubts = recorded(learning.earlier, later, learning.trained, self.forbidden)
            lessons = (*lessons, lesson)
            warn(doubts)
        return RunState(later, results, self.retracted, self.recipe(), lessons)

    def follow_in(
        self, out: str | Path | None, on_step: Callback | None, *, resume: bool, overwrite: bool
    ) -> RunState:
        """The arguments are those of `train`."""
        require_one_of(resume=resume, overwrite=overwrite)
        if out is None:
            return self.follow(Hooks(on_step))
        folder, recipe, settings = Path(out), self.recipe(), self.interpretation.settings
        with claimed(folder):
            if resume and (folder / MANIFEST).exists() and not (folder / CHECKPOINT).exists():
                require_same(recipe, recipe_in(folder), folder)
                modules, _ = self.interpretation.networks.user_parts()
                return read_state(folder, modules, settings.encoder, settings.device)
            seconds = settings.checkpoint_seconds
            checkpoints = Checkpoints(folder, recipe, seconds, resume=resume, overwrite=overwrite)
            state = self.follow(Hooks(on_step, checkpoints))
            store_run(folder, state.files())
        return state


def first_plan(kb: KnowledgeBase, settings: Settings, **given: Any) -> TrainingPlan:
    """What is `given` goes to the `Interpretation`."""
    stages = plan(
        kb, settings.curriculum, stages=settings.stages, seed=settings.seed, limits=settings.limits
    )
    return TrainingPlan(Learning(Interpretation(kb, settings, **given)), stages, (), {})
