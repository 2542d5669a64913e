"""A stream of tables and rules under the continual strategies."""

import random
from pathlib import Path

import pytest
import torch

import contreason
from contreason.concepts.strategies.registry import STRATEGIES
from contreason.models.scaling import RunningScaling, Scaling

FIRST = 'domain Bird from "auk.csv" features all\nconcept kind(Bird) from sort\n'
CENTRES = {"auk": (0, 0), "coot": (6, 0), "dove": (6, 6)}


def rows(kind, count=40, scale=1):
    draws, (x, y) = random.Random(kind), CENTRES[kind]
    cells = ((draws.gauss(x, 1) * scale, draws.gauss(y, 1), n % 4 == 0) for n in range(count))
    return [f"{kind}{n},{x:.2f},{y:.2f},{ringed},{kind}" for n, (x, y, ringed) in enumerate(cells)]


def table(*lines):
    return "\n".join(["id,x,y,ringed,sort", *lines, ""])


@pytest.fixture
def stream(write):
    for kind in CENTRES:
        write(f"{kind}.csv", table(*rows(kind)))

    def task(*stages, first=FIRST, top=""):
        write("first.fol", first)
        text = "".join(f"[[stage]]\n{stage}\n" for stage in stages)
        return write(
            "s.toml", f'knowledge = "first.fol"\n{top}\n{text}[settings]\nsteps = 40\nbuffer = 12\n'
        )

    return task


THREE = ('table = "coot.csv"', 'table = "dove.csv"')


def test_replay_keeps_the_classes_that_naive_training_forgets_and_the_run_is_a_plain_one(
    stream, cli, write
):
    found = cli("run", stream(*THREE), "--strategy", "cool,naive", "--out", "out", "--json").json
    cool, naive = (run["metrics"] for run in found["runs"])
    assert cool["overall_labels"] > 0.9 > 0.7 > naive["overall_labels"]
    assert found["runs"][0]["details"]["rows"][2] == {
        "train": 32,
        "validation": 0,
        "test": 8,
        "ood": 0,
    }
    for name, metrics in (("cool", cool), ("naive", naive)):
        run = contreason.open_run(f"out/{name}-seed-0")
        assert run.metrics["kind"].accuracy == pytest.approx(metrics["overall_labels"])
    lines = cli("predict", "out/cool-seed-0", write("new.csv", "x,y,ringed\n0,0,no\n6,6,no")).out
    assert [line.split(",")[-2] for line in lines.splitlines()[1:]] == ["auk", "dove"]
    taught = cli("teach", "out/cool-seed-0", write("l.fol", "fact kind(auk1) = coot"), "--steps", 2)
    assert taught.code == 0, taught.err
    assert cli("report", "out/cool-seed-0").code == 0


class Spy(contreason.Strategy):
    replays = True
    seen, weights = [], []

    def begin(self, learner, stage):
        self.seen.append((set(), set()))

    def penalty(self, step):
        now, replayed = self.seen[-1]
        now.update(step.examples.inputs[:, 0, -1].tolist())
        replayed.update(step.replay.examples.inputs[:, 0, -1].tolist() if step.replay else ())
        return 0.0

    def end(self, learner, examples):
        self.weights.append(
            torch.cat([t.flatten().double() for t in learner.state_dict().values()])
        )


def test_a_learner_sees_its_stage_and_its_buffer_and_nothing_else(stream, write, monkeypatch):
    def spied(out):
        monkeypatch.setattr(Spy, "seen", [])
        monkeypatch.setattr(Spy, "weights", [])
        contreason.run_task(stream(*THREE), Spy, steps=5, out=out)
        return Spy.weights, contreason.open_run(out)._interpretation.held_out["Bird"]

    weights, held_out = spied("a")
    for stage, (now, replayed) in enumerate(Spy.seen):
        assert now == set(range(40 * stage, 40 * stage + 40)) - held_out
        assert len(replayed) == 12 * bool(stage)
        assert replayed <= set(range(40 * stage)) - held_out
    pairs = enumerate(zip(rows("auk"), rows("auk", scale=50), strict=True))
    write("auk.csv", table(*(pair[row in held_out] for row, pair in pairs)))
    write("dove.csv", table(*rows("dove", scale=50)))
    assert [*map(torch.equal, weights, spied("b")[0])] == [True, True, False]


def test_a_strict_rule_holds_from_its_stage_until_it_is_replaced(stream, write):
    write("all.fol", "rule only: kind(X) = coot")
    write("some.fol", "rule only: x(X) > 100 -> kind(X) = coot")
    write(
        "clash.fol",
        "rule none: x(X) < 3 -> kind(X) = dove\nrule other: x(X) < 3 -> kind(X) != dove",
    )
    lessons = ('knowledge = "all.fol"', 'knowledge = "some.fol"')
    task = stream(THREE[0], *lessons, f'{THREE[1]}\nknowledge = "clash.fol"')
    matrix = contreason.run_task(task, "er").details["accuracy_matrix"]
    assert [row[0] for row in matrix] == [1, 1, 0, 1, 0]
    assert [row[2] for row in matrix[1:4]] == [1, 0.5, 1]
    assert contreason.run_task(task, "offline").details["accuracy_matrix"][0][0] == 0


