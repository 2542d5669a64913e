"""What experiments found, and `results.json`, which stores it. No torch."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from contreason.diagnostics import InputError
from contreason.storage import documents
from contreason.storage.folders import CHECKPOINT, MANIFEST, RESULTS
from contreason.storage.ownership import require_ours
from contreason.storage.reading import manifest_in, require_intact


@dataclass(frozen=True)
class Extension:
    """`truths` has a row for each first argument, and a column for each second one, if any."""

    symbol: str
    arguments: list[list[str]]
    truths: list[list[float]]


@dataclass(frozen=True)
class Result:
    """One strategy, curriculum and seed.

    `data` says what the figures were measured on, where that is not the task's real data. `varied`
    has the settings that a sweep varied or chose, and `run` names its folder within the sweep's.
    """

    strategy: str
    curriculum: str | None
    seed: int
    metrics: dict[str, float]
    details: dict[str, Any]
    data: str | None = None
    published: dict[str, float] = field(default_factory=dict)
    varied: dict[str, Any] = field(default_factory=dict)
    run: str | None = None

    @property
    def title(self) -> str:
        """What all its seeds share."""
        varied = (f"{name}={value}" for name, value in self.varied.items())
        return " ".join([self.curriculum or self.strategy, *varied])


@dataclass(frozen=True)
class Failure:
    """`is_input` is whether the fault lies in the user's files or settings."""

    run: str
    error: str
    is_input: bool


@dataclass(frozen=True)
class Results:
    """`validation` has the runs by which settings were chosen. `skipped` counts those kept."""

    description: str
    runs: list[Result]
    validation: list[Result] = field(default_factory=list)
    failed: list[Failure] = field(default_factory=list)
    skipped: int = 0


def by_title(results: Iterable[Result]) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(result.title, []).append(result)
    return groups


def stored_results(results: Results, recipe: documents.Recipe | None = None) -> bytes:
    content = {"made_with": documents.versions(), "recipe": recipe}
    return documents.as_json("results", content | asdict(results))


def finished(folder: Path, recipe: documents.Recipe) -> Result | None:
    """The result in the folder of one run, if it has one. It must be of this recipe."""
    if not (folder / RESULTS).exists() or (folder / CHECKPOINT).exists():
        return None
    results, stored = checked_results(folder)
    if stored is None:
        raise InputError(f"'{folder}' already holds a sweep", None, "choose another folder")
    documents.require_same(recipe, stored, folder)
    return next(iter(results.runs), None)


def checked_results(folder: Path) -> tuple[Results, documents.Recipe | None]:
    """Results that are to be built on, and their recipe. Those of a sweep have none."""
    require_ours(folder, [RESULTS])
    path = folder / RESULTS
    stored = documents.read_json("results", path)
    results, recipe = documents.shaped(Results, stored, path), stored.get("recipe")
    documents.require_whole(stored, path)
    return results, recipe if isinstance(recipe, dict) else None


def read_results(folder: Path) -> Results:
    """Of a sweep, of one of its runs, or of a run on a knowledge file."""
    if (path := folder / RESULTS).is_file():
        return documents.shaped(Results, documents.read_json("results", path), path)
    folder, stored = manifest_in(folder)
    require_intact(stored, folder / MANIFEST)
    try:
        settings, stages = stored["settings"], stored["stages"]
        found = {"metrics": metrics_of(stages), "seed": settings["seed"], "strategy": "rehearsal"}
        found["details"] = {"stages": stages, "beliefs": stored["beliefs"]}
        found["curriculum"] = Path(settings["curriculum"]).stem
    except (LookupError, TypeError, AttributeError):
        raise documents.damaged(path, f"it has neither measurements nor {RESULTS}") from None
    return Results("", [documents.shaped(Result, found, folder / MANIFEST)])


def metrics_of(
    stages: Sequence[Mapping[str, Any]], further: Mapping[str, float] | None = None
) -> dict[str, float]:
    """Of a run on a knowledge file. A query whose name is taken gets `query_` before it."""
    queries = stages[-1]["queries"].items()
    own = {"satisfaction": stages[-1]["satisfaction"], **(further or {})}
    truths = {name: query["truth"] for name, query in queries}
    held_out = {f"{n}_held_out": q["held_out"] for n, q in queries if q["held_out"] is not None}
    for figures, taken in ((held_out, own), (truths, ChainMap(own, held_out))):
        for name in [name for name in figures if name in taken]:
            free = name
            while free in taken or free in figures:
                free = f"query_{free}"
            figures[free] = figures.pop(name)
    return truths | held_out | own
