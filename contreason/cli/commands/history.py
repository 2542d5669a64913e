from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from contreason.cli import output, shared


def add_arguments(parser: ArgumentParser) -> None:
    shared.add(parser, "run")
    shared.add(parser, "--encoder")


def run(options: Namespace) -> None:
    from contreason.report.lessons import describe_lesson
    from contreason.rules.run import open_run

    lessons = open_run(options.run, encoder=options.encoder).history
    output.emit(options, {"lessons": [*map(asdict, lessons)]}, *map(describe_lesson, lessons))
