from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from contreason.cli import output, shared


def add_arguments(parser: ArgumentParser) -> None:
    shared.add(parser, "file")
    shared.add(parser, "--curriculum", note="default completion", default="completion")
    shared.add(parser, "--stages", "--seed")
    shared.add_limit_arguments(parser)


def run(options: Namespace) -> None:
    from contreason.curriculum.planning import plan

    seed, limits = options.seed or 0, shared.limits_from(options)
    stages = plan(options.file, options.curriculum, stages=options.stages, seed=seed, limits=limits)
    result = {"stages": [asdict(stage) for stage in stages]}
    output.emit(options, result, output.describe_stages(stages, most=200))
