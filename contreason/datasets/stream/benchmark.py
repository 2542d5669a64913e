"""A stream's rows, as tensors."""

from __future__ import annotations

import numpy as np
import torch

from contreason.concepts.examples import UNKNOWN, Benchmark, EvaluationSet, Examples
from contreason.concepts.stream import Stream
from contreason.knowledge.base import KnowledgeBase
from contreason.tables.features import encode


def stream_benchmark(stream: Stream, split: str) -> Benchmark:
    """A training row is as its stage brought it, and a test row as it is known in the end.

    A stage with no test rows, such as one of rules alone, is scored on all those before it.
    """
    training, tests, scored, unusual = [], [], [], []
    for number, stage in enumerate(stream.stages):
        training.append(_examples(stream, number, "train", stage.kb))
        scored.append(_examples(stream, number, split, stream.final))
        tests.append(EvaluationSet(scored[-1] if len(scored[-1]) else Examples.joined(scored)))
        unusual.append(_examples(stream, number, "ood", stream.final))
    further = {"overall": EvaluationSet(Examples.joined(scored))}
    if split == "test" and any(map(len, unusual)):
        further["ood"] = EvaluationSet(Examples.joined(unusual))
    return Benchmark(training, tests, further)


def _examples(stream: Stream, number: int, split: str, kb: KnowledgeBase) -> Examples:
    stage, sort = stream.stages[number], kb.sorts[stream.sort]
    ids = stage.rows[split][stream.labels(stage, stage.rows[split], kb) != UNKNOWN]
    features = stream.final.sorts[stream.sort].encoding
    columns = [values[ids] for values in sort.columns]
    columns += [feature.absent(len(ids)) for feature in features[len(columns) :]]
    inputs = torch.from_numpy(np.column_stack([encode(features, columns)[0], ids]))
    concepts = np.full((len(ids), 1, len(stream.final.labelled)), UNKNOWN)
    for place, symbol in enumerate(stream.final.labelled):
        if split != "train" and symbol.name in stage.symbols:
            concepts[:, 0, place] = np.asarray(symbol.labels)[ids]
    labels = torch.from_numpy(stream.labels(stage, ids, kb))
    stages = torch.full_like(labels, number)
    return Examples(inputs[:, None], labels, torch.from_numpy(concepts), stages)
