"""Induced defaults beside FOLD-R++ and a pruned decision tree, on hidden theories and on a graph.

    python benchmarks/induction.py [tables] [theories] [countries] [--seed N]

All learners run at their defaults. The data is read from $CONTREASON_DATA.
"""

import argparse
import random
import statistics
import time
import warnings

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.tree import DecisionTreeClassifier
from tables import DATA, folds, read

import contreason
from contreason.report.text import mean_and_spread, table

TABLES = "breastw cars credit heart kidney mushroom voting titanic adult"
KINDS = {
    "yes and no": "b" * 14,
    "categories": "c" * 10,
    "round thresholds": "bcr" * 4,
    "any thresholds": "bcn" * 4,
    "numbers alone": "n" * 8,
}


def ours(features, labels, train, test):
    """Each learner gives its accuracy and its number of comparisons."""
    split = np.where(np.isin(np.arange(len(labels)), test), "test", "train")
    frame = features.assign(label=labels, split=split)
    text = 'domain Row from "rows" features all\npredicate y(Row) from label'
    induced = contreason.induce(contreason.parse(text, tables={"rows": frame}))
    assert not induced.unanswered
    return induced.accuracy, induced.conditions


def fold_rpp(features, labels, train, test):
    """Its count leaves out the references to its auxiliary predicates."""
    from foldrpp.foldrpp import Foldrpp, flatten_rules

    features = features.rename(columns=str.lower)
    numbers = list(features.select_dtypes("number"))
    model = Foldrpp([c for c in features if c not in numbers], numbers, "label", "1")
    rows = features.astype(object).where(features.notna(), "?").assign(label=labels)
    model.fit(rows.iloc[train].to_dict("records"))
    right = np.array(model.predict(rows.iloc[test].to_dict("records"))) == labels.iloc[test]
    return right.mean(), sum(len(body) for _, body, _ in flatten_rules(model.rules, "y"))


def pruned_tree(features, labels, train, test):
    """The strength of pruning is cross-validated on the training rows. Each split counts once."""
    encoded = pd.get_dummies(features).to_numpy(np.float32)
    strengths = {"ccp_alpha": [0.0003, 0.001, 0.003, 0.01, 0.03]}
    inner = StratifiedKFold(3, shuffle=True, random_state=0)
    search = GridSearchCV(DecisionTreeClassifier(random_state=0), strengths, cv=inner)
    search.fit(encoded[train], labels.iloc[train])
    return search.score(encoded[test], labels.iloc[test]), search.best_estimator_.get_n_leaves() - 1


LEARNERS = {"contreason": ours, "FOLD-R++": fold_rpp, "tree": pruned_tree}


def tables(options):
    yield ["table", "learner", "accuracy", "conditions", "CPU seconds"]
    means = {name: [] for name in options.learners}
    for name in options.tables:
        features, classes = read(name)
        # FOLD-R++ writes rules for one class. Its authors mostly chose the commoner one.
        labels = classes == classes.mode()[0]
        for learner in options.learners:
            found = []
            for train, test in folds(labels, options.seed):
                start = time.process_time()
                scores = LEARNERS[learner](features, labels, train, test)
                found.append((*scores, time.process_time() - start))
            accuracies, sizes, seconds = zip(*found, strict=True)
            means[learner].append((np.mean(accuracies), np.mean(sizes)))
            figures = f"{np.mean(sizes):.1f}", f"{max(seconds):.1f}"
            yield [name, learner, mean_and_spread(accuracies, 3), *figures]
    for learner, found in means.items():
        accuracies, sizes = zip(*found, strict=True)
        yield ["all", learner, f"{np.mean(accuracies):.4f}", f"{sum(sizes):.1f}", ""]


def random_rows(kinds, count, draw):
    columns = {
        "b": lambda: draw.choice(["yes", "no"], count),
        "c": lambda: draw.choice(list("abcd"), count),
        "r": lambda: draw.uniform(0, 100, count).round(2),
        "n": lambda: draw.uniform(0, 100, count).round(2),
    }
    return pd.DataFrame({f"{kind}{place}": columns[kind]() for place, kind in enumerate(kinds)})


