from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

from contreason.cli import shared
from contreason.induction.checks import require_no_input
from contreason.induction.inducing import induce
from contreason.report.induction import describe_induced


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="FILE|RUN", help="a .fol file, or a run folder")
    parser.add_argument(
        "--target", metavar="NAME", help="the symbol to explain; default: the only one with labels"
    )
    parser.add_argument("--out", metavar="F", help="the .fol file to write; default: only print it")
    parser.add_argument("--overwrite", action="store_true", help="replace a file that is there")
    parser.add_argument("--max-rules", type=shared.positive, metavar="N", help="the most defaults")
    parser.add_argument(
        "--max-conditions", type=shared.positive, metavar="N", help="the most comparisons in all"
    )
    parser.add_argument(
        "--holdout", type=float, metavar="SHARE", help="of the rows, to be scored; default 0.2"
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default 0")
    shared.add_encoder_argument(parser)
    shared.add_limit_arguments(parser)


def run(options: Namespace) -> None:
    source: Any = options.source
    if not options.out:
        shared.warn_of_flags(options, "overwrite", "without --out")
    if not Path(source).is_dir():
        shared.warn_of_flags(options, "encoder", "on a file, which has no networks")
    else:
        from contreason.induction.runs import opened

        shared.use_threads(options)
        require_no_input(Path(options.out or ""), source)
        source = opened(source, options.encoder)
    names = ("out", "overwrite", "max_rules", "max_conditions", "holdout", "seed")
    given = {name: getattr(options, name) for name in names}
    induced = induce(source, options.target, limits=shared.limits_from(options), **given)
    result = {"out": options.out, **asdict(induced)}
    shared.emit(options, result, describe_induced(induced, options.out))
