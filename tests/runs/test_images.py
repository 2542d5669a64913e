import json
from pathlib import Path

import pytest
import torch

import contreason
from contreason.concepts.strategies.registry import STRATEGIES
from contreason.datasets.mnist.composition import compose
from contreason.datasets.mnist.pools import mnist_pools
from contreason.experiments.kinds import read_task
from contreason.logic.limits import Limits

SMALL = """kind = "images"
knowledge = "mnadd.fol"
source = "mnist"
concepts = { digit = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9] }
examples = { train = %d, validation = 2, test = %d }
stage = [{ where = "sum <= 2" }, { where = "sum >= 16" }]
"""


def benchmark_of(name, split="test"):
    task = read_task(name)
    return compose(task, task.support(Limits()), mnist_pools("sample"), split, 0)


def pairs(examples):
    return set(map(tuple, examples.concepts[..., 0].tolist()))


def test_the_two_benchmarks_hold_the_papers_pairs():
    sequence = benchmark_of("mnadd-seq")
    for stage, examples in enumerate(sequence.training):
        assert set(examples.labels.tolist()) == {2 * stage, 2 * stage + 1}
        assert torch.equal(examples.labels, examples.concepts.sum((1, 2)))
    assert sum(map(len, sequence.training)) == 99 * 336
    shortcut = benchmark_of("mnadd-shortcut")
    sums = {(0, 6), (4, 6), (2, 8), (4, 8)}
    assert pairs(shortcut.training[0]) == sums | {(b, a) for a, b in sums}
    assert pairs(shortcut.training[1]) == {(a, b) for a in range(1, 10, 2) for b in range(1, 10, 2)}
    assert len(pairs(shortcut.further["ood"].examples)) == 67


def test_no_image_is_in_two_splits_and_each_shows_its_digit(write):
    task = write("small.toml", SMALL % (30, 30))
    digit_of = {
        image.numpy().tobytes(): (split, int(digit))
        for split, pool in mnist_pools("sample").items()
        for image, digit in zip(*pool, strict=True)
    }
    assert len(digit_of) == 5000
    test = benchmark_of(task)
    splits = {"train": test.training, "test": [exam.examples for exam in test.tests]}
    for split, stages in (
        splits | {"validation": [e.examples for e in benchmark_of(task, "validation").tests]}
    ).items():
        for examples in stages:
            found = [digit_of[image.numpy().tobytes()] for image in examples.inputs.flatten(0, 1)]
            assert found == [(split, digit) for digit in examples.concepts.flatten().tolist()]


@pytest.mark.parametrize(
    "preset", [{"steps": 3}, {"epochs": 3, "store": "step", "encoder": "paper"}]
)
def test_all_strategies_take_equally_many_steps_on_stages_smaller_than_a_batch(write, preset):
    task = write("small.toml", SMALL % (1, 1))
    for strategy in STRATEGIES:
        steps = []
        result = contreason.run_task(task, strategy, data="sample", on_step=steps.append, **preset)
        assert len(steps) == 6, strategy
        assert (result.metrics["buffer_bytes"] > 0) == (strategy in ("er", "der", "der++", "cool"))


def test_cool_beats_naive_by_a_wide_margin(cli, write):
    task = write("small.toml", SMALL % (60, 30))
    both = ["--strategy", "cool", "--strategy", "naive", "--supervision", 0.05]
    outcome = cli("run", task, "--data", "sample", "--steps", 60, *both, "--out", "out")
    assert "a sample of 5,000" in outcome.out
    cool, naive = json.loads(Path("out/results.json").read_text())["runs"]
    assert cool["data"] == naive["data"] == "a sample of 5,000 MNIST digits"
    assert cool["metrics"]["class_il_labels"] > max(0.8, naive["metrics"]["class_il_labels"] + 0.25)


def test_knowledge_changes_and_a_concept_is_added(write):
    write(
        "first.fol", "domain I\ninput a in I\npredicate big(I)\nlabel yes\nrule r: yes <-> big(a)"
    )
    write(
        "second.fol",
        "concept odd(I) in {n, y}\nlabel two\nrule r: yes <-> not big(a)\ntwo <-> odd(a) = y",
    )
    task = f"""kind = "images"
knowledge = "first.fol"
source = "mnist"
concepts.big = {json.dumps([digit > 4 for digit in range(10)])}
concepts.odd = {json.dumps(["n", "y"] * 5)}
examples = {{ train = 100, test = 30 }}
stage = [{{}}, {{ knowledge = "second.fol" }}]
"""
    for semantics in ("exact", "fuzzy"):
        found = contreason.run_task(
            write("t.toml", task), data="sample", steps=80, semantics=semantics
        )
        # The rule is reversed in the second stage, so the first must be judged by its own.
        assert min(found.details["accuracy_matrix"][-1]) > 0.8
        assert set(found.details["confusion"]) == {"big", "odd"}


def test_a_strategy_from_outside_sees_no_hidden_concepts(cli, write):
    write(
        "mine.py",
        "import contreason\nSEEN = []\n"
        "class Spy(contreason.Strategy):\n"
        "    def end(self, learner, examples):\n"
        "        SEEN.append((len(examples), int((examples.concepts >= 0).all(1).sum())))\n",
    )
    task = write("small.toml", SMALL % (10, 1))
    words = ["--data", "sample", "--steps", 2, "--supervision", 0.1, "--set", "model=cbm"]
    assert cli("run", task, "--strategy", "mine:Spy", *words).code == 0
    assert __import__("mine").SEEN == [(60, 6), (60, 6)]
    assert "has no 'Other'" in cli("run", task, "--strategy", "mine:Other", *words).err


def test_the_same_seed_gives_the_same_numbers(write):
    task = write("small.toml", SMALL % (10, 10))
    one, two = (contreason.run_task(task, data="sample", steps=8).details for _ in range(2))
    assert one == two


def test_a_failed_download_says_which_files_go_where(cli, monkeypatch):
    monkeypatch.setattr("torchvision.datasets.MNIST.mirrors", [])
    outcome = cli("run", "mnadd-seq", "--data", "empty")
    assert outcome.code == 2
    for words in ("train-images-idx3-ubyte", "empty/mnist/MNIST/raw", "--data sample"):
        assert words in outcome.err


def test_presets_adjustments_and_published_figures():
    task = read_task("mnadd-seq")
    assert task.settings_for("paper", "cool", {})["alpha"] == 5
    assert task.settings_for("paper", "cool", {"model": "cbm"})["alpha"] == 2
    assert task.settings_for("paper", "cool", {"alpha": 7})["alpha"] == 7
    assert task.published_for("cool", {})["class_il_labels"] == 0.719
    assert task.published_for("cool", {"supervision": 0.5}) == {}


def test_real_mnist_is_read(data):
    sizes = {split: len(pool.classes) for split, pool in mnist_pools(str(data)).items()}
    assert sizes == {"train": 48_000, "validation": 12_000, "test": 10_000}
