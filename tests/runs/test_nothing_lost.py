"""No command loses a user's work, or hands back figures of something else."""

import importlib
import itertools
import json
import shutil
import struct
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

import contreason

SAVED = Path(__file__).parent.parent / "saved" / "v1"
TRAIN = ["train", "k.fol", "--steps", 2, "--out", "out"]
SWEEP = ["run", "k.toml", "--steps", 2, "--out", "out"]


@pytest.fixture(autouse=True)
def _sources(_empty_folder, write):
    write("k.fol", "domain D = {a, b}\npredicate p(D)\nfact p(a)\nquery satisfaction: p(b)\n")
    write("more.fol", "fact not p(b)\n")
    write("k.toml", 'knowledge = "k.fol"\n')


def assert_refused(outcome, saying):
    assert (outcome.code, saying in outcome.err) == (2, True), outcome.err


@pytest.mark.parametrize(
    ("words", "name"),
    [
        (SWEEP, "results.csv"),
        (SWEEP, "results.json"),
        (SWEEP, "completion-seed-0/run.json"),
        (TRAIN, "results.json"),
        (TRAIN, "weights.safetensors"),
        (TRAIN, "checkpoint.safetensors"),
    ],
)
def test_a_users_file_is_not_replaced(cli, write, words, name):
    write(f"out/{name}", "mine")
    assert_refused(cli(*words, "--overwrite"), "did not write it")
    assert Path("out", name).read_text() == "mine"


@pytest.mark.parametrize("words", [TRAIN, SWEEP, ["init", "out"]])
def test_a_second_writer_is_refused(cli, words):
    outcomes = []
    contreason.train("k.fol", steps=1, out="out", on_step=lambda _: outcomes.append(cli(*words)))
    assert_refused(outcomes[0], "another command is writing")
    assert {path.name for path in Path("out").iterdir()} == {"run.json", "weights.safetensors"}


@pytest.mark.parametrize("out", ["new.csv", "task/run.json"])
def test_predictions_replace_no_input(cli, write, out):
    shutil.copytree(SAVED / "task", "task")
    write("new.csv", "a_x,b_x\n0,0\n")
    assert_refused(cli("predict", "task", "new.csv", "--out", out, "--overwrite"), "is an input")


def test_a_second_sweep_keeps_the_cells_of_the_first(cli):
    for curriculum in ("baseline", "completion"):
        assert cli(*SWEEP, "--curriculum", curriculum).code == 0
    runs = json.loads(Path("out/results.json").read_text())["runs"]
    assert [run["curriculum"] for run in runs] == ["baseline", "completion"]
    assert "baseline-seed-0" in Path("out/results.csv").read_text()
    assert_refused(cli(*SWEEP, "--seed", 1, "--steps", 3), "differs in its steps")


@pytest.mark.parametrize("words", [TRAIN, SWEEP, ["teach", "out", "more.fol"]])
def test_resuming_and_overwriting_exclude_each_other(cli, words):
    assert_refused(cli(*words, "--resume", "--overwrite"), "not both")


def test_jobs_download_mnist_once(monkeypatch):
    from contreason.datasets.mnist.pools import mnist_pools

    fetched = []

    def download(dataset):
        if dataset._check_exists():
            return
        fetched.append(folder := Path(dataset.raw_folder))
        folder.mkdir(parents=True, exist_ok=True)
        time.sleep(0.2)
        for name, _ in dataset.resources:
            header = (2051, 1, 28, 28) if "images" in name else (2049, 1)
            content = struct.pack(f">{len(header)}i", *header) + bytes(784 if header[2:] else 1)
            (folder / name.removesuffix(".gz")).write_bytes(content)

    monkeypatch.setattr("torchvision.datasets.MNIST.download", download)
    with ThreadPoolExecutor() as pool:
        list(pool.map(mnist_pools, [str(Path("data").resolve())] * 2))
    assert len(fetched) == 1


@pytest.mark.parametrize("edited", ["own_code", "own_helper"])
@pytest.mark.parametrize("flag", ["--strategy=own_code:Mine", "--encoder=own_code:encoder"])
def test_edited_code_is_not_skipped(cli, write, points, flag, edited):
    write("own_helper.py", "WIDTH = 1\n")
    write(
        "own_code.py",
        "import contreason, torch, own_helper\nclass Mine(contreason.Strategy): pass\n"
        "def encoder(shape, outputs): return torch.nn.Linear(shape[0], outputs)\n",
    )

    def in_a_new_process():
        for name in ("own_code", "own_helper"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        return cli("run", points, flag, "--steps", 1, "--out", "out", "--json")

    assert [in_a_new_process().json["skipped"] for _ in range(2)] == [0, 1]
    write(f"{edited}.py", Path(f"{edited}.py").read_text() + "RATE = 2\n")
    assert_refused(in_a_new_process(), "differs in its code")


def test_a_class_of_a_script_counts_by_its_definition(points):
    def run(penalty):
        script = {"__name__": "__main__", "Strategy": contreason.Strategy}
        exec(f"class Mine(Strategy):\n def penalty(self, step): return {penalty}", script)
        return contreason.run_task(points, script["Mine"], steps=1, out="out", resume=True)

    assert run(0.0) == run(0.0)
    with pytest.raises(contreason.InputError, match="differs in its code"):
        run(1.0)


def test_other_tensors_are_not_resumed():
    kb = contreason.parse("domain D\npredicate p(D)\nexists x: p(x)")
    for _ in range(2):
        contreason.train(kb, domains={"D": torch.ones(3, 2)}, steps=1, out="out", resume=True)
    with pytest.raises(contreason.InputError, match="differs in its tensors"):
        contreason.train(kb, domains={"D": torch.zeros(3, 2)}, steps=1, out="out", resume=True)


def test_a_child_belongs_to_its_parent_and_never_replaces_it(cli):
    for steps in (1, 2):
        contreason.train("k.fol", steps=steps, out=f"parent{steps}")
    words = ["more.fol", "--steps", 1, "--resume", "--out", "child"]
    assert [cli("teach", "parent1", *words).code for _ in range(2)] == [0, 0]
    assert_refused(cli("teach", "parent2", *words), "differs in its parent")
    assert_refused(cli("teach", "child", "k.fol", "--out", "child", "--overwrite"), "being taught")


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("part", ["knowledge", "layers", "settings"])
def test_an_edited_manifest_is_damage(cli, version, part):
    shutil.copytree(SAVED / "knowledge", "out") if version == 1 else cli(*TRAIN)
    stored = json.loads(Path("out/run.json").read_text())
    root, files, *_ = stored["layers"][0]
    if part == "knowledge":
        files[root] += "\nrule added: true\n"
    elif part == "layers":
        stored["layers"] = []
    else:
        stored["settings"]["seed"] += 1
    Path("out/run.json").write_text(json.dumps(stored))
    for command in ("ask", "report"):
        assert_refused(cli(command, "out"), "is damaged")


def test_a_query_named_like_a_metric_keeps_its_figure(cli):
    (run,) = cli(*SWEEP, "--json").json["runs"]
    last = run["details"]["stages"][-1]
    truth = last["queries"]["satisfaction"]["truth"]
    assert run["metrics"] == {"query_satisfaction": truth, "satisfaction": last["satisfaction"]}


def test_a_log_shows_progress_before_the_end(cli, monkeypatch):
    clock = itertools.count(step=60)
    monkeypatch.setattr(time, "monotonic", lambda: next(clock))
    assert "(5%)" in cli(*TRAIN, "--steps", 20).err
