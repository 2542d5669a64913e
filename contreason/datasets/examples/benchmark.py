"""The user's tables of examples, as tensors."""

from __future__ import annotations

import torch

from contreason.concepts.examples import Benchmark, EvaluationSet, Examples
from contreason.concepts.task_run import input_tensor
from contreason.datasets.examples.tables import ExampleTables
from contreason.datasets.examples.task import ExampleSettings


def table_benchmark(tables: ExampleTables, settings: ExampleSettings) -> Benchmark:
    training, tests, unusual = [], [], []
    for number, rows in enumerate(tables.stages):
        inputs = input_tensor(rows.table, rows.inputs, (settings.image_size,) * 2)
        concepts = torch.tensor(rows.concepts)
        whole = Examples.of_stage(tables.perception, number, inputs, rows.labels, concepts)
        training.append(whole[torch.tensor(rows.of("train"))])
        tests.append(EvaluationSet(whole[torch.tensor(rows.of(settings.split))]))
        if settings.split == "test" and rows.of("ood"):
            unusual.append(whole[torch.tensor(rows.of("ood"))])
    further = {"ood": EvaluationSet(Examples.joined(unusual))} if unusual else {}
    return Benchmark(training, tests, further)
