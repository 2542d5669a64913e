"""One run of a task: a strategy, a curriculum and a seed."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from contreason.arguments import check_arguments
from contreason.concepts.strategies.base import Strategy
from contreason.datasets.experiment import Experiment, Trained
from contreason.datasets.task import Task
from contreason.experiments.earlier import preset_to_go_on
from contreason.experiments.kinds import KINDS, read_task
from contreason.models.encoders import Builder
from contreason.models.user.code import import_path
from contreason.settings.relevance import warn_of
from contreason.storage.checkpoints import Checkpoints
from contreason.storage.folders import RESULTS, require_one_of
from contreason.storage.results import Result, Results, finished, stored_results
from contreason.storage.writing import claimed, store_run
from contreason.training.loop import Callback, Hooks


def run_task(
    task: Task | str | Path,
    strategy: str | type[Strategy] | None = None,
    *,
    curriculum: str | Path | None = None,
    preset: str | None = None,
    data: str | Path | None = None,
    encoder: str | Builder | None = None,
    out: str | Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
    on_step: Callback | None = None,
    **settings: Any,
) -> Result:
    """Runs a task once, and gives its metrics.

    Args:
        task: A task file, or the name of a bundled one.
        strategy: A name, or your own subclass of `Strategy`; by default the task's first.
        curriculum: A name or a TOML file, for a task on a knowledge file.
        preset: One of the task's sets of settings; by default `fast`.
        data: The folder of a benchmark's data, or `"sample"`.
        encoder: A name, or your own class, made as `encoder(shape of one input, outputs)`.
        out: The folder in which the run is checkpointed and saved.
        resume: Goes on with the run in `out`, or returns it if it has finished.
        overwrite: Replaces the run in `out`.
        on_step: Is called with a `Progress` after each step.
        **settings: Such as `seed` and `supervision`. One that has no effect is warned of.
    """
    check_arguments(run_task, locals())
    require_one_of(resume=resume, overwrite=overwrite)
    if encoder is not None:
        settings["encoder"] = encoder if isinstance(encoder, str) else import_path(encoder)
    name = import_path(strategy) if isinstance(strategy, type) else strategy
    classes = {import_path(given): given for given in (strategy, encoder) if callable(given)}
    task = read_task(task)
    if isinstance(strategy, type):
        task = task.with_options_of(strategy)

    def under(preset: str | None) -> Experiment:
        return KINDS[task.kind](task, name, curriculum, preset, data, settings)

    if resume and out is not None and preset is None:
        preset = preset_to_go_on(task, Path(out), lambda preset: under(preset).recipe(classes))
    experiment = under(preset)
    warn_of([*settings, *(["data"] if data else [])], experiment.unused())
    if out is None:
        return _result(experiment, experiment.train(Hooks(on_step), classes))
    folder, recipe = Path(out), experiment.recipe(classes)
    with claimed(folder):
        if resume and (earlier := finished(folder, recipe)):
            return earlier
        seconds = experiment.settings.checkpoint_seconds
        checkpoints = Checkpoints(folder, recipe, seconds, resume=resume, overwrite=overwrite)
        found = experiment.train(Hooks(on_step, checkpoints), classes)
        result = _result(experiment, found)
        files = found.files() if found.files else {}
        files[RESULTS] = stored_results(Results(task.description, [result]), recipe)
        store_run(folder, files)
    return result


def _result(experiment: Experiment, found: Trained) -> Result:
    title = experiment.curriculum and Path(experiment.curriculum).stem
    # As JSON, so that a result is the same whether it is new or was read back.
    details = json.loads(json.dumps(found.details, default=asdict))
    seed, published = experiment.settings.seed, experiment.published
    return Result(experiment.strategy, title, seed, found.metrics, details, found.data, published)
