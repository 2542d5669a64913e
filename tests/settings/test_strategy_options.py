"""A strategy declares its own options, and settings reach them from everywhere."""

import json
import sys
from pathlib import Path

import pytest

import contreason
from contreason.experiments.kinds import read_task

MINE = """
from typing import Annotated
import contreason, pydantic
SEEN = []
class Mine(contreason.Strategy):
    class Options:
        margin: Annotated[float, pydantic.Field(ge=0)] = 0.5
        alpha: float = 7
    def begin(self, learner, stage):
        if not stage:
            SEEN.append((self.settings.margin, self.settings.alpha, self.settings.temperature))
"""


@pytest.fixture
def seen(write):
    write("optional.py", MINE)
    yield lambda: sys.modules["optional"].SEEN
    sys.modules.pop("optional", None)


def test_a_sweep_gives_an_option_to_the_strategy_that_has_it(cli, points, seen):
    words = "run", points, "--steps", 1, "--strategy", "cool,optional:Mine", "--out", "out"
    outcome = cli(*words, "--sweep", "margin=1,2")
    assert (outcome.code, "no effect" in outcome.err) == (0, False)
    assert seen() == [(1, 7, 2), (2, 7, 2)]
    assert (
        json.loads(Path("out/cool-margin=1-seed-0/run.json").read_text())["settings"]["alpha"] == 2
    )
    assert "greater than or equal to 0" in cli(*words, "--set", "margin=-1").err
    assert "'margin'" in cli("run", points, "--strategy", "optional:Mine", "--set", "margim=1").err
    assert "cannot import" in cli(*words, "--strategy", "absent:Mine", "--set", "gap=1").err
    assert "unknown setting" in cli("run", points, "--set", "margin=1").err


def test_a_task_file_sets_the_options_of_the_strategies_that_it_lists(points, write, seen):
    more = 'strategies = ["optional:Mine", "cool"]\nsettings = { margin = 3, steps = 1 }\n'
    write(points, Path(points).read_text() + more)
    contreason.run_task(points, out="mine")
    assert seen() == [(3, 7, 2)]
    assert contreason.open_task_run("mine")
    with pytest.raises(contreason.InputError, match="differs in its margin"):
        contreason.run_task(points, out="mine", resume=True, margin=4)
    assert read_task(points).with_options_of("cool").resolved({})["alpha"] == 2


def test_a_class_that_cannot_be_imported_has_its_options_and_those_of_its_base(points):
    found = []

    class Base(contreason.Strategy):
        class Options:
            sizes: tuple[int, ...] = (1,)

    class Mine(Base):
        class Options:
            mode: str = "plain"

        def begin(self, learner, stage):
            found.append((self.settings.sizes, self.settings.mode))

    contreason.run_task(points, Mine, steps=1, sizes=[2, 3])
    assert found[0] == ((2, 3), "plain")


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("batch: int = 3", "name of a setting"),
        ("out: int = 3", "name of a setting"),
        ("margin: float", "needs a default"),
        ("margin = 0.5", "needs a type"),
        ("margin: 'Absent' = 1", "cannot read the options"),
        ("margin: contreason.Strategy = None", "cannot read the options"),
    ],
)
def test_a_faulty_option_is_named(points, body, words):
    scope = {"contreason": contreason}
    exec(f"class Mine(contreason.Strategy):\n class Options:\n  {body}", scope)
    with pytest.raises(contreason.InputError, match=words):
        contreason.run_task(points, scope["Mine"], margin=1)


def test_separate_batches_are_two_draws_from_the_buffer(points, monkeypatch):
    replays = []
    monkeypatch.setattr(
        "contreason.concepts.strategies.replay.DerPlus.penalty",
        lambda _, step: replays.append(step.replay) or 0.0,
    )
    contreason.run_task(points, "der++", steps=1, replay_batch=5, separate_batches=True)
    first, second = replays[-1].examples.inputs.chunk(2)
    assert len(first) == len(second) == 5
    assert not first.equal(second)