def test_a_default_starts_at_its_stage_and_labels_weigh_it(stream, write):
    write("d.fol", "default wrong: x(X) > 3 -> kind(X) = auk")
    result = contreason.run_task(stream(f'{THREE[0]}\nknowledge = "d.fol"'), out="out")
    run = contreason.open_run("out")
    assert run.metrics["kind"].accuracy == result.metrics["overall_labels"] > 0.9
    [support] = run.defaults["wrong"]
    assert (support.verdict, support.weight < 1.9) == ("overruled", True)


def test_a_later_table_brings_a_column_a_symbol_and_corrections(stream, write):
    more = [f"{line},{n % 2 * 1000},{n % 2}" for n, line in enumerate(rows("coot"))]
    write("more.csv", table(*more, "coot40,6,0,no,coot,0,").replace("sort", "sort,mass,big"))
    write("big.fol", "predicate heavy(Bird) from big")
    write("fix.csv", "id,sort\n" + "".join(f"auk{n},gull\n" for n in range(40)))
    task = stream('table = "more.csv"\nknowledge = "big.fol"', 'table = "fix.csv"', THREE[1])
    result = contreason.run_task(task, "er", out="out")
    assert result.metrics["overall_labels"] > 0.9
    run = contreason.open_run("out")
    assert run.knowledge.sorts["Bird"].features == ("x", "y", "ringed", "mass")
    assert (run.metrics["heavy"].accuracy, run.metrics["kind"].confusion[2][2]) == (1, 8)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_strategy_resumes_exactly(stream, write, strategy):
    write("r.fol", "default d: ringed(X) -> kind(X) = auk\nrule r: y(X) > 4 -> kind(X) != auk")
    task = stream(THREE[0], 'knowledge = "r.fol"', THREE[1])
    task = write(task, Path(task).read_text() + "fisher_examples = 4\n")
    options = {"steps": 3, "checkpoint_seconds": 0}

    def stop(progress):
        if progress.step == 8:
            raise KeyboardInterrupt

    whole = contreason.run_task(task, strategy, out="whole", **options)
    with pytest.raises(KeyboardInterrupt):
        contreason.run_task(task, strategy, out="cut", on_step=stop, **options)
    resumed = contreason.run_task(task, strategy, out="cut", resume=True, **options)
    assert resumed.details == whole.details
    assert (
        Path("cut/weights.safetensors").read_bytes()
        == Path("whole/weights.safetensors").read_bytes()
    )


def test_a_column_splits_one_table_and_validation_rows_choose(stream, write, cli):
    lines = [
        f"{line},{day}"
        for kind, day in (("auk", 10), ("coot", 9), ("dove", 11))
        for line in rows(kind, 10 * day - 70)
    ]
    write("auk.csv", table(*lines).replace("sort", "sort,day"))
    task = stream(top='stage_column = "day"')
    found = cli("run", task, "--steps", 2, "--choose", "beta=1,2", "--out", "out", "--json").json
    counts = [[*stage.values()][:3] for stage in found["validation"][0]["details"]["rows"]]
    assert counts == [[13, 3, 4], [20, 4, 6], [26, 6, 8]]
    assert (
        "day"
        not in contreason.open_run(f"out/{found['runs'][0]['run']}")
        .knowledge.sorts["Bird"]
        .features
    )
    warned = cli("run", stream("value = 11", top='stage_column = "day"'), "--steps", 1).err
    assert "no stage has the 50 rows whose 'day' is 9, 10" in warned


@pytest.mark.parametrize(
    ("stage", "more", "message"),
    [
        ('table = "none.csv"', "", "there is no file 'none.csv'"),
        ("", "", "stage 2 brings nothing"),
        ("value = 1", "", "needs the task's 'stage_column'"),
        (THREE[0], "predicate p(Bird)", "'p' has none"),
        ('knowledge = "late.fol"', "", "no stage brings labels for 'p'"),
        (THREE[0], "rule kind(X) = kind(Y)", "a stream leaves out 'rule_3', since it links rows"),
    ],
)
def test_what_a_stream_cannot_take_is_named(stream, write, cli, stage, more, message):
    write("late.fol", "predicate p(Bird) from ringed")
    task = stream(stage, first=FIRST + more, top='kind = "stream"')
    assert message in cli("run", task, "--steps", 1).err


def test_running_scaling_is_that_of_all_rows_so_far():
    inputs = torch.randn(30, 4, dtype=torch.double, generator=torch.Generator().manual_seed(0))
    inputs[:12, 1], inputs[:, 2] = torch.nan, 7
    running, whole = RunningScaling(4, 3), Scaling((4,))
    running.update(inputs[:10])
    assert not running(inputs)[:, 1].any()
    running.update(inputs[10:])
    whole.fit(inputs, 3)
    assert torch.allclose(running(inputs), whole(inputs))
