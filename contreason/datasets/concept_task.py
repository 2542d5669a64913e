"""What the kinds of task share in which an encoder learns concepts from labels."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import Field, PrivateAttr, ValidationInfo, field_validator
from pydantic_core import PydanticCustomError

from contreason.concepts.columns import Inputs
from contreason.concepts.perception import Perception
from contreason.concepts.shortcut_analysis.combinations import EnumeratedSupport, Support
from contreason.concepts.shortcut_analysis.maps import unguarded_shortcuts, worth_annotating
from contreason.concepts.strategies.base import Strategy
from contreason.concepts.strategies.registry import (
    STRATEGIES,
    strategy_named,
    unread_by,
    with_options,
)
from contreason.datasets.experiment import Experiment, Trained
from contreason.datasets.task import NamesFiles, Task
from contreason.diagnostics import Diagnostic
from contreason.knowledge.base import KnowledgeBase
from contreason.logic.limits import Limits
from contreason.models.user.code import import_path
from contreason.settings.learners import LearnerSettings
from contreason.settings.relevance import Unused
from contreason.settings.training import Shared

if TYPE_CHECKING:
    from contreason.concepts.examples import Benchmark
    from contreason.training.loop import Hooks

_PERMUTATION_CHECKS = 4


class ConceptStage(NamesFiles):
    """`knowledge` is a further `.fol` file. If it `replaces` those before it, it stands alone."""

    newer = ("replaces",)

    knowledge: str | None = None
    replaces: bool = False

    @field_validator("replaces")
    @classmethod
    def _has_a_file(cls, replaces: bool, known: ValidationInfo) -> bool:
        if replaces and not known.data.get("knowledge"):
            raise PydanticCustomError("alone", "its stage needs a 'knowledge' file of its own")
        return replaces


class ConceptTask(Task):
    schema_of_settings: ClassVar[type[LearnerSettings]] = LearnerSettings
    known_strategies = tuple(STRATEGIES)
    validating: ClassVar = {"split": "validation"}
    chief_metric = "class_il_labels"
    imports_strategies = True
    files: ClassVar = {**Task.files, "stage": ""}

    stage: tuple[ConceptStage, ...]
    _own: tuple[type[Strategy], ...] = PrivateAttr(())

    @property
    def all_settings(self) -> type[Shared]:
        return with_options(self.schema_of_settings, *self._own)

    def with_options_of(self, strategy: str | type[Strategy], given: Iterable[str] = ()) -> Self:
        known = {import_path(own): own for own in self._own}
        if isinstance(strategy, str):
            if ":" not in strategy and not (self._own and strategy in STRATEGIES):
                return self
            try:
                strategy = known.get(strategy) or strategy_named(strategy)
            except Exception:
                if {*given} <= self.all_settings.model_fields.keys():
                    return self  # The run that needs it reports why it cannot be imported.
                raise
        task = self.model_copy()
        task._own = (*(own for own in self._own if own is not strategy), strategy)
        return task


class DrawnStage(ConceptStage):
    """`where` is a formula over the concepts and labels."""

    where: str = "true"


class DrawnTask(ConceptTask):
    """Its examples are drawn from classes of images, whose concepts are known."""

    stage: Annotated[tuple[DrawnStage, ...], Field(min_length=1)]

    @abstractmethod
    def values_by_class(self, perception: Perception) -> Mapping[str, Sequence[object]]: ...

    def support(self, limits: Limits) -> Support:
        return self.enumerated(Perception.of(self.knowledge, self.stage), limits)

    def enumerated(self, perception: Perception, limits: Limits) -> EnumeratedSupport:
        conditions = [stage.where for stage in self.stage]
        return EnumeratedSupport(perception, self.values_by_class(perception), conditions, limits)


class ConceptExperiment(Experiment):
    settings: LearnerSettings

    @abstractmethod
    def benchmark(self, hooks: Hooks) -> Benchmark: ...

    @cached_property
    def support(self) -> Support:
        return self.task.support(self.settings.limits)

    @property
    def perception(self) -> Perception:
        return self.support.perception

    @property
    def inputs(self) -> Inputs:
        return Inputs({name: (name,) for name in self.perception.inputs}, are_images=True)

    @cached_property
    def knowledge(self) -> KnowledgeBase:
        return self.perception.stages[-1]

    @cached_property
    def checksums(self) -> dict[str, str]:
        """Of every stage's files, the replaced ones too."""
        return {
            name: found for kb in self.perception.stages for name, found in kb.checksums.items()
        }

    def train(self, hooks: Hooks, classes: Mapping[str, Any]) -> Trained:
        from contreason.concepts.continual import train_continually
        from contreason.concepts.learners.learner import Learner
        from contreason.concepts.record import record_of
        from contreason.concepts.task_run import TaskManifest
        from contreason.models.encoders import encoder_named
        from contreason.storage.manifests import run_files

        strategy = classes.get(self.strategy) or strategy_named(self.strategy)
        build = classes.get(self.settings.encoder) or encoder_named(self.settings)
        settings, perception = self.settings, self.perception
        if settings.permutation_checks is None or settings.model == "cbm":
            checks = _PERMUTATION_CHECKS * (perception.is_large and settings.model == "logic")
            settings = settings.model_copy(update={"permutation_checks": checks})
        wanted = worth_annotating(self.support) if settings.supervision == "advised" else []
        benchmark = self.benchmark(hooks)
        shape = tuple(benchmark.training[0].inputs.shape[2:])

        def new_learner() -> Learner:
            learner = Learner(perception, shape, settings, build)
            learner.scaling.fit(benchmark.training[0].inputs.flatten(0, 1))
            return learner

        learner, (metrics, details) = train_continually(
            new_learner, benchmark, strategy(settings), settings, wanted, hooks
        )

        if reordered := learner.reordered():
            details["reordered"] = reordered
        if learner.reordering.is_mixed:
            details["regrouped"] = True

        def files() -> dict[str, bytes]:
            manifest = TaskManifest(
                checksums=self.checksums | {"(examples)": benchmark.checksum},
                recipe=self.recipe(classes),
                settings=settings.model_dump(mode="json"),
                inputs=self.inputs,
                shape=shape,
                first=perception.first,
                further=perception.further,
                replacing=tuple(perception.replacing),
            )
            return run_files(manifest, learner.state_dict() | record_of(learner, benchmark))

        return Trained(metrics, details, benchmark.source, files)

    def unused(self) -> Unused:
        return self.settings.unused() | unread_by(self.strategy)

    def warnings(self) -> list[Diagnostic]:
        return [] if self.settings.annotates else unguarded_shortcuts(self.support)
