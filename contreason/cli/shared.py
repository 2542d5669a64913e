"""The arguments that several commands take, each declared once, and how they are read."""

from __future__ import annotations

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from contreason.logic.limits import FLAGS, Limits
from contreason.settings.relevance import unused, warn_of

LIMIT_FLAGS = {flag[2:].replace("-", "_"): limit for limit, flag in FLAGS.items()}
_BUDGETS = {
    "groundings": "tuples tried in all",
    "nodes": "nodes of one circuit",
    "memory_mb": "memory for compiling one circuit",
    "seconds": "CPU time for compiling one circuit",
}
_SETTING_FLAGS = (
    "stages",
    "semantics",
    "defaults",
    "seed",
    "device",
    "steps",
    "rehearsal",
    "holdout",
    "supervision",
    "annotations",
    "boxes",
    "encoder",
)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"expected a whole number from 1 up, not '{text}'")
    return int(text)


def _value(metavar: str, text: str, **keywords: Any) -> dict[str, Any]:
    return {"metavar": metavar, "help": text, **keywords}


def _switch(text: str) -> dict[str, Any]:
    return {"action": "store_true", "help": text}


_ARGUMENTS = {
    "file": _value("FILE", "a .fol or .pl file, or the name of a bundled one"),
    "run": _value("RUN", "a run's folder"),
    "source": _value("FILE|RUN", "a .fol or .pl file, or a run's folder"),
    "task": _value("TASK", "a task file, or the name of a bundled one"),
    "data": _value("DATA", "a table, or a graph's triples"),
    "--out": _value("PATH", "where to write"),
    "--overwrite": _switch("replace what is there"),
    "--resume": _switch("go on from where it was stopped"),
    "--why": _switch("give the rules behind each result"),
    "--target": _value("NAME", "what is to be learned"),
    "--domain": _value("NAME", "whose rows they are, if the columns fit several domains"),
    "--decimal": _value("MARK", "the table's decimal mark, . or ,", choices=[".", ","]),
    "--curriculum": _value("NAME", "baseline, completion, separation, random, or a TOML file"),
    "--stages": _value("N", "merge or split to N stages", type=positive),
    "--seed": _value("N", "seeds all random draws (default 0)", type=int),
    "--semantics": {"choices": ["fuzzy", "exact"], "help": "Real Logic, or the semantic loss"},
    "--defaults": {"choices": ["defeasible", "plain"], "help": "plain trains them like rules"},
    "--steps": _value("N", "how many steps to train for", type=int),
    "--rehearsal": _value("SHARE", "of the earlier rules, drawn at each step", type=float),
    "--holdout": _value("SHARE", "of the rows, held out to be scored (default 0.2)", type=float),
    "--device": _value("NAME", "cpu, cuda, mps or auto"),
    "--set": _value(
        "KEY=VALUE", "any setting of training; repeatable", action="append", default=[]
    ),
    "--encoder": _value("NAME", "of images: a built-in one, or your own as module:Class"),
    "--threads": _value("N", "how many a run uses (default 1)", type=positive),
    "--cluster": _value("ADDRESS", "of a Dask scheduler that is to do the work"),
}


def add(parser: ArgumentParser, *names: str, note: str = "", **keywords: Any) -> None:
    """Adds shared arguments. The `note` says what is particular to this command."""
    for name in names:
        text = "; ".join(filter(None, [_ARGUMENTS[name]["help"], note]))
        declared: dict[str, Any] = _ARGUMENTS[name] | keywords | {"help": text}
        parser.add_argument(name, **declared)


def add_out_arguments(parser: ArgumentParser, note: str) -> None:
    add(parser, "--out", note=note)
    add(parser, "--overwrite")


def add_training_arguments(parser: ArgumentParser) -> None:
    add_out_arguments(parser, "a folder, by default a new one under runs/")
    add(parser, "--resume", "--stages", "--seed", "--semantics", "--defaults", "--steps")
    add(parser, "--rehearsal", "--holdout", "--device", "--set", "--encoder", "--threads")
    add_limit_arguments(parser)


def add_limit_arguments(parser: ArgumentParser, defaults: Limits | None = None) -> None:
    group = parser.add_argument_group("budgets of exact reasoning")
    for limit, flag in FLAGS.items():
        group.add_argument(
            flag,
            type=float if limit == "seconds" else positive,
            metavar="MB" if limit == "memory_mb" else "N",
            help=f"{_BUDGETS[limit]}; default {getattr(defaults or Limits(), limit):,}",
        )


def limits_from(options: Namespace, defaults: Limits | None = None) -> Limits:
    given = {limit: getattr(options, name) for name, limit in LIMIT_FLAGS.items()}
    return replace(defaults or Limits(), **{k: v for k, v in given.items() if v is not None})


def given_settings(options: Namespace) -> dict[str, Any]:
    from contreason.settings.validation import parse_assignments

    flags = {name: getattr(options, name, None) for name in (*_SETTING_FLAGS, *LIMIT_FLAGS)}
    return parse_assignments(options.set) | {k: v for k, v in flags.items() if v is not None}


def settings_from(options: Namespace) -> dict[str, Any]:
    """The settings that the user gave for a knowledge file, checked before any slow import."""
    from contreason.settings.training import Settings
    from contreason.settings.validation import validate

    validate(Settings, given := given_settings(options))
    return given


def require_place(options: Namespace) -> None:
    """Refuses the folder of a run before any slow import."""
    from contreason.storage.folders import require_one_of
    from contreason.storage.writing import claimed, require_free

    require_one_of(resume=options.resume, overwrite=options.overwrite)
    if options.out:
        with claimed(Path(options.out)):
            require_free(Path(options.out), overwrite=options.overwrite or options.resume)


def threads_from(options: Namespace) -> int | None:
    """One by default: small tensors run faster so, and the numbers do not depend on the cores."""
    chosen: int | None = options.threads
    return chosen or (None if "OMP_NUM_THREADS" in os.environ else 1)


def use_threads(options: Namespace) -> None:
    import torch

    torch.set_num_threads(threads_from(options) or torch.get_num_threads())


def warn_of_flags(options: Namespace, names: str, reason: str) -> None:
    """Of those among these flags that the user gave in vain."""
    warn_of(filter(vars(options).get, names.split()), unused(names, reason))
