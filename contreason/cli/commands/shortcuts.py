from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from contreason.cli import output, shared


def add_arguments(parser: ArgumentParser) -> None:
    shared.add(parser, "task")
    shared.add_limit_arguments(parser)


def run(options: Namespace) -> None:
    from contreason.experiments.kinds import shortcuts
    from contreason.report.shortcuts import describe

    found = shortcuts(options.task, shared.limits_from(options))
    result = asdict(found)
    for stage in result["stages"]:
        # Many JSON readers would round a count past 2⁵³.
        stage["maps"] = str(stage["maps"])
        stage["maps_with_swaps"] = stage["maps_with_swaps"] and str(stage["maps_with_swaps"])
    output.emit(options, result, *describe(found))
