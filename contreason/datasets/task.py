"""Task files: an experiment's knowledge, data and settings."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_serializer

from contreason.concepts.shortcut_analysis.combinations import Support
from contreason.diagnostics import InputError, listing, suggest
from contreason.logic.limits import Limits
from contreason.settings.training import Shared
from contreason.settings.validation import Strict, validate

SAMPLE = "sample"


class NamesFiles(Strict):
    files: ClassVar[Mapping[str, str]] = {"knowledge": "kb"}
    """The keys that hold paths, each with the folder of the bundled files that it may name."""
    newer: ClassVar[tuple[str, ...]] = ()
    """Keys that are dumped only where they are set, so that the recipes of format 1 still match."""

    @model_serializer(mode="wrap")
    def _without_unset(self, dump: Callable[[Self], dict[str, Any]]) -> dict[str, Any]:
        return {k: v for k, v in dump(self).items() if k not in self.newer or getattr(self, k)}

    def with_files(self, located: Callable[[str, str], str]) -> Self:
        """`located` takes a path as it is written and that folder, and gives the file."""

        def found(value: Any, folder: str) -> object:
            if isinstance(value, NamesFiles):
                return value.with_files(located)
            if isinstance(value, tuple):
                return tuple(found(part, folder) for part in value)
            return value and located(value, folder)

        update = {key: found(getattr(self, key), folder) for key, folder in self.files.items()}
        return self.model_copy(update=update)


class Adjustment(Strict):
    """Settings that hold `when` the preset, the strategy or other settings have certain values."""

    when: dict[str, Any]
    set: dict[str, Any]


class Published(Strict):
    """For each strategy, a figure for each of the `metrics`."""

    when: dict[str, Any]
    metrics: tuple[str, ...]
    figures: dict[str, tuple[float, ...]]


class Task(NamesFiles):
    """What every kind of task has. `strategies` and `curricula` are the ones run by default."""

    schema_of_settings: ClassVar[type[Shared]]
    known_strategies: ClassVar[tuple[str, ...]]
    validating: ClassVar[Mapping[str, str]]
    """The settings under which a run is judged without the test data."""
    chief_metric: ClassVar[str]
    imports_strategies: ClassVar[bool] = False
    files: ClassVar[Mapping[str, str]] = {"knowledge": "kb", "curricula": "curricula"}

    version: Literal[1] = 1
    kind: str = "knowledge"
    description: str = ""
    knowledge: str
    strategies: tuple[str, ...] = ()
    curricula: tuple[str, ...] = ()
    settings: dict[str, Any] = Field(default_factory=dict)
    presets: dict[str, dict[str, Any]] = Field(default_factory=dict)
    adjust: tuple[Adjustment, ...] = ()
    published: tuple[Published, ...] = ()

    @property
    def default_strategies(self) -> tuple[str, ...]:
        return self.strategies or self.known_strategies[:1]

    @property
    def all_settings(self) -> type[Shared]:
        """With the options of the strategies."""
        return self.schema_of_settings

    def with_options_of(self, strategy: Any, given: Iterable[str] = ()) -> Self:
        """The task, whose settings have the options of this strategy of the user's too.

        One that cannot be imported is an error only if some of the settings `given` are unknown.
        """
        return self

    def settings_for(
        self, preset: str | None, strategy: str, given: Mapping[str, Any]
    ) -> dict[str, Any]:
        """The task's own, then the preset's, then the adjustments that apply, then the user's."""
        preset, presets = preset or "fast", {"fast": {}, **self.presets}
        if preset not in presets:
            message = f"this task has no preset '{preset}'"
            raise InputError(message, None, f"it has {listing(presets)}")
        is_imported = self.imports_strategies and ":" in strategy
        if strategy not in self.known_strategies and not is_imported:
            hint = suggest(strategy, self.known_strategies)
            hint = hint or f"it has {listing(self.known_strategies, 20)}"
            raise InputError(f"this task has no strategy '{strategy}'", None, hint)
        chosen = {**self.settings, **presets[preset]}
        situation = self.resolved({**chosen, **given}) | {"preset": preset, "strategy": strategy}
        for adjustment in self.adjust:
            chosen |= adjustment.set if adjustment.when.items() <= situation.items() else {}
        if "steps" in given:
            chosen.pop("epochs", None)
        return {**chosen, **given}

    def support(self, limits: Limits) -> Support:
        """The combinations of concept values that each stage holds."""
        raise InputError("only a task with inputs and labels has concepts to take shortcuts with")

    def published_for(self, strategy: str, settings: Mapping[str, Any]) -> dict[str, float]:
        """The figures that others have published for the same model and supervision."""
        situation = self.resolved(settings)
        if situation.get("annotations") or situation.get("split", "test") != "test":
            return {}
        return {
            metric: value
            for entry in self.published
            if entry.when.items() <= situation.items() and strategy in entry.figures
            for metric, value in zip(entry.metrics, entry.figures[strategy], strict=False)
        }

    def resolved(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        return validate(self.all_settings, settings).model_dump()
