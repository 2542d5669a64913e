from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from contreason.cli import output, shared
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.checks.roles import ColumnRole, column_roles
from contreason.knowledge.loading.assembly import load
from contreason.language.printer import show_name, show_statement
from contreason.language.syntax import Atom, Definition, Quantified, Statement
from contreason.logic.checking import check
from contreason.logic.limits import QUICK
from contreason.report.text import table

_MOST_SHOWN = 200


def add_arguments(parser: ArgumentParser) -> None:
    shared.add(parser, "file")
    shared.add_limit_arguments(parser, QUICK)


def run(options: Namespace) -> None:
    kb = load(options.file)
    warnings = check(kb, shared.limits_from(options, QUICK))
    output.warn(warnings)
    stated = (*kb.definitions, *kb.rules, *kb.evidence)
    rules, queries = [*map(_entry, stated)], [*map(_entry, kb.queries)]
    tabled = (sort for sort in kb.sorts.values() if sort.tables and not sort.images)
    columns = {sort.name: column_roles(kb, sort) for sort in tabled}
    result = {
        "columns": {name: [*map(asdict, roles)] for name, roles in columns.items()},
        "rules": rules,
        "queries": queries,
        "warnings": [str(warning) for warning in warnings],
        "features": {sort.name: sort.features for sort in kb.sorts.values() if sort.tables},
    }
    shown = (*stated[:_MOST_SHOWN], *kb.queries[:_MOST_SHOWN])
    rows = [[statement.kind, statement.name, _gist(kb, statement)] for statement in shown]
    summary = f"rules: {len(rules)}, queries: {len(queries)}, warnings: {len(warnings)}"
    output.emit(
        options,
        result,
        output.describe_domains(kb),
        *map(_columns, columns.items()),
        table(rows, header=False),
        summary,
    )


def _columns(domain: tuple[str, list[ColumnRole]]) -> str:
    name, columns = domain
    rows = [[f"column of {name}", "type", "missing", "role"]]
    for column in columns[:_MOST_SHOWN]:
        uses = column.roles or [f"left out: {column.left_out}"]
        rows.append([column.name, column.type, str(column.missing or ""), ", ".join(uses)])
    return table(rows)


def _gist(kb: KnowledgeBase, statement: Statement) -> str:
    """Nobody wrote the fact that states labels, so its formula would tell a reader little."""
    if isinstance(statement, Definition) and statement.rows[1:]:
        return f"{show_statement(statement)}, and {len(statement.rows) - 1:,} more of its kind"
    match statement.formula:
        case Quantified(guard=Atom(guard)) if statement.is_label:
            count = len(kb.symbols[guard].true_for or ())
            return f"{guard} in {count:,} row{'s' * (count != 1)}"
        case Quantified(body=Atom(relation), guard=Atom(guard)) if statement.is_listing:
            count = len(kb.symbols[guard].true_for or ())
            return f"{count:,} triple{'s' * (count != 1)} of {show_name(relation)}"
    return show_statement(statement)


def _entry(statement: Statement) -> dict[str, str]:
    return {"name": statement.name, "kind": statement.kind, "formula": show_statement(statement)}
