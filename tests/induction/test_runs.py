from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import contreason
from tests.induction.asking import asked, save

HEAD = 'domain Row from "rows.csv" features all\npredicate y(Row) from label\n'


def test_a_run_is_described_and_can_be_taught_its_description(cli):
    draw = np.random.default_rng(0)
    frame = pd.DataFrame({"a": draw.integers(0, 50, 240), "b": draw.choice(["p", "q", "?"], 240)})
    rows = save(
        frame.assign(label=((frame.a > 20) & (frame.b != "q")) ^ (draw.random(240) < 0.1)), 40
    )
    run = contreason.train(contreason.parse(HEAD), out="run")
    found = cli("induce", "run", "--target", "y", "--out", "f.fol", "--json").json
    answers = pd.Series(asked(HEAD, found["text"], rows.id[-40:]), rows.index[-40:])
    decisions = [row.predicates["y"].decision for row in run.predict(rows[-40:])]
    assert found["fidelity"] == np.mean(answers == decisions) > 0.9
    assert found["accuracy"] == np.mean(answers == rows.label[-40:]) < found["fidelity"]
    taught = run.teach("f.fol")
    verdicts = {name: support.verdict for name, (support,) in taught.defaults.items()}
    assert verdicts == {default["name"]: "supported" for default in found["defaults"]}
    assert "is an input" in cli("induce", "run", "--out", "run/run.json", "--overwrite").err


def test_a_symbol_that_rules_have_taught_is_described_by_the_columns():
    frame = save(
        pd.DataFrame({"mass": [*range(20), *range(60, 80)], "kind": [*"a" * 20, *"b" * 20]}), 0
    )
    frame.drop(columns="split").to_csv("rows.csv", index=False)
    knowledge = 'domain Row from "rows.csv"\ndomain B = Row where kind = "b"\npredicate y(Row)\n'
    run = contreason.train(contreason.parse(knowledge + "rule y(X) <-> X in B"), steps=60)
    with pytest.warns(UserWarning, match="'holdout'"):
        found = contreason.induce(run, "y", holdout=0.5)
    assert (found.fidelity, found.accuracy, found.conditions) == (1, None, 1)
    assert "mass(X)" in found.text


def test_a_task_is_described_by_its_concepts(cli, points):
    assert cli("run", points, "--strategy", "er", "--steps", 120, "--out", "run").code == 0
    found = cli("induce", "run", "--target", "alike", "--out", "f.fol", "--json").json
    assert found["fidelity"] == 1
    declarations = Path("points.fol").read_text().split("rule")[0] + found["text"]
    for a in ("left", "right"):
        for b in ("left", "right"):
            knowledge = contreason.parse(f"{declarations}fact side(a) = {a} and side(b) = {b}")
            answer = contreason.Reasoner(knowledge).ask("alike").status
            assert answer == str(a == b == "left").lower()
    assert "task's labels" in cli("induce", "run", "--target", "side").err
    assert "has no examples" in cli("induce", "points.fol").err


def test_a_symbol_of_images_is_described_by_their_other_symbols():
    for kind, colour in {"ripe": (255, 0, 0), "raw": (0, 255, 0), "rotten": (0, 0, 255)}.items():
        Path("photos", kind).mkdir(parents=True)
        for number in range(10):
            Image.new("RGB", (8, 8), colour).save(f"photos/{kind}/{kind}{number}.png")
    knowledge = 'domain Fruit from "photos"\nconcept state(Fruit) from kind\n'
    knowledge += 'predicate y(Fruit)\nrule y(X) <-> state(X) = "ripe"'
    run = contreason.train(contreason.parse(knowledge), steps=40, image_size=16)
    found = contreason.induce(run, "y")
    assert [default.formula for default in found.defaults] == [
        "not y(X)",
        'state(X) = "ripe" -> y(X)',
    ]
    assert (found.fidelity, found.rows) == (1, 6)
