from __future__ import annotations

from argparse import ArgumentParser, Namespace

from contreason.cli import shared
from contreason.knowledge.loading.assembly import load
from contreason.language.printer import show_statement
from contreason.language.syntax import Statement
from contreason.logic.checking import QUICK, check
from contreason.report.text import table

_MOST_SHOWN = 200


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help=shared.FILE_HELP)
    shared.add_limit_arguments(parser, QUICK)


def run(options: Namespace) -> None:
    kb = load(options.file)
    warnings = check(kb, shared.limits_from(options, QUICK))
    shared.warn(warnings)
    rules, queries = [*map(_entry, kb.rules)], [*map(_entry, kb.queries)]
    result = {
        "rules": rules,
        "queries": queries,
        "warnings": [str(warning) for warning in warnings],
        "features": {sort.name: sort.features for sort in kb.sorts.values() if sort.tables},
    }
    rows = [
        [e["kind"], e["name"], e["formula"]] for e in rules[:_MOST_SHOWN] + queries[:_MOST_SHOWN]
    ]
    summary = f"rules: {len(rules)}, queries: {len(queries)}, warnings: {len(warnings)}"
    shared.emit(options, result, shared.describe_domains(kb), table(rows, header=False), summary)


def _entry(statement: Statement) -> dict[str, str]:
    return {"name": statement.name, "kind": statement.kind, "formula": show_statement(statement)}
