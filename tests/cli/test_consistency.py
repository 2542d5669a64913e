"""The same idea has the same flag and the same JSON key in every command."""

import argparse
import re
import shutil
from collections import defaultdict
from importlib import import_module
from pathlib import Path

import pytest

from contreason.cli.overview import COMMANDS

SAVED = Path(__file__).parents[1] / "saved" / "v1"


def arguments_of(command):
    parser = argparse.ArgumentParser()
    import_module(f"contreason.cli.commands.{command}").add_arguments(parser)
    return {(action.option_strings or [action.metavar])[-1]: action for action in parser._actions}


def test_an_argument_reads_alike_in_every_command():
    forms = defaultdict(set)
    for command in COMMANDS:
        for name, action in arguments_of(command).items():
            assert action.help, (command, name)
            meaning = action.help.partition(";")[0]
            forms[name].add((action.metavar, action.type, str(action.choices), meaning))
    assert {name: found for name, found in forms.items() if len(found) > 1} == {}


@pytest.mark.parametrize(
    ("flag", "companions"),
    [
        ("--out", "--overwrite"),
        ("--domain", "--decimal"),
        ("--set", "--seed --threads --max-nodes"),
        ("--steps", "--holdout"),
        ("--max-nodes", "--max-groundings --max-memory --max-seconds"),
    ],
)
def test_flags_that_belong_together_come_together(flag, companions):
    for arguments in filter(lambda found: flag in found, map(arguments_of, COMMANDS)):
        assert set(companions.split()) <= set(arguments)


WRITERS = [
    "train pets.fol --steps 1 --out a",
    "teach knowledge more.fol --steps 1 --out a",
    "run penguins --curriculum baseline --steps 1 --out a",
    "fit coin.fol tosses.csv --out a.fol",
    "induce pets.fol --out a.fol",
    "predict task new.csv --out a.csv",
    "predict task new.csv --format csv --out a",
    "report knowledge --out a.html",
]


@pytest.mark.parametrize("command", WRITERS)
def test_the_key_out_names_what_was_written(cli, write, monkeypatch, command):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    for kind in ("knowledge", "task"):
        shutil.copytree(SAVED / kind, kind)
    write("pets.csv", "mass,barks\n" + "".join(f"{n},{n > 4}\n" for n in range(10)))
    write("pets.fol", 'domain Pet from "pets.csv"\npredicate dog(Pet) from barks')
    write("more.fol", "query forall x in Emu: flies(x)")
    write("coin.fol", "define ?::heads")
    write("tosses.csv", "heads\nyes\nno\n")
    write("new.csv", "a_x,b_x\n0,0\n")
    words = command.split()
    assert cli(*words, "--json").json["out"] == words[-1]
    assert Path(words[-1]).exists()


def test_every_command_with_out_is_among_those():
    writers = {command for command in COMMANDS if "--out" in arguments_of(command)}
    assert writers == {command.split()[0] for command in WRITERS}


def test_holdout_and_decimal_mean_what_they_do_elsewhere(cli, write):
    write("pets.csv", "mass,barks\n" + "".join(f"{n}.250,{n > 5}\n" for n in range(1, 11)))
    assert cli("init", "--from", "pets.csv", "--target", "barks", "--decimal", ",").code == 0
    assert re.search(r"mass\(X\) > \d{4}", Path("pets.fol").read_text())
    induced = cli("induce", "pets.fol", "--holdout", 0.4, "--json").json
    trained = cli("train", "pets.fol", "--holdout", 0.4, "--steps", 1, "--json").json
    assert induced["rows"] == trained["metrics"]["barks"]["rows"] == 4
