import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors.torch
import torch

import contreason
from contreason.concepts.strategies.registry import STRATEGIES

KILLED_AT = """
import os, signal, sys, torch
from contreason.cli.main import main
from contreason.training.loop import Trainer
step = Trainer._take_step
def last_step(trainer, objective):
    step(trainer, objective)
    if trainer._done == int(sys.argv[1]):
        os.kill(os.getpid(), signal.SIGKILL)
Trainer._take_step = last_step
main(sys.argv[2:])
"""


def killed(step, *words):
    process = subprocess.run([sys.executable, "-c", KILLED_AT, str(step), *map(str, words)])
    assert process.returncode == -signal.SIGKILL


def interrupting(step):
    def on_step(at):
        if at.step == step:
            raise KeyboardInterrupt

    return on_step


def assert_same_weights(one, other):
    first, second = (safetensors.torch.load_file(f"{f}/weights.safetensors") for f in (one, other))
    assert first.keys() == second.keys()
    assert all(torch.equal(first[name], second[name]) for name in first)


def figures(result):
    return {**result["metrics"], "seconds": 0}, result["details"]


def test_a_killed_run_on_a_knowledge_file_ends_as_an_unbroken_one(cli):
    words = ["train", "penguins.fol", "--steps", 90, "--rehearsal", 0.5, "--set", "batch=50"]
    killed(47, *words, "--set", "checkpoint_seconds=0", "--out", "broken")
    assert "unfinished" in cli("ask", "broken").err
    assert "--resume" in cli(*words, "--out", "broken").err
    resumed = cli(*words, "--out", "broken", "--resume", "--json").json
    assert resumed["stages"] == cli(*words, "--out", "whole", "--json").json["stages"]
    assert_same_weights("broken", "whole")
    assert {path.name for path in Path("broken").iterdir()} == {"run.json", "weights.safetensors"}


def test_a_killed_run_on_images_ends_as_an_unbroken_one(cli, lights):
    words = ["run", lights, "--steps", 12, "--set", "checkpoint_seconds=0"]
    killed(17, *words)
    assert Path("runs/task/cool-seed-0/checkpoint.safetensors").exists()
    (resumed,) = cli(*words, "--resume", "--json").json["runs"]
    (whole,) = cli(*words, "--out", "whole", "--json").json["runs"]
    assert figures(resumed) == figures(whole)
    assert_same_weights("runs/task/cool-seed-0", "whole/cool-seed-0")


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("seconds", [0, 1000], ids=["within a stage", "at its start"])
def test_every_strategy_resumes_from_where_it_stopped(points, strategy, seconds):
    recipe = {"steps": 6, "noise": 0.1, "checkpoint_seconds": seconds, "fisher_examples": 5}
    whole = contreason.run_task(points, strategy, out="whole", **recipe)
    with pytest.raises(KeyboardInterrupt):
        contreason.run_task(points, strategy, out="cut", on_step=interrupting(9), **recipe)
    steps = []
    resumed = contreason.run_task(
        points, strategy, out="cut", resume=True, on_step=steps.append, **recipe
    )
    assert figures(vars(resumed)) == figures(vars(whole))
    assert_same_weights("cut", "whole")
    assert steps[0].step == (9 if not seconds else 1 if strategy == "offline" else 7)


def test_a_run_goes_on_under_a_default_recipe_that_has_become_the_plain_preset(cli, write, points):
    recipe = {"steps": 6, "checkpoint_seconds": 0}
    whole = contreason.run_task(points, **recipe)
    with pytest.raises(KeyboardInterrupt):
        contreason.run_task(points, out="cut/cool-seed-0", on_step=interrupting(9), **recipe)
    faster = '[presets.plain]\n[[adjust]]\nwhen = { preset = "fast" }\nset = { batch = 7 }'
    write(points, Path(points).read_text() + faster)
    for _ in ("unfinished", "finished"):
        outcome = cli("run", points, "--steps", 6, "--out", "cut", "--resume", "--json")
        assert figures(outcome.json["runs"][0]) == figures(vars(whole))
        assert "begun with the preset 'plain'" in outcome.err


def test_teaching_resumes_too():
    run, recipe = contreason.train("penguins.fol", steps=30), {"steps": 30, "checkpoint_seconds": 0}
    whole = run.teach("superpenguins.fol", **recipe)
    with pytest.raises(KeyboardInterrupt):
        run.teach("superpenguins.fol", out="cut", on_step=interrupting(20), **recipe)
    assert run.teach("superpenguins.fol", out="cut", resume=True, **recipe).stages == whole.stages


def test_a_checkpoint_is_not_taken_up_under_other_settings_or_data_or_when_damaged(points):
    with pytest.raises(KeyboardInterrupt):
        contreason.run_task(points, out="cut", steps=6, on_step=interrupting(9))
    with pytest.raises(contreason.InputError, match="differs in its alpha"):
        contreason.run_task(points, out="cut", steps=6, resume=True, alpha=1)
    table, checkpoint = Path("points.csv"), Path("cut/checkpoint.safetensors")
    rows, stored = table.read_text(), checkpoint.read_bytes()
    table.write_text(rows + rows.splitlines()[-1])
    with pytest.raises(contreason.InputError, match="differs in its data"):
        contreason.run_task(points, out="cut", steps=6, resume=True)
    table.write_text(rows)
    middle = len(stored) // 2
    for damaged in (stored[:middle], stored[:middle] + b"abcd" + stored[middle + 4 :]):
        checkpoint.write_bytes(damaged)
        with pytest.raises(contreason.InputError, match="damaged"):
            contreason.run_task(points, out="cut", steps=6, resume=True)


def test_a_full_disk_is_named_and_leaves_the_old_run_whole(cli, monkeypatch):
    def no_space(_):
        raise OSError(28, "No space left on device")

    words = ["train", "nixon.fol", "--curriculum", "baseline", "--steps", 3, "--out", "run"]
    assert cli(*words).code == 0
    before = {path: path.read_bytes() for path in Path("run").iterdir()}
    monkeypatch.setattr("os.fsync", no_space)
    outcome = cli(*words, "--seed", 1, "--overwrite")
    assert (outcome.code, "No space left" in outcome.err) == (2, True)
    assert {path: path.read_bytes() for path in Path("run").iterdir()} == before


def test_a_loss_that_is_no_number_names_its_step(points):
    class Broken(contreason.Strategy):
        def penalty(self, step):
            return float("nan")

    with pytest.raises(contreason.InputError, match="nan at step 1 of stage 1"):
        contreason.run_task(points, Broken)


def test_a_run_records_its_settings_versions_and_data(points):
    contreason.run_task(points, out="run", steps=2, seed=4)
    stored = json.loads(Path("run/run.json").read_text())
    assert (stored["settings"]["seed"], stored["settings"]["batch"]) == (4, 64)
    assert stored["made_with"]["contreason"] == contreason.__version__
    assert {"points.csv", "points.fol"} <= {Path(name).name for name in stored["checksums"]}
