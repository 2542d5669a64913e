"""What several commands print, as text or as JSON."""

from __future__ import annotations

import json
import sys
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from contreason.diagnostics import Diagnostic, listing, printable

if TYPE_CHECKING:
    from contreason.curriculum.stage import Stage
    from contreason.knowledge.base import KnowledgeBase
    from contreason.rules.run import Run


def warn(warnings: Iterable[Diagnostic]) -> None:
    for diagnostic in warnings:
        print(diagnostic, file=sys.stderr)


def emit(options: Namespace, result: dict[str, Any], *blocks: str) -> None:
    """The JSON object or the text, whichever was asked for."""
    print(json.dumps(result, indent=2) if options.json else "\n\n".join(filter(None, blocks)))


def trained_json(folder: Path | None, run: Run) -> dict[str, Any]:
    from contreason.knowledge.row_rules import guarantees
    from contreason.rules.learning.stages import objectives_in

    stages = [asdict(stage) for stage in run.stages]
    found: dict[str, Any] = {
        "out": folder and str(folder),
        "run": folder and str(folder),  # The released name of `out`.
        "objective": objectives_in(run.stages),
        "stages": stages,
    }
    metrics = {name: asdict(measured) for name, measured in run.metrics.items()}
    found |= {"queries": stages[-1]["queries"], "metrics": metrics}
    defaults = {name: list(map(asdict, some)) for name, some in run.defaults.items()}
    guaranteed = {name: reason is None for name, reason in guarantees(run.knowledge).items()}
    return found | {"defaults": defaults, "guaranteed": guaranteed, "chances": run.chances}


def describe_decisions(run: Run) -> str:
    """Guarantees are news only where there are labels, or columns that rules read."""
    from contreason.knowledge.evidence import columns_in
    from contreason.knowledge.row_rules import guarantees
    from contreason.report.decisions import describe_defaults, describe_guarantees
    from contreason.report.text import table
    from contreason.report.training import accuracies

    kb, blocks = run.knowledge, [accuracies(run.metrics), describe_defaults(run.defaults)]
    if chances := run.chances:
        blocks.append(
            table([["definition", "with its learned chances"], *map(list, chances.items())])
        )
    reads = any(any(columns_in(rule.formula)) for rule in kb.trainable)
    if (
        kb.labelled
        or reads
        or any(symbol.conditions or symbol.width for symbol in kb.symbols.values())
    ):
        blocks.append(describe_guarantees(guarantees(kb)))
    return "\n\n".join(filter(None, blocks))


def describe_stages(stages: Iterable[Stage], first: int = 1, most: int = 12) -> str:
    lines = []
    for number, stage in enumerate(stages, first):
        recall = f" (recalls {listing(stage.recall, most)})" if stage.recall else ""
        lines.append(printable(f"stage {number}: {listing(stage.rules, most)}{recall}"))
    return "\n".join(lines)


def describe_domains(kb: KnowledgeBase) -> str:
    lines = []
    for sort in kb.sorts.values():
        noun = "image" if sort.images else "row" if sort.tables else "individual"
        line = f"{sort.name}: {len(sort)} {noun}{'s' * (len(sort) != 1)}"
        if relations := kb.graphs.get(sort.name):
            line += f"; relations: {listing(relations)}"
        if sort.tables and not sort.images:
            others = [t for t in sort.tables[0].header if t and t not in sort.features]
            line += f"; features: {listing(sort.features, 100) or 'none'}"
            line += f"; not features: {listing(others, 100)}" if others else ""
        lines.append(printable(line))
    return "\n".join(lines)
