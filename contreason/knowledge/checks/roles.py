"""What each column of a domain's table is, and what it is used for."""

from __future__ import annotations

from dataclasses import dataclass

from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.evidence import columns_in
from contreason.knowledge.sorts import Sort
from contreason.tables.conditions import columns_read
from contreason.tables.numbers import is_gap
from contreason.tables.table import key
from contreason.tables.types import is_free_text, is_missing, type_of


@dataclass(frozen=True)
class ColumnRole:
    """`roles` are among `feature`, `label` and `evidence`. `left_out` says why it is no feature."""

    name: str
    type: str
    missing: int
    roles: list[str]
    left_out: str | None


def column_roles(kb: KnowledgeBase, sort: Sort) -> list[ColumnRole]:
    """Of the sort's first table."""
    table, found = sort.tables[0], []
    sources = (s.source for s in kb.labelled if s.source and kb.argument_sorts(s.name) == [sort])
    read = (c for rule in kb.rules for c in columns_in(rule.formula) if c.sort == sort.name)
    holders = {
        "feature": set(map(key, sort.features)),
        "label": {title for source in sources for title in columns_read(source)},
        "evidence": {key(column.name) for column in read},
    }
    for column, title in enumerate(table.header):
        column_type = type_of(table, column)
        is_category = column_type == "category"
        missing = int(table.columns[column].map(is_missing if is_category else is_gap, bool).sum())
        shown = "text" if is_category and is_free_text(table, column) else column_type
        roles = [role for role, titles in holders.items() if key(title) in titles]
        found.append(ColumnRole(title, shown, missing, roles, sort.left_out.get(title)))
    return found
