from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from contreason.cli import shared
from contreason.diagnostics import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run folder; with --folds, a .fol file")
    parser.add_argument(
        "data", metavar="DATA", nargs="?", help="a table with labels; default: the held-out rows"
    )
    shared.add_table_arguments(parser)
    folds = parser.add_argument_group("cross-validation")
    folds.add_argument(
        "--folds", type=shared.positive, metavar="K", help="train K times with rules, and without"
    )
    folds.add_argument("--seed", type=int, metavar="N", help="default 0")
    folds.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="any setting of training"
    )


def run(options: Namespace) -> None:
    from contreason.storage.results import manifest_in

    if options.folds:
        return _cross_validate(options)
    if Path(options.run).suffix == ".fol":
        hint = "add --folds 5 to cross-validate it, or give the folder that 'train' saved"
        raise InputError(f"'{options.run}' is knowledge, not a run", None, hint)
    if manifest_in(Path(options.run))[1].get("kind") == "task":
        raise InputError(f"'{options.run}' is a task's run", None, "'report' shows its figures")

    from contreason.report.decisions import describe_evaluation
    from contreason.rules.run import open_run

    shared.use_threads(options)
    shared.warn_of_flags(options, "seed set", "without --folds")
    if not options.data:
        shared.warn_of_flags(options, "domain decimal", "without DATA")
    opened = open_run(options.run, encoder=options.encoder)
    found = opened.evaluate(options.data, domain=options.domain, decimal=options.decimal)
    if not (found.metrics or found.rules):
        hint = "give it a table; a symbol takes labels as in 'predicate p(Row) from COLUMN'"
        raise InputError("there are no rows with labels or rules to score", None, hint)
    return shared.emit(options, asdict(found), describe_evaluation(found))


def _cross_validate(options: Namespace) -> None:
    if options.data or Path(options.run).is_dir():
        raise InputError("--folds takes one .fol file, which names its own table")
    settings = shared.settings_from(options)

    from contreason.report.decisions import describe_folds
    from contreason.report.progress import ProgressBar
    from contreason.rules.folds import cross_validate

    shared.use_threads(options)
    shared.warn_of_flags(options, "domain decimal", "with --folds")
    with ProgressBar() as bar:
        found = cross_validate(options.run, options.folds, on_fold=bar.count, **settings)
    shared.emit(options, asdict(found), describe_folds(found))
