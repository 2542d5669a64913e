"""The trained encoder of a task, under the knowledge of its last stage."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor, nn

from contreason.arguments import check_arguments
from contreason.concepts.columns import Inputs
from contreason.concepts.examples import UNKNOWN, Examples
from contreason.concepts.learners.learner import Learner
from contreason.concepts.perception import Perception
from contreason.concepts.programs.label_circuit import label_circuit
from contreason.concepts.record import PREFIX, Record
from contreason.diagnostics import InputError, warn
from contreason.knowledge.base import Symbol
from contreason.knowledge.loading.sources import Layer
from contreason.logic.predictor import MAX_LISTED_LABELS
from contreason.models.encoders import Builder, encoder_named, load_weights
from contreason.models.images.pixels import read_images
from contreason.models.user.code import import_path
from contreason.settings.learners import LearnerSettings
from contreason.storage.documents import shaped
from contreason.storage.folders import MANIFEST
from contreason.storage.manifests import Manifest, permitted_encoder, read_run
from contreason.tables.features import encode
from contreason.tables.files.pieces import Piece, read_pieces
from contreason.tables.files.reading import TableSource
from contreason.tables.new_rows import Novelties, settle_numbers
from contreason.tables.table import Table
from contreason.training.devices import device_named, seeded

_DECODED_AT_ONCE = 256


class TaskManifest(Manifest):
    kind: Literal["task"] = "task"
    settings: dict[str, Any]
    inputs: Inputs
    shape: tuple[int, ...]
    first: Layer
    further: list[Layer | None]
    replacing: tuple[int, ...] = ()


@dataclass(frozen=True)
class Guess:
    """`probabilities` has that of each value, in the order of the declaration.

    It is empty for a label, if the labels have too many combinations to list.
    """

    value: bool | int | str
    probability: float
    probabilities: list[float]


@dataclass(frozen=True)
class Classified:
    """The `labels` are those of the likeliest combination. A concept's key is like `digit(a)`."""

    name: str
    labels: dict[str, Guess]
    concepts: dict[str, Guess]


class TaskRun:
    """An encoder that a task has trained. Get one from `open_task_run`."""

    def __init__(
        self, learner: Learner, inputs: Inputs, device: torch.device, record: Record | None = None
    ) -> None:
        self._record = record
        self._learner, self._inputs, self._device = learner.placed(device), inputs, device

    @property
    def encoder(self) -> nn.Module:
        """From one scaled input to the logits of its concepts, in the order declared."""
        encoder, reordering = self._learner.encoder, self._learner.reordering
        is_changed = reordering.is_mixed or self._learner.reordered()
        return nn.Sequential(encoder, reordering) if is_changed else encoder

    def predict(self, data: TableSource, *, decimal: str | None = None) -> list[Classified]:
        """The labels and concepts of new examples, each with its probability.

        Args:
            data: A table's file or a data frame, with the task's input columns. If the task takes
                one image, a folder of images or a single image will do.
            decimal: `"."` or `","`, for numbers such as `1.450` that could be read in two ways.
        """
        check_arguments(TaskRun.predict, locals())
        return [row for rows in classified(self, read_pieces(data, decimal)) for row in rows]

    def _classify(self, table: Table, lead: int, names: list[str]) -> list[Classified]:
        perception = self._learner.perception
        inputs, last = self._read(table), perception.stages[-1]
        unknown = torch.full((*inputs.shape[:2], len(perception.concepts)), UNKNOWN)
        stage, blank = len(perception.stages) - 1, [0] * len(table)
        examples = Examples.of_stage(perception, stage, inputs, blank, unknown).to(self._device)
        if perception.label_count(last) > MAX_LISTED_LABELS:
            labels = self._decoded(beliefs := self._learner.beliefs(examples))
        else:
            beliefs, joint = self._learner.measure(examples)
            labels = self._listed(joint)
        concepts, known = {}, [s for s in perception.concepts if s.name in last.symbols]
        for (place, name), symbol in product(enumerate(perception.inputs), known):
            chances = beliefs[:, place, perception.columns[symbol.name]].exp()
            concepts[f"{symbol.name}({name})"] = _guesses(symbol, chances, chances.argmax(1))
        return [
            Classified(name, *({k: v[row] for k, v in part.items()} for part in (labels, concepts)))
            for row, name in enumerate(names, lead)
        ]

    def _listed(self, chances: Tensor) -> dict[str, list[Guess]]:
        perception = self._learner.perception
        symbols = perception.labels(perception.stages[-1])
        sizes = [symbol.size for symbol in symbols]
        joint, labels = chances[:, : prod(sizes)].softmax(1).cpu(), {}
        likeliest = torch.unravel_index(joint.argmax(1), sizes)
        for place, symbol in enumerate(symbols):
            by_value = joint.view(-1, *sizes).movedim(place + 1, 1)
            marginal = by_value.reshape(len(joint), symbol.size, -1).sum(2)
            labels[symbol.name] = _guesses(symbol, marginal, likeliest[place])
        return labels

    def _decoded(self, beliefs: Tensor) -> dict[str, list[Guess]]:
        perception, labels = self._learner.perception, dict[str, list[Guess]]()
        rules = label_circuit(perception, kb := perception.stages[-1], self._learner.limits)
        for some in beliefs.split(_DECODED_AT_ONCE):  # type: ignore[no-untyped-call]
            rows = [perception.label_values(kb, label) for label in rules.likeliest(some)]
            for symbol in perception.labels(kb):
                values = [symbol.choices[row[symbol.name]] for row in rows]
                found = rules.circuit.log_probability(rules.by_symbol(some), {symbol.name: values})
                pairs = zip(values, found.exp().tolist(), strict=True)
                labels.setdefault(symbol.name, []).extend(Guess(*pair, []) for pair in pairs)
        return labels

    def _read(self, table: Table) -> Tensor:
        shape, inputs = self._learner.shape, self._inputs
        if table.lists_images:
            if not inputs.are_images or len(inputs.columns) > 1:
                hint = f"give a CSV file with the columns {', '.join(inputs.titles)}"
                raise InputError("this run's examples are not single images", None, hint)
            inputs = Inputs(dict.fromkeys(inputs.columns, ("file",)), are_images=True)
        found = input_tensor(table, inputs, (shape[-1], shape[-1]))
        is_grey = inputs.are_images and shape[0] == 1
        return found.float().mean(2, keepdim=True).round().byte() if is_grey else found


