import csv
import io
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import contreason
from contreason.datasets.examples.tables import ExampleTables
from contreason.datasets.examples.task import ExampleSettings
from contreason.experiments.kinds import read_task
from contreason.models.images.pixels import read_images

ENCODER = """
import math, pathlib, torch
pathlib.Path("imported").touch()
class Flat(torch.nn.Sequential):
    def __init__(self, shape, outputs):
        super().__init__(torch.nn.Flatten(), torch.nn.Linear(math.prod(shape), outputs))
"""
TONES = """
domain Photo from "my photos"
domain Red = Photo where kind = "red"
domain Blue = Photo where kind = "blue"
predicate warm(Photo), calm(Photo)
rule reds: forall x in Red: warm(x)
rule blues: forall x in Blue: not warm(x)
default usual: forall x: calm(x)
default exception: forall x: warm(x) -> not calm(x)
query q: forall x in Red: not calm(x)
"""


def edit(file, old, new):
    assert old in Path(file).read_text()
    Path(file).write_text(Path(file).read_text().replace(old, new))


def tables_of(task, **settings):
    return ExampleTables(read_task(task), ExampleSettings(**settings))


@pytest.mark.parametrize("kind", ["knowledge", "examples"])
def test_a_starter_project_works_and_is_never_written_over(cli, monkeypatch, kind):
    commands = cli("init", "my project", "--kind", kind, "--json").json["commands"]
    assert "already has" in cli("init", "my project", "--kind", kind).err
    monkeypatch.chdir("my project")
    trained, scored, reported = (cli(*command.split()[1:], "--json").json for command in commands)
    if kind == "knowledge":
        assert min(query["held_out"] for query in trained["queries"].values()) > 0.9
    else:
        assert trained["runs"][0]["metrics"]["class_il_concepts"] > 0.95
    assert len(scored["rows"]) == len(Path("new.csv").read_text().splitlines()) - 1
    assert Path(reported["report"]).is_file()


def test_a_moved_run_predicts_under_the_last_knowledge_with_no_source(cli, write, points):
    assert cli("run", points, "--steps", 80, "--out", "first").code == 0
    shutil.move("first", "moved")
    for name in ("points.csv", "points.fol", "later.fol", points):
        Path(name).unlink()
    write("new.csv", "id;B_Y;b_x;a_x;a_y\nboth left;0,5;0;0,1;0,5\nboth right;0,5;3;3;0,5\n")
    left, right = csv.DictReader(io.StringIO(cli("predict", "moved", "new.csv").out))
    assert (left["name"], left["alike"], left["side(b)"]) == ("both left", "True", "left")
    assert (right["alike"], right["side(a)"]) == ("False", "right")
    for row in contreason.open_task_run("moved").predict("new.csv"):
        a, b = (row.concepts[f"side({name})"].probabilities[0] for name in "ab")
        assert row.labels["alike"].probabilities[1] == pytest.approx(a * b, abs=1e-5)


def test_held_out_rows_are_never_trained_on_and_do_not_depend_on_the_seed(points):
    seen = []

    class Spy(contreason.Strategy):
        def penalty(self, step):
            seen.extend(round(x, 3) for x in step.examples.inputs[:, 0].sum(1).tolist())
            return 0.0

    contreason.run_task(points, Spy, steps=4, seed=3, split="validation")
    by_split = {"train": set(), "validation": set(), "test": set()}
    for rows in tables_of(points, split="validation").stages:
        for cells, split in zip(
            map(rows.table.row, range(len(rows.table))), rows.splits, strict=True
        ):
            by_split[split].add(round(float(cells[0]) + float(cells[1]), 3))
    assert set(seen) == by_split["train"]
    assert min(map(len, by_split.values())) > 15
    for tested, validated in zip(
        tables_of(points).stages, tables_of(points, split="validation").stages, strict=True
    ):
        assert tested.of("test") == validated.of("test")


