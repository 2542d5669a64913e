"""One run of a task: a strategy, a curriculum and a seed."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from contreason.concepts.columns import Inputs
from contreason.concepts.continual import train_continually
from contreason.concepts.learner import Learner
from contreason.concepts.strategies.base import Strategy
from contreason.concepts.strategies.registry import strategy_named
from contreason.concepts.task_run import TaskManifest
from contreason.datasets.babi.learning import train_on_stories
from contreason.datasets.babi.stories import Story, generated_stories, read_stories
from contreason.datasets.folders import SAMPLE
from contreason.diagnostics import InputError
from contreason.experiments.benchmarks import benchmark_of
from contreason.experiments.shortcuts import worth_annotating
from contreason.experiments.trials import Trial
from contreason.models.encoders import Builder, encoder_named
from contreason.models.user_code import import_path
from contreason.rules.extensions import extension, relations
from contreason.rules.run import trained
from contreason.rules.stages import objectives_in
from contreason.settings.concept_tasks import TableTask
from contreason.settings.learners import LearnerSettings
from contreason.settings.stories import StorySettings
from contreason.settings.task_files import read_task
from contreason.settings.tasks import KnowledgeTask, StoryTask, Task
from contreason.settings.training import Settings
from contreason.storage.checkpoints import Checkpoints
from contreason.storage.files import write_files
from contreason.storage.folders import RESULTS
from contreason.storage.manifests import write_run
from contreason.storage.results import Result, Results, finished, metrics_of, stored_results
from contreason.training.loop import Callback, Hooks

_SAMPLE_STORIES = 200


class _Found(NamedTuple):
    """`save` stores what was trained, in a folder."""

    metrics: dict[str, float]
    details: dict[str, Any]
    data: str | None = None
    save: Callable[[Path], None] | None = None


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
    """Runs a task once. `strategy` and `encoder` are names, or your own classes.

    `data` is a folder or `"sample"`. The run is checkpointed and saved in `out`, if given. With
    `resume`, one that is there goes on, or is returned if it has finished. Other keywords are
    settings, such as `seed` and `supervision`.
    """
    if encoder is not None:
        settings["encoder"] = encoder if isinstance(encoder, str) else import_path(encoder)
    name = import_path(strategy) if isinstance(strategy, type) else strategy
    trial = Trial(read_task(task), name, curriculum, preset, data, settings)
    checkpoints = None
    if out is not None:
        folder, recipe, seconds = Path(out), trial.recipe(), trial.settings.checkpoint_seconds
        if resume and not overwrite and (earlier := finished(folder, recipe)):
            return earlier
        checkpoints = Checkpoints(folder, recipe, seconds, resume=resume, overwrite=overwrite)
    hooks = Hooks(on_step, checkpoints)
    if isinstance(trial.task, KnowledgeTask):
        found = _on_knowledge(trial, trial.task, hooks)
    elif isinstance(trial.task, StoryTask):
        found = _on_stories(trial, trial.task, on_step)
    else:
        own = strategy if isinstance(strategy, type) else strategy_named(trial.strategy)
        found = _on_concepts(trial, own, encoder if callable(encoder) else None, hooks)
    title = trial.curriculum and Path(trial.curriculum).stem
    # As JSON, so that a result is the same whether it is new or was read back.
    details = json.loads(json.dumps(found.details, default=asdict))
    seed, published = trial.settings.seed, trial.published
    result = Result(trial.strategy, title, seed, found.metrics, details, found.data, published)
    if checkpoints:
        if found.save:
            found.save(folder)
        results = Results(trial.task.description, [result])
        write_files({folder / RESULTS: stored_results(results, recipe)})
        checkpoints.discard()
    return result


def _on_concepts(
    trial: Trial, strategy: type[Strategy], build: Builder | None, hooks: Hooks
) -> _Found:
    settings, is_own = trial.settings, isinstance(trial.task, TableTask)
    assert isinstance(settings, LearnerSettings)
    build = build or encoder_named(settings)
    perception = (trial.tables if is_own else trial.catalogue).perception
    wanted = worth_annotating(trial.support) if settings.supervision == "advised" else []
    benchmark = benchmark_of(trial, hooks.on_step or (lambda _: None))
    shape = tuple(benchmark.training[0].inputs.shape[2:])
    new_learner = partial(Learner, perception, shape, settings, build)
    learner, (metrics, details) = train_continually(
        new_learner, benchmark, strategy(settings), settings, wanted, hooks
    )
    by_name = Inputs({name: (name,) for name in perception.inputs}, are_images=True)
    inputs = trial.tables.inputs if is_own else by_name

    def save(folder: Path) -> None:
        manifest = TaskManifest(
            checksums=trial.checksums | {"(examples)": benchmark.checksum},
            recipe=trial.recipe(),
            settings=settings.model_dump(mode="json"),
            inputs=inputs,
            shape=shape,
            first=perception.first,
            further=perception.further,
        )
        write_run(folder, manifest, learner.state_dict())

    details |= {"columns": inputs.columns} if is_own else {}
    return _Found(metrics, details, benchmark.source, save)


def _on_knowledge(trial: Trial, task: KnowledgeTask, hooks: Hooks) -> _Found:
    assert isinstance(trial.settings, Settings)
    run = trained(trial.knowledge, trial.settings, hooks)
    shown = [extension(run._interpretation, name) for name in task.show]
    stages = [asdict(stage) for stage in run.stages]
    details: dict[str, Any] = {"stages": stages, "beliefs": shown or relations(run._interpretation)}
    details["objective"] = objectives_in(run.stages)
    return _Found(metrics_of(stages), details, None, partial(run.save, overwrite=True))


def _on_stories(trial: Trial, task: StoryTask, callback: Callback | None) -> _Found:
    settings, start = trial.settings, time.perf_counter()
    assert isinstance(settings, StorySettings)
    stories = _stories(trial, task, settings.split)[: settings.stories]
    metrics, objective = train_on_stories(
        trial.knowledge, stories, trial.strategy, settings, callback
    )
    details = {"questions": sum(len(story.questions) for story in stories), "objective": objective}
    label = "generated stories" if trial.data == SAMPLE else None
    return _Found(metrics | {"seconds": time.perf_counter() - start}, details, label)


def _stories(trial: Trial, task: StoryTask, split: str) -> list[Story]:
    if trial.data == SAMPLE:
        if not task.has_sample:
            hint = "generated stories have the format of babi-qa1"
            raise InputError("this task has no sample", None, hint)
        return generated_stories(_SAMPLE_STORIES, split)
    if not (path := trial.stories_file(split)).is_file():
        hint = "put the file there, or pass --data with its folder or with a file of stories"
        sample = "; --data sample generates some" * task.has_sample
        raise InputError(f"there are no stories at '{path}'", None, hint + sample)
    return read_stories(path)
