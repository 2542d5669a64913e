"""Learning from labels that cannot be listed, and leaving a wrong permutation."""

import csv
import random

import pytest
import torch
from torch import nn

import contreason
from contreason.concepts.strategies.registry import STRATEGIES

GROWING = """stage = [{}, { knowledge = "mnadd-4.fol", replaces = true },
    { knowledge = "mnadd-2.fol", replaces = true }]"""
WEIGHTED = "input a[1..5] in Image\nlabel n in 0..135\nsum(i: i * digit(a[i])) = n"


def stuck(order):
    """An encoder that cannot learn, and whose output `i` is high for the digit `order[i]`."""

    class Stuck(nn.Module):
        def __init__(self, shape, outputs):
            super().__init__()
            self.unused = nn.Parameter(torch.zeros(()))

        def forward(self, images):
            return 6 * images[:, 0, 0, order]

    return Stuck


@pytest.mark.parametrize(
    ("rules", "order"),
    [("mnadd-4.fol", [5, 6, 7, 8, 9, 0, 1, 2, 3, 4]), (WEIGHTED, [3, 0, 7, 1, 4, 5, 9, 2, 8, 6])],
)
def test_a_wrong_permutation_is_found_from_the_labels_and_stored(task, rules, order):
    recipe = {"encoder": stuck(order), "shift": 0, "steps": 2, "split": "validation"}
    kept = contreason.run_task(task(rules), "naive", permutation_checks=0, **recipe)
    mended = contreason.run_task("task.toml", "naive", out="run", **recipe)
    assert kept.metrics["class_il_concepts"] < 0.4
    assert mended.metrics["class_il_labels"] == mended.metrics["class_il_concepts"] == 1
    assert mended.details["reordered"] == {
        "digit": [[*p] for p in enumerate(order) if p[0] != p[1]]
    }
    encoder = contreason.open_task_run("run", encoder=recipe["encoder"]).encoder
    assert encoder(torch.eye(10)[:, None, None]).argmax(1).tolist() == list(range(10))


def test_an_encoder_that_hedges_between_two_wrong_values_is_mended(task):
    class Hedging(stuck(list(range(10)))):
        def forward(self, images):
            logits = super().forward(images)
            return logits.roll(1, 1) + logits.roll(-1, 1) + 0.2 * torch.randn_like(logits)

    recipe = {"encoder": Hedging, "shift": 0, "steps": 2, "split": "validation"}
    result = contreason.run_task(task("mnadd-4.fol"), "naive", **recipe)
    assert result.details["regrouped"]
    assert result.metrics["class_il_concepts"] == 1


def test_a_permutation_that_the_labels_allow_is_left_alone(task):
    class Doubtful(stuck([2, 0, 1])):
        def forward(self, images):
            return super().forward(images) + 3 * torch.randn(len(images), 3)

    rules = "input a, b in Image\nlabel same\nsame <-> digit(a) = digit(b)"
    file = task(rules, 'draw = "random"', range(3))
    result = contreason.run_task(file, encoder=Doubtful, shift=0, steps=8, permutation_checks=3)
    assert "reordered" not in result.details


class Linear(nn.Sequential):
    def __init__(self, shape, outputs):
        super().__init__(nn.Flatten(), nn.Linear(144, outputs))


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_strategy_goes_through_listed_and_unlisted_stages(task, strategy):
    recipe = {"encoder": Linear, "shift": 0, "steps": 12, "learning_rate": 0.5, "smoothing": 0}
    recipe |= {"supervision": 1, "permutation_checks": 0, "split": "validation"}
    recipe |= {"fisher_examples": 3} if strategy == "ewc" else {}
    metrics = contreason.run_task(task("mnadd.fol", GROWING), strategy, **recipe).metrics
    assert metrics["class_il_labels"] > 0.9
    assert "task_il_labels" not in metrics


def test_own_tables_grow_to_sums_past_64_bits(write, cli):
    draws = random.Random(0)
    for n in (1, 30):
        inputs = [*(f"a[{i}]" for i in range(n)), *(f"b{i}" for i in range(n))]
        names = [f"{name}_{k}" for name in inputs for k in range(5)]
        rows = [",".join([*names, "total"])]
        for _ in range(150 // n + 40):
            digits = draws.choices(range(5), k=2 * n)
            total = sum(d * 5 ** (i % n) for i, d in enumerate(digits))
            cells = (f"{(d == k) + draws.gauss(0, 0.05):.2f}" for d in digits for k in range(5))
            rows.append(",".join([*cells, str(total)]))
        write(f"{n}.csv", "\n".join(rows))
        write(
            f"{n}.fol",
            f"domain I\nconcept d(I) in 0..4\ninput a[0..{n - 1}], b[0..{n - 1}] in I\n"
            f"label total in 0..2 * 5^{n}\nsum(i: 5^i * (d(a[i]) + d(b[i]))) = total",
        )
    stages = (
        '{ examples = "1.csv" }, { examples = "30.csv", knowledge = "30.fol", replaces = true }'
    )
    file = write("task.toml", f'knowledge = "1.fol"\nstage = [{stages}]')
    result = contreason.run_task(file, "er", steps=20, batch=16, learning_rate=0.02, out="run")
    assert result.details["accuracy_matrix"][-1] == [1, 1]
    for out in ("sums.csv", "sums.parquet"):
        assert cli("predict", "run", "30.csv", "--out", out).code == 0
    with open("sums.csv") as written:
        found = [row["total"] for row in csv.DictReader(written)]
    assert found == [row.rpartition(",")[2] for row in rows[1:]]
    write("30.csv", "\n".join([*rows, rows[-1].rpartition(",")[0] + ",1.2E+21"]))
    with pytest.raises(contreason.InputError, match="write all its digits"):
        contreason.run_task(file, "er")
