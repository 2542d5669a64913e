"""The measures of continual learning, as Appendix B.2 of Marconato et al. defines them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import torch
from torch import Tensor

from contreason.concepts.examples import UNKNOWN, Benchmark, EvaluationSet, Examples
from contreason.concepts.learners.heads import NEVER
from contreason.concepts.learners.learner import BaseLearner

Matrix = Sequence[Sequence[float]]
"""Row `t`, column `s`: the accuracy on stage `s` after learning stage `t`."""


class Scores(NamedTuple):
    metrics: dict[str, float]
    details: dict[str, Any]


def class_il(matrix: Matrix) -> float:
    return fmean(matrix[-1])


def forward_transfer(matrix: Matrix, untrained: Sequence[float]) -> float:
    """The gain on each stage just before it is learned, over random weights."""
    return fmean(matrix[t - 1][t] - untrained[t] for t in range(1, len(matrix)))


def backward_transfer(matrix: Matrix) -> float:
    """Final accuracy less that when just learned, on all stages but the last."""
    return fmean(matrix[-1][t] - matrix[t][t] for t in range(len(matrix) - 1))


def accuracy(scores: Tensor, truths: Tensor, *, masked: bool = False) -> float:
    """With `masked`, as for Task-IL, only the values among `truths` may be predicted."""
    if masked:
        absent = torch.bincount(truths.flatten(), minlength=scores.shape[-1]) == 0
        scores = scores.masked_fill(absent, -torch.inf)
    return float((scores.argmax(-1) == truths).float().mean())


def confusion(scores: Tensor, truths: Tensor) -> Tensor:
    """Counts, with a row for each true value and a column for each predicted one."""
    size = scores.shape[-1]
    cells = truths.flatten() * size + scores.argmax(-1).flatten()
    return torch.bincount(cells, minlength=size * size).view(size, size)


def learned_map(values: Sequence[object], counts: Matrix) -> list[tuple[object, object]]:
    """Each true value that is most often taken for another, with that other."""
    pairs = ((true, row.index(max(row))) for true, row in enumerate(counts) if any(row))
    return [(values[true], values[learned]) for true, learned in pairs if true != learned]


class Scoreboard:
    """Measures the learner on every stage: untrained, and then whenever it is told to."""

    def __init__(self, learner: BaseLearner, benchmark: Benchmark, device: torch.device) -> None:
        self._learner, self._benchmark, self._device = learner, benchmark, device
        self._matrix: list[list[float]] = []
        self.record()
        self._untrained = self._matrix.pop()

    def state_dict(self) -> dict[str, Any]:
        return {"matrix": self._matrix, "untrained": self._untrained}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._matrix, self._untrained = list(state["matrix"]), state["untrained"]

    def record(self) -> None:
        self._latest = [self._answers(test) for test in self._benchmark.tests]
        self._matrix.append([answers.labels() for answers in self._latest])

    def scores(self) -> Scores:
        """Those on concepts are left out where no test set has annotations."""
        stages, matrix = self._latest, self._matrix
        found = {
            "class_il_labels": class_il(matrix),
            "class_il_concepts": _mean(stage.concepts() for stage in stages),
            "task_il_labels": fmean(stage.labels(masked=True) for stage in stages),
            "task_il_concepts": _mean(stage.concepts(masked=True) for stage in stages),
        }
        if self._benchmark.tests[0].examples.label_bytes.shape[1]:
            del found["task_il_labels"]  # Labels that are not listed cannot be masked.
        if len(matrix) > 1:
            found["forward_transfer"] = forward_transfer(matrix, self._untrained)
            found["backward_transfer"] = backward_transfer(matrix)
        for name, test in self._benchmark.further.items():
            answers = self._answers(test)
            found |= {f"{name}_labels": answers.labels(), f"{name}_concepts": answers.concepts()}
        confusions: dict[str, dict[str, Any]] = {
            s.name: {"values": list(s.choices), "counts": torch.stack(counts).sum(0).tolist()}
            for s in self._learner.concepts
            if (counts := [confusion(*a.judged[s.name]) for a in stages if s.name in a.judged])
        }
        learned = {name: learned_map(**matrix) for name, matrix in confusions.items()}
        details = {"accuracy_matrix": matrix, "confusion": confusions, "learned_map": learned}
        metrics = {name: value for name, value in found.items() if value is not None}
        return Scores(metrics | self._benchmark.metrics, details)

    def _answers(self, test: EvaluationSet) -> _Answers:
        return _Answers(self._learner, test.examples.to(self._device), test.kept)


class _Answers:
    """The learner's, in one test set."""

    def __init__(self, learner: BaseLearner, examples: Examples, kept: float) -> None:
        outputs, self._kept = learner.decided(examples), kept
        self._labels = outputs.labels, examples.labels
        self.judged: dict[str, tuple[Tensor, Tensor]] = {}
        """The scores and truths of each concept that the examples' stage knows and annotates."""
        for number, (name, columns) in enumerate(learner.columns.items()):
            scores, truths = outputs.concepts[..., columns], examples.concepts[..., number]
            if (known := (truths != UNKNOWN) & (scores.amax(-1) > NEVER)).any():
                self.judged[name] = scores[known], truths[known]

    def labels(self, *, masked: bool = False) -> float:
        return self._kept * accuracy(*self._labels, masked=masked)

    def concepts(self, *, masked: bool = False) -> float | None:
        return _mean(self._kept * accuracy(*pair, masked=masked) for pair in self.judged.values())


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
