"""Exact inference in probabilistic programs, against ProbLog on the same `.pl` text.

    python benchmarks/programs.py [smokers] [grids] [undirected] [edges]

Each side answers in a process of its own, with an empty cache, and is timed by the CPU time of
that process and its children, imports included.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

PROBLOG = """
import json, sys
from problog import get_evaluatable
from problog.program import PrologFile
found = get_evaluatable(sys.argv[2]).create_from(PrologFile(sys.argv[1])).evaluate()
print(json.dumps({"answers": {str(q): {"probability": p} for q, p in found.items()}}))
"""
PATHS = "path(X,Y) :- edge(X,Y).\npath(X,Z) :- edge(X,Y), path(Y,Z).\n"


def smokers(people: int, seed: int) -> str:
    """Each newcomer befriends two people, the popular ones more often. Half are observed."""
    generator, ends, lines = random.Random(seed), [0, 1], ["friend(p0,p1).", "friend(p1,p0)."]
    for new in range(2, people):
        friends = set()
        while len(friends) < 2:
            friends.add(generator.choice(ends))
        lines += [f"friend(p{a},p{b})." for f in sorted(friends) for a, b in ((new, f), (f, new))]
        ends += [new, new, *sorted(friends)]
    lines += [f"person(p{n})." for n in range(people)]
    lines += [
        "0.3::stress(X) :- person(X).",
        "0.2::influences(X,Y) :- person(X), person(Y).",
        "smokes(X) :- stress(X).",
        "smokes(X) :- friend(X,Y), influences(Y,X), smokes(Y).",
        "0.4::asthma(X) :- smokes(X).",
    ]
    for n in range(people):
        truth = generator.choice(["true", "false"])
        lines.append(f"evidence(asthma(p{n}),{truth})." if n % 2 else f"query(smokes(p{n})).")
    return "\n".join(lines) + "\n"


def grid(side: int, seed: int, *, is_directed: bool = True) -> str:
    """From one corner to the opposite one, by edges that go right and down, or both ways."""
    generator, name = random.Random(seed), "edge" if is_directed else "link"
    lines = [
        f"{generator.uniform(0.4, 0.9):.2f}::{name}(n{r}_{c},n{r + down}_{c + 1 - down})."
        for r in range(side)
        for c in range(side)
        for down in (0, 1)
        if max(r + down, c + 1 - down) < side
    ]
    lines += [] if is_directed else ["edge(X,Y) :- link(X,Y).", "edge(X,Y) :- link(Y,X)."]
    return "\n".join(lines) + f"\n{PATHS}query(path(n0_0,n{side - 1}_{side - 1})).\n"


def timed(command: list[str], limit: int) -> tuple[float, dict[str, float] | None]:
    def spent() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    def restrain() -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (limit, limit))
        resource.setrlimit(resource.RLIMIT_AS, (6 * 2**30, 6 * 2**30))

    start = spent()
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "CONTREASON_CACHE": cache, "OMP_NUM_THREADS": "1"}
        done = subprocess.run(command, capture_output=True, env=environment, preexec_fn=restrain)
    if done.returncode:
        return spent() - start, None
    return spent() - start, {
        q: a["probability"] for q, a in json.loads(done.stdout)["answers"].items()
    }


def ask(path: Path, *formula: str) -> list[str]:
    return [sys.executable, "-m", "contreason", "ask", str(path), *formula, "--json"]


def compare(title: str, text: str, folder: Path, limit: int) -> None:
    """ProbLog has the better of its two compilers."""
    (path := folder / "program.pl").write_text(text)
    ours, answers = timed(ask(path), limit)
    runs = {
        name: timed([sys.executable, "-c", PROBLOG, str(path), name], limit)
        for name in ("sdd", "ddnnf")
    }
    theirs, expected = min(runs.values(), key=lambda run: (run[1] is None, run[0]))
    if answers is None:
        verdict = "contreason has no answer"
    elif expected is None:
        verdict = f"over {theirs / ours:.1f}x, since ProbLog has no answer"
    else:
        error = max(abs(answers[query] - chance) for query, chance in expected.items())
        verdict = f"{theirs / ours:.1f}x, and the answers differ by {error:.0e}"
    peers = ", ".join(f"{name} {seconds:.1f} s" for name, (seconds, _) in runs.items())
    print(f"{title}: contreason {ours:.1f} s; ProbLog {peers}; {verdict}", flush=True)


def certain_edges(count: int, folder: Path, limit: int) -> None:
    generator = random.Random(0)
    graphs = {
        "chain": [(n, n + 1) for n in range(count)],
        "random": [(generator.randrange(count // 4), n // 4) for n in range(count)],
    }
    for shape, edges in graphs.items():
        (path := folder / "edges.pl").write_text(
            "".join(f"edge(n{a},n{b}).\n" for a, b in edges) + PATHS + "query(path(n0,X)).\n"
        )
        seconds, answers = timed(ask(path), limit)
        print(f"{shape}, .pl: {len(answers or ()):,} nodes listed in {seconds:.1f} s", flush=True)
        (path := folder / "edges.fol").write_text(
            "".join(f"define edge(n{a}, n{b})\n" for a, b in edges)
            + "define path(X, Y) if edge(X, Y)\ndefine path(X, Z) if edge(X, Y) and path(Y, Z)\n"
            + "define cut_off(X) if not path(n0, X)\n"
        )
        for formula in (f"path(n0, n{edges[-1][1]})", "count(x: cut_off(x)) > 5"):
            seconds, answers = timed(ask(path, formula), limit)
            print(f"{shape}, .fol: {formula} is {answers} in {seconds:.1f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["smokers", "grids", "undirected", "edges"])
    parser.add_argument("--people", type=int, nargs="+", default=[11])
    parser.add_argument("--sides", type=int, nargs="+", default=[8])
    parser.add_argument("--undirected-sides", type=int, nargs="+", default=[5])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--limit", type=int, default=40, help="CPU seconds for each answer")
    options = parser.parse_args()
    seed, parts = options.seed, options.parts
    programs = {
        f"smokers, {n} people": smokers(n, seed) for n in options.people if "smokers" in parts
    }
    programs |= {f"grid, {n}x{n}": grid(n, seed) for n in options.sides if "grids" in parts}
    for n in options.undirected_sides if "undirected" in parts else ():
        programs[f"undirected grid, {n}x{n}"] = grid(n, seed, is_directed=False)
    with tempfile.TemporaryDirectory() as folder:
        for title, text in programs.items():
            compare(title, text, Path(folder), options.limit)
        if "edges" in parts:
            certain_edges(100_000, Path(folder), options.limit)


if __name__ == "__main__":
    main()
