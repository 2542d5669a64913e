"""Scores tables with a saved run of either kind: here, or on a Dask cluster."""

from __future__ import annotations

import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from contreason.concepts.task_run import Classified, TaskRun, open_task_run
from contreason.diagnostics import InputError, InputWarning
from contreason.experiments.workers import ONE_AT_A_TIME, scattered
from contreason.knowledge.base import KnowledgeBase
from contreason.rules.prediction import Prediction, Predictions
from contreason.rules.run import Run, open_run, predictions
from contreason.storage.files import drafted
from contreason.storage.folders import MANIFEST, WEIGHTS
from contreason.tables.reading import read_table
from contreason.tables.writing import Column, write_table


@dataclass(frozen=True)
class Scoring:
    """A run's folder, and the arguments for opening it and predicting with it."""

    folder: Path
    is_task: bool
    encoder: str | None
    domain: str | None
    decimal: str | None
    why: bool


class Scorer:
    """`rows` counts those of the last table. They are `kept` too, if that is a list."""

    def __init__(self, scoring: Scoring, on_rows: Callable[[int, int], None] | None = None) -> None:
        self._scoring, self._on_rows, self.rows = scoring, on_rows, 0
        self.kept: list[Prediction | Classified] | None = None
        opener = open_task_run if scoring.is_task else open_run
        self._run: Run | TaskRun = opener(scoring.folder, encoder=scoring.encoder)

    def parts(self, data: Path) -> Iterator[list[Column]]:
        scoring, self.rows = self._scoring, 0
        if isinstance(self._run, TaskRun):
            examples = self._run.predict(data, decimal=scoring.decimal)
            self.rows = len(examples)
            if self.kept is not None:
                self.kept += examples
            yield _guesses(examples)
            return
        table = read_table(data, scoring.decimal)
        for part in predictions(self._run, table, scoring.domain, why=scoring.why):
            self.rows += len(part.names)
            if self.kept is not None:
                self.kept += part.by_row()
            if self._on_rows and len(part.names) < len(table):
                self._on_rows(self.rows, len(table))
            yield _estimates(self._run.knowledge, part)

    def write(self, data: Path, out: Path, *, overwrite: bool) -> int:
        with drafted(out, overwrite=overwrite) as draft:
            write_table(draft, self.parts(data), out.suffix)
        return self.rows


def score_on_cluster(
    scoring: Scoring, outs: Mapping[Path, Path], address: str, *, overwrite: bool
) -> Iterator[tuple[Path, int]]:
    """Each table that is done, with its count of rows. Files travel over the network."""
    run = {name: (scoring.folder / name).read_bytes() for name in (MANIFEST, WEIGHTS)}
    jobs = (
        (data, (scoring, run, data.name, data.read_bytes(), out.suffix))
        for data, out in outs.items()
    )
    for data, outcome in scattered(_away, jobs, address):
        if isinstance(outcome, Exception):
            raise InputError(f"'{data}' failed on the cluster: {outcome}")
        rows, content, notes = outcome
        for note in notes:
            warnings.warn(InputWarning(note), stacklevel=1)
        with drafted(outs[data], overwrite=overwrite) as draft:
            draft.write_bytes(content)
        yield data, rows


def _away(
    scoring: Scoring, run: Mapping[str, bytes], name: str, table: bytes, suffix: str
) -> tuple[int, bytes, list[str]]:
    with (
        ONE_AT_A_TIME,
        tempfile.TemporaryDirectory() as scratch,
        warnings.catch_warnings(record=True, action="always", category=InputWarning) as notes,
    ):
        folder, data = Path(scratch), Path(scratch, "data", name)
        data.parent.mkdir()
        for path, content in {data: table, **{folder / n: c for n, c in run.items()}}.items():
            path.write_bytes(content)
        out, prefix = folder / f"out{suffix}", str(data).removesuffix(name)
        try:
            rows = Scorer(replace(scoring, folder=folder)).write(data, out, overwrite=True)
        except InputError as error:
            raise ValueError(str(error).replace(prefix, "")) from None
        return rows, out.read_bytes(), [str(note.message).replace(prefix, "") for note in notes]


def _guesses(examples: Sequence[Classified]) -> list[Column]:
    columns = [Column("name", str, [example.name for example in examples])]
    rows = [(*example.labels.values(), *example.concepts.values()) for example in examples]
    names = (*examples[0].labels, *examples[0].concepts)
    for name, guesses in zip(names, zip(*rows, strict=True), strict=True):
        values = [guess.value for guess in guesses]
        columns.append(Column(name, _kind(values), values))
        columns.append(Column(f"{name}_probability", float, [g.probability for g in guesses]))
    return columns


def _estimates(kb: KnowledgeBase, part: Predictions) -> list[Column]:
    """All beliefs come before the decisions, so a reader that counts columns finds them."""
    columns = [Column("name", str, part.names)]
    for group in map(str.split, ("truth status value", "decision probability why")):
        for name, fields in part.symbols.items():
            kinds = dict.fromkeys(("value", "decision"), _kind(kb.symbols[name].choices))
            kinds |= {"truth": float, "probability": float}
            for field in (field for field in group if field in fields):
                cells = (
                    [w.text for w in fields[field]] if field == "why" else fields[field].tolist()
                )
                title = name if field == "truth" else f"{name}_{field}"
                columns.append(Column(title, kinds.get(field, str), cells))
    return columns


def _kind(values: Sequence[object]) -> type:
    kinds = set(map(type, values))
    return kinds.pop() if len(kinds) == 1 else str
