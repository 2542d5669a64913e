"""Decisions on real tables, beside scikit-learn on the same folds. All run at their defaults."""

import argparse
import os
import subprocess
import sys
import time
import warnings
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import StratifiedKFold, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import contreason
from contreason.report.text import mean_and_spread
from contreason.sklearn import Classifier

DATA = Path(os.environ.get("CONTREASON_DATA", "data"))
TABLES = "breastw cars credit heart kidney mushroom voting wine titanic penguins adult"
TARGETS = {"titanic": "Survived", "penguins": "species", "zoo": "class"}
DEFAULTS = {"titanic": ("Sex", "female", "1", "0"), "credit": ("a9", "t", "+", "-")}
"""A column, a value of it, the label of the rows that have that value, and that of the others."""


def read(name):
    """The columns that contreason takes as features, which the peers get too, and the labels."""
    (file,), target = DATA.glob(f"*/{name}.csv"), TARGETS.get(name, "label")
    kb = contreason.parse(f'domain Row from "{file}" features all\nconcept y(Row) from "{target}"')
    frame = pd.read_csv(file, na_values=["?"], skipinitialspace=True, dtype={target: str})
    features = frame[list(kb.sorts["Row"].features)]
    texts = features.select_dtypes(exclude="number").columns
    return features.astype(dict.fromkeys(texts, "category")), frame[target]


def logistic_regression():
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    encoding = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
    )
    return make_pipeline(encoding, LogisticRegression())


def boosting(seed):
    """It takes at most 255 categories of a column, so rarer ones are missing to it."""

    def commonest(frame):
        wide = [
            title
            for title in frame.select_dtypes("category")
            if len(frame[title].cat.categories) > 255
        ]
        for title in wide:
            kept.setdefault(title, frame[title].value_counts().index[:255].tolist())
        return frame.assign(**{t: frame[t].cat.set_categories(kept[t]) for t in wide})

    kept = {}
    return make_pipeline(
        FunctionTransformer(commonest), HistGradientBoostingClassifier(random_state=seed)
    )


def trained(frame, knowledge, seed):
    text = f'domain Row from "rows" features all\n{knowledge}'
    return contreason.train(contreason.parse(text, tables={"rows": frame}), holdout=0, seed=seed)


def ours(features, labels, train, test, seed, rules=""):
    """The accuracy, and the seconds that reading and training took."""
    frame, start = features.assign(label="is " + labels), time.process_time()
    run = trained(frame.iloc[train], f"concept y(Row) from label\n{rules}", seed)
    seconds = time.process_time() - start
    return run.evaluate(frame.iloc[test]).metrics["y"].accuracy, seconds


def folds(labels, seed):
    return StratifiedKFold(5, shuffle=True, random_state=seed).split(labels, labels)


def accuracy(options):
    print("table       contreason     logistic       boosting       slowest training, s")
    means = []
    for name in options.tables:
        (features, labels), scores, seconds = read(name), [], []
        for seed in options.seeds:
            for train, test in folds(labels, seed):
                own, took = ours(features, labels, train, test, seed)
                peers = logistic_regression(), boosting(seed)
                fitted = (peer.fit(features.iloc[train], labels.iloc[train]) for peer in peers)
                scores.append(
                    [own, *(p.score(features.iloc[test], labels.iloc[test]) for p in fitted)]
                )
                seconds.append(took)
        means.append(np.mean(scores, 0))
        cells = (mean_and_spread(column, 3) for column in zip(*scores, strict=True))
        print(f"{name:10}", *cells, f"{max(seconds):.1f}", sep="  ", flush=True)
    print("mean      ", *(f"{mean:<13.4f}" for mean in np.mean(means, 0)), sep="  ")


def defaults(options):
    for name, (column, value, then, otherwise) in DEFAULTS.items():
        (features, labels), scores = read(name), {}
        good, bad = (
            f'default {column}(X) = "{value}" -> y(X) = "is {one}"\n'
            f'default not {column}(X) = "{value}" -> y(X) = "is {other}"'
            for one, other in ((then, otherwise), (otherwise, then))
        )
        alone = np.where(features[column] == value, then, otherwise) == labels.to_numpy()
        for seed in options.seeds:
            for train, test in folds(labels, seed):
                few, _ = train_test_split(
                    train, train_size=20, stratify=labels.iloc[train], random_state=seed
                )
                scores.setdefault("the default alone", []).append(alone[test].mean())
                some = labels.where(np.isin(np.arange(len(labels)), [*few, *test]))
                for title, known, rules in (
                    ("20 labels", some, ""),
                    ("20 labels and the default", some, good),
                    ("all labels", labels, ""),
                    ("all labels and the default reversed", labels, bad),
                ):
                    score, _ = ours(features, known, train, test, seed, rules)
                    scores.setdefault(title, []).append(score)
        for title, found in scores.items():
            print(f"{name:8} {title:36} {mean_and_spread(found, 3)}", flush=True)


