"""Holds the arguments of a public function against its annotations."""

from __future__ import annotations

import ast
import os
import reprlib
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from numbers import Real
from typing import Any, NamedTuple

from contreason.diagnostics import InputError


class _Kind(NamedTuple):
    words: str
    fits: Callable[[Any], bool]


def _of(words: str, *types: Any) -> _Kind:
    return _Kind(words, lambda value: isinstance(value, types))


def _named(words: str, name: str) -> _Kind:
    """By name, since importing the class here would load torch or make a cycle."""
    return _Kind(words, lambda value: name in (base.__name__ for base in type(value).__mro__))


# A torch.device does as well as its name.
_KINDS = {
    "None": _of("None", type(None)),
    "str": _Kind("a string", lambda v: isinstance(v, str) or type(v).__name__ == "device"),
    "Path": _of("a path", os.PathLike),
    "int": _Kind("a whole number", lambda value: isinstance(value, Real) and value % 1 == 0),
    "float": _of("a number", Real),
    "Mapping": _of("a dictionary", Mapping),
    "Grid": _of("a dictionary", Mapping),
    "Batch": _of("a dictionary of tensors", Mapping),
    "nn.Module": _named("a torch module", "Module"),
    "TableSource": _Kind(
        "a path or a data frame",
        lambda value: isinstance(value, str | os.PathLike) or hasattr(value, "columns"),
    ),
    "Callback": _Kind("a function", callable),
    "Builder": _Kind("a class or function", callable),
    "type": _of("a class", type),
    **dict.fromkeys(("Iterable", "Collection", "Sequence"), _of("a list", Iterable)),
    **{
        name: _named(f"a {name}", name)
        for name in ("KnowledgeBase", "Limits", "Run", "Task", "TaskRun")
    },
}


def check_arguments(function: Callable[..., Any], given: Mapping[str, Any]) -> None:
    """`given` is the function's `locals()`. A type that `_KINDS` lacks is left to the function."""
    for name, annotation in function.__annotations__.items():
        if name in given and (kind := _kind(annotation)) and not kind.fits(given[name]):
            value = given[name]
            is_plain = type(value).__module__ == "builtins"
            found = reprlib.repr(value) if is_plain else f"a {type(value).__name__}"
            hint = "for one row, pass frame.iloc[[0]] or pd.DataFrame([row])"
            raise InputError(
                f"the argument '{name}' takes {kind.words}, not {found}",
                hint=hint if annotation == "TableSource" else None,
            )


@cache
def _kind(annotation: str) -> _Kind | None:
    match ast.parse(annotation, mode="eval").body:
        case ast.BinOp(left, _, right):
            first, second = _kind(ast.unparse(left)), _kind(ast.unparse(right))
            if first is None or second is None:
                return None
            words = f"{first.words} or {second.words}"
            return _Kind(words, lambda value: first.fits(value) or second.fits(value))
        case ast.Subscript(outer, inner):
            whole = _kind(ast.unparse(outer))
            part = _kind(ast.unparse(inner.elts[-1] if isinstance(inner, ast.Tuple) else inner))
            if whole is None or part is None:
                return whole
            words = f"{whole.words} (each item {part.words})"
            return _Kind(words, lambda v: whole.fits(v) and all(map(part.fits, _items(v))))
    return _KINDS.get(annotation)


def _items(value: object) -> Iterable[object]:
    """None of an iterator, which a look would use up."""
    if isinstance(value, Mapping):
        return value.values()
    return value if isinstance(value, list | tuple | set) else ()
