"""The source of the user's own classes, by which an edit of them is noticed. No torch."""

from __future__ import annotations

import hashlib
import inspect
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from contreason.models.user.code import imported

_LIBRARIES = {"contreason", "torch", "torchvision", *sys.stdlib_module_names} - {"__main__"}
_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_AS_IMPORTED: dict[str, tuple[object, str]] = {}
"""A process goes on running a module as it was, whatever happens to its file."""


def source_of(codes: Iterable[object]) -> list[str]:
    """Checksums of these classes, functions or `module:Class` paths, and the own code they use."""
    found: dict[int, str] = {}
    for code in codes:
        if isinstance(code, str) and ":" in code:
            # The run that needs it reports why it cannot be imported.
            with suppress(Exception):
                code = imported(code)
        if not isinstance(code, str):
            code = getattr(code, "func", code)
            code = code if isinstance(code, type | FunctionType) else type(code)
            _collect(code, code.__module__.partition(".")[0], found)
    return sorted(filter(None, set(found.values())))


def _collect(code: Any, package: str, found: dict[int, str]) -> None:
    if id(code) in found or not issubclass(type(code), type | FunctionType | ModuleType):
        return
    found[id(code)] = ""
    module = code if isinstance(code, ModuleType) else sys.modules.get(code.__module__)
    if module is None or not _is_own(module, package):
        return
    if module.__name__ in ("__main__", "__mp_main__"):
        # A script or notebook changes for many other reasons, so only what is used counts.
        text, used = _definition(code)
        found[id(code)] = _digest(text.encode())
    elif code is module:
        found[id(code)], used = _file_checksum(module), [*vars(module).values()]
    else:
        used = [module]
    for other in used:
        _collect(other, package, found)


def _is_own(module: ModuleType, package: str) -> bool:
    top, file = module.__name__.partition(".")[0], vars(module).get("__file__")
    if top in ("__main__", "__mp_main__"):
        return True
    return (
        bool(file)
        and top not in _LIBRARIES
        and (top == package or not str(file).startswith(_INSTALLED))
    )


def _file_checksum(module: ModuleType) -> str:
    known = _AS_IMPORTED.get(module.__name__)
    if known is None or known[0] is not module.__spec__:
        content = b""
        with suppress(OSError):
            content = Path(module.__file__ or "").read_bytes()
        known = _AS_IMPORTED[module.__name__] = module.__spec__, _digest(content)
    return known[1]


def _definition(code: object) -> tuple[str, list[object]]:
    """From bytecode, since a notebook has no file; and the further code that it names."""
    parts: list[object] = []
    used: list[object] = []
    if isinstance(code, type):
        members = {k: v for k, v in vars(code).items() if not k.startswith("__") or callable(v)}
        used = [*code.__bases__, *map(_function_in, members.values())]
        parts = [code.__name__, *(item for item in members.items() if _is_plain(item[1]))]
    elif isinstance(code, FunctionType):
        bodies = [*_nested(code.__code__)]
        used = [code.__globals__.get(name) for body in bodies for name in body.co_names]
        used += [*(code.__defaults__ or ()), *(code.__kwdefaults__ or {}).values()]
        used.append(inspect.unwrap(code))
        parts = [(b.co_code, b.co_names, [*filter(_is_plain, b.co_consts)]) for b in bodies]
        parts += [code.__qualname__, *filter(_is_plain, used)]
    return repr(parts), used


def _function_in(member: object) -> object:
    return member.fget if isinstance(member, property) else getattr(member, "__func__", member)


def _nested(body: CodeType) -> Iterator[CodeType]:
    yield body
    for constant in body.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _is_plain(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    return isinstance(value, int | float | str | bytes)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
