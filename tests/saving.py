"""Writes what a release must keep working, its runs and its API: `python -m tests.saving FOLDER`.

The folder must hold only `sources`. Once it is released, it is never written again.
"""

import contextlib
import io
import json
import os
import shlex
import sys
from pathlib import Path

import contreason
from contreason.cli.main import main
from tests import public_api

SMALL = "--steps 20 --set hidden=[4]"
WRITING = [
    f"train sources/fruit.fol --out table {SMALL}",
    "teach table sources/ripe.fol --out corrected",
    "teach corrected sources/melons.fol --out widened --steps 20",
    "train sources/places.fol --out graph --steps 20 --set graph_dimensions=4",
    f"train sources/habits.fol --out program {SMALL}",
    "train sources/photos.fol --out images --steps 4 --set hidden=[4] --set image_size=8",
    "run sources/bits.toml --strategy cool,naive --out sweep",
    "run sources/kinds.toml --strategy cool --out stream",
]
READING = [
    "predict table sources/new-fruit.csv",
    "predict corrected sources/new-fruit.csv",
    "predict widened sources/new-fruit.csv",
    "evaluate widened",
    "history widened",
    "ask corrected is_ripe(f1) --why",
    "ask graph 'part_of(bolivia, X)' --top 2",
    "ask program --why",
    "predict images sources/new-photos",
    "predict sweep/cool-seed-0 sources/new-bits.csv",
    "predict stream/cool-seed-0 sources/new-fruit.csv",
    "run sources/bits.toml --strategy cool,naive --out sweep",
]


def printed(command):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        assert main([*shlex.split(command), "--json"]) == 0, command
    return json.loads(out.getvalue())


def write(name, entries):
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
    Path(f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def stop_half_way(at):
    if at.step == 14:
        raise KeyboardInterrupt


def train_unfinished(on_step, **options):
    settings = {"steps": 20, "hidden": [4], "checkpoint_seconds": 0}
    return contreason.train("sources/fruit.fol", on_step=on_step, **settings, **options)


def run_unfinished(on_step, **options):
    return contreason.run_task(
        "sources/bits.toml", on_step=on_step, checkpoint_seconds=0, **options
    )


UNFINISHED = {"unfinished": train_unfinished, "unfinished-task": run_unfinished}

if __name__ == "__main__":
    os.chdir(sys.argv[1])
    for command in WRITING:
        printed(command)
    for folder, start in UNFINISHED.items():
        with contextlib.suppress(KeyboardInterrupt):
            start(stop_half_way, out=folder)
    write("answers", {command: printed(command) for command in READING})
    write("names", public_api.names())
    write("flags", public_api.flags())
