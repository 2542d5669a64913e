from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from contreason.cli import shared
from contreason.storage.folders import folder_for


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the run to go on from; it stays as it is")
    parser.add_argument("file", metavar="FILE", help="a .fol file with what is new")
    parser.add_argument(
        "--curriculum", metavar="C", help=f"for the new rules: {shared.CURRICULUM_HELP}"
    )
    shared.add_training_arguments(parser)


def run(options: Namespace) -> None:
    settings, name = shared.settings_from(options), Path(options.file).stem
    settings |= {"curriculum": options.curriculum} if options.curriculum else {}
    shared.require_place(options)

    from contreason.logic.checking import check
    from contreason.report.progress import ProgressBar
    from contreason.report.training import changes_made, truths_by_stage
    from contreason.rules.run import open_run, warnings_about

    shared.use_threads(options)
    earlier = open_run(options.run, encoder=options.encoder)
    settings |= {"resume": options.resume, "overwrite": options.overwrite}
    with folder_for(options.out, name, resume=options.resume) as folder, ProgressBar() as bar:
        taught = earlier.teach(options.file, out=folder, on_step=bar.start(name), **settings)
    shared.warn([*check(taught.knowledge), *warnings_about(taught)])
    changes = taught.changes_since(earlier)
    shared.emit(
        options,
        shared.trained_json(folder, taught) | {"changes": asdict(changes)},
        shared.describe_domains(taught.knowledge),
        truths_by_stage(taught.stages),
        shared.describe_decisions(taught),
        changes_made(changes),
        f"Saved in {folder}",
    )
