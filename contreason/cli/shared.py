"""Options and output that several commands have in common."""

from __future__ import annotations

import json
import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from contreason.diagnostics import Diagnostic, listing, printable
from contreason.logic.limits import FLAGS, Limits
from contreason.settings.relevance import unused, warn_of

if TYPE_CHECKING:
    from contreason.curriculum.stage import Stage
    from contreason.knowledge.base import KnowledgeBase
    from contreason.rules.run import Run

FILE_HELP = "a .fol or .pl file, or the name of a bundled one"
CURRICULUM_HELP = "baseline, completion, separation, random, or a TOML file"
LIMIT_FLAGS = {flag[2:].replace("-", "_"): limit for limit, flag in FLAGS.items()}
_SETTING_FLAGS = (
    "stages",
    "semantics",
    "defaults",
    "seed",
    "device",
    "steps",
    "rehearsal",
    "supervision",
    "annotations",
    "boxes",
    "encoder",
)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"expected a whole number from 1 up, not '{text}'")
    return int(text)


def add_planning_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--stages", type=positive, metavar="N", help="merge or split to N stages")
    parser.add_argument("--seed", type=int, metavar="N", help="default 0")


def add_limit_arguments(parser: ArgumentParser, defaults: Limits | None = None) -> None:
    group = parser.add_argument_group("budgets of exact reasoning")
    for limit, flag in FLAGS.items():
        group.add_argument(
            flag,
            type=float if limit == "seconds" else positive,
            metavar="MB" if limit == "memory_mb" else "N",
            help=f"default {getattr(defaults or Limits(), limit):,}",
        )


def limits_from(options: Namespace, defaults: Limits | None = None) -> Limits:
    given = {limit: getattr(options, name) for name, limit in LIMIT_FLAGS.items()}
    return replace(defaults or Limits(), **{k: v for k, v in given.items() if v is not None})


def add_training_arguments(parser: ArgumentParser) -> None:
    add_planning_arguments(parser)
    parser.add_argument("--semantics", choices=["fuzzy", "exact"], help="default fuzzy")
    parser.add_argument(
        "--defaults", choices=["defeasible", "plain"], help="plain trains a default like a rule"
    )
    parser.add_argument("--steps", type=int, metavar="N", help="steps over all stages")
    parser.add_argument(
        "--rehearsal", type=float, metavar="SHARE", help="share of earlier rules drawn at each step"
    )
    parser.add_argument("--device", help="cpu (the default), cuda, mps or auto")
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="any other setting"
    )
    add_encoder_argument(parser)
    parser.add_argument("--threads", type=positive, metavar="N", help="of each run; default 1")
    parser.add_argument("--out", metavar="DIR", help="where to save; default: under runs/")
    parser.add_argument("--resume", action="store_true", help="go on from where it was stopped")
    parser.add_argument("--overwrite", action="store_true", help="replace a run that is there")
    add_limit_arguments(parser)


def add_table_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--domain", help="whose rows they are, if the columns fit several domains")
    parser.add_argument(
        "--decimal", choices=[".", ","], metavar="MARK", help="the table's decimal mark: . or ,"
    )
    add_encoder_argument(parser)


def add_encoder_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--encoder", metavar="E", help="for images: a name, or module:Class to import your own"
    )


def given_settings(options: Namespace) -> dict[str, Any]:
    from contreason.settings.validation import parse_assignments

    flags = {name: getattr(options, name, None) for name in (*_SETTING_FLAGS, *LIMIT_FLAGS)}
    return parse_assignments(options.set) | {k: v for k, v in flags.items() if v is not None}


def settings_from(options: Namespace) -> dict[str, Any]:
    """The settings that the user gave for a knowledge file, checked before any slow import."""
    from contreason.settings.training import Settings
    from contreason.settings.validation import validate

    validate(Settings, given := given_settings(options))
    return given


def require_place(options: Namespace) -> None:
    """Refuses the folder of a run before any slow import."""
    from contreason.storage.folders import require_one_of
    from contreason.storage.writing import claimed, require_free

    require_one_of(resume=options.resume, overwrite=options.overwrite)
    if options.out:
        with claimed(Path(options.out)):
            require_free(Path(options.out), overwrite=options.overwrite or options.resume)


def threads_from(options: Namespace) -> int | None:
    """One by default: small tensors run faster so, and the numbers do not depend on the cores."""
    chosen: int | None = getattr(options, "threads", None)
    return chosen or (None if "OMP_NUM_THREADS" in os.environ else 1)


def use_threads(options: Namespace) -> None:
    import torch

    torch.set_num_threads(threads_from(options) or torch.get_num_threads())


def warn(warnings: Iterable[Diagnostic]) -> None:
    for diagnostic in warnings:
        print(diagnostic, file=sys.stderr)


def warn_of_flags(options: Namespace, names: str, reason: str) -> None:
    """Of those among these flags that the user gave in vain."""
    warn_of(filter(vars(options).get, names.split()), unused(names, reason))


def emit(options: Namespace, result: dict[str, Any], *blocks: str) -> None:
    """The JSON object or the text, whichever was asked for."""
    print(json.dumps(result, indent=2) if options.json else "\n\n".join(filter(None, blocks)))


def trained_json(folder: Path | None, run: Run) -> dict[str, Any]:
    from contreason.knowledge.row_rules import guarantees
    from contreason.rules.learning.stages import objectives_in

    stages = [asdict(stage) for stage in run.stages]
    found: dict[str, Any] = {
        "run": folder and str(folder),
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
