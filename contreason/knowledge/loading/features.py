"""Which columns of a domain's table are its features, and why the others are not."""

from __future__ import annotations

from collections.abc import Mapping

from contreason.diagnostics import Diagnostic, InputError, warning
from contreason.language.declarations import DomainDeclaration
from contreason.tables.features import Feature
from contreason.tables.numbers import is_numeric, is_partly_numeric
from contreason.tables.table import Table, bookkeeping, key
from contreason.tables.types import is_free_text, type_of

LABEL, WHERE = "it holds labels", "a 'where' reads it"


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
        return "it differs in nearly every row" if is_all else "only 'features all' would take it"

    reasons = [reason(column, title) for column, title in enumerate(table.header)]
    chosen = listed or [column for column, why in enumerate(reasons) if why is None]
    features = [Feature(table.header[column], type_of(table, column)) for column in chosen]
    return features, {title: why for title, why in zip(table.header, reasons, strict=True) if why}
