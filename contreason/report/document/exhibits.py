"""What a report shows of some results: its tables and pictures."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from contreason.diagnostics import listing
from contreason.report.document import charts
from contreason.report.experiments import metric_notes, metric_rows, mistaken
from contreason.storage.results import Extension, Result

Groups = Mapping[str, Sequence[Result]]

MOST_LINES = 12
MOST_RULES = 30
_MOST_VALUES = 100
METRIC_TITLES = {
    "class_il_labels": "Labels right, among all stages",
    "task_il_labels": "Labels right, given the stage",
    "class_il_concepts": "Concepts right, among all stages",
    "task_il_concepts": "Concepts right, given the stage",
    "ood_labels": "Labels right, out of distribution",
    "ood_concepts": "Concepts right, out of distribution",
    "overall_labels": "Labels right, on the rows of all stages",
    "backward_transfer": "Backward transfer",
    "forward_transfer": "Forward transfer",
    "symbolic_accuracy": "Accuracy of the reasoning alone",
    "accuracy": "Accuracy",
    "satisfaction": "Satisfaction of all the rules",
    "buffer_bytes": "Size of the buffer, in bytes",
    "seconds": "Time, in seconds",
}
_COSTS = {"seconds", "buffer_bytes"}


class Exhibit(NamedTuple):
    """A picture, or the rows of a table under their header. `name` is that of its files.

    `code` is the column that holds `.fol` text, if one does.
    """

    name: str
    caption: str
    content: Figure | list[list[str]]
    code: int | None = None


def comparison(groups: Groups) -> Iterator[Exhibit]:
    # The table is also a file of its own, so its caption must say all that qualifies the figures.
    sources = dict.fromkeys(run.data for group in groups.values() for run in group if run.data)
    notes = [f"Measured on {source}, not on the benchmark's own data." for source in sources]
    caption = " ".join(["Final figures.", *metric_notes(groups), *notes])
    yield Exhibit("metrics", caption, metric_rows(groups))
    values: dict[str, dict[str, list[float]]] = {}
    for title, group in groups.items():
        for metric, value in (item for result in group for item in result.metrics.items()):
            values.setdefault(metric, {}).setdefault(title, []).append(value)
    shared = [name for name, found in values.items() if len(found) > 1 and name not in _COSTS]
    # Where all stages have the same classes, knowing the stage changes no figure.
    distinct = {repr(values[name]): name for name in reversed(shared)}.values()
    for metric in [name for name in shared if name in distinct][:MOST_LINES]:
        yield Exhibit(metric, "", charts.bars(values[metric], METRIC_TITLES.get(metric, metric)))
    means = {
        title: _curve(map(_mean_so_far, matrices))
        for title, group in groups.items()
        if len((matrices := _each(group, "accuracy_matrix") or [[]])[0]) > 1
    }
    if len(means) > 1:
        caption = "Label accuracy on all the stages so far."
        yield Exhibit("accuracy", caption, charts.curves(_first(means), "accuracy"))


def of_group(results: Sequence[Result]) -> Iterator[Exhibit]:
    """The seeds of one strategy or curriculum."""
    details = results[0].details
    if "stages" in details:
        yield from _stages(results)
    yield from _beliefs(Extension(**belief) for belief in details.get("beliefs", ()))
    if len(details.get("accuracy_matrix", ())) > 1:
        yield from _accuracies(np.array(_each(results, "accuracy_matrix")))
    yield from _confusions(results)


def _stages(results: Sequence[Result]) -> Iterator[Exhibit]:
    """A random curriculum differs by seed, so the rules shown are those of the first."""
    histories, seed = _each(results, "stages"), results[0].seed
    stages = histories[0]
    rows = [
        [str(number), listing(stage["rules"], MOST_RULES), f"{stage['satisfaction']:.3f}"]
        for number, stage in enumerate(stages, 1)
    ]
    header = ["stage", "new rules", "satisfaction of all so far"]
    yield Exhibit("curriculum", f"The curriculum of seed {seed}.", [header, *rows])
    for measure, whom in (("truth", "training"), ("held_out", "held-out")):
        lines = {
            name: _curve([s["queries"][name][measure] for s in history] for history in histories)
            for name, first in stages[0]["queries"].items()
            if first[measure] is not None
        }
        if lines:
            caption = f"Each query's truth on {whom} individuals{_cut(lines)}."
            yield Exhibit(f"queries-{whom}", caption, charts.curves(_first(lines), "truth"))
    final = stages[-1]["truths"]
    weakest = set(sorted(final, key=final.get)[:MOST_RULES])
    if names := [name for name in final if name in weakest]:
        cells = [[stage["truths"].get(name) for stage in stages] for name in names]
        is_all = len(names) == len(final)
        which = "Each rule's truth" if is_all else f"The {len(names)} weakest rules"
        picture = charts.heat_map(cells, names, range(1, len(stages) + 1), "", "after stage")
        caption = f"{which}, in seed {seed}. A default's exceptions count against it."
        yield Exhibit("rules", caption, picture)


def _beliefs(extensions: Iterable[Extension]) -> Iterator[Exhibit]:
    properties: dict[tuple[str, ...], dict[str, list[float]]] = {}
    for belief in extensions:
        if len(belief.arguments) == 1:
            row = [truth for (truth,) in belief.truths]
            properties.setdefault(tuple(belief.arguments[0]), {})[belief.symbol] = row
        else:
            picture = charts.heat_map(
                belief.truths, belief.arguments[0], belief.arguments[1], "x", "y"
            )
            caption = f"The belief in {belief.symbol}(x, y), in the first seed."
            yield Exhibit(belief.symbol, caption, picture)
    for individuals, rows in properties.items():
        picture = charts.heat_map([*rows.values()], [*rows], individuals, "", "")
        caption = "The beliefs about each individual, in the first seed."
        yield Exhibit("properties", caption, picture)


def _accuracies(matrices: np.ndarray) -> Iterator[Exhibit]:
    """By seed, stage learned and stage tested."""
    stages = range(1, matrices.shape[1] + 1)
    picture = charts.heat_map(matrices.mean(0).tolist(), stages, stages, "after stage", "on stage")
    yield Exhibit("accuracy-matrix", "Label accuracy, the mean over seeds.", picture)
    lines = {
        f"stage {s}": {t: matrices[:, t - 1, s - 1].tolist() for t in stages[s - 1 :]}
        for s in stages
    }
    caption = f"Forgetting: each stage's accuracy from when it is learned{_cut(lines)}."
    yield Exhibit("forgetting", caption, charts.curves(_first(lines), "label accuracy"))


def _confusions(results: Sequence[Result]) -> Iterator[Exhibit]:
    """Seeds may take different shortcuts, so each one's map is listed too."""
    for concept, matrix in results[0].details.get("confusion", {}).items():
        if len(values := matrix["values"]) <= _MOST_VALUES:
            counts = np.sum([each[concept]["counts"] for each in _each(results, "confusion")], 0)
            shares = counts / np.maximum(1, counts.sum(1, keepdims=True))
            picture = charts.heat_map(shares.tolist(), values, values, "true", "predicted")
            caption = f"The concept {concept}: the share of each true value, over all seeds."
            yield Exhibit(f"confusion-{concept}", caption, picture)
    wrong = {result.seed: mistaken(result) for result in results}
    if any(wrong.values()):
        rows = [[str(seed), arrows or "as intended"] for seed, arrows in wrong.items()]
        yield Exhibit("maps", "The values that are mistaken for others.", [["seed", "map"], *rows])


def _each(results: Sequence[Result], detail: str) -> list[Any]:
    return [result.details[detail] for result in results if detail in result.details]


def _curve(seeds: Iterable[Sequence[float]]) -> charts.Curve:
    curve: dict[int, list[float]] = {}
    for values in seeds:
        for stage, value in enumerate(values, 1):
            curve.setdefault(stage, []).append(value)
    return curve


def _mean_so_far(matrix: Sequence[Sequence[float]]) -> list[float]:
    return [fmean(row[:stage]) for stage, row in enumerate(matrix, 1)]


def _first(lines: Mapping[str, charts.Curve]) -> dict[str, charts.Curve]:
    return dict([*lines.items()][:MOST_LINES])


def _cut(lines: Mapping[str, object]) -> str:
    return f" (the first {MOST_LINES} of {len(lines)})" if len(lines) > MOST_LINES else ""
