"""The strategies by name, and the settings that their options add to a task's."""

from __future__ import annotations

from functools import cache
from typing import Any, get_type_hints

import pydantic

from contreason.concepts.strategies import baselines, regularisers, replay
from contreason.concepts.strategies.base import Strategy
from contreason.diagnostics import InputError
from contreason.models.user.code import imported
from contreason.settings.relevance import Unused, unused
from contreason.settings.training import Shared

STRATEGIES: dict[str, type[Strategy]] = {
    "cool": replay.Cool,
    "naive": baselines.Naive,
    "restart": baselines.Restart,
    "offline": baselines.Offline,
    "lwf": regularisers.Lwf,
    "ewc": regularisers.Ewc,
    "er": replay.Er,
    "der": replay.Der,
    "der++": replay.DerPlus,
}
_OF_BUFFER = "buffer replay_batch store"
_OF_RUN_TASK = "task strategy curriculum preset data out resume overwrite on_step"


def strategy_named(name: str) -> type[Strategy]:
    """A built-in one, or the user's own as `module:Class`."""
    found = STRATEGIES.get(name) or imported(name)
    if not (isinstance(found, type) and issubclass(found, Strategy)):
        raise InputError(f"'{name}' is no subclass of contreason.Strategy")
    return found


def options_of(strategy: type[Strategy]) -> dict[str, Any]:
    """The type and default of each one. Those of its base classes count too."""
    options: dict[str, Any] = {}
    for base in reversed(strategy.__mro__):
        if isinstance(declared := vars(base).get("Options"), type):
            types = get_type_hints(declared, include_extras=True)
            for name in (name for name in types if not hasattr(declared, name)):
                raise InputError(f"the option '{name}' of {base.__name__} needs a default")
            for name in (name for name in vars(declared) if name[0] != "_" and name not in types):
                message = f"the option '{name}' of {base.__name__} needs a type"
                raise InputError(message, None, f"write it like '{name}: float = 0.5'")
            options |= {name: (kind, getattr(declared, name)) for name, kind in types.items()}
    return options


def with_options(schema: type[Shared], *own: type[Strategy]) -> type[Shared]:
    """`schema` with the options of all built-in strategies, and of `own`, whose last prevails."""
    if not own:
        return _extended(schema, *STRATEGIES.values())  # type: ignore[arg-type]
    name, earlier = own[-1].__name__, with_options(schema, *own[:-1])
    taken = {*schema.model_fields, *dir(schema), *_OF_RUN_TASK.split()}
    try:
        for option in sorted(taken & options_of(own[-1]).keys()):
            message = f"the option '{option}' of {name} has the name of a setting of the run"
            raise InputError(message, None, "rename it")
        extended = _extended(earlier, own[-1])  # type: ignore[arg-type]
        extended.model_json_schema()  # Fails on a type that no settings file could hold.
    except (NameError, TypeError, pydantic.PydanticUserError) as error:
        hint = "an option is a number, text or a Boolean, or a tuple of those"
        reason = str(error).split(". ")[0].splitlines()[0]
        raise InputError(f"cannot read the options of {name}: {reason}", None, hint) from None
    return extended


@cache
def _extended(schema: type[Shared], *strategies: type[Strategy]) -> type[Shared]:
    fields = {name: field for each in strategies for name, field in options_of(each).items()}
    return pydantic.create_model(schema.__name__, __base__=schema, **fields)


def unread_by(name: str) -> Unused:
    """The settings that only other strategies read. The user's own may read any."""
    if (strategy := STRATEGIES.get(name)) is None:
        return {}
    others = {option for other in STRATEGIES.values() for option in options_of(other)}
    unread = [*others - options_of(strategy).keys(), "" if strategy.replays else _OF_BUFFER]
    return unused(" ".join(unread), f"under the strategy {name}")
