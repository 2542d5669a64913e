"""Which columns of a domain's table are its features, and why the others are not."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from contreason.diagnostics import Diagnostic, InputError, warning
from contreason.knowledge.sorts import Sort
from contreason.language.declarations import DomainDeclaration
from contreason.tables.features import Feature
from contreason.tables.numbers import is_numeric, is_partly_numeric
from contreason.tables.table import Table, bookkeeping, key
from contreason.tables.types import is_free_text, type_of

LABEL, WHERE = "it holds labels", "a 'where' reads it"
NOT_A_NUMBER = "only 'features all' would take it"


def choose_features(
    declaration: DomainDeclaration,
    table: Table,
    reserved: Mapping[str, str],
    notes: list[Diagnostic],
) -> tuple[list[Feature], dict[str, str]]:
    """The features, and the reason for each other column. `reserved` has some, by their keys."""
    if table.lists_images:
        if declaration.features or declaration.all_except is not None:
            raise InputError("a folder of images has no feature columns", declaration.span)
        return [], {}
    listed = {table.column(name.text, name.span): name for name in declaration.features or ()}
    excepted = {table.column(name.text, name.span) for name in declaration.all_except or ()}
    for column, name in listed.items():
        if reserved.get(key(table.header[column])) == LABEL:
            message = f"'{name.text}' holds labels, and as a feature it would give them away"
            raise InputError(message, name.span)

    def reason(column: int, title: str) -> str | None:
        if column in listed:
            return None
        if known := reserved.get(key(title)) or bookkeeping(title):
            return known
        if listed or column in excepted:
            return "it is not listed" if listed else "it is listed under 'except'"
        column_type = type_of(table, column)
        is_text = column_type == "category"
        if declaration.all_except is not None and not (is_text and is_free_text(table, column)):
            return None
        if column_type == "number" and is_numeric(table, column):
            return None
        if is_text and is_partly_numeric(table, column):
            message = f"'{title}' is no feature, since most of its cells are not plain numbers"
            hint = 'correct them, or list the columns to use: from "file.csv" features (a, b)'
            notes.append(warning(message, table.span(0, column), hint))
        is_all = declaration.all_except is not None
        return "it differs in nearly every row" if is_all else NOT_A_NUMBER

    reasons = [reason(column, title) for column, title in enumerate(table.header)]
    chosen = listed or [column for column, why in enumerate(reasons) if why is None]
    features = [Feature(table.header[column], type_of(table, column)) for column in chosen]
    return features, {title: why for title, why in zip(table.header, reasons, strict=True) if why}


def added_features(
    declaration: DomainDeclaration,
    sort: Sort,
    table: Table,
    reserved: Mapping[str, str],
    notes: list[Diagnostic],
) -> list[Feature]:
    """Those that a lesson's `features` picks among the columns that no earlier table has."""
    if not declaration.features and declaration.all_except is None:
        return []
    known = set(map(key, sort.features))
    for name in declaration.features or ():
        if sort.find(name.text) and key(name.text) not in known:
            message = f"'{name.text}' was left out when its table was read, and stays out"
            notes.append(warning(message, name.span, "only a new column can become a feature"))
    # A lesson may repeat the first declaration, which names columns that this table lacks.
    listed, excepted = (
        names and tuple(name for name in names if not sort.find(name.text))
        for names in (declaration.features, declaration.all_except)
    )
    if declaration.features and not listed:
        return []
    earlier = {key(title): "an earlier table has it" for title in table.header if sort.find(title)}
    chosen = replace(declaration, features=listed, all_except=excepted)
    added, _ = choose_features(chosen, table, {**reserved, **earlier}, notes)
    if added and not sort.features:
        seen = "images" if sort.images else "an embedding of each row"
        message = f"the networks see {seen} of '{sort.name}', so it cannot gain a feature"
        raise InputError(message, declaration.span, "leave out 'features', or train anew")
    return added
