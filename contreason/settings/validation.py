"""TOML files and keyword settings to pydantic models, with faults in our own form."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import pydantic

from contreason import bundled
from contreason.diagnostics import Faults, InputError, Span, listing, read_text, suggest

MAX_TOML_MB = 16


class Strict(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


Model = TypeVar("Model", bound=Strict)


class TomlFile:
    """A user's file, or else the bundled one of that name."""

    def __init__(self, name: str | Path, kind: str, also: Iterable[str] = ()) -> None:
        path = bundled.find(name, kind)
        if path is None:
            known = [*also, *(other.stem for other in bundled.files(kind))]
            hint = suggest(str(name), known) or f"give a TOML file, or one of {listing(known, 20)}"
            noun = {"curricula": "curriculum", "tasks": "task"}[kind]
            raise InputError(f"there is no {noun} '{name}'", None, hint)
        self.path = path
        # Outside strings, which here hold only names, these have no other possible meaning.
        text = read_text(path, MAX_TOML_MB).translate(str.maketrans("“”\u00a0", '"" '))
        self._lines = text.split("\n")
        try:
            self.values = tomllib.loads(text)
        except (ValueError, RecursionError) as error:
            message, _, place = str(error).partition(" (at ")
            line, column = map(int, re.findall(r"\d+", place) or (len(self._lines), 1))
            span = Span(str(path), line, column, 1, self._lines[line - 1])
            raise InputError(f"this is not valid TOML: {message}", span) from None

    def locate(self, word: object) -> Span:
        """The first place outside a comment where a key or value is written."""
        pattern = re.compile(rf"(?<![\w-]){re.escape(str(word))}(?![\w-])")
        for number, line in enumerate(self._lines, 1):
            if found := pattern.search(line.partition("#")[0]):
                return Span(str(self.path), number, found.start() + 1, len(found[0]), line)
        return Span(str(self.path), 1)


def validate(model: type[Model], values: Mapping[str, Any], file: TomlFile | None = None) -> Model:
    try:
        return model.model_validate(values)
    except pydantic.ValidationError as error:
        faults, keys = Faults(), _keys(model)
        for problem in error.errors():
            names = [part for part in problem["loc"] if isinstance(part, str)]
            # After a field of several types, pydantic adds the type that it tried.
            is_unknown = problem["type"] == "extra_forbidden"
            key = ["settings", *(name for name in names if is_unknown or name in keys)][-1]
            span = file.locate(key) if file else None
            if is_unknown:
                beside = _keys_within(model, names[:-1])
                hint = suggest(key, beside) or f"the settings are {listing(beside, 40)}"
                faults.add(f"unknown setting '{key}'", span, hint)
            elif problem["type"] == "missing":
                faults.add(f"'{key}' is missing", span)
            else:
                reason = problem["msg"].replace("Input should", "it should")
                faults.add(f"'{key}' cannot be {problem['input']!r}: {reason}", span)
        raise InputError(faults.found) from None


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`KEY=VALUE` pairs. A value is TOML, or else a bare word."""
    return {key: _value(text) for key, text in map(_split, assignments)}


def parse_grid(assignments: Iterable[str]) -> dict[str, list[Any]]:
    """`KEY=A,B` pairs. A comma within brackets is part of its value."""
    grid: dict[str, list[Any]] = {}
    for key, text in map(_split, assignments):
        values = re.findall(r"(?:[\[({][^\])}]*[\])}]|[^,])+", text)
        grid.setdefault(key, []).extend(_value(value.strip()) for value in values)
    return grid


def _split(assignment: str) -> tuple[str, str]:
    key, equals, text = (part.strip() for part in assignment.partition("="))
    if not equals:
        raise InputError(f"a setting is given as KEY=VALUE, not '{assignment}'")
    return key, text


def _value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text.replace('(', '[').replace(')', ']')}")["value"]
    except (ValueError, RecursionError):
        return text


def _keys_within(model: type[Strict], tables: Iterable[str]) -> list[str]:
    """The keys of the TOML table that those names lead to."""
    inner = schema = model.model_json_schema()
    for name in tables:
        if found := re.search(r"#/\$defs/(\w+)", str(inner["properties"].get(name))):
            inner = schema["$defs"][found[1]]
    return list(inner["properties"])


def _keys(model: type[Strict]) -> list[str]:
    schema = model.model_json_schema()
    objects = [schema, *schema.get("$defs", {}).values()]
    return list(dict.fromkeys(key for part in objects for key in part.get("properties", ())))
