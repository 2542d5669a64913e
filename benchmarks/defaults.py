"""How well networks learn defaults: chains of exceptions, a rare one, and random theories."""

import argparse
import random
import sys
from pathlib import Path
from statistics import fmean, stdev
from tempfile import TemporaryDirectory

import torch

import contreason

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests import theories

SEEDS = range(10)


def shuffled_curriculum(file, seed):
    stages = contreason.plan(file, "completion")
    random.Random(seed).shuffle(stages)
    path = file.with_suffix(".toml")
    path.write_text("".join(f"[[stage]]\nrules = {list(stage.rules)}\n" for stage in stages))
    return path


def chains(folder, options):
    print("seeds in which every class is 95% right on every predicate (worst accuracy)")
    print("depth ", *(f"{name:12}" for name in (*options.ways, "nearest true centre")))
    for depth in options.depths:
        worst, best = {name: [] for name in options.ways}, []
        for seed in SEEDS:
            file, *truth = theories.write_chain(folder, depth, seed, [options.rows] * (depth + 1))
            for name, accuracies in worst.items():
                if name == "shuffled" and seed not in SEEDS[:3]:
                    continue
                run = contreason.train(
                    file,
                    shuffled_curriculum(file, seed) if name == "shuffled" else "completion",
                    defaults="plain" if name == "plain" else "defeasible",
                    seed=seed,
                    steps=900,
                )
                accuracies.append(theories.worst_class_accuracy(run, file, *truth))
            centres = theories.chain_centres(depth, seed)
            best.append(theories.worst_class_by_nearest_centre(run, file, truth[0], centres))
        worst["nearest"] = best
        cells = (f"{sum(a >= 0.95 for a in s):2}/{len(s)} ({min(s):.2f})" for s in worst.values())
        print(f"{depth:5} ", *cells, flush=True)


def rare(folder, _options):
    for defaults in ("defeasible", "plain"):
        truths = []
        for seed in SEEDS:
            file, *_ = theories.write_chain(folder, 2, seed, [490, 490, 20])
            run = contreason.train(file, defaults=defaults, seed=seed)
            belief = run.ask("forall x in Class2: not flies(x)")
            truths.append((belief.truth, belief.held_out))
        figures = (f"{fmean(own):.3f} ± {stdev(own):.3f}" for own in zip(*truths, strict=True))
        print(f"an exception of 2%, {defaults}: training, held out:", *figures, flush=True)


def random_theories(folder, _options):
    for semantics, defaults in (
        ("fuzzy", "defeasible"),
        ("exact", "defeasible"),
        ("fuzzy", "plain"),
    ):
        counts = []
        for seed in range(20):
            file = theories.write_random_theory(folder, seed)
            run = contreason.train(
                file, semantics=semantics, defaults=defaults, seed=seed, steps=600
            )
            counts.append(theories.agreement(run, file, theories.held_out_rows(run)))
        decided, agreed = map(sum, zip(*counts, strict=True))
        least = min(own / every for every, own in counts if every)
        print(
            f"20 random theories, {semantics}, {defaults}: {agreed} of {decided} held-out "
            f"conclusions, {agreed / decided:.3f}; worst theory {least:.3f}",
            flush=True,
        )


if __name__ == "__main__":
    torch.set_num_threads(1)
    parts = {"chains": chains, "rare": rare, "random": random_theories}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--rows", type=int, default=100, help="of each class in a chain")
    parser.add_argument("--depths", type=int, nargs="+", default=range(2, 9))
    ways = "defeasible", "shuffled", "plain"
    parser.add_argument("--ways", nargs="+", choices=ways, default=ways, help="of training a chain")
    chosen = parser.parse_args()
    with TemporaryDirectory() as scratch:
        parts[chosen.part](scratch, chosen)
