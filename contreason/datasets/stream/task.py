from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar

from contreason.concepts.strategies.registry import strategy_named, unread_by
from contreason.datasets.concept_task import ConceptStage, ConceptTask
from contreason.datasets.experiment import Experiment, Trained
from contreason.diagnostics import Diagnostic
from contreason.knowledge.base import KnowledgeBase
from contreason.settings.learners import StreamSettings
from contreason.settings.relevance import Unused, unused

if TYPE_CHECKING:
    from contreason.datasets.stream.stages import StreamStages
    from contreason.training.loop import Hooks


class StreamStage(ConceptStage):
    """It brings a `table`, or the rows of the first table that have this `value`, or neither."""

    files: ClassVar = {**ConceptStage.files, "table": ""}

    table: str | None = None
    value: str | int | None = None


class StreamTask(ConceptTask):
    """The first file's table is the first stage, unless `stage_column` splits it into several."""

    schema_of_settings = StreamSettings
    chief_metric = "overall_labels"

    stage_column: str | None = None
    stage: tuple[StreamStage, ...] = ()


class StreamExperiment(Experiment):
    schema = StreamTask
    task: StreamTask
    settings: StreamSettings

    @cached_property
    def stages(self) -> StreamStages:
        from contreason.datasets.stream.stages import StreamStages

        return StreamStages(self.task)

    @cached_property
    def knowledge(self) -> KnowledgeBase:
        return self.stages.final

    def train(self, hooks: Hooks, classes: Mapping[str, Any]) -> Trained:
        from contreason.concepts.continual import train_continually
        from contreason.concepts.learners.row_learner import RowLearner
        from contreason.datasets.stream.benchmark import stream_benchmark
        from contreason.rules.state import RunState

        strategy = classes.get(self.strategy) or strategy_named(self.strategy)
        settings, stream = self.settings, self.stages.split(self.settings)
        benchmark = stream_benchmark(stream, settings.split)
        new_learner = partial(RowLearner, stream, benchmark.training[0], settings)
        learner, (metrics, details) = train_continually(
            new_learner, benchmark, strategy(settings), settings, [], hooks
        )
        counts = [{split: len(ids) for split, ids in s.rows.items()} for s in stream.stages]

        def files() -> dict[str, bytes]:
            return RunState(learner.interpretation(), [], {}, self.recipe(classes)).files()

        return Trained(metrics, details | {"rows": counts}, None, files)

    def unused(self) -> Unused:
        no_data = unused("data", "on a task that names its tables")
        return self.settings.unused() | unread_by(self.strategy) | no_data

    def warnings(self) -> list[Diagnostic]:
        self.stages.split(self.settings)  # A stream that cannot be split fails once.
        return self.stages.warnings()
