"""The cells that earlier sweeps left in a folder, which stay in its results."""

from __future__ import annotations

from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from safetensors import SafetensorError, safe_open

from contreason.datasets.task import Task
from contreason.diagnostics import InputError, warn, warning
from contreason.storage.documents import Recipe, differing, parse_json, require_same
from contreason.storage.folders import CHECKPOINT, MANIFEST, RESULTS
from contreason.storage.results import Result, Results, checked_results

FORMER_DEFAULT = "plain"


class EarlierCells:
    """One that does not fit the new sweep is refused, or with `overwrite` no longer listed."""

    def __init__(self, folder: Path, *, overwrite: bool) -> None:
        self._folder, self._overwrite, self._results = folder, overwrite, Results("", [])
        self._recipes: dict[str, Recipe] = {}
        recipe = None
        if (folder / RESULTS).exists():
            self._results, recipe = self._read(folder)
        if recipe is not None or (folder / MANIFEST).exists():
            raise InputError(f"'{folder}' already holds a run", None, "choose another folder")
        for result in (*self._results.runs, *self._results.validation):
            cell = folder / str(result.run)
            if (cell / RESULTS).exists() and (recipe := self._read(cell)[1]):
                self._recipes[str(result.run)] = recipe

    def compare(self, recipes: dict[str, Recipe]) -> None:
        """All cells must be of one task, and seeds that are pooled must share their recipe."""
        by_group = {_group(name): recipe for name, recipe in recipes.items()}
        shared = {key: recipe[key] for recipe in recipes.values() for key in ("task", "data")}
        for name, stored in [*self._recipes.items()]:
            wanted = by_group.get(_group(name), shared) | {"seed": stored.get("seed")}
            try:
                require_same(wanted, stored, self._folder / name)
            except InputError:
                if not self._overwrite:
                    raise
                del self._recipes[name]

    def beside(self, new: Results, replaced: Container[str]) -> Results:
        def kept(results: list[Result]) -> list[Result]:
            return [r for r in results if r.run in self._recipes and r.run not in replaced]

        earlier = self._results
        return replace(
            new,
            runs=kept(earlier.runs) + new.runs,
            validation=kept(earlier.validation) + new.validation,
            failed=[each for each in earlier.failed if each.run not in replaced] + new.failed,
        )

    def _read(self, folder: Path) -> tuple[Results, Recipe | None]:
        try:
            return checked_results(folder)
        except InputError:
            if self._overwrite:
                return Results("", []), None
            raise


def _group(cell: str) -> str:
    return cell.rpartition("-seed-")[0]


def preset_to_go_on(
    task: Task, folder: Path, recipe_under: Callable[[str | None], Recipe]
) -> str | None:
    """`plain`, if the run in the folder is of that: a task keeps a former default under this name.

    A damaged run is reported when it is read in full.
    """
    with suppress(InputError, OSError, KeyError, SafetensorError):
        if FORMER_DEFAULT in task.presets and (stored := _recipe_in(folder)):
            default, former = (differing(recipe_under(p), stored) for p in (None, FORMER_DEFAULT))
            if default and not former:
                message = f"'{folder}' was begun with the preset '{FORMER_DEFAULT}', and keeps it"
                warn([warning(message)])
                return FORMER_DEFAULT
    return None


def _recipe_in(folder: Path) -> Recipe | None:
    if not (path := folder / CHECKPOINT).exists():
        return checked_results(folder)[1] if (folder / RESULTS).exists() else None
    with safe_open(path, "numpy") as file:
        return dict(parse_json("checkpoint", path, file.get_tensor("index").tobytes())["recipe"])
