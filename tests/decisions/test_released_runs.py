"""Runs stored by the release believe what they did, and decide too."""

import json
from itertools import product
from pathlib import Path

import pandas as pd
import pytest

import contreason

SAVED = Path(__file__).parent.parent / "saved" / "v1"
ANSWERS = json.loads((SAVED / "answers.json").read_text())


@pytest.mark.parametrize(
    ("name", "rows"),
    [("rules", "new.csv"), ("exact", "new.csv"), ("taught", "new.csv"), ("images", "new-photos")],
)
def test_decisions_stand_beside_the_stored_beliefs(cli, name, rows):
    stored = ANSWERS[f"predict {name} sources/{rows}"]["rows"]
    found = cli("predict", SAVED / name, SAVED / "sources" / rows, "--json").json["rows"]
    for then, now in zip(stored, found, strict=True):
        for symbol, old in then["predicates"].items():
            new = now["predicates"][symbol]
            assert {key: new[key] for key in old} == pytest.approx(old, abs=1e-5)
            assert new["decision"] == (old["value"] or old["status"] == "true")
            assert new["probability"] == pytest.approx(old["truth"], abs=1e-3)


@pytest.mark.filterwarnings("ignore::contreason.diagnostics.InputWarning")
@pytest.mark.parametrize("name", ["rules", "exact", "taught"])
def test_decisions_obey_a_rule_that_the_stored_networks_break(name):
    """The rule is `barks(x) <-> size(x) = large`."""
    new = pd.DataFrame(product(range(-50, 200), [-20, 3, 50]), columns=["mass", "age"]) / [10, 1]
    predictions = contreason.open_run(SAVED / name).predict(new)
    pairs = [(row.predicates["barks"], row.predicates["size"]) for row in predictions]
    assert any((barks.truth > 0.5) != (size.value == "large") for barks, size in pairs)
    decided = {(barks.decision, size.decision) for barks, size in pairs}
    assert decided == {(True, "large"), (False, "small")}
    for barks, size in pairs:
        large = size.truth if size.value == "large" else 1 - size.truth
        both, neither = barks.truth * large, (1 - barks.truth) * (1 - large)
        if both + neither > 1e-6:
            assert barks.probability == pytest.approx(both / (both + neither), abs=1e-6)
