"""Scores tables with a saved run of either kind: here, or on a Dask cluster."""

from __future__ import annotations

import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from contreason.concepts.task_run import (
    Classified,
    TaskRun,
    classified,
    open_task_run,
    recorded,
)
from contreason.diagnostics import Diagnostic, InputError, InputWarning, warn
from contreason.experiments.workers import ONE_AT_A_TIME, scattered
from contreason.knowledge.base import KnowledgeBase
from contreason.rules.deciding.prediction import Prediction, Predictions
from contreason.rules.deciding.tuples import TRIPLE, ScoredTuples
from contreason.rules.run import Run, open_run, predictions
from contreason.storage.files import drafted
from contreason.storage.folders import MANIFEST, WEIGHTS
from contreason.tables.files.blocks import Counting
from contreason.tables.files.pieces import read_pieces
from contreason.tables.files.writing import Column, write_table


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
    """`rows` counts those of the last table. `on_rows` is given each piece's, as objects."""

    def __init__(
        self,
        scoring: Scoring,
        on_count: Counting | None = None,
        on_rows: Callable[[Sequence[Prediction | Classified]], None] | None = None,
    ) -> None:
        self._scoring, self._on_count, self._on_rows, self.rows = scoring, on_count, on_rows, 0
        opener = open_task_run if scoring.is_task else open_run
        self._run: Run | TaskRun = opener(scoring.folder, encoder=scoring.encoder)

    def parts(self, data: Path) -> Iterator[list[Column]]:
        scoring, self.rows = self._scoring, 0
        if isinstance(self._run, TaskRun):
            pieces = read_pieces(data, scoring.decimal, self._on_count)
            for examples in classified(self._run, pieces):
                self.rows += len(examples)
                if self._on_rows:
                    self._on_rows(examples)
                yield _guesses(recorded(self._run)[0].stages[-1], examples)
            return
        kb, options = self._run.knowledge, (scoring.domain, scoring.decimal, self._on_count)
        for part in predictions(self._run, data, *options, why=scoring.why):
            columns = _tuples(kb, part) if isinstance(part, ScoredTuples) else _estimates(kb, part)
            self.rows += len(columns[0].cells)
            if self._on_rows:
                self._on_rows(part.by_row())
            yield columns

    def write(self, data: Path, out: Path, *, overwrite: bool) -> int:
        with drafted(out, overwrite=overwrite) as draft:
            write_table(draft, self.parts(data), out.suffix)
        return self.rows


Outcome = tuple[Path, int | InputError]
"""A table, with its count of rows or the reason why it has no results."""


def score_here(
    scoring: Scoring, outs: Mapping[Path, Path], on_count: Counting, *, overwrite: bool
) -> Iterator[Outcome]:
    scorer = Scorer(scoring, on_count)
    for data, out in outs.items():
        try:
            yield data, scorer.write(data, out, overwrite=overwrite)
        except InputError as error:
            yield data, error


def score_on_cluster(
    scoring: Scoring, outs: Mapping[Path, Path], address: str, *, overwrite: bool
) -> Iterator[Outcome]:
    """The run, the tables and the results travel over the network, so no disk need be shared."""
    Scorer(scoring)  # A run that does not open fails once, and not for each table.
    run = {name: (scoring.folder / name).read_bytes() for name in (MANIFEST, WEIGHTS)}
    jobs = (
        (data, (scoring, run, str(data), data.read_bytes(), out.suffix))
        for data, out in outs.items()
    )
    for data, outcome in scattered(_away, jobs, address):
        if isinstance(outcome, Exception):
            yield data, InputError(f"'{data}' failed on the cluster: {outcome!r}")
            continue
        rows, content, notes = outcome
        if rows is None:
            yield data, InputError(notes)
            continue
        warn(notes)
        with drafted(outs[data], overwrite=overwrite) as draft:
            draft.write_bytes(content)
        yield data, rows


