"""Fitted chances beside those that made the cases, beside ProbLog's, and on real votes."""

import argparse
import os
import re
import statistics
import sys
from math import log
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import contreason
from contreason.cache import data_folder
from contreason.logic.compilation.compiler import _WORKER

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.definitions.simulated import PROGRAMS

ALARM = """
t(0.5)::burglary. t(0.5)::quake.
t(0.5)::alarm :- burglary.
t(0.5)::alarm :- quake.
person(john). person(mary).
t(0.5)::calls(X) :- alarm, person(X).
"""


def timed(function, *arguments):
    """The result, and its CPU seconds with those of the compiler's process."""
    before = sum(os.times()[:4])
    result = function(*arguments)
    _WORKER.stop()
    return result, sum(os.times()[:4]) - before


def recovery(seeds):
    print("program, a seed's largest error, worst, within .05, within 2 errors, CPU seconds")
    for name, program in PROGRAMS.items():
        largest, close, covered, times = [], [], [], []
        for seed in range(seeds):
            cases = program.cases(2000, seed)
            fit, seconds = timed(contreason.fit, contreason.parse(program.text), cases)
            errors = [abs(c.chance - p) for c, p in zip(fit.chances, program.chances, strict=True)]
            covered += [e < 2 * c.standard_error for e, c in zip(errors, fit.chances, strict=True)]
            close += [error <= 0.05 for error in errors]
            largest.append(max(errors))
            times.append(seconds)
        spread = f"{statistics.fmean(largest):.3f} ± {statistics.pstdev(largest):.3f}"
        share = f"{sum(close)} of {len(close)}, {sum(covered)} of {len(covered)}"
        print(f"{name}, {spread}, {max(largest):.3f}, {share}, {statistics.median(times):.2f}")


def beside_problog(folder):
    from problog.learning.lfi import run_lfi
    from problog.logic import Term
    from problog.program import PrologString

    cases = PROGRAMS["alarm"].cases(2000, 0)
    rows = [{a: v for a, v in row.items() if v is not None} for row in cases.to_dict("records")]
    terms = {atom: Term.from_string(atom) for atom in cases}
    examples = [[(terms[atom], value) for atom, value in row.items()] for row in rows if row]
    (_, weights, *_), their_seconds = timed(run_lfi, PrologString(ALARM), examples)
    (path := folder / "alarm.pl").write_text(ALARM)
    fit, seconds = timed(contreason.fit, path, cases)
    found = iter(weights)
    path.write_text(re.sub(r"t\(0.5\)", lambda _: str(float(next(found))), ALARM))
    reasoner = contreason.Reasoner(path)
    asked = pd.Series(" and ".join("not " * (not v) + a for a, v in r.items()) for r in rows if r)
    theirs = sum(n * log(reasoner.ask(q).probability) for q, n in asked.value_counts().items())
    print("\nalarm, log-likelihood, CPU seconds")
    print(f"contreason, {fit.log_likelihood:.3f}, {seconds:.2f}")
    print(f"ProbLog, {theirs:.3f}, {their_seconds:.1f}")


def votes(path):
    """A hidden bloc explains sixteen votes. The party is read only to score it."""
    table = pd.read_csv(path, na_values="?")
    cases = table.drop(columns=["id", "label"])
    rules = (f"define ?::{vote} if {sign}bloc\n" for vote in cases for sign in ("", "not "))
    fit, seconds = timed(
        contreason.fit, contreason.parse("define ?::bloc\n" + "".join(rules)), cases
    )
    prior, *others = (one.chance for one in fit.chances)
    chances = np.reshape(others, (-1, 2))
    yes, no = ((cases == word).to_numpy(float) for word in "yn")
    scores = yes @ np.log(chances) + no @ np.log1p(-chances) + np.log([prior, 1 - prior])
    agree = (scores.argmax(1) == (table["label"] == "republican")).mean()
    print(f"\nvotes: the bloc is the party of {max(agree, 1 - agree):.1%}, in {seconds:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    with TemporaryDirectory() as temporary:
        os.environ["CONTREASON_CACHE"], data = temporary, data_folder()
        recovery(parser.parse_args().seeds)
        beside_problog(Path(temporary))
        if (voting := data / "tables" / "voting.csv").exists():
            votes(voting)
