from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from contreason.cli import output, shared
from contreason.diagnostics import InputError
from contreason.report.fitting import describe_fit


def add_arguments(parser: ArgumentParser) -> None:
    shared.add(parser, "file", note="it has the ?:: chances")
    parser.add_argument(
        "cases", metavar="CASES", help="a table: a row for each case, and a column for each atom"
    )
    shared.add_out_arguments(parser, "a file, which gets the fitted chances")
    parser.add_argument(
        "--ignore",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME",
        help="columns to leave out",
    )
    parser.add_argument(
        "--starts",
        type=shared.positive,
        default=5,
        metavar="N",
        help="points to climb from (default 5)",
    )
    shared.add(parser, "--seed", default=0)
    shared.add_limit_arguments(parser)


def run(options: Namespace) -> None:
    from contreason.rules.fitting import fit

    if options.cases.lower().endswith((".fol", ".pl")):
        hint = "the file with the chances comes first, and then the table: fit FILE CASES"
        raise InputError(f"'{options.cases}' is no table of cases", None, hint)
    if not options.out:
        shared.warn_of_flags(options, "overwrite", "without --out")
    given = {n: getattr(options, n) for n in ("out", "overwrite", "ignore", "starts", "seed")}
    found = fit(options.file, options.cases, limits=shared.limits_from(options), **given)
    output.warn(found.warnings)
    result = {
        "chances": [*map(asdict, found.chances)],
        "log_likelihood": found.log_likelihood,
        "cases": found.cases,
        "warnings": [*map(str, found.warnings)],
        "out": options.out,
    }
    output.emit(options, result, describe_fit(found, options.out))
