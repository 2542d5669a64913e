from __future__ import annotations

from argparse import ArgumentParser, Namespace
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path

from contreason.cli import output, shared
from contreason.diagnostics import InputError
from contreason.storage.folders import folder_for


def add_arguments(parser: ArgumentParser) -> None:
    shared.add(parser, "run", note="it stays as it is")
    parser.add_argument(
        "lesson",
        metavar="LESSON",
        nargs="*",
        help="a .fol file with what is new, or statements in quotes",
    )
    parser.add_argument(
        "--withdraw",
        action="append",
        default=[],
        metavar="NAME",
        help="take back a named statement; repeatable",
    )
    parser.add_argument(
        "--dry-run", action="store_true", help="show what would change; save nothing"
    )
    shared.add(parser, "--curriculum", note="for the new rules")
    shared.add_training_arguments(parser)


def run(options: Namespace) -> None:
    settings, (lesson, name) = shared.settings_from(options), _lesson(options)
    settings |= {"curriculum": options.curriculum} if options.curriculum else {}
    if not options.dry_run:
        shared.require_place(options)
        settings |= {"resume": options.resume, "overwrite": options.overwrite}

    from contreason.report.lessons import changes_made, describe_training
    from contreason.report.progress import ProgressBar
    from contreason.report.training import truths_by_stage
    from contreason.rules.run import open_run, warnings_about

    shared.use_threads(options)
    earlier = open_run(options.run, encoder=options.encoder)
    place = (
        nullcontext() if options.dry_run else folder_for(options.out, name, resume=options.resume)
    )
    with place as folder, ProgressBar() as bar:
        taught = earlier.teach(lesson, out=folder, on_step=bar.start(name), **settings)
    output.warn(warnings_about(taught, earlier))
    changes, record = taught.changes_since(earlier), taught.history[-1]
    output.emit(
        options,
        output.trained_json(folder, taught)
        | {"changes": asdict(changes), "lesson": asdict(record)},
        output.describe_domains(taught.knowledge),
        truths_by_stage(taught.stages) if record.trained else "",
        output.describe_decisions(taught),
        describe_training(record),
        changes_made(changes),
        f"Saved in {folder}" if folder else "Nothing was saved.",
    )


def _lesson(options: Namespace) -> tuple[str, str]:
    """A file, or else text with a line for each argument; and a name for the run."""
    from contreason.knowledge.loading.sources import is_statement
    from contreason.language.printer import show_name

    given: list[str] = options.lesson
    if len(given) == 1 and not options.withdraw and not is_statement(given[0]):
        return given[0], Path(given[0]).stem
    lines = [f"withdraw {show_name(name)}" for name in options.withdraw]
    lines += (text if is_statement(text) else f"include {show_name(text)}" for text in given)
    if not lines:
        raise InputError(
            "there is nothing to teach", None, "give a file, a statement or --withdraw"
        )
    return "\n".join(lines), "lesson"
