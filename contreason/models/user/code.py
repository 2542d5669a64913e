"""The user's own classes, by their import path."""

from __future__ import annotations

import os
import sys
from importlib import import_module, invalidate_caches

from contreason.diagnostics import InputError


def imported(path: str) -> object:
    """`module:Class`. The module is looked for in the current folder too."""
    module, _, name = path.partition(":")
    sys.path.append(here := os.getcwd())
    invalidate_caches()
    try:
        found = import_module(module.removesuffix(".py"))
    except (ImportError, ValueError, TypeError) as error:
        raise InputError(f"cannot import '{path}': {error}") from None
    finally:
        sys.path.remove(here)
    if not hasattr(found, name):
        raise InputError(f"cannot import '{path}': the module has no '{name}'")
    return getattr(found, name)


def import_path(code: object) -> str:
    return f"{getattr(code, '__module__', '')}:{getattr(code, '__name__', type(code).__name__)}"
