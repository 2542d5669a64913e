"""Which columns of the user's table hold an example's inputs, labels and concepts, and what."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, product
from pathlib import Path
from posixpath import normpath

import numpy as np

from contreason.concepts.perception import Perception
from contreason.diagnostics import InputError, Span, suggest
from contreason.knowledge.base import KnowledgeBase, Symbol
from contreason.logic.predictor import MAX_LISTED_LABELS
from contreason.tables.features import ColumnValues, Feature
from contreason.tables.labels import UNKNOWN, read_positions, read_whole_numbers
from contreason.tables.new_rows import Convention, Ranges, ranges_of
from contreason.tables.numbers import is_numeric
from contreason.tables.table import Table, bookkeeping, key
from contreason.tables.types import type_of

_IMAGE_COLUMNS = ("image", "file", "path", "filename")


@dataclass(frozen=True)
class Inputs:
    """For each input: the column of its image's path, or the columns of its features."""

    columns: dict[str, tuple[str, ...]]
    are_images: bool
    encoding: tuple[Feature, ...] = ()
    convention: Convention = field(default_factory=Convention)
    ranges: Ranges = field(default_factory=dict)

    @property
    def titles(self) -> list[str]:
        return [title for group in self.columns.values() for title in group]

    def paths(self, table: Table) -> tuple[list[Path], list[Span]]:
        """Row after row, and the cell that names each. They are relative to the table."""
        columns = [table.column(title) for title in self.titles]
        folder = Path(table.file) if table.lists_images else Path(table.file).parent
        paths, spans = [], []
        for row, column in product(range(len(table)), columns):
            spans.append(table.span(row, column))
            if not (cell := table.row(row)[column]):
                raise InputError(f"'{table.header[column]}' names no image", spans[-1])
            paths.append(folder / cell.replace("\\", "/"))
        return paths, spans

    def contents(self, table: Table) -> list[tuple[object, ...]]:
        """Each row's inputs, however their cells are spelt."""
        if self.are_images:
            columns = (table.cells(table.column(title, None)) for title in self.titles)
            rows = zip(*columns, strict=True)
            return [tuple(normpath(cell.replace("\\", "/")) for cell in row) for row in rows]
        columns = (values.tolist() for group in self.values(table) for values in group)
        return [tuple(value or 0.0 for value in row) for row in zip(*columns, strict=True)]

    def features(self, name: str) -> list[Feature]:
        """Those of one input. A run of format 1 has no encoding, and only numbers."""
        shared = self.encoding or [Feature("", "number", ())] * len(self.columns[name])
        pairs = zip(shared, self.columns[name], strict=True)
        return [replace(feature, title=title) for feature, title in pairs]

    def values(self, table: Table) -> list[list[ColumnValues]]:
        """By input and feature."""
        return [
            [feature.read(table, table.column(feature.title)) for feature in self.features(name)]
            for name in self.columns
        ]


def fitted(stages: Sequence[Inputs], training: Sequence[Table]) -> list[Inputs]:
    """All inputs share an encoder, and so the levels of each feature."""
    pairs = zip(stages, training, strict=True)
    by_feature = zip(*(group for inputs, t in pairs for group in inputs.values(t)), strict=True)
    values = [np.concatenate(parts) for parts in by_feature]
    encoding = tuple(map(Feature.fitted, stages[0].encoding, values))

    def ranges(inputs: Inputs) -> Ranges:
        groups = map(inputs.features, inputs.columns)
        return dict(pair for group in groups for pair in ranges_of(group, values).items())

    convention = Convention.of(training[0])
    return [replace(i, encoding=encoding, convention=convention, ranges=ranges(i)) for i in stages]


def find_inputs(
    tables: Sequence[Table],
    perception: Perception,
    given: Mapping[str, str | Sequence[str]],
    reserved: Collection[str],
) -> list[Inputs]:
    """Of each stage. An input's columns are `given`, or named after it in its first stage's table.

    `reserved` columns are no features.
    """
    names = list(dict.fromkeys(name for kb in perception.stages for name in kb.inputs))
    for name in given.keys() - set(names):
        raise InputError(f"there is no input '{name}'", None, suggest(name, names))
    found: dict[str, tuple[str, ...]] = {}
    forms, encoding = set(), list[Feature]()
    for table, kb in zip(tables, perception.stages, strict=True):
        taken = {*map(table.find, reserved), *columns_of_symbols(table, perception)}
        free = [c for c, t in enumerate(table.header) if c not in taken and not bookkeeping(t)]
        for name in (name for name in kb.inputs if name not in found):
            titles = given.get(name, ())
            titles = [titles] if isinstance(titles, str) else titles
            group = [table.column(title, None) for title in titles] or _columns_of_input(
                table, name, free, is_alone=len(kb.inputs) == 1
            )
            if not group:
                hint = (
                    f"name a column of image paths '{name}', or its features '{name}_x', '{name}_y'"
                )
                raise InputError(f"'{table.file}' has no column for the input '{name}'", None, hint)
            found[name] = tuple(table.header[column] for column in group)
            forms.add((len(group), len(group) == 1 and not is_numeric(table, group[0])))
            encoding = encoding or [Feature(table.header[c], type_of(table, c)) for c in group]
        if len(forms) > 1:
            message = "the inputs share an encoder, so all must be images, or as many features"
            raise InputError(message, Span(table.file, 1))
    are_images = forms.pop()[1]
    return [
        Inputs(
            {name: found[name] for name in kb.inputs},
            are_images,
            () if are_images else tuple(encoding),
        )
        for kb in perception.stages
    ]


