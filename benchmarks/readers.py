"""CPU time and peak memory of each reader, at a usual size and at ten times that size.

python benchmarks/readers.py [READER...]

Each reading has a process of its own, which first reads a tiny file, so that imports do not count.
The memory is by how much the peak of that process then grows. This needs Linux.
"""

import os
import re
import sys
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path

import contreason
from contreason.datasets.babi.patterns import Patterns
from contreason.datasets.babi.stories import read_stories
from contreason.logic.fitting.cases import read_cases


def lines(text):
    """Makes a writer, which repeats the lines of `text` that have `{n}` or its successor `{m}`."""

    def write(name, size):
        with open(name, "w") as file:
            for line in text.splitlines(keepends=True):
                numbers = range(size if "{" in line else 1)
                file.writelines(line.format(n=n, m=n + 1, r=n % 20, b=n % 2) for n in numbers)

    return write


def table(name, size):
    import pandas as pd

    n = pd.RangeIndex(size)
    frame = pd.DataFrame({"id": n.map("p{}".format), "job": (n % 9).map("j{}".format)})
    frame = frame.assign(age=n % 70, pay=n / 8, day=pd.to_datetime(n % 999, unit="D"))
    (frame.to_parquet if name.endswith("parquet") else frame.to_excel)(name, index=False)


def stories(name, size):
    story = "1 P{0} went to the hall.\n2 P{0} got the milk.\n3 Where is the milk?\thall\t1 2\n"
    Path(name).write_text("".join(map(story.format, range(size))))


def declared(text):
    return lambda name: contreason.parse(text.format(name))


def babi(name="babi.patterns"):
    return Patterns(name, contreason.load("babi.fol"))


COINS = "define ?::heads(N) if N in 1..3"
ROWS, GRAPH = declared('domain Row from "{}" features all'), declared('graph Entity from "{}"')
RULES = "define 0.5::p0(a)\ndefine 0.5::p{m}(X) if p{n}(X) and not exists Y: p0(Y) and X != Y\n"
TERMS = "domain D = 1..9\npredicate p(D)\nrule count(x: p(x)) + sum(x where p(x): x) <= {n}\n"
READERS = {
    "parquet": ("rows", 20_000, "t.parquet", table, ROWS),
    "xlsx": ("rows", 2000, "t.xlsx", table, ROWS),
    "triples": ("lines", 20_000, "t.tsv", lines("e{n}\tr{r}\te{m}\n"), GRAPH),
    "cases": (
        "rows",
        20_000,
        "t.csv",
        lines("id,heads(1),heads(2),heads(3)\nc{n},{b},,yes\n"),
        lambda name: read_cases(contreason.parse(COINS), name, ()),
    ),
    "pl-facts": ("facts", 10_000, "t.pl", lines("0.5::edge(n{n}, n{m}).\n"), contreason.load),
    "pl-rules": (
        "clauses",
        500,
        "t.pl",
        lines("p0(a).\n0.5::p{m}(X) :- p{n}(X), \\+ (p0(Y), X \\= Y).\n"),
        contreason.load,
    ),
    "fol-facts": ("facts", 10_000, "t.fol", lines("define edge(n{n}, n{m})\n"), contreason.load),
    "fol-rules": ("definitions", 300, "t.fol", lines(RULES), contreason.load),
    "fol-counts": ("rules", 300, "t.fol", lines(TERMS), contreason.load),
    "patterns": (
        "patterns",
        500,
        "t.patterns",
        lines("{{p}} (w{n} | went) to the {{l...}}. => at(p, l)\n"),
        babi,
    ),
    "stories": ("stories", 1000, "t.txt", stories, lambda name: read_stories(Path(name), babi())),
}


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(read, name, results):
    read(f"tiny-{name}")
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    start, held = time.process_time(), megabytes("VmRSS")
    read(name)
    results.put((time.process_time() - start, megabytes("VmHWM") - held))


def apart(function, *arguments):
    process = get_context("fork").Process(target=function, args=arguments)
    process.start()
    process.join()
    assert process.exitcode == 0


if __name__ == "__main__":
    print("| Reader | Usual size | Seconds | At ten times | MB | At ten times |")
    print("| --- " * 6 + "|")
    results = get_context("fork").SimpleQueue()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for reader in sys.argv[1:] or READERS:
            unit, usual, name, write, read = READERS[reader]
            apart(write, f"tiny-{name}", 20)
            for size in (usual, 10 * usual):
                apart(write, name, size)
                apart(measure, read, name, results)
            (seconds, mb), (more_seconds, more_mb) = results.get(), results.get()
            figures = f"{seconds:.2f} | {more_seconds:.2f} | {mb:.0f} | {more_mb:.0f}"
            print(f"| {reader} | {usual:,} {unit} | {figures} |", flush=True)