def estimator(options):
    """`contreason.sklearn.Classifier`, with its own network and over boosting."""
    for name, (column, value, then, _) in DEFAULTS.items():
        features, labels = read(name)
        rules = [f'default {column}(X) = "{value}" -> y(X) {op} "is {then}"' for op in ("=", "!=")]
        for learner, text in product(("network", "boosting"), ("", *rules)):
            scores = []
            for seed in options.seeds:
                beneath = boosting(seed) if learner == "boosting" else None
                model = Classifier(text, estimator=beneath, random_state=seed)
                scores += [
                    *cross_val_score(model, features, "is " + labels, cv=folds(labels, seed))
                ]
            print(f"{name:8} {learner:9}", mean_and_spread(scores, 3), text, flush=True)


def hierarchies(options):
    for name in ("eisen", "imclef07a"):
        rows, links = (
            pd.read_csv(DATA / "hierarchy" / name / f) for f in ("rows.csv", "parents.csv")
        )
        classes, links = [c for c in rows if c.startswith("c_")], links.dropna().to_numpy()
        train, test = (rows[rows.split == part].drop(columns="split") for part in ("train", "test"))
        knowledge = [f"predicate is_{c}(Row) from {c}" for c in classes]
        knowledge += [f"rule is_{child}(X) -> is_{parent}(X)" for child, parent in links]
        for seed in options.seeds:
            start = time.process_time()
            run = trained(train, "\n".join(knowledge), seed)
            seconds, found = time.process_time() - start, run.predict(test)
            scores = [[row.predicates[f"is_{c}"].probability for c in classes] for row in found]
            broken = sum(
                row.predicates[f"is_{child}"].decision > row.predicates[f"is_{parent}"].decision
                for row in found
                for child, parent in links
            )
            precision = average_precision_score(test[classes], scores, average="micro")
            print(
                f"{name}, seed {seed}: average precision {precision:.3f}, "
                f"{broken} rules broken, trained in {seconds:.0f} s",
                flush=True,
            )


def million(options):
    """Rows of adult, each with an id, and with noise that makes three columns differ in all."""
    features, labels = read("adult")
    rules = "predicate rich(Row) from label\nrule age(X) < 18 -> not rich(X)\n"
    rules += "default capital_gain(X) > 7000 -> rich(X)"
    # A child's peak memory would count this process's, so a small one in between starts it.
    measure = (
        "import resource, subprocess, sys; "
        "subprocess.run(sys.argv[1:], check=True, capture_output=True); "
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); "
        "print(f'{used.ru_utime + used.ru_stime:.1f} s of CPU, {used.ru_maxrss / 1024:.0f} MB')"
    )
    with TemporaryDirectory() as folder:
        trained(features.assign(label=labels == ">50K"), rules, 0).save(Path(folder, "run"))
        rows, noise = features.sample(10**6, replace=True, random_state=0), np.random.default_rng(0)
        for column in () if options.no_noise else ("age", "fnlwgt", "hours_per_week"):
            rows[column] += noise.random(len(rows)).round(6)
        rows.insert(0, "id", [f"p{number}" for number in range(len(rows))])
        rows.to_csv(Path(folder, "rows.csv"), index=False)
        rows.to_parquet(Path(folder, "rows.parquet"), index=False)
        for kind in ("csv", "parquet"):
            command = [sys.executable, "-c", measure, sys.executable, "-m", "contreason", "predict"]
            command += ["run", f"rows.{kind}", "--out", f"out.{kind}"]
            start = time.perf_counter()
            used = subprocess.check_output(command, cwd=folder, text=True).strip()
            print(f"{kind}: {time.perf_counter() - start:.1f} s, {used}", flush=True)


if __name__ == "__main__":
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (accuracy, defaults, estimator, hierarchies, million)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts, nargs="?", default="accuracy")
    parser.add_argument("--tables", nargs="+", default=TABLES.split())
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--no-noise", action="store_true", help="in the million rows")
    chosen = parser.parse_args()
    parts[chosen.part](chosen)
