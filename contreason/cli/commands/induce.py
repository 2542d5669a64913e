from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

from contreason.cli import output, shared
from contreason.induction.checks import require_no_input
from contreason.induction.inducing import induce
from contreason.report.induction import describe_induced


def add_arguments(parser: ArgumentParser) -> None:
    shared.add(parser, "source")
    shared.add(parser, "--target", note="a symbol, by default the only one with labels")
    shared.add_out_arguments(parser, "a .fol file, which by default is only printed")
    parser.add_argument("--max-rules", type=shared.positive, metavar="N", help="the most defaults")
    parser.add_argument(
        "--max-conditions", type=shared.positive, metavar="N", help="the most comparisons in all"
    )
    shared.add(parser, "--holdout")
    shared.add(parser, "--seed", default=0)
    shared.add(parser, "--encoder", "--threads")
    shared.add_limit_arguments(parser)


def run(options: Namespace) -> None:
    source: Any = options.source
    if not options.out:
        shared.warn_of_flags(options, "overwrite", "without --out")
    if not Path(source).is_dir():
        shared.warn_of_flags(options, "encoder threads", "on a file, which has no networks")
    else:
        from contreason.induction.runs import opened

        shared.use_threads(options)
        require_no_input(Path(options.out or ""), source)
        source = opened(source, options.encoder)
    names = ("out", "overwrite", "max_rules", "max_conditions", "holdout", "seed")
    given = {name: getattr(options, name) for name in names}
    induced = induce(source, options.target, limits=shared.limits_from(options), **given)
    result = {"out": options.out, **asdict(induced)}
    output.emit(options, result, describe_induced(induced, options.out))