def test_shortcuts_and_concept_metrics_need_annotations(points):
    assert [stage.maps for stage in contreason.shortcuts(points).stages] == [2, 1]
    edit("points.csv", "side(a),side(b)", "note,other")
    assert "class_il_concepts" not in contreason.run_task(points, steps=2).metrics
    assert "not used: note, other" in str(tables_of(points).warnings[0])
    with pytest.raises(contreason.InputError, match="annotated"):
        contreason.shortcuts(points)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("points.csv", ",left,", ",lfet,", "did you mean 'left'"),
        ("points.csv", ",True,", ",,", "label 'alike' is missing"),
        ("points.csv", "alike", "alik", "has no column 'alike'"),
        ("points.csv", "b_x,b_y", "c_x,c_y", "no column for the input 'b'"),
        ("points.toml", "value = 2", "value = 3", "it has 1, 2"),
        ("later.fol", "<-> side(a) = left and side(b) = left", "", "never give this label"),
    ],
)
def test_a_fault_in_the_examples_is_named(cli, points, file, old, new, message):
    edit(file, old, new)
    outcome = cli("run", points)
    assert (outcome.code, message in outcome.err) == (2, True), outcome.err


def test_an_own_encoder_is_imported_only_when_the_user_names_it(cli, write, points, monkeypatch):
    write("own_net.py", ENCODER)
    assert cli("run", points, "--steps", 2, "--encoder", "own_net:Flat", "--out", "run").code == 0
    Path("imported").unlink()
    monkeypatch.delitem(__import__("sys").modules, "own_net")
    assert "--encoder own_net:Flat" in cli("predict", "run", "points.csv").err
    assert cli("report", "run").code == 0
    assert not Path("imported").exists()
    assert cli("predict", "run", "points.csv", "--encoder", "own_net:Flat").code == 0


def test_a_torchvision_model_is_an_encoder(lights):
    recipe = {"encoder": "shufflenet_v2_x0_5", "steps": 2, "batch": 4, "fisher_examples": 1}
    contreason.run_task(lights, "ewc", out="run", **recipe)
    run = contreason.open_task_run("run")
    assert "ShuffleNetV2" in repr(run.encoder)
    assert len(run.predict(lights.with_name("new.csv"))) == 6


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("L", "bmp"), ("P", "gif"), ("RGBA", "png"), ("CMYK", "jpg"), ("I;16", "png"), ("F", "tif")],
)
def test_every_mode_of_image_gives_the_same_pixels(mode, suffix):
    deep = {"I;16": np.full((9, 50), 100 * 257, np.uint16), "F": np.full((9, 50), 100 / 255, "f")}
    grey = Image.new("L", (50, 9), 100)
    (Image.fromarray(deep[mode]) if mode in deep else grey.convert(mode)).save(f"a.{suffix}")
    pixels = read_images([Path(f"a.{suffix}")], (8, 8))
    assert torch.allclose(pixels.float(), torch.full((1, 3, 8, 8), 100.0), atol=1)


def test_a_domain_is_a_folder_of_photographs(cli, write):
    draws = np.random.default_rng(0)
    for kind, tone in (("red", (200, 40, 40)), ("blue", (40, 40, 200))):
        for number in range(16):
            folder = Path("new" if number == 15 else f"my photos/{kind}")
            folder.mkdir(parents=True, exist_ok=True)
            noisy = tone + draws.integers(-40, 40, (*draws.integers(10, 40, 2), 3))
            name = f"{kind}{number}.{('png', 'JPG')[number % 2]}"
            Image.fromarray(noisy.astype(np.uint8)).save(folder / name)
    write("my photos/red/.DS_Store", "x")
    words = ["train", write("tones.fol", TONES), "--steps", 150, "--set", "image_size=16"]
    assert cli(*words, "--out", "run", "--json").json["queries"]["q"]["held_out"] > 0.9
    write("my photos/red/cut.png", "x")
    assert "cut.png" in cli(*words).err
    shutil.rmtree("my photos")
    blue, red = cli("predict", "run", "new", "--json").json["rows"]
    assert [row["predicates"]["calm"]["status"] for row in (blue, red)] == ["true", "false"]


def test_a_changed_rule_under_a_new_name_is_warned_of(cli, points, write):
    flags = "--set", "steps=1"
    assert "still defines" not in cli("run", points, *flags).err
    write("later.fol", "rule other: alike <-> side(a) = left and side(b) = left\n")
    assert "'r' (points.fol:5:6) still defines 'alike'" in cli("run", points, *flags).err
