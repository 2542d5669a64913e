from __future__ import annotations

import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from contreason.cli import output, shared
from contreason.diagnostics import Diagnostic, InputError, listing, warning

_HELD_OUT = ("dev", "val", "valid", "validation", "test")


def add_arguments(parser: ArgumentParser) -> None:
    shared.add(parser, "source", note="a file needs --folds")
    shared.add(parser, "data", note="with labels; by default the held-out rows", nargs="?")
    parser.add_argument(
        "--known",
        nargs="+",
        action="extend",
        default=[],
        metavar="TRIPLES",
        help="further triples that hold, and so do not count against a rank",
    )
    shared.add(parser, "--domain", "--decimal", "--encoder", "--threads")
    parser.add_argument(
        "--folds",
        type=shared.positive,
        metavar="N",
        help="cross-validate a file, with its rules and without them",
    )
    shared.add(parser, "--seed", "--set", note="for --folds")
    shared.add_limit_arguments(parser)


def run(options: Namespace) -> None:
    from contreason.storage.reading import manifest_in

    if options.folds:
        return _cross_validate(options)
    if Path(options.source).suffix in (".fol", ".pl"):
        hint = "add --folds 5 to cross-validate it, or give the folder that 'train' saved"
        raise InputError(f"'{options.source}' is knowledge, not a run", None, hint)
    if manifest_in(Path(options.source))[1].get("kind") == "task":
        raise InputError(f"'{options.source}' is a task's run", None, "'report' shows its figures")

    from contreason.report.decisions import describe_evaluation
    from contreason.rules.run import open_run

    shared.use_threads(options)
    shared.warn_of_flags(options, " ".join(["seed", "set", *shared.LIMIT_FLAGS]), "without --folds")
    if not options.data:
        shared.warn_of_flags(options, "domain decimal", "without DATA")
    opened = open_run(options.source, encoder=options.encoder)
    found = opened.evaluate(
        options.data, domain=options.domain, decimal=options.decimal, known=options.known
    )
    if options.data and found.metrics.keys() & opened.knowledge.graphs.keys():
        output.warn(() if options.known else _other_splits(Path(options.data)))
    if not (found.metrics or found.rules):
        hint = "give it a table; a symbol takes labels as in 'predicate p(Row) from COLUMN'"
        if opened.knowledge.graphs:
            hint = "give it a file of triples that the run was not trained on"
        raise InputError("there are no rows with labels or rules to score", None, hint)
    return output.emit(options, asdict(found), describe_evaluation(found))


def _other_splits(data: Path) -> Iterator[Diagnostic]:
    """Published figures filter by all the splits of a graph, and are much lower without one."""
    others = (path for path in sorted(data.parent.glob("*")) if path.suffix == data.suffix)
    if names := [str(p) for p in others if p.stem.lower() in _HELD_OUT and p.name != data.name]:
        message = f"the triples of {listing(names)} count as wrong answers here"
        yield warning(message, None, f"if they hold, add: --known {shlex.join(names)}")


def _cross_validate(options: Namespace) -> None:
    if options.data or Path(options.source).is_dir():
        raise InputError("--folds takes one .fol file, which names its own table")
    settings = shared.settings_from(options)

    from contreason.report.decisions import describe_folds
    from contreason.report.progress import ProgressBar
    from contreason.rules.scoring.folds import cross_validate

    shared.use_threads(options)
    shared.warn_of_flags(options, "domain decimal known", "with --folds")
    with ProgressBar() as bar:
        found = cross_validate(options.source, options.folds, on_fold=bar.count, **settings)
    output.emit(options, asdict(found), describe_folds(found))
