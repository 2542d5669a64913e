"""A stream's files: the knowledge after each stage, and the rows that the stage brings."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from math import prod
from pathlib import Path

import numpy as np

from contreason.concepts.stream import Arrival, Stream
from contreason.datasets.stream.task import StreamStage, StreamTask
from contreason.diagnostics import Diagnostic, Faults, InputError, listing, read_text, warning
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.loading.assembly import assemble
from contreason.knowledge.loading.sources import MAX_FOL_MB, Layer, Reader
from contreason.knowledge.row_rules import as_row_rules
from contreason.knowledge.shapes import named_individuals
from contreason.knowledge.sorts import RowIds, Sort
from contreason.language.declarations import DomainDeclaration
from contreason.language.printer import show_name
from contreason.logic.checking import check
from contreason.settings.learners import StreamSettings
from contreason.tables.labels import UNKNOWN
from contreason.tables.splits import StageColumn, draw_evenly
from contreason.tables.table import key

MAX_COMBINATIONS = 10_000


class StreamStages:
    """Each stage's files are one more layer of the knowledge, as a lesson's are."""

    def __init__(self, task: StreamTask) -> None:
        readers = [Reader.of_file(task.knowledge)]
        kb = assemble(readers)
        sort = _labelled_sort(kb)
        self.sort, self._notes = sort.name, list[Diagnostic]()
        declared = (i for i in readers[0].items(Faults()) if isinstance(i, DomainDeclaration))
        takes_all = any(d.name == sort.name and d.all_except is not None for d in declared)
        stages, given = self._first_rows(task, sort)
        # A feature that names the stage would tell which rows a stage's classes belong to.
        kept = [f for f in sort.encoding if key(f.title) != key(task.stage_column or "")]
        features = {sort.name: kept}
        kb = assemble(readers, features) if task.stage_column else kb
        self._stages: list[tuple[KnowledgeBase, RowIds]] = []
        for stage, rows in zip(stages, given, strict=True):
            count = len(kb.sorts[sort.name])
            if stage.table or stage.knowledge:
                readers.append(_reader(stage, sort.name, takes_all=takes_all))
                kb = assemble(readers, features)
            _labelled_sort(kb)
            added = range(count, len(kb.sorts[sort.name]))
            self._stages.append((kb, np.array([*rows, *added], np.int64)))
        self.final = kb

    def split(self, settings: StreamSettings) -> Stream:
        """What a table does not state is drawn: first the test rows, then the validation rows."""
        final, arrivals = self.final, []
        named = {
            c.index
            for rule in final.trainable
            for c in named_individuals(rule.formula)
            if c.sort == self.sort
        }
        for kb, ids in self._stages:
            symbols, ids = _labelled(kb, ids)
            classes = zip(
                *(np.asarray(kb.symbols[s].labels)[ids].tolist() for s in symbols), strict=True
            )
            strata = dict(zip(ids.tolist(), classes, strict=True))
            splits = {row: kb.sorts[self.sort].splits[row] for row in strata}
            if None in splits.values():
                free = {row: strata[row] for row, split in splits.items() if split is None}
                seed = f"{settings.split_seed}/{self.sort}"
                splits |= dict.fromkeys(draw_evenly(free, settings.holdout, seed, named), "test")
            if settings.split == "validation" and "validation" not in splits.values():
                free = {row: strata[row] for row in splits if splits[row] in (None, "train")}
                drawn = draw_evenly(
                    free, settings.holdout, f"{settings.split_seed}/validation", named
                )
                splits |= dict.fromkeys(drawn, "validation")
            rows = {
                name: np.array(
                    [r for r, split in splits.items() if (split or "train") == name], int
                )
                for name in ("train", "validation", "test", "ood")
            }
            arrivals.append(Arrival(kb, symbols, rows))
        for split in ("train", settings.split):
            if not len(arrivals[0].rows[split]):
                hint = "give it more labelled rows, or a 'split' column that names both kinds"
                raise InputError(f"stage 1 has no {split} row", None, hint)
        for symbol in final.labelled:
            if not any(symbol.name in a.symbols and len(a.rows["train"]) for a in arrivals):
                hint = "a stream cannot go back to earlier rows: declare it before its rows come"
                raise InputError(f"no stage brings labels for '{symbol.name}'", symbol.span, hint)
        sort, training = final.sorts[self.sort], np.concatenate([a.rows["train"] for a in arrivals])
        pairs = zip(sort.encoding, sort.columns, strict=True)
        sort = replace(sort, encoding=tuple(f.fitted(values[training]) for f, values in pairs))
        held_out = (ids for a in arrivals for name, ids in a.rows.items() if name != "train")
        final = replace(final, sorts={**final.sorts, self.sort: sort})
        return Stream(self.sort, arrivals, final, frozenset(np.concatenate([*held_out]).tolist()))

    def warnings(self) -> list[Diagnostic]:
        found = [*self._notes, *check(self.final)]
        for number, (kb, ids) in enumerate(self._stages, 1):
            if left := len(ids) - len(_labelled(kb, ids)[1]):
                message = f"{left:,} of the rows of stage {number} lack a label, and take no part"
                found.append(warning(message))
            for rule in (rule for rule in kb.trainable if not rule.is_label):
                if isinstance(why := as_row_rules(kb, rule), str):
                    message = f"a stream leaves out '{rule.name}', since {why}"
                    found.append(warning(message, rule.span, "it takes rules about one row"))
        return list(dict.fromkeys(found))

    def _first_rows(
        self, task: StreamTask, sort: Sort
    ) -> tuple[Sequence[StreamStage], list[Sequence[int]]]:
        """The stages, and the rows that each has of the first file's table."""
        for number, stage in enumerate(task.stage, 1 if task.stage_column else 2):
            if stage.value is not None and not task.stage_column:
                raise InputError("a stage's 'value' needs the task's 'stage_column'")
            if not (stage.table or stage.knowledge) and stage.value is None:
                hint = "give it a 'table', a 'knowledge' file, or both"
                raise InputError(f"stage {number} brings nothing", None, hint)
        if not task.stage_column:
            return [StreamStage(), *task.stage], [range(len(sort)), *[()] * len(task.stage)]
        if len(sort.tables) > 1:
            raise InputError(f"'stage_column' splits one table, but '{sort.name}' has several")
        column = StageColumn(sort.tables[0], task.stage_column)
        stages = task.stage or [StreamStage(value=value) for value in column.values]
        rows: list[Sequence[int]] = [
            () if stage.value is None else column.take(stage.value, number)
            for number, stage in enumerate(stages, 1)
        ]
        if len({row for some in rows for row in some}) < sum(map(len, rows)):
            raise InputError("two stages have the same 'value'", None, "a row arrives only once")
        self._notes += column.left_over()
        return stages, rows


