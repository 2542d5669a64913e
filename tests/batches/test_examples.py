"""LTNtorch's examples as bundled tasks. benchmarks/ltn_examples.py has them beside LTNtorch."""

import pytest

import contreason
from contreason.experiments.kinds import read_task


def test_the_binary_example_finds_the_disc():
    task = read_task("ltn-binary")
    run = contreason.train(task.knowledge, "baseline", **task.settings)
    assert run.queries["right"].held_out > 0.6


@pytest.mark.parametrize(("name", "symbol"), [("iris", "species"), ("crabs", "blue")])
def test_the_examples_on_tables_classify_their_held_out_rows(name, symbol, data):
    if not (data / "tables" / f"{name}.csv").is_file():
        pytest.skip(f"needs tables/{name}.csv")
    assert contreason.run_task(f"ltn-{name}").metrics[f"{symbol}_accuracy_held_out"] >= 0.9
