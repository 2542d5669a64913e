"""What experiments found, and `results.json`, which stores it. No torch."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from contreason.diagnostics import InputError, listing
from contreason.storage import documents
from contreason.storage.folders import CHECKPOINT, MANIFEST, RESULTS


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
    if not (path := folder / RESULTS).exists() or (folder / CHECKPOINT).exists():
        return None
    stored = documents.parse_json("results", path, documents.read_bytes(path))
    if not isinstance(stored.get("recipe"), dict):
        raise InputError(f"'{folder}' already holds a sweep", None, "choose another folder")
    documents.require_same(recipe, stored["recipe"], folder)
    return next(iter(documents.shaped(Results, stored, path).runs), None)


def read_results(folder: Path) -> Results:
    """Of a sweep, of one of its runs, or of a run on a knowledge file."""
    if (path := folder / RESULTS).is_file():
        stored = documents.parse_json("results", path, documents.read_bytes(path))
        return documents.shaped(Results, stored, path)
    folder, stored = manifest_in(folder)
    try:
        settings, stages = stored["settings"], stored["stages"]
        found = {"metrics": metrics_of(stages), "seed": settings["seed"], "strategy": "rehearsal"}
        found["details"] = {"stages": stages, "beliefs": stored["beliefs"]}
        found["curriculum"] = Path(settings["curriculum"]).stem
    except (LookupError, TypeError, AttributeError):
        raise documents.damaged(path, f"it has neither measurements nor {RESULTS}") from None
    return Results("", [documents.shaped(Result, found, folder / MANIFEST)])


def metrics_of(stages: Sequence[Mapping[str, Any]]) -> dict[str, float]:
    """Of a run on a knowledge file, from its stages as they are stored."""
    queries = stages[-1]["queries"].items()
    metrics = {name: query["truth"] for name, query in queries}
    metrics |= {f"{n}_held_out": q["held_out"] for n, q in queries if q["held_out"] is not None}
    return metrics | {"satisfaction": stages[-1]["satisfaction"]}


def manifest_in(folder: Path) -> tuple[Path, dict[str, Any]]:
    """A run's folder and its `run.json`. A sweep of one run stands for that run."""
    if not (folder / MANIFEST).is_file():
        inner = sorted(path.parent for path in folder.glob(f"*/{MANIFEST}"))
        if len(inner) == 1 and (folder / RESULTS).is_file():
            return manifest_in(inner[0])
        if (folder / CHECKPOINT).is_file():
            hint = "repeat its command with --resume"
            raise InputError(f"the run in '{folder}' is unfinished", None, hint)
        others = f"name one of {listing(map(str, inner))}" if inner else None
        reason = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
        raise InputError(f"'{folder}' is not a run: {reason}", None, others)
    path = folder / MANIFEST
    return folder, documents.parse_json("run", path, documents.read_bytes(path))