def hidden_rule(rows, draw, depth, used=()):
    """The rows that meet one or two random conditions, less those of one or two exceptions."""
    holds, chosen = (
        np.ones(len(rows), bool),
        draw.sample(sorted({*rows} - {*used}), draw.randint(1, 2)),
    )
    for title in chosen:
        if title[0] in "nr":
            threshold = draw.uniform(25, 75) if title[0] == "n" else draw.randrange(25, 80, 5)
            holds &= (rows[title] > threshold) == (draw.random() < 0.5)
        else:
            holds &= (rows[title] == draw.choice(sorted({*rows[title]}))) == (draw.random() < 0.6)
    for _ in range(draw.randint(1, 2) if depth > 1 else 0):
        holds &= ~hidden_rule(rows, draw, depth - 1, (*used, *chosen))
    return np.asarray(holds)


def theories(options):
    """The fifth of the 2,000 rows that `induce` holds out by default is not learned from."""
    yield ["columns", "seeds at 99%", "median agreement", "least", "conditions", "CPU seconds"]
    for title, kinds in KINDS.items():
        found = []
        for seed in range(10 * options.seed, 10 * options.seed + 10):
            noise, draw = np.random.default_rng(seed), random.Random(seed)
            rows, truth = random_rows(kinds, 12_000, noise), np.zeros(1)
            while not 0.15 < truth.mean() < 0.85:
                truth = hidden_rule(rows, draw, 3) | hidden_rule(rows, draw, 3)
            is_new = np.arange(len(rows)) >= 2000
            labels = pd.Series(truth ^ ((noise.random(len(rows)) < 0.02) & ~is_new))
            kept = np.r_[:1600, 2000 : len(rows)]
            start = time.process_time()
            scores = ours(rows.iloc[kept], labels.iloc[kept], None, np.arange(1600, len(kept)))
            found.append((*scores, time.process_time() - start))
        agreements, sizes, seconds = zip(*found, strict=True)
        figures = (f"{f(agreements):.4f}" for f in (statistics.median, min))
        passed = f"{sum(agreement >= 0.99 for agreement in agreements)} of 10"
        yield [title, passed, *figures, f"{np.mean(sizes):.0f}", f"{np.mean(seconds):.1f}"]


def countries(options):
    """The average precision of the test countries' regions, before and after the lesson."""
    yield ["Countries S3", "average precision"]
    folder = DATA / "graphs" / "countries"
    regions, tested = (
        (folder / f"{n}.txt").read_text("utf-8").split() for n in ("regions", "test")
    )
    triples = pd.read_csv(folder / "countries_S1.tsv", sep="\t", names=["head", "relation", "tail"])
    places = triples.query("relation == 'locatedIn'")
    joined = places.merge(places, left_on="tail", right_on="head")
    answers = set(zip(joined.head_x, joined.tail_y, strict=True))
    asked = pd.DataFrame([(c, "locatedIn", r) for c in tested for r in regions], columns=[*triples])
    truths = [(country, region) in answers for country, _, region in asked.to_numpy()]
    knowledge = contreason.parse(f'graph Place from "{folder / "countries_S3.tsv"}"')
    lesson = contreason.induce(knowledge, "locatedIn").text
    print(lesson)
    runs = [contreason.train(knowledge, seed=3 * options.seed + n) for n in range(3)]
    for title, some in (("trained", runs), ("then taught", [run.teach(lesson) for run in runs])):
        beliefs = ([row.predicates["locatedIn"].truth for row in r.predict(asked)] for r in some)
        yield [title, mean_and_spread([average_precision_score(truths, b) for b in beliefs], 3)]


if __name__ == "__main__":
    import torch

    parts = {part.__name__: part for part in (tables, theories, countries)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), metavar=" | ".join(parts))
    parser.add_argument("--seed", type=int, default=0, help="of the folds and the theories")
    parser.add_argument("--tables", nargs="+", default=TABLES.split())
    parser.add_argument("--learners", nargs="+", choices=LEARNERS, default=list(LEARNERS))
    options = parser.parse_args()
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    for name in options.parts:
        print(table(list(parts[name](options))), end="\n\n", flush=True)
