"""A strategy's name to its class."""

from __future__ import annotations

from contreason.concepts.strategies.base import Strategy
from contreason.diagnostics import InputError
from contreason.models.user_code import imported

_BUILT_IN = {"der++": "der_plus:DerPlus"}


def strategy_named(name: str) -> type[Strategy]:
    """A built-in one, or the user's own as `module:Class`."""
    if ":" not in name:
        name = f"{__package__}.{_BUILT_IN.get(name, f'{name}:{name.capitalize()}')}"
    found = imported(name)
    if not (isinstance(found, type) and issubclass(found, Strategy)):
        raise InputError(f"'{name}' is no subclass of contreason.Strategy")
    return found
