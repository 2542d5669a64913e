"""The probability of a count over many independent facts, beside a direct convolution."""

import argparse
import json
import os
import random
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np


def distribution(chances):
    masses = np.ones(1)
    for chance in chances:
        masses = np.convolve(masses, [1 - chance, chance])
    return masses


def cases(chances):
    """For each: what the file adds to the facts, and the right answer."""
    half, masses = len(chances) // 2, distribution(chances)
    count, few = "count(x in Item: faulty(x))", masses[: half + 1].sum()
    checked = distribution([(1 + chance) / 2 for chance in chances])[: 3 * half // 2 + 1].sum()
    return {
        "a query": (f"query {count} <= {half}", few),
        "between two bounds": (
            f"query {count} in {half - 9}..{half}",
            masses[half - 9 : half + 1].sum(),
        ),
        "through a rule": (f"rule alarm <-> {count} > {half}\nquery alarm", 1 - few),
        "one fact, given the count": (
            f"rule {count} <= {half}\nquery faulty(1)",
            chances[0] * distribution(chances[1:])[:half].sum() / few,
        ),
        "of what the facts imply": (
            f"rule faulty(X) -> checked(X)\nquery count(x: checked(x)) <= {3 * half // 2}",
            checked,
        ),
    }


def asked(text):
    """The answer of `contreason ask` with an empty cache, and its CPU seconds from the start."""
    with TemporaryDirectory() as folder:
        Path(folder, "count.fol").write_text(text)
        command = [sys.executable, "-m", "contreason", "ask", f"{folder}/count.fol", "--json"]
        environment, before = {**os.environ, "CONTREASON_CACHE": folder}, os.times()
        printed = subprocess.run(command, env=environment, capture_output=True, check=True).stdout
        seconds = sum(os.times()[2:4]) - sum(before[2:4])
    (answer,) = json.loads(printed)["answers"].values()
    return answer["probability"], seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--facts", type=int, default=1000)
    size, generator = parser.parse_args().facts, random.Random(0)
    chances = [generator.randint(1, 99) / 100 for _ in range(size)]
    head = f"domain Item = 1..{size}\npredicate faulty(Item), checked(Item), alarm\n"
    head += "".join(f"fact {p}::faulty({item})\n" for item, p in enumerate(chances, 1))
    print(f"{size:,} facts{'':20}probability     error  CPU seconds")
    for name, (rules, wanted) in cases(chances).items():
        found, seconds = asked(head + rules)
        print(f"{name:30}{found:12.6f}{abs(found - wanted):10.0e}{seconds:13.1f}")
