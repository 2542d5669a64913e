from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from contreason.cli import shared


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help=shared.FILE_HELP)
    parser.add_argument(
        "--curriculum", default="completion", metavar="C", help=shared.CURRICULUM_HELP
    )
    shared.add_planning_arguments(parser)
    shared.add_limit_arguments(parser)


def run(options: Namespace) -> None:
    from contreason.curriculum.planning import plan

    seed, limits = options.seed or 0, shared.limits_from(options)
    stages = plan(options.file, options.curriculum, stages=options.stages, seed=seed, limits=limits)
    result = {"stages": [asdict(stage) for stage in stages]}
    shared.emit(options, result, shared.describe_stages(stages, most=200))
