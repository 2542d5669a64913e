"""CPU seconds and peak memory of whole commands, as one dimension of the job grows tenfold."""

import argparse
import os
import random
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

TRAIN = ["train", "--steps", "400", "--out", "run", "--overwrite"]


def animals(count):
    draws = random.Random(0)
    rows = (
        f"a{i},k{i % 4}," + ",".join(f"{draws.gauss(3 * (i % 4 == j), 1):.3f}" for j in range(4))
        for i in range(count)
    )
    Path("rows.csv").write_text("\n".join(["name,kind,f0,f1,f2,f3", *rows]))
    return [
        'domain Thing from "rows.csv"',
        'domain Bird = Thing where kind in {"k0", "k1"}',
        'domain Penguin = Thing where kind = "k1"',
        "predicate flies(Thing)",
        "default forall x: not flies(x)",
        "default forall x in Bird: flies(x)",
        "default forall x in Penguin: not flies(x)",
    ]


def rules(count):
    """A tree of implications under the defaults."""
    lines = [*animals(200), "predicate p0(Thing)", "rule flies(X) <-> p0(X)"]
    for i in range(1, count):
        lines += [f"predicate p{i}(Thing)", f"rule p{(i - 1) // 2}(X) -> p{i}(X)"]
    return lines


def facts(count, rule="forall x: not knows(x, x)"):
    people, draws = count // 5, random.Random(0)
    pairs = (f"knows(n{i % people}, n{draws.randrange(people)})" for i in range(count))
    names = ", ".join(f"n{i}" for i in range(people))
    declared = [f"domain P = {{{names}}}", "predicate knows(P, P)"]
    return [*declared, f"rule {rule}", *pairs]


def linked_facts(count):
    """Under a rule on all pairs, whose groundings grow with the square of the facts."""
    return facts(count, "forall x, y: knows(x, y) -> knows(y, x)")


def stages(count):
    """The same steps, in more stages."""
    stage_list = "".join(f'[[stage]]\nrules = ["r{i}"]\n' for i in range(count))
    Path("stages.toml").write_text(stage_list)
    lines = [f"r{i}: {'not ' * (i % 2)}p(n{i})" for i in range(count)]
    return [*lines, "query p(n0)"]


def depth(count):
    lines = ["domain Thing = {a, b}", f"is{count}(a)", "not is0(b)", "query flies(a)"]
    for i in range(count + 1):
        lines.append(f"default is{i}(X) -> {'not ' * (i % 2)}flies(X)")
        lines += [f"rule is{i}(X) -> is{i - 1}(X)"] if i else []
    return lines


DIMENSIONS = {
    "rules": (rules, [10, 100, 1000]),
    "rows": (animals, [1000, 10_000, 100_000]),
    "facts": (facts, [1000, 10_000, 100_000]),
    "linked": (linked_facts, [1000, 10_000, 100_000]),
    "stages": (stages, [3, 30, 300]),
    "depth": (depth, [2, 20, 200]),
    "curriculum": (depth, [2, 20, 200]),
}
# The default curriculum adds stages with each level, so "curriculum" grows two dimensions at once.
CURRICULA = {"stages": "stages.toml", "depth": "baseline"}


def measure(command, *flags):
    words = [sys.executable, "-m", "contreason", command, "job.fol", *flags]
    process = subprocess.Popen(
        words,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env=os.environ | {"OMP_NUM_THREADS": "1", "CONTREASON_CACHE": "cache"},
        text=True,
    )
    complaint = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    figures = f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1024:,.0f} MB"
    return f"{figures}, failed: {complaint[-300:]}" if status else figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=DIMENSIONS, default=DIMENSIONS)
    parser.add_argument("--sizes", nargs="+", type=int, help="in place of each dimension's own")
    options = parser.parse_args()
    print("| Size | `check` or `plan` | `train` |")
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in options.only:
            write, sizes = DIMENSIONS[name]
            for size in options.sizes or sizes:
                Path("job.fol").write_text("\n".join(write(size)))
                plan = ["--curriculum", CURRICULA[name]] if name in CURRICULA else []
                first = "plan" if name == "curriculum" else "check"
                cells = measure(first), measure(*TRAIN, *plan)
                print(f"| {name}: {size:,} | {' | '.join(cells)} |", flush=True)
