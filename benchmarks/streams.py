"""Classes that arrive one at a time, with a buffer of 30 rows, beside training on all at once."""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import torch
from sklearn.model_selection import train_test_split

import contreason
from contreason.report.text import mean_and_spread, table

DATA = Path(os.environ.get("CONTREASON_DATA", "data"))
TARGETS = {"penguins": "species", "wine": "label", "iris": "species"}
STRATEGIES = ("offline", "cool", "er", "naive")


def accuracies(name, seed, folder):
    """Of each way to train, on the same stratified fifth of the rows. Each class has its file."""
    frame, target = pd.read_csv(DATA / "tables" / f"{name}.csv"), TARGETS[name]
    _, test = train_test_split(
        frame.index, test_size=0.2, stratify=frame[target], random_state=seed
    )
    frame["split"] = frame.index.isin(test).choose(["train", "test"])
    classes = [rows for _, rows in frame.groupby(target, sort=False)]
    for file, rows in [("all", frame), *enumerate(classes)]:
        rows.to_csv(folder / f"{file}.csv", index=False)
        text = f'domain Row from "{file}.csv" features all\nconcept y(Row) from {target}\n'
        (folder / f"{file}.fol").write_text(text)
    stages = "".join(f'[[stage]]\ntable = "{number}.csv"\n' for number in range(1, len(classes)))
    (task := folder / "stream.toml").write_text(
        f'knowledge = "0.fol"\n{stages}[settings]\nbuffer = 30\n'
    )
    found = {"train": contreason.train(folder / "all.fol", seed=seed).metrics["y"].accuracy}
    for strategy in STRATEGIES:
        found[strategy] = contreason.run_task(task, strategy, seed=seed).metrics["overall_labels"]
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TARGETS))
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    torch.set_num_threads(1)
    rows = []
    for name in options.tables:
        with TemporaryDirectory() as folder:
            seeds = [accuracies(name, seed, Path(folder)) for seed in range(options.seeds)]
        found = 100 * pd.DataFrame(seeds)
        for bound in ("train", "offline"):
            found[f"cool − {bound}"] = found["cool"] - found[bound]
        rows.append([name, *(mean_and_spread(found[column].tolist(), 1) for column in found)])
    print(table([["% right", *found], *rows]))


if __name__ == "__main__":
    main()
