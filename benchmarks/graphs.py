"""Link prediction on Kinship, UMLS and Countries, at default settings.

    python benchmarks/graphs.py [ranks] [scarce] [countries] [--seeds N] [--validation]

`ranks` trains from one `graph` line. `scarce` keeps a fifth of UMLS, with and without rules.
`countries` gives the average precision of each test country's region, likewise. The data is read
from $CONTREASON_DATA/graphs.
"""

import argparse
import os
import random
import time
from pathlib import Path

import pandas as pd
import torch
from sklearn.metrics import average_precision_score

import contreason
from contreason.report.text import mean_and_spread, table
from contreason.settings.validation import parse_assignments

COLUMNS = ["head", "relation", "tail"]
COUNTRY_RULES = """
rule within: locatedIn(X, Y) and locatedIn(Y, Z) -> locatedIn(X, Z)
default beside: neighborOf(X, Y) and locatedIn(Y, Z) -> locatedIn(X, Z)
"""
THIRD_RULE = (
    "default far: neighborOf(X, Y) and neighborOf(Y, Z) and locatedIn(Z, W) -> locatedIn(X, W)"
)
UMLS_RULES = """
rule transitive: isa(X, Y) and isa(Y, Z) -> isa(X, Z)
rule interaction: interacts_with(X, Y) and interacts_with(Y, Z) -> interacts_with(X, Z)
rule process: process_of(X, Y) -> affects(X, Y)
"""
INHERITED = "affects result_of process_of causes location_of complicates produces"
UMLS_RULES += "".join(
    f"default {r}_from: isa(X, Y) and {r}(Y, Z) -> {r}(X, Z)\n"
    f"default {r}_to: isa(X, Y) and {r}(Z, Y) -> {r}(Z, X)\n"
    for r in INHERITED.split()
)
COUNTRY_RULE_SETS = {"none": "", "two": COUNTRY_RULES, "three": COUNTRY_RULES + THIRD_RULE}
SCARCE = 0.2


def read(path):
    return pd.read_csv(path, sep="\t", names=COLUMNS, keep_default_na=False)


def trained(triples, rules, seed, options):
    """With the CPU seconds that reading and training took."""
    start = time.process_time()
    knowledge = contreason.parse(f'graph Entity from "train"\n{rules}', tables={"train": triples})
    run = contreason.train(knowledge, seed=seed, **parse_assignments(options.set))
    return run, time.process_time() - start


def ranked(folder, triples, rules, seed, options):
    splits = {name: folder / f"{name}.tsv" for name in ("train", "dev", "test")}
    run, seconds = trained(triples, rules, seed, options)
    scored = splits.pop("dev" if options.validation else "test")
    found = run.evaluate(scored, known=list(splits.values())).metrics["Entity"]
    return found.mrr, found.hits_at_1, found.hits_at_10, seconds


def summary(found):
    *figures, seconds = zip(*found, strict=True)
    return [*(mean_and_spread(some, 3) for some in figures), mean_and_spread(seconds, 1)]


def ranks(data, options):
    yield ["graph", "MRR", "hits@1", "hits@10", "CPU seconds"]
    for name in ("kinship", "umls"):
        triples = read(data / name / "train.tsv")
        yield [name, *summary(ranked(data / name, triples, "", s, options) for s in options.seeds)]


def some_of(triples, seed):
    """A share of them at random, and then one for each name that would otherwise be lost."""
    order = random.Random(seed).sample(range(len(triples)), len(triples))
    kept, seen = [], set()
    for place, row in enumerate(order):
        if place < SCARCE * len(order) or not seen.issuperset(triples.iloc[row]):
            kept.append(row)
            seen.update(triples.iloc[row])
    return triples.iloc[sorted(kept)]


def scarce(data, options):
    yield [f"{SCARCE:.0%} of UMLS", "MRR", "hits@1", "hits@10", "CPU seconds"]
    triples = read(data / "umls" / "train.tsv")
    for title, rules in (("without rules", ""), ("with rules", UMLS_RULES)):
        found = (
            ranked(data / "umls", some_of(triples, s), rules, s, options) for s in options.seeds
        )
        yield [title, *summary(found)]


def hidden(triples, countries, regions, level):
    """Without what S1, S2 or S3 hides of its test countries, for some further ones."""
    neighbours = triples[triples["head"].isin(countries) & (triples.relation == "neighborOf")]
    places, is_region = triples.relation == "locatedIn", triples["tail"].isin(regions)
    gone = triples["head"].isin(countries) & (is_region | (level > 1))
    gone |= triples["head"].isin(neighbours["tail"]) & is_region & (level > 2)
    return triples[~(places & gone)]


def countries(data, options):
    yield ["Countries", "rules", "average precision", "CPU seconds"]
    folder = data / "countries"
    regions, tested, others = (
        (folder / f"{name}.txt").read_text("utf-8").split() for name in ("regions", "test", "dev")
    )
    # Half of the validation countries are test countries too. The rest are hidden here.
    asked = [name for name in others if name not in tested] if options.validation else tested
    places = read(folder / "countries_S1.tsv").query("relation == 'locatedIn'")
    joined = places.merge(places, left_on="tail", right_on="head")
    answers = set(zip(joined.head_x, joined.tail_y, strict=True))
    pairs = [(country, region) for country in asked for region in regions]
    questions = pd.DataFrame([(c, "locatedIn", r) for c, r in pairs], columns=COLUMNS)
    for level in (1, 2, 3):
        triples = read(folder / f"countries_S{level}.tsv")
        triples = hidden(triples, asked, regions, level) if options.validation else triples
        for title, rules in COUNTRY_RULE_SETS.items():
            found = []
            for seed in options.seeds:
                run, seconds = trained(triples, rules, seed, options)
                truths = [row.predicates["locatedIn"].truth for row in run.predict(questions)]
                found.append(
                    (average_precision_score([p in answers for p in pairs], truths), seconds)
                )
            yield [f"S{level}", title, *summary(found)]


if __name__ == "__main__":
    parts = {part.__name__: part for part in (ranks, scarce, countries)}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(parts), metavar=" | ".join(parts))
    parser.add_argument("--seeds", type=lambda text: range(int(text)), default=range(3))
    parser.add_argument("--validation", action="store_true", help="score it, and not the test set")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    torch.set_num_threads(1)
    for name in options.parts:
        rows = list(parts[name](Path(os.environ["CONTREASON_DATA"], "graphs"), options))
        print(table(rows), end="\n\n", flush=True)
