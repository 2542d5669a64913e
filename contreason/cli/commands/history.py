from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from contreason.cli import shared


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a saved run")
    shared.add_encoder_argument(parser)


def run(options: Namespace) -> None:
    from contreason.report.lessons import describe_lesson
    from contreason.rules.run import open_run

    lessons = open_run(options.run, encoder=options.encoder).history
    shared.emit(options, {"lessons": [*map(asdict, lessons)]}, *map(describe_lesson, lessons))
