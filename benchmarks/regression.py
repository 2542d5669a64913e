"""Held-out RMSE of a labelled function, beside scikit-learn on the same splits, all at defaults."""

import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import RidgeCV

import contreason

TABLES = Path(os.environ.get("CONTREASON_DATA", "data"), "tables")
SEEDS, TEST_SHARE = range(5), 0.2


def tables():
    houses = pd.read_csv(TABLES / "real-estate.csv").drop(columns="No")
    yield "real estate", houses.rename(columns={"Y house price of unit area": "y"})
    penguins = pd.read_csv(TABLES / "penguins.csv").rename(columns={"body_mass_g": "y"})
    yield "penguins' mass", penguins.dropna(subset="y")
    made = {"diabetes": load_diabetes(return_X_y=True)}
    made["Friedman 1"] = make_friedman1(600, noise=1, random_state=1)
    for name, (features, labels) in made.items():
        yield name, pd.DataFrame(features).add_prefix("x").assign(y=labels)


def errors(frame, seed):
    """Ours, ridge regression's and gradient boosting's; and our CPU seconds."""
    is_test = np.random.default_rng(seed).permutation(len(frame)) < TEST_SHARE * len(frame)
    rows, start = frame.assign(split=np.where(is_test, "test", "train")), time.process_time()
    text = 'domain Row from "rows" features all\nfunction f(Row) from y'
    run = contreason.train(contreason.parse(text, tables={"rows": rows}), seed=seed)
    found, seconds = [run.metrics["f"].rmse], time.process_time() - start
    inputs = pd.get_dummies(frame.drop(columns="y")).astype(float)
    inputs = ((inputs - inputs[~is_test].mean()) / inputs[~is_test].std()).fillna(0)
    for peer in (RidgeCV(), HistGradientBoostingRegressor()):
        guesses = peer.fit(inputs[~is_test], frame.y[~is_test]).predict(inputs[is_test])
        found.append(np.sqrt(np.square(guesses - frame.y[is_test]).mean()))
    return [*found, seconds]


if __name__ == "__main__":
    print(f"{'':16}{'ours':>10}{'ridge':>10}{'boosting':>10}{'seconds':>10}")
    for name, frame in tables():
        means = np.mean([errors(frame, seed) for seed in SEEDS], 0)
        print(f"{name:16}" + "".join(f"{mean:10.4g}" for mean in means), flush=True)
