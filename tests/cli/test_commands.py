import os
import re
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from contreason.cli.overview import COMMANDS

ROOT = Path(__file__).parents[2]


def test_the_main_job_then_ask(cli):
    result = cli("train", "penguins.fol", "--curriculum", "completion", "--json").json
    assert len(result["stages"]) == 3
    assert len(result["queries"]) == 4
    assert all(min(query.values()) >= 0.9 for query in result["queries"].values())
    answers = cli("ask", result["run"], "--json").json["answers"]
    assert {n: a["truth"] for n, a in answers.items()} == {
        name: query["truth"] for name, query in result["queries"].items()
    }
    for formula, status in (("can_fly(pingu)", "false"), ("can_fly(tweety)", "true")):
        answer = cli("ask", result["run"], "--json", formula).json["answers"]["formula"]
        assert (answer["status"], answer["held_out"]) == (status, None)
    typo = cli("ask", result["run"], "can_fli(pingu)")
    assert (typo.code, typo.out) == (2, "")
    assert "did you mean 'can_fly'" in typo.err


def test_smokers_reaches_the_published_figures(cli):
    (run,) = cli("run", "smokers", "--curriculum", "baseline", "--steps", 1000, "--json").json[
        "runs"
    ]
    assert run["metrics"]["satisfaction"] >= 0.84
    assert run["metrics"]["cancer_implies_smoking"] == pytest.approx(0.94, abs=0.05)
    assert run["metrics"]["cancer_makes_friends"] == pytest.approx(0.22, abs=0.05)


def test_run_covers_curricula_and_seeds(cli):
    runs = cli("run", "penguins", "--seeds", 2, "--steps", 6, "--out", "all", "--json").json["runs"]
    assert len({(run["curriculum"], run["seed"]) for run in runs}) == 8
    assert len(list(Path("all").glob("*/run.json"))) == 8
    assert "friends(x, y) is at least" in cli("run", "smokers", "--steps", 6).out


def test_check_plan_and_list(cli):
    checked = cli("check", "penguins.fol", "--json").json
    assert checked["warnings"] == []
    assert checked["rules"][2] == {
        "name": "birds_fly",
        "kind": "default",
        "formula": "forall x in Animal: is_bird(x) -> can_fly(x)",
    }
    assert cli("plan", "penguins.fol", "--json").json["stages"][2]["rules"] == ["penguins_walk"]
    assert all(name in cli("list").out for name in ("penguins.fol", "separation", "smokers"))


def test_each_run_gets_its_own_folder(cli):
    folders = {cli("train", "stages", "--steps", 2, "--json").json["run"] for _ in range(2)}
    assert len(folders) == 2


def test_users_text_stays_text(cli, write):
    write("[red].fol", 'rule "[red]": p(a)\nquery "[/bold]\x1b[2J": p(a)')
    shown = cli("train", "[red].fol", "--steps", 2)
    assert "stage 1: [red]" in shown.out
    assert "[/bold]\ufffd[2J" in shown.out
    assert "[red]: stage" in shown.err


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ("check pengiuns.fol", "did you mean 'penguins.fol'"),
        ("check .", "is a folder"),
        ("plan penguins --curriculum completon", "did you mean 'completion'"),
        ("plan penguins --stages 9", "from 1 to 8 stages"),
        ("train penguins --rehearsal 2", "'rehearsal' cannot be 2.0"),
        ("train penguins --set rate=1", "unknown setting 'rate'"),
        ("train penguins --device abacus", "cannot use the device 'abacus'"),
        ("ask .", "is not a run"),
        ("run pengiuns", "did you mean 'penguins'"),
        ("frobnicate", "invalid choice"),
    ],
)
def test_input_faults_exit_with_2(cli, words, says):
    outcome = cli(*words.split())
    assert (outcome.code, outcome.out) == (2, "")
    assert says in outcome.err


def test_an_unknown_key_is_compared_with_those_of_its_own_table(cli, write):
    task = write("task.toml", 'knowledge = "mnadd.fol"\nstage = [{ when = 1 }]\n')
    hint = cli("run", task).err.partition("hint: ")[2]
    assert ("value" in hint, "when" in hint) == (True, False)


@pytest.mark.parametrize(
    "words", ["--help", "train --help", "check penguins", "plan penguins", "list"]
)
def test_light_commands_never_import_torch(words):
    command = [sys.executable, "-X", "importtime", "-m", "contreason", *words.split()]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "contreason.cli" in imports
    assert "torch" not in imports
    assert "numpy" not in imports or "penguins" in words


def test_the_wheel_works_from_an_empty_folder(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path / "dist"]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next((tmp_path / "dist").glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")

    def installed(*words):
        environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
        command = [sys.executable, "-m", "contreason", *words]
        return subprocess.run(
            command, env=environment, capture_output=True, text=True, check=True
        ).stdout

    assert str(tmp_path / "site") in installed("list")
    assert "stage 3: penguins_walk" in installed("plan", "penguins.fol")
    installed("train", "penguins.fol", "--steps", "9")
    installed("report", "runs/penguins")
    assert Path("runs/penguins/report.html").is_file()
    installed("init", "own")
    assert Path("own/task.toml").is_file()


@pytest.mark.parametrize("command", ["check", "ask", "report", "run"])
def test_a_name_too_long_for_the_disk_is_an_ordinary_error(cli, command):
    assert cli(command, "n" * 300).code == 2


@pytest.mark.parametrize("line", ['include "{}"', 'domain A from "{}/a.csv"'])
def test_so_is_such_a_name_in_a_file(cli, write, line):
    assert "there is no file" in cli("check", write("k.fol", line.format("n" * 300))).err


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_is_in_the_overview_and_its_example_has_its_flags(cli, monkeypatch, name):
    monkeypatch.setattr(f"contreason.cli.commands.{name}.run", lambda options: 0)
    assert f"\n  {name} " in cli("--help").out
    (example,) = re.findall("Example: contreason (.*)", cli(name, "--help").out)
    assert cli(*shlex.split(example)).code == 0


def test_ask_shows_the_formula_of_an_unnamed_query(cli, write):
    write("k.fol", "define 0.5::up(a)\ndefine 0.5::up(b)\nquery up(X)\nquery first: up(a)\n")
    _, _, unnamed, named = cli("ask", "k.fol").out.splitlines()
    assert re.fullmatch(r"query_3: forall X\b.*: up\(X\) +unknown +0.250", unnamed)
    assert named.split() == ["first", "unknown", "0.500"]
    assert [*cli("ask", "k.fol", "--json").json["answers"]] == ["query_3", "first"]


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("domain Host = {a}\ndefine runs(a, linux)", "list it in a domain"),
        ("define p(a)\ndefine q(X) if p(X) and X \\= a", "write '!='"),
        ('domain Car from "cars.json"', "save it as CSV"),
    ],
)
def test_a_habit_from_another_tool_gets_its_remedy(cli, write, text, hint):
    write("cars.json", '[\n {\n  "Name": "a",\n  "Cylinders": 8\n }\n]\n')
    outcome = cli("check", write("k.fol", text))
    assert (outcome.code, hint in outcome.err) == (2, True), outcome.err
