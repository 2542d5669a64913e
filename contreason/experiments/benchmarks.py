"""The examples of a task whose concepts are learned, from whichever source it has."""

from __future__ import annotations

from dataclasses import replace

import torch

from contreason.concepts.examples import Benchmark, EvaluationSet, Examples
from contreason.concepts.task_run import input_tensor
from contreason.datasets.cle4evr.benchmark import scene_benchmark
from contreason.datasets.examples.tables import ExampleTables
from contreason.datasets.folders import SAMPLE
from contreason.datasets.mnist.composition import compose
from contreason.datasets.mnist.pools import SAMPLE_LABEL, mnist_pools
from contreason.experiments.trials import Trial
from contreason.settings.concept_tasks import ImageTask, SceneTask
from contreason.settings.learners import ExampleSettings, LearnerSettings, SceneSettings
from contreason.training.loop import Callback


def benchmark_of(trial: Trial, on_step: Callback) -> Benchmark:
    match trial.task, trial.settings:
        case SceneTask() as scenes, SceneSettings() as staging:
            return scene_benchmark(scenes, trial.catalogue, staging, trial.data, on_step)
        case ImageTask() as task, LearnerSettings(split=split, seed=seed):
            made = compose(task, trial.catalogue, mnist_pools(trial.data), split, seed)
            return replace(made, source=SAMPLE_LABEL if trial.data == SAMPLE else None)
    assert isinstance(trial.settings, ExampleSettings)
    return _of_tables(trial.tables, trial.settings)


def _of_tables(tables: ExampleTables, settings: ExampleSettings) -> Benchmark:
    training, exams, unusual = [], [], []
    for number, rows in enumerate(tables.stages):
        inputs = input_tensor(rows.table, tables.inputs, (settings.image_size,) * 2)
        labels = torch.tensor(rows.labels)
        whole = Examples(
            inputs, labels, torch.tensor(rows.concepts), torch.full_like(labels, number)
        )
        training.append(whole[torch.tensor(rows.of("train"))])
        exams.append(EvaluationSet(whole[torch.tensor(rows.of(settings.split))]))
        if settings.split == "test" and rows.of("ood"):
            unusual.append(whole[torch.tensor(rows.of("ood"))])
    return Benchmark(
        training, exams, {"ood": EvaluationSet(Examples.joined(unusual))} if unusual else {}
    )
