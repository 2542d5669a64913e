"""Strategies × curricula × settings × seeds, each run a cell that is kept once it has finished."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from itertools import product
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from contreason.arguments import check_arguments
from contreason.datasets.experiment import Experiment
from contreason.datasets.task import SAMPLE
from contreason.diagnostics import Diagnostic, InputError, listing, suggest
from contreason.experiments.earlier import EarlierCells, preset_to_go_on
from contreason.experiments.kinds import KINDS, read_task
from contreason.experiments.tidy import tidy_csv
from contreason.experiments.workers import Cell, Outcome, attempt, in_processes, on_cluster
from contreason.settings.relevance import unused, warn_of
from contreason.storage import documents
from contreason.storage.files import write_files
from contreason.storage.folders import RESULTS, TIDY, require_writable
from contreason.storage.ownership import require_ours
from contreason.storage.results import Failure, Result, Results, finished, stored_results
from contreason.storage.writing import claimed

if TYPE_CHECKING:
    from contreason.training.loop import Callback

MAX_CELLS = 10_000
Grid = Mapping[str, Sequence[Any]]


class Observer:
    """Is told how a sweep goes."""

    def warn(self, warnings: Sequence[Diagnostic]) -> None:
        """Before any training."""

    def start(self, name: str, left: int) -> Callback | None:
        """A cell starts in this process, with `left` to run in all. May give its callback."""
        return None

    def count(self, done: int, total: int) -> None:
        """Of the cells that run in other processes."""


class _Point(NamedTuple):
    strategy: str
    curriculum: str | None
    varied: dict[str, Any]

    def name(self, seed: object) -> str:
        title = Path(self.curriculum).stem if self.curriculum else self.strategy
        text = "-".join([title, *(f"{key}={value}" for key, value in self.varied.items())])
        safe = re.sub(r"[^\w.+=-]", "_", text)[:80]
        mark = "" if safe == text else f"-{documents.checksum(text.encode())[:6]}"
        return f"{safe}{mark}-seed-{seed}"


@dataclass(frozen=True, kw_only=True)
class Sweep:
    """Runs of one task: every strategy or curriculum, with every varied value, at every seed.

    Args:
        task: A task file, or the name of a bundled one.
        strategies: Those to run, by name or as `module:Class`; by default the task's.
        curricula: Those to run; by default the task's.
        seeds: How many to run, from the setting `seed` up.
        settings: Those that all the runs share.
        vary: For some settings, the values to run.
        choose: For some settings, the values to try on validation data at the first seed.
        by: The metric whose highest value chooses among them; by default the task's chief one.
        preset: One of the task's presets, as for `run_task`.
        data: The folder of the data, or `sample`, as for `run_task`.
    """

    task: str | Path
    strategies: Sequence[str] = ()
    curricula: Sequence[str | Path] = ()
    seeds: int = 1
    settings: Mapping[str, Any] = field(default_factory=dict)
    vary: Grid = field(default_factory=dict)
    choose: Grid = field(default_factory=dict)
    by: str | None = None
    preset: str | None = None
    data: str | Path | None = None

    def __post_init__(self) -> None:
        check_arguments(Sweep, {k: v for k, v in vars(self).items() if k != "seeds"})
        lists = {"strategies": self.strategies, "curricula": self.curricula}
        for name, values in (*lists.items(), *self.vary.items(), *self.choose.items()):
            if isinstance(values, str) or not isinstance(values, Sized):
                raise InputError(f"'{name}' takes a list, such as [{values!r}]")
        if not isinstance(self.seeds, int):
            raise InputError("'seeds' is how many to run", None, "the setting 'seed' is the first")

    def run(
        self,
        out: str | Path,
        *,
        jobs: int = 1,
        threads: int | None = None,
        cluster: str | None = None,
        overwrite: bool = False,
        observer: Observer | None = None,
    ) -> Results:
        """Runs the cells that `out` lacks. One that fails is listed, and the others go on.

        Args:
            out: The folder of the results, with a folder for each run in it.
            jobs: How many processes run at a time.
            threads: Those of each run.
            cluster: The address of a Dask scheduler, in place of `jobs`.
            overwrite: Runs the finished cells again too.
            observer: Is told of warnings about the task, and of progress.
        """
        check_arguments(Sweep.run, locals())
        if cluster and jobs > 1:
            raise InputError("give either --jobs or --cluster; a cluster has its own workers")
        observer = observer or Observer()
        if jobs > 1 or cluster:
            threads = threads or 1
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        jobs = max(1, min(jobs, (cores or 1) // (threads or 1)))

        def execute(cells: Sequence[Cell]) -> Iterator[Outcome]:
            if cells and (cluster or min(jobs, len(cells)) > 1):
                observer.count(0, len(cells))
                away = on_cluster(cells, cluster) if cluster else in_processes(cells, jobs)
                for done, outcome in enumerate(away, 1):
                    observer.count(done, len(cells))
                    yield outcome
            else:
                for done, cell in enumerate(cells):
                    yield cell, attempt(cell, observer.start(cell.name, len(cells) - done))

        sweep = _with_full_paths(self) if cluster else self
        return _Runner(sweep, Path(out), threads, overwrite, execute).run(observer)


class _Runner:
    def __init__(
        self,
        sweep: Sweep,
        out: Path,
        threads: int | None,
        overwrite: bool,
        execute: Callable[[Sequence[Cell]], Iterator[Outcome]],
    ) -> None:
        self._sweep, self._out, self._execute = sweep, out, execute
        self._threads, self._overwrite = threads, overwrite
        self._task = task = read_task(sweep.task)
        self._found: dict[str, Result | Failure | None] = {}
        self._skipped = 0
        for name in sweep.vary.keys() & sweep.choose.keys():
            raise InputError(f"'{name}' is both swept and chosen")
        for name in {"seed", "curriculum", "strategy"} & {*sweep.vary, *sweep.choose}:
            raise InputError(f"'{name}' has its own flag, and is no setting to sweep or choose")
        if "split" in sweep.choose or (sweep.by or "").endswith("_held_out"):
            raise InputError("a choice must not see the test data")
        given = [sweep.settings["curriculum"]] if "curriculum" in sweep.settings else []
        strategies = dict.fromkeys(sweep.strategies or task.default_strategies)
        curricula = dict.fromkeys(map(str, sweep.curricula or given or task.curricula)) or {None}
        named = [*sweep.settings, *sweep.vary, *sweep.choose]
        self._options = {
            s: {*task.with_options_of(s, named).all_settings.model_fields} for s in strategies
        }
        axes = [len(strategies), len(curricula), *map(len, sweep.vary.values())]
        tried = prod(map(len, sweep.choose.values()))
        if prod(axes) * (sweep.seeds + tried) > MAX_CELLS:
            raise InputError(f"a sweep has at most {MAX_CELLS:,} runs")
        every = product(strategies, curricula, _combinations(sweep.vary))
        self._points = [_Point(*point) for point in every]
        if not (self._points and tried and sweep.seeds > 0):
            raise InputError("this sweep has no runs: each setting needs a value, and it a seed")
        if len({point.name(0) for point in self._points}) < len(self._points):
            raise InputError("two runs of this sweep have one name", None, "rename a curriculum")
        self._first = self._experiment(self._points[0], {}, None)
        self._seeds = range(self._first.settings.seed, self._first.settings.seed + sweep.seeds)

    def _recipe_under(self, preset: str | None) -> documents.Recipe:
        """That of the first cell."""
        point, task = self._points[0], self._task
        arguments = preset, self._sweep.data, self._given(point, {}), self._first
        return KINDS[task.kind](task, point.strategy, point.curriculum, *arguments).recipe()

    def run(self, observer: Observer) -> Results:
        require_writable(self._out)
        if self._sweep.preset is None and not self._overwrite:
            first = self._out / self._points[0].name(self._seeds[0])
            preset = preset_to_go_on(self._task, first, self._recipe_under)
            self._sweep = replace(self._sweep, preset=preset)
        with claimed(self._out):
            require_ours(self._out, [RESULTS, TIDY])
            self._earlier = EarlierCells(self._out, overwrite=self._overwrite)
            observer.warn(self._first.warnings())
            self._warn_of_unused()
            points = self._chosen() if self._sweep.choose else self._points
            self._run_cells([(point, seed) for point in points for seed in self._seeds], "", {})
        return self._results()

    def _chosen(self) -> list[_Point]:
        metric, seed = self._sweep.by or self._task.chief_metric, self._seeds[0]
        rivals = [
            [p._replace(varied=p.varied | values) for values in _combinations(self._sweep.choose)]
            for p in self._points
        ]
        cells = [(point, seed) for group in rivals for point in group]
        self._run_cells(cells, "validation/", self._task.validating)
        chosen = []
        for group in rivals:
            found = ((point, self._found[f"validation/{point.name(seed)}"]) for point in group)
            scored = [(point, r.metrics) for point, r in found if isinstance(r, Result)]
            for _, metrics in (pair for pair in scored if metric not in pair[1]):
                hint = suggest(metric, metrics) or f"it has {listing(metrics, 20)}"
                raise InputError(f"this task has no metric '{metric}' to choose by", None, hint)
            chosen += [max(scored, key=lambda pair: pair[1][metric])[0]] if scored else []
        return chosen

    def _run_cells(
        self, wanted: Sequence[tuple[_Point, int]], within: str, settings: Mapping[str, Any]
    ) -> None:
        sweep, cells, varied, recipes = self._sweep, [], {}, {}
        for point, seed in wanted:
            name, further = within + point.name(seed), {**settings, "seed": seed}
            recipes[name] = self._experiment(point, further, self._first).recipe()
            earlier = self._finished(self._out / name, recipes[name])
            self._found[name] = earlier and replace(earlier, varied=point.varied, run=name)
            self._skipped += earlier is not None
            if earlier is None:
                arguments = self._given(point, further)
                arguments |= {"task": sweep.task, "preset": sweep.preset, "data": sweep.data}
                arguments |= {"strategy": point.strategy, "curriculum": point.curriculum}
                arguments |= {"overwrite": self._overwrite, "resume": not self._overwrite}
                varied[name] = point.varied
                cells.append(Cell(name, self._out / name, self._threads, arguments))
        self._earlier.compare(recipes)
        for cell, outcome in self._execute(cells):
            if isinstance(outcome, Result):
                outcome = replace(outcome, varied=varied[cell.name], run=cell.name)
            self._found[cell.name] = outcome
            self._write()
        self._write()

    def _finished(self, folder: Path, recipe: documents.Recipe) -> Result | None:
        if not folder.is_dir():
            return None
        with claimed(folder):
            require_ours(folder)
            return None if self._overwrite else finished(folder, recipe)

    def _experiment(
        self, point: _Point, further: Mapping[str, Any], first: Experiment | None
    ) -> Experiment:
        sweep, task, given = self._sweep, self._task, self._given(point, further)
        return KINDS[task.kind](
            task, point.strategy, point.curriculum, sweep.preset, sweep.data, given, first
        )

    def _given(self, point: _Point, further: Mapping[str, Any]) -> dict[str, Any]:
        """Without the options that only another strategy of the sweep has."""
        given = {**self._sweep.settings, **point.varied, **further}
        foreign = set().union(*self._options.values()) - self._options[point.strategy]
        return {name: value for name, value in given.items() if name not in foreign}

    def _warn_of_unused(self) -> None:
        sweep = self._sweep
        cases = product(self._points, _combinations(sweep.choose))
        runs = (self._experiment(point, tried, self._first).unused() for point, tried in cases)
        by = unused("by", "without --choose", not sweep.choose)
        given = [*sweep.settings, *sweep.vary, *sweep.choose]
        given += filter(vars(sweep).get, ("data", "by"))
        warn_of(given, *(reasons | by for reasons in runs), depth=3)

    def _results(self) -> Results:
        done = {name: found for name, found in self._found.items() if isinstance(found, Result)}
        return Results(
            self._task.description,
            [found for name, found in done.items() if "/" not in name],
            [found for name, found in done.items() if "/" in name],
            [found for found in self._found.values() if isinstance(found, Failure)],
            self._skipped,
        )

    def _write(self) -> None:
        results = self._earlier.beside(self._results(), self._found)
        if results.runs or results.validation:
            tidy = tidy_csv(results).encode()
            write_files({self._out / TIDY: tidy, self._out / RESULTS: stored_results(results)})


def _combinations(grid: Grid) -> list[dict[str, Any]]:
    every = (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))
    return list({repr(values): values for values in every}.values())


def _with_full_paths(sweep: Sweep) -> Sweep:
    """A cluster's workers have another current folder. Bundled names stay, for their own copy."""

    def full(name: str | Path) -> str:
        found = (path for path in (Path(name), Path(f"{name}.toml")) if path.is_file())
        return str(next(map(Path.resolve, found), name))

    data = sweep.data if sweep.data in (None, SAMPLE) else Path(sweep.data or "").resolve()
    return replace(sweep, task=full(sweep.task), curricula=[*map(full, sweep.curricula)], data=data)