def _reader(stage: StreamStage, sort: str, *, takes_all: bool) -> Reader:
    """A table is declared at the end of its stage's lesson, which may then read its columns."""
    lesson = Reader.of_file(stage.knowledge) if stage.knowledge else None
    if stage.table is None:
        assert lesson is not None
        return lesson
    if not os.path.exists(stage.table):
        raise InputError(
            f"there is no file '{stage.table}'", None, "paths are relative to the task"
        )
    root = Path(lesson.layer.root if lesson else f"{stage.table} (as a stage)")
    path = Path(os.path.relpath(stage.table, root.parent)).as_posix().replace('"', '""')
    text = read_text(root, MAX_FOL_MB) + "\n" if lesson else ""
    text += f'domain {show_name(sort)} from "{path}"' + " features all" * takes_all
    return Reader(Layer(root.as_posix(), {root.as_posix(): text}), offline=False)


def _labelled_sort(kb: KnowledgeBase) -> Sort:
    """The one whose labels the stream learns."""
    for symbol in (s for s in kb.symbols.values() if s.is_learned and s.source is None):
        hint = "give it a column, as in 'concept kind(Row) from kind', or make it 'fixed'"
        message = f"a stream learns from labels, and '{symbol.name}' has none"
        raise InputError(message, symbol.span, hint)
    for symbol in (s for s in kb.symbols.values() if s.is_real):
        message = f"a stream learns classes, and '{symbol.name}' is a function"
        raise InputError(message, symbol.span, "'teach' takes new rows for a function")
    sorts = list(dict.fromkeys(kb.argument_sorts(symbol.name)[0] for symbol in kb.labelled))
    if len(sorts) != 1 or not sorts[0].features:
        hint = """write 'domain Row from "rows.csv" features all' and 'concept y(Row) from y'"""
        raise InputError("a stream needs labels for one domain, which has features", None, hint)
    if (count := prod(symbol.size for symbol in kb.labelled)) > MAX_COMBINATIONS:
        names = listing(symbol.name for symbol in kb.labelled)
        message = f"{names} have {count:,} combinations, and a stream takes {MAX_COMBINATIONS:,}"
        raise InputError(message, None, "'teach' has no such limit")
    return sorts[0]


def _labelled(kb: KnowledgeBase, ids: RowIds) -> tuple[tuple[str, ...], RowIds]:
    """The symbols for which some of these rows have labels, and the rows that have them all."""
    known = {s.name: np.asarray(s.labels)[ids] != UNKNOWN for s in kb.labelled}
    symbols = tuple(name for name, rows in known.items() if rows.any())
    return symbols, ids[np.all([known[name] for name in symbols], 0)] if symbols else ids[:0]
