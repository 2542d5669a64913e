from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from contreason.cli import output, shared
from contreason.storage.folders import folder_for


def add_arguments(parser: ArgumentParser) -> None:
    shared.add(parser, "file")
    shared.add(parser, "--curriculum", note="default completion")
    shared.add_training_arguments(parser)


def run(options: Namespace) -> None:
    from contreason.curriculum.planning import plan
    from contreason.knowledge.loading.assembly import load
    from contreason.logic.checking import check_for_training
    from contreason.settings.training import Settings
    from contreason.settings.validation import validate

    settings = shared.settings_from(options)
    curriculum = options.curriculum or settings.get("curriculum", "completion")
    kb, name = load(options.file), Path(options.file).stem
    chosen = validate(Settings, settings)
    stages = plan(kb, curriculum, stages=chosen.stages, seed=chosen.seed, limits=chosen.limits)
    shared.require_place(options)
    output.warn(check_for_training(kb))

    from contreason.report.progress import ProgressBar
    from contreason.report.training import truths_by_stage
    from contreason.rules.run import train, warnings_about

    shared.use_threads(options)
    settings |= {"curriculum": curriculum, "resume": options.resume, "overwrite": options.overwrite}
    with folder_for(options.out, name, resume=options.resume) as folder, ProgressBar() as bar:
        trained = train(kb, out=folder, on_step=bar.start(name), **settings)
    output.warn(warnings_about(trained))
    output.emit(
        options,
        output.trained_json(folder, trained),
        output.describe_domains(kb),
        output.describe_stages(stages),
        truths_by_stage(trained.stages),
        output.describe_decisions(trained),
        f"Saved in {folder}",
    )
