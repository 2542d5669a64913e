from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from contreason.cli import output, shared
from contreason.diagnostics import printable
from contreason.storage.folders import folder_for, require_one_of


def add_arguments(parser: ArgumentParser) -> None:
    shared.add(parser, "task")
    parser.add_argument(
        "--strategy", action="append", metavar="NAME,...", help="a name or module:Class; repeatable"
    )
    shared.add(parser, "--curriculum", note="repeatable", action="append")
    parser.add_argument(
        "--seeds", type=shared.positive, default=1, metavar="N", help="how many, from --seed up"
    )
    parser.add_argument(
        "--supervision",
        metavar="SHARE|advised",
        help="the share of examples with annotated concepts, or those that 'shortcuts' advises",
    )
    parser.add_argument(
        "--annotations", type=shared.positive, metavar="N", help="annotate N examples in all"
    )
    parser.add_argument("--preset", metavar="NAME", help="fast (the default), or the task's own")
    parser.add_argument(
        "--data", metavar="DIR|sample", help="default: $CONTREASON_DATA, or else the cache"
    )
    parser.add_argument(
        "--boxes", choices=["true", "detector"], help="where a scene's crops come from"
    )
    shared.add_training_arguments(parser)
    sweep = parser.add_argument_group("sweeps")
    for flag, text in (("--sweep", "run each value"), ("--choose", "run the best on validation")):
        sweep.add_argument(
            flag, action="append", default=[], metavar="KEY=A,B", help=f"{text}; repeatable"
        )
    sweep.add_argument("--by", metavar="METRIC", help="what --choose maximises")
    sweep.add_argument(
        "--jobs", type=shared.positive, default=1, metavar="N", help="runs at a time"
    )
    shared.add(parser, "--cluster")


def run(options: Namespace) -> int:
    from contreason.experiments.sweeps import Sweep
    from contreason.report.experiments import summary
    from contreason.report.progress import ProgressBar
    from contreason.settings.validation import parse_grid

    require_one_of(resume=options.resume, overwrite=options.overwrite)
    sweep = Sweep(
        task=options.task,
        strategies=[name.strip() for names in options.strategy or () for name in names.split(",")],
        curricula=options.curriculum or (),
        seeds=options.seeds,
        settings=shared.given_settings(options),
        vary=parse_grid(options.sweep),
        choose=parse_grid(options.choose),
        by=options.by,
        preset=options.preset,
        data=options.data,
    )
    name = Path(options.task).stem
    with folder_for(options.out, name, resume=options.resume) as folder, ProgressBar() as bar:
        results = sweep.run(
            folder,
            jobs=options.jobs,
            threads=shared.threads_from(options),
            cluster=options.cluster,
            overwrite=options.overwrite,
            observer=bar,
        )
    if results.runs:
        kept = f", where {results.skipped} runs had finished before" if results.skipped else ""
        place = printable(f"Saved in {folder}{kept}")
        output.emit(options, {"out": str(folder), **asdict(results)}, *summary(results), place)
    for error in dict.fromkeys(failure.error for failure in results.failed):
        names = [failure.run for failure in results.failed if failure.error == error]
        if results.runs or len(names) < len(results.failed):
            print(printable(f"Failed: {', '.join(names)}"), file=sys.stderr)
        print(*map(printable, error.splitlines()), sep="\n", file=sys.stderr)
    if not results.failed:
        return 0
    return 2 if all(failure.is_input for failure in results.failed) else 1
