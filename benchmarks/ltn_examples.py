"""LTNtorch's seven examples as tasks, each beside LTNtorch on the same split.

No task may take more steps than LTNtorch does. The tables are read from $CONTREASON_DATA.
"""

import argparse
import os
import time
from collections import defaultdict
from functools import partial
from itertools import islice
from pathlib import Path

import ltn_peers as peers
import numpy as np
import pandas as pd
import torch

import contreason
from contreason.datasets.mnist.task import ImageExperiment
from contreason.experiments.kinds import read_task
from contreason.training.loop import Hooks

OURS, THEIRS, BOOSTED = "contreason", "LTNtorch", "LTNtorch, tuned"
BOOST = 10


def tensor(values):
    return torch.tensor(np.asarray(values, np.float32))


def table(name, tested, seed):
    """A table without a split of its own gets one, drawn from the seed."""
    frame = pd.read_csv(Path(os.environ["CONTREASON_DATA"]) / name)
    if "split" not in frame:
        is_tested = np.random.default_rng(seed).permutation(len(frame)) < tested
        frame["split"] = np.where(is_tested, "test", "train")
    return frame


def trained(name, seed, tables=None):
    task, steps = read_task(f"ltn-{name}"), []
    kb = contreason.load(task.knowledge, tables=tables)
    run = contreason.train(kb, task.curricula[0], seed=seed, on_step=steps.append, **task.settings)
    assert len(steps) <= peers.STEPS[name], f"{name} took {len(steps)} steps"
    return run


def on_a_table(name, file, frame, features, labels, seed, measure="accuracy"):
    """Tuned, LTNtorch also gets standardised features, as the task does."""
    rows, labels, is_test = (
        tensor(frame[features]),
        tensor(labels),
        tensor(frame.split == "test") > 0,
    )
    standard = (rows - rows[~is_test].mean(0)) / rows[~is_test].std(0)

    def ours():
        metrics = trained(name, seed, {file: frame}).metrics.values()
        return np.mean([getattr(found, measure) for found in metrics])

    def theirs(rows, boost):
        return getattr(peers, name)(*((rows[m], labels[m]) for m in (~is_test, is_test)), boost)

    return {OURS: ours, THEIRS: partial(theirs, rows, 1), BOOSTED: partial(theirs, standard, BOOST)}


def binary(seed):
    frame = pd.DataFrame(np.random.default_rng(seed).random((100, 2)), columns=["east", "north"])
    frame["in_disc"] = (((frame - 0.5) ** 2).sum(axis=1) < 0.09).astype(int)
    frame["split"] = ["train"] * 50 + ["test"] * 50

    def ours():
        rows = trained("binary", seed, {"disc.csv": frame}).predict(frame.iloc[50:, :2])
        return np.mean([row.predicates["inside"].decision for row in rows] == frame.in_disc[50:])

    contenders = on_a_table("binary", "disc.csv", frame, ["east", "north"], frame.in_disc, seed)
    return contenders | {OURS: ours}


def iris(seed):
    frame = table(file := "tables/iris.csv", 30, seed)
    return on_a_table("iris", file, frame, frame.columns[:4], frame.species, seed)


def crabs(seed):
    frame = table(file := "tables/crabs.csv", 40, seed)
    labels = np.stack([frame.sp == "B", frame.sp == "O", frame.sex == "M", frame.sex == "F"], 1)
    return on_a_table("crabs", file, frame, frame.columns[3:8], labels, seed)


def regression(seed):
    frame = table(file := "tables/real-estate.csv", 84, seed)
    return on_a_table("regression", file, frame, frame.columns[1:7], frame.iloc[:, 7], seed, "rmse")


def without_labels(name, seed, tables, *given):
    return {
        OURS: lambda: trained(name, seed, tables).stages[-1].satisfaction,
        THEIRS: partial(getattr(peers, name), *given, 1),
        BOOSTED: partial(getattr(peers, name), *given, BOOST),
    }


def clustering(seed):
    generator, signs = np.random.default_rng(seed), [(-1, -1), (1, -1), (-1, 1), (1, 1)]
    centres = signs * generator.uniform(0.2, 0.8, (4, 2))
    points = generator.normal(centres.repeat(50, 0), 0.1)
    tables = {"blobs.csv": pd.DataFrame(points, columns=["east", "north"])}
    return without_labels("clustering", seed, tables, tensor(points))


def smokers(seed):
    kb = contreason.load("smokers.fol")
    pairs = (sorted(kb.symbols[f"known_{name}"].true_for) for name in ("friends", "strangers"))
    groups = (kb.domains[name].members for name in ("Smoker", "Patient", "Examined"))
    masks = (tensor(np.isin(range(len(kb.sorts["Person"])), members)) > 0 for members in groups)
    return without_labels("smokers", seed, None, *map(torch.tensor, pairs), *masks)


def addition(seed):
    """Also LTNtorch's network and rate, in a loop of one's own with `Model`."""
    experiment = ImageExperiment(read_task("ltn-addition"), None, None, None, None, {"seed": seed})
    data, settings = experiment.benchmark(Hooks()), experiment.settings
    parts = data.training[0], data.tests[0].examples
    train, test = ((part.inputs / 255, part.concepts.flatten(1).sum(1)) for part in parts)

    def own_loop():
        network = peers.lenet()
        model = contreason.Model("mnadd.fol", predicates={"digit": network}, semantics="exact")
        optimiser = torch.optim.Adam(model.parameters(), 1e-3)
        for images, sums in islice(peers.batches(settings.batch, *train), settings.steps):
            optimiser.zero_grad()
            model.loss(batch={"a": images[:, 0], "b": images[:, 1], "sum": sums}).backward()
            optimiser.step()
        return peers.share_of_right_sums(network, *test)

    theirs = partial(peers.addition, train, test, settings.steps, settings.batch)
    return {
        OURS: lambda: contreason.run_task("ltn-addition", seed=seed).metrics["class_il_labels"],
        "contreason, own loop": own_loop,
        THEIRS: partial(theirs, 1),
        BOOSTED: partial(theirs, BOOST),
    }


EXAMPLES = {f.__name__: f for f in (binary, iris, crabs, regression, clustering, smokers, addition)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", nargs="*", default=[*EXAMPLES])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", action="append", help="a contender, such as contreason")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.optim.Adam([torch.zeros(1)])  # The first one imports much, which no contender should pay.
    for name in arguments.examples:
        figures, seconds = defaultdict(list), defaultdict(list)
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
            for contender, run in EXAMPLES[name](seed).items():
                if contender in (arguments.only or [contender]):
                    torch.manual_seed(seed)
                    start = time.process_time()
                    figures[contender].append(run())
                    seconds[contender].append(time.process_time() - start)
        for contender, found in figures.items():
            summary = f"{np.mean(found):.4f} ± {np.std(found, ddof=len(found) > 1):.4f}"
            each = " ".join(f"{figure:.4f}" for figure in found)
            print(
                f"{name:11}{contender:22}{summary}  {np.mean(seconds[contender]):5.1f} s  ({each})",
                flush=True,
            )