def columns_of_symbols(table: Table, perception: Perception) -> set[int]:
    """Those of labels and concepts, in any stage."""
    stages = set(perception.stages)
    labels = (table.find(symbol.name) for kb in stages for symbol in perception.labels(kb))
    groups = (group for kb in stages for group in _concept_columns(table, perception, kb))
    return {column for column in chain(labels, *groups) if column is not None}


def read_labels(table: Table, perception: Perception, kb: KnowledgeBase) -> list[int]:
    """The number of each row's combination of label values."""
    labels = [0] * len(table)
    for symbol in perception.labels(kb):
        column = table.column(symbol.name, None)
        if isinstance(symbol.values, range) and symbol.size > MAX_LISTED_LABELS:
            positions = read_whole_numbers(table, column, symbol.name, symbol.values)
        else:
            positions = read_positions(table, column, symbol.name, symbol.choices).tolist()
        if UNKNOWN in positions:
            message = f"the label '{symbol.name}' is missing in {positions.count(UNKNOWN)} rows"
            hint = "only concepts may be left out; 'predict' scores rows without labels"
            raise InputError(message, table.span(positions.index(UNKNOWN), column), hint)
        labels = [
            label * symbol.size + place for label, place in zip(labels, positions, strict=True)
        ]
    return labels


def read_concepts(
    table: Table, perception: Perception, kb: KnowledgeBase
) -> list[tuple[tuple[int, ...], ...]]:
    """By row, input and concept: the position of the value, or `UNKNOWN`."""

    def positions(symbol: Symbol, column: int | None) -> Sequence[int]:
        if column is None:
            return [UNKNOWN] * len(table)
        return list(read_positions(table, column, symbol.name, symbol.choices).tolist())

    groups = _concept_columns(table, perception, kb)
    by_input = (zip(*map(positions, perception.concepts, g), strict=True) for g in groups)
    return list(zip(*by_input, strict=True))


def _concept_columns(
    table: Table, perception: Perception, kb: KnowledgeBase
) -> list[list[int | None]]:
    """By input and concept. `digit(a)`, `digit_a` and `a.digit` all name the same."""
    columns = {_words(title): column for column, title in enumerate(table.header)}

    def find(concept: str, name: str) -> int | None:
        alone = [concept] if len(kb.inputs) == 1 else []
        stems = map(" ".join, _spellings(name))
        titles = (title for stem in stems for title in (f"{concept} {stem}", f"{stem} {concept}"))
        spellings = map(_words, (*titles, *alone))
        return next((columns[words] for words in spellings if words in columns), None)

    return [[find(s.name, name) for s in perception.concepts] for name in kb.inputs]


def _columns_of_input(table: Table, name: str, free: list[int], *, is_alone: bool) -> list[int]:
    named = table.find(name, *(_IMAGE_COLUMNS if is_alone else ()))
    if named in free and not (is_alone and is_numeric(table, named)):
        return [named]
    if is_alone:
        return [column for column in free if is_numeric(table, column)]
    features = {}
    for column, stem in product(free, _spellings(name)):
        words = _words(table.header[column])
        if words[: len(stem)] == stem:
            features[words[len(stem) :]] = column
        elif words[-len(stem) :] == stem:
            features[words[: -len(stem)]] = column
    if "[" in name and () in features:
        return [features[()]]
    # In order of their names, so that the inputs' features line up however the columns stand.
    return [features[words] for words in sorted(features)]


def _spellings(name: str) -> list[tuple[str, ...]]:
    """An array's element, `a[0]`, may also be `a_0` or `a0`."""
    return [_words(name), _words(name.replace("[", "", 1))]


def _words(title: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", key(title)))
