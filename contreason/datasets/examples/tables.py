"""The user's tables of examples: read, split into stages, and held against the knowledge."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from contreason.concepts import columns
from contreason.concepts.perception import UNKNOWN, Perception
from contreason.concepts.shortcut_analysis.combinations import (
    Combination,
    Labeller,
    Support,
    Traits,
)
from contreason.datasets.examples.task import ExampleSettings, TableStage, TableTask
from contreason.diagnostics import Diagnostic, InputError, listing, warning
from contreason.logic.limits import Limits
from contreason.tables.files.folders import checksum_of
from contreason.tables.files.reading import read_table
from contreason.tables.new_rows import Convention, settle_numbers
from contreason.tables.splits import StageColumn, draw_by_content, stated_splits
from contreason.tables.table import Table, bookkeeping


class Rows(NamedTuple):
    """One stage's table, and what each row says."""

    table: Table
    inputs: columns.Inputs
    labels: list[int]
    concepts: list[tuple[Traits, ...]]
    splits: list[str]

    def of(self, split: str) -> list[int]:
        return [row for row, name in enumerate(self.splits) if name == split]


class ExampleTables:
    def __init__(self, task: TableTask, settings: ExampleSettings) -> None:
        self._settings, self._reserved = settings, [task.stage_column] if task.stage_column else []
        self.warnings: list[Diagnostic] = []
        stages, tables = zip(*self._tables(task), strict=True)
        first = Convention.of(tables[0])
        tables = tuple(t if t.file == tables[0].file else settle_numbers(t, first) for t in tables)
        self.perception = perception = Perception.of(task.knowledge, stages)
        self.warnings += perception.doubly_defined()
        inputs = columns.find_inputs(tables, perception, task.inputs, self._reserved)
        self._labellers = {
            kb: Labeller(perception, kb, settings.limits) for kb in perception.stages
        }
        self.stages = [
            Rows(
                table,
                own,
                columns.read_labels(table, perception, kb),
                columns.read_concepts(table, perception, kb),
                self._splits(table, own, number),
            )
            for number, (table, own, kb) in enumerate(
                zip(tables, inputs, perception.stages, strict=True), 1
            )
        ]
        if not inputs[0].are_images:
            inputs = columns.fitted(inputs, [r.table.part(r.of("train")) for r in self.stages])
            self.stages = [r._replace(inputs=i) for r, i in zip(self.stages, inputs, strict=True)]
        self.inputs = inputs[-1]
        self._clashing = [self._clashes(number) for number in range(len(tables))]
        self.warnings += dict.fromkeys(
            note for rows in self.stages for note in self._unused(rows.table)
        )

    @cached_property
    def checksums(self) -> dict[str, str]:
        """Of each table and, in one, of all the images."""
        files = {rows.table.file: checksum_of(Path(rows.table.file)) for rows in self.stages}
        if not self.inputs.are_images:
            return files
        named = (zip(*rows.inputs.paths(rows.table), strict=True) for rows in self.stages)
        images = dict(pair for pairs in named for pair in pairs)
        joined = "".join(checksum_of(path, span) for path, span in images.items())
        return files | {"(images)": hashlib.sha256(joined.encode()).hexdigest()}

    def support(self, limits: Limits) -> Support:
        """The combinations of those training rows that have all their concepts annotated."""
        classes: dict[Traits, int] = {}
        stages = []
        for number, (rows, kb) in enumerate(zip(self.stages, self.perception.stages, strict=True)):
            needed = [i for i, s in enumerate(self.perception.concepts) if s.name in kb.symbols]
            cases = dict.fromkeys((rows.concepts[r], rows.labels[r]) for r in rows.of("train"))
            stage = [
                Combination(
                    tuple(classes.setdefault(traits, len(classes)) for traits in inputs),
                    label,
                    self._labellers[kb].digits(label),
                )
                for inputs, label in cases
                if (inputs, label) not in self._clashing[number]
                and all(traits[i] != UNKNOWN for traits in inputs for i in needed)
            ]
            if not stage:
                message = f"no training row of stage {number + 1} has all its concepts annotated"
                raise InputError(message, None, "shortcuts are counted from such rows")
            stages.append(stage)
        return Support(self.perception, list(classes), stages, limits)

    def _tables(self, task: TableTask) -> Iterator[tuple[TableStage, Table]]:
        if task.examples is None or task.stage_column is None:
            for number, stage in enumerate(task.stage or [TableStage()], 1):
                if stage.value is not None:
                    message = "a stage's 'value' needs the task's 'examples' and 'stage_column'"
                    raise InputError(message)
                if (file := stage.examples or task.examples) is None:
                    hint = 'examples = "rows.csv"'
                    raise InputError(f"stage {number} has no examples", None, hint)
                yield stage, read_table(file, task.decimal)
            return
        table = read_table(task.examples, task.decimal)
        column = StageColumn(table, task.stage_column)
        stages = task.stage or [TableStage(value=value) for value in column.values]
        for number, stage in enumerate(stages, 1):
            if stage.examples:
                yield stage, read_table(stage.examples, task.decimal)
            else:
                yield stage, table.part(column.take(stage.value, number))
        self.warnings += column.left_over()

    def _splits(self, table: Table, inputs: columns.Inputs, stage: int) -> list[str]:
        """What the table does not state is drawn: first the test rows, then the validation rows."""
        settings, splits = self._settings, [split or "train" for split in stated_splits(table)]
        contents = inputs.contents(table)
        for split in (s for s in dict.fromkeys(("test", settings.split)) if s not in splits):
            free = {row: contents[row] for row, stated in enumerate(splits) if stated == "train"}
            for row in draw_by_content(free, settings.holdout, f"{settings.split_seed}/{split}"):
                splits[row] = split
        if "train" not in splits:
            raise InputError(f"stage {stage} has too few rows to train on some and hold some out")
        return splits

    def _clashes(self, stage: int) -> set[tuple[tuple[Traits, ...], int]]:
        """The pairs of annotations and labels that the rules forbid."""
        rows, labeller = self.stages[stage], self._labellers[self.perception.stages[stage]]
        cases = list(zip(rows.concepts, rows.labels, strict=True))
        for label in dict.fromkeys(rows.labels):
            if not labeller.allows((), label):
                span = rows.table.span(rows.labels.index(label), 0)
                raise InputError(f"the rules of stage {stage + 1} never give this label", span)
        clashing = {case for case in set(cases) if not labeller.allows(*case)}
        if wrong := [row for row, case in enumerate(cases) if case in clashing]:
            count = len(wrong)
            message = f"the rules of stage {stage + 1} forbid the label of {count} annotated rows"
            message += f": {rows.table.places(wrong)}"
            self.warnings.append(warning(message, rows.table.span(wrong[0], 0)))
        return clashing

    def _unused(self, table: Table) -> Iterator[Diagnostic]:
        titles = {title for rows in self.stages for title in rows.inputs.titles}
        used = {*map(table.find, (*self._reserved, *titles))}
        used |= columns.columns_of_symbols(table, self.perception)
        others = (title for column, title in enumerate(table.header) if column not in used)
        if unused := [title for title in others if not bookkeeping(title)]:
            message = f"these columns of '{table.file}' are not used: {listing(unused, 20)}"
            concept, name = self.perception.concepts[0].name, self.perception.inputs[0]
            yield warning(message, None, f"a column of annotations is named like {concept}({name})")
