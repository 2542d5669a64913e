"""Lists what a program may rely on: public names, their arguments, flags and settings."""

import argparse
import dataclasses
import inspect
from importlib import import_module

import contreason
from contreason.cli.main import COMMANDS


def arguments(function):
    """Each parameter's name, kind and default, in order."""
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(function).parameters.values()
    ]


def members(cls):
    """The methods with their arguments, and the attributes with `None`."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("contreason")]
    found = {
        name: arguments(getattr(cls, name)) if inspect.isfunction(member) else None
        for base in reversed(ours)
        for name, member in vars(base).items()
        if not name.startswith("_")
    }
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    return found | {field.name: None for field in fields}


def names():
    found = {}
    for name in contreason.__all__:
        value = getattr(contreason, name)
        found[name] = arguments(value)
        if inspect.isclass(value):
            found |= {f"{name}.{member}": takes for member, takes in members(value).items()}
    return found


def flags():
    """For each command: every spelling of a flag, and each positional by its place."""
    found = {}
    for command in COMMANDS:
        parser = argparse.ArgumentParser()
        import_module(f"contreason.cli.commands.{command}").add_arguments(parser)
        positionals = [action for action in parser._actions if not action.option_strings]
        found[command] = {
            spelling: sorted(action.choices or ())
            for action in parser._actions
            for spelling in action.option_strings or [f"argument {positionals.index(action) + 1}"]
        }
    return found