def classified(run: TaskRun, pieces: Iterable[Piece]) -> Iterator[list[Classified]]:
    inputs = run._inputs
    features = (feature for name in inputs.columns for feature in inputs.features(name))
    novelties = Novelties(() if inputs.are_images else dict.fromkeys(features), inputs.ranges)
    for piece in pieces:
        table = settle_numbers(piece.table, inputs.convention)
        names = piece.titles(*(inputs.titles if inputs.are_images else ()))
        found = run._classify(table, piece.lead, names)
        novelties.add(table, piece.lead)
        yield found
    warn(novelties.warnings())


def recorded(run: TaskRun) -> tuple[Perception, Record | None]:
    return run._learner.perception, run._record


def open_task_run(
    folder: str | Path, *, encoder: str | Builder | None = None, device: str = "cpu"
) -> TaskRun:
    """Opens the saved run of a task.

    Args:
        folder: The run's folder, or that of a sweep with one run.
        encoder: Your own encoder, or its `module:Class`, if the run had one. A run holds no code.
        device: Where the encoder runs: `cpu`, `cuda`, `mps` or `auto`.
    """
    check_arguments(open_task_run, locals())
    manifest, tensors = read_run(Path(folder), TaskManifest)
    shared = {k: v for k, v in manifest.settings.items() if k in LearnerSettings.model_fields}
    settings = shaped(LearnerSettings, shared, Path(folder, MANIFEST))
    name = permitted_encoder(settings, import_path(encoder) if callable(encoder) else encoder)
    settings, place = settings.model_copy(update={"encoder": name}), device_named(device)
    build = encoder if callable(encoder) else encoder_named(settings, stored=True)
    with seeded(settings.seed, place):
        perception = Perception(manifest.first, manifest.further, manifest.replacing)
        learner = Learner(perception, manifest.shape, settings, build)
    load_weights(learner, {k: tensor for k, tensor in tensors.items() if not k.startswith(PREFIX)})
    return TaskRun(learner, manifest.inputs, place, Record.stored_in(tensors))


def input_tensor(table: Table, inputs: Inputs, size: tuple[int, int]) -> Tensor:
    if not inputs.are_images:
        pairs = zip(map(inputs.features, inputs.columns), inputs.values(table), strict=True)
        return torch.stack([torch.from_numpy(encode(*pair)[0]) for pair in pairs], 1)
    paths, spans = inputs.paths(table)
    return read_images(paths, size, spans).unflatten(0, (len(table), -1))  # type: ignore[no-any-return, no-untyped-call]


def _guesses(symbol: Symbol, chances: Tensor, chosen: Tensor) -> list[Guess]:
    pairs = zip(chances.tolist(), chosen.tolist(), strict=True)
    return [Guess(symbol.choices[position], row[position], row) for row, position in pairs]