def _away(
    scoring: Scoring, run: Mapping[str, bytes], name: str, table: bytes, suffix: str
) -> tuple[int | None, bytes, list[Diagnostic]]:
    """The count of rows, the results and the warnings; or else no count, and the faults."""
    with (
        ONE_AT_A_TIME,
        tempfile.TemporaryDirectory() as scratch,
        warnings.catch_warnings(record=True, action="always", category=InputWarning) as caught,
    ):
        folder = Path(scratch)
        data, out = folder / f"table{Path(name).suffix}", folder / f"out{suffix}"
        for path, content in {data: table, **{folder / n: c for n, c in run.items()}}.items():
            path.write_bytes(content)
        try:
            rows = Scorer(replace(scoring, folder=folder)).write(data, out, overwrite=True)
        except InputError as error:
            return None, b"", [_renamed(fault, str(data), name) for fault in error.diagnostics]
        notes = (note.message.args[0] for note in caught if isinstance(note.message, InputWarning))
        return rows, out.read_bytes(), [_renamed(note, str(data), name) for note in notes]


def _renamed(note: Diagnostic, copy: str, name: str) -> Diagnostic:
    """About the user's file, and not the worker's copy of it."""
    span = note.span and note.span._replace(file=note.span.file.replace(copy, name))
    return replace(note, message=note.message.replace(copy, name), span=span)


def _guesses(kb: KnowledgeBase, examples: Sequence[Classified]) -> list[Column]:
    columns = [Column("name", str, [example.name for example in examples])]
    rows = [(*example.labels.values(), *example.concepts.values()) for example in examples]
    names = (*examples[0].labels, *examples[0].concepts)
    for name, guesses in zip(names, zip(*rows, strict=True), strict=True):
        values = [guess.value for guess in guesses]
        is_huge = name in kb.symbols and kb.symbols[name].is_huge
        columns.append(Column(name, str if is_huge else _kind(values), values))
        columns.append(Column(f"{name}_probability", float, [g.probability for g in guesses]))
    return columns


def _estimates(kb: KnowledgeBase, part: Predictions) -> list[Column]:
    """All beliefs come before the decisions, so a reader that counts columns finds them."""
    columns = [Column("name", str, part.names)]
    for group in map(str.split, ("truth status value", "decision probability why")):
        for name, fields in part.symbols.items():
            if (width := kb.symbols[name].width) and "value" in group:
                columns += _quantities(name, width, fields["value"].tolist())
                continue
            kinds = dict.fromkeys(("value", "decision"), _kind(kb.symbols[name].choices))
            kinds |= {"truth": float, "probability": float}
            for field in (field for field in group if field in fields):
                cells = (
                    [w.text for w in fields[field]] if field == "why" else fields[field].tolist()
                )
                title = name if field == "truth" else f"{name}_{field}"
                columns.append(Column(title, kinds.get(field, str), cells))
    return columns


def _quantities(name: str, width: int, values: list[Any]) -> list[Column]:
    """With all their digits, since a rounded value could break a bound."""
    if width == 1:
        return [Column(f"{name}_value", float, values, is_rounded=False)]
    parts = zip(*(row or [None] * width for row in values), strict=True)
    return [Column(f"{name}_value_{n}", float, p, is_rounded=False) for n, p in enumerate(parts, 1)]


def _tuples(kb: KnowledgeBase, part: ScoredTuples) -> list[Column]:
    """The columns that name each tuple stand in place of a row's name."""
    table = part.table
    names = [Column(title, str, table.cells(place)) for place, title in enumerate(table.header)]
    if not part.are_triples:
        return [*names, *_estimates(kb, part.found)[1:]]
    kinds, fields = {"status": str, "decision": bool}, part.found.symbols[TRIPLE].items()
    return [*names, *(Column(name, kinds.get(name, float), c.tolist()) for name, c in fields)]


def _kind(values: Sequence[object]) -> type:
    kinds = set(map(type, values))
    return kinds.pop() if len(kinds) == 1 else str
