"""The commands, grouped by the user's task, each with what it does and an example."""

from __future__ import annotations

from typing import NamedTuple


class Command(NamedTuple):
    summary: str
    example: str


GROUPS = {
    "Write knowledge": {
        "init": Command(
            "write a small working project to start from", "--from birds.csv --target species"
        ),
        "check": Command("parse a file, check its types, and warn of pitfalls", "penguins.fol"),
        "plan": Command("show the stages of a curriculum", "penguins.fol --curriculum separation"),
        "list": Command("list the bundled knowledge, curricula and tasks", ""),
    },
    "Learn": {
        "train": Command(
            "train networks on a file, and save the run", "penguins.fol --curriculum completion"
        ),
        "fit": Command(
            "fit a file's ?:: chances to partly observed cases",
            "alarm.fol cases.csv --out fitted.fol",
        ),
        "induce": Command(
            "write what labels or a run show as defaults with exceptions",
            "birds.fol --target species --out found.fol",
        ),
    },
    "Ask and decide": {
        "ask": Command(
            "reason exactly with a file, or ask what a run believes",
            'nixon.fol "pacifist(nixon)" --why',
        ),
        "predict": Command("decide new rows or images with a run", "runs/birds new.csv --why"),
        "evaluate": Command(
            "score a run's decisions, or cross-validate a file", "runs/birds labelled.csv"
        ),
    },
    "Correct a run": {
        "teach": Command(
            "go on from a run with new knowledge",
            'runs/penguins "fact not can_fly(tweety)" --out runs/taught',
        ),
        "history": Command("list a run's lessons, with what each changed", "runs/taught"),
    },
    "Compare and share": {
        "run": Command(
            "run an experiment over strategies, settings and seeds",
            "mnadd-seq --strategy cool --strategy er --seeds 3",
        ),
        "shortcuts": Command(
            "count a task's reasoning shortcuts, and advise what to annotate", "mnadd-shortcut"
        ),
        "report": Command("write one HTML page on some runs, and its figures", "runs/penguins"),
    },
}
COMMANDS = {name: command for group in GROUPS.values() for name, command in group.items()}


def example_of(name: str) -> str:
    return f"contreason {name} {COMMANDS[name].example}".rstrip()


def overview() -> str:
    blocks = (
        f"{task}:\n" + "\n".join(f"  {name:<11}{one.summary}" for name, one in group.items())
        for task, group in GROUPS.items()
    )
    return "\n\n".join(blocks)
