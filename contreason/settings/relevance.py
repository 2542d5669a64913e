"""Warns of what the user gave in vain."""

import warnings
from collections.abc import Iterable

from contreason.diagnostics import InputWarning, warning

Unused = dict[str, str]
"""For each setting or argument that has no effect, the reason why."""


class NoEffectWarning(InputWarning):
    pass


def unused(names: str, reason: str, when: object = True) -> Unused:
    return dict.fromkeys(names.split() if when else (), reason)


def warn_of(given: Iterable[str], *runs: Unused, depth: int = 1) -> None:
    """Of each name that has an effect on none of the runs. The user's call is `depth` calls up."""
    for name in given:
        if all(name in reasons for reasons in runs):
            message = f"'{name}' has no effect {runs[0][name]}"
            warnings.warn(NoEffectWarning(warning(message)), stacklevel=2 + depth)
