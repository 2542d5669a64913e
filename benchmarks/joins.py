"""A guard of two edges on graphs read from CSV files: training, and exact answers.

python benchmarks/joins.py [train] [ask] [contradiction]
"""

import sys
import tempfile
import time
from pathlib import Path

import contreason

HEADER = """domain Node from "nodes.csv"
fixed predicate edge(Node, Node) from "edges.csv"
predicate p(Node), q(Node)
fact p(n0)
fact not q(n0)
"""
TWO_EDGES = "forall x, y, z where edge(x, y) and edge(y, z):"
RULES = {
    "where": f"rule {TWO_EDGES} p(x) -> p(z)",
    "antecedent": "rule edge(X, Y) and edge(Y, Z) and p(X) -> p(Z)",
    "outer variable": "rule forall x: q(x) -> exists y where edge(x, y): p(y)",
}
STEPS = 100


def graph(folder, nodes, rule, *, star=False):
    """Writes a chain, or a star with edges both ways, and returns the path of its rules."""
    pairs = [(i, i + 1) for i in range(nodes - 1)]
    if star:
        pairs = [pair for i in range(1, nodes) for pair in ((0, i), (i, 0))]
    (folder / "nodes.csv").write_text(
        "id,size\n" + "".join(f"n{i},{i % 7}\n" for i in range(nodes))
    )
    (folder / "edges.csv").write_text("from,to\n" + "".join(f"n{a},n{b}\n" for a, b in pairs))
    (folder / "graph.fol").write_text(HEADER + rule)
    return folder / "graph.fol"


def timed(function, *arguments, **keywords):
    start = time.perf_counter()
    return function(*arguments, **keywords), time.perf_counter() - start


def train(folder):
    print(f"100,000 nodes, {STEPS} steps\nguard           graph  load s  train s")
    for name, rule in RULES.items():
        for shape in ("chain", "star"):
            kb, loading = timed(contreason.load, graph(folder, 100_000, rule, star=shape == "star"))
            _, training = timed(contreason.train, kb, steps=STEPS)
            print(f"{name:15} {shape:5} {loading:7.1f} {training:8.1f}", flush=True)


def ask(folder):
    """The fact settles the even nodes. The odd ones are one open chain, which needs a circuit."""
    print("nodes  load s  propagation s  circuit s  probability  expected")
    for nodes in (1250, 2500, 5000, 10_000):
        reasoner, loading = timed(contreason.Reasoner, graph(folder, nodes, RULES["antecedent"]))
        settled, propagating = timed(reasoner.ask, f"p(n{nodes - 2})")
        answer, compiling = timed(reasoner.ask, f"p(n{nodes - 1}) and not p(n1)")
        assert settled.status == "true"
        expected = (nodes // 2 - 1) / (nodes // 2 + 1)
        times = f"{loading:7.2f} {propagating:14.2f} {compiling:10.2f}"
        print(f"{nodes:5} {times} {answer.probability:12.6f} {expected:9.6f}", flush=True)


def contradiction(folder):
    run = contreason.train(graph(folder, 5000, RULES["where"]), steps=STEPS)
    print(run.ask(f"{TWO_EDGES} p(z) and not p(z)"))


if __name__ == "__main__":
    for name in sys.argv[1:] or ("train", "ask", "contradiction"):
        with tempfile.TemporaryDirectory() as temporary:
            {"train": train, "ask": ask, "contradiction": contradiction}[name](Path(temporary))
