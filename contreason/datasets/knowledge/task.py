from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, ClassVar

from contreason.datasets.experiment import Experiment, Trained
from contreason.datasets.task import Task
from contreason.diagnostics import Diagnostic
from contreason.logic.checking import check_for_training
from contreason.settings.relevance import Unused, unused
from contreason.settings.training import Settings
from contreason.storage.results import metrics_of

if TYPE_CHECKING:
    from contreason.training.loop import Hooks


class KnowledgeTask(Task):
    """`show` names the predicates whose beliefs are printed."""

    schema_of_settings = Settings
    known_strategies = ("rehearsal",)
    validating: ClassVar = {}
    chief_metric = "satisfaction"

    curricula: tuple[str, ...] = ("completion",)
    show: tuple[str, ...] = ()


class KnowledgeExperiment(Experiment):
    schema = KnowledgeTask
    task: KnowledgeTask
    settings: Settings

    def train(self, hooks: Hooks, classes: Mapping[str, Any]) -> Trained:
        from contreason.rules.asking.extensions import extension, relations
        from contreason.rules.learning.stages import objectives_in
        from contreason.rules.run import Run
        from contreason.rules.scoring.evaluation import Errors
        from contreason.rules.training import first_plan

        run = Run(first_plan(self.knowledge, self.settings).follow(hooks))
        shown = [extension(run._interpretation, name) for name in self.task.show]
        stages = [asdict(stage) for stage in run.stages]
        beliefs = shown or relations(run._interpretation)
        details = {"stages": stages, "beliefs": beliefs, "objective": objectives_in(run.stages)}
        accuracies = {}
        for name, found in run.metrics.items():
            if not isinstance(found, Errors):
                accuracies[f"{name}_accuracy_held_out"] = found.accuracy
            elif found.rmse is not None:
                accuracies[f"{name}_rmse_held_out"] = found.rmse
        return Trained(metrics_of(stages, accuracies), details, None, run._state.files)

    def unused(self) -> Unused:
        no_data = unused("data", "on a knowledge file, which names its tables")
        return no_data | self.settings.unused_on(self.first.knowledge)

    def warnings(self) -> list[Diagnostic]:
        return check_for_training(self.knowledge)
