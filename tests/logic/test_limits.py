import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import contreason
from contreason.logic.compilation import compiler

SUDOKU = """domain Line = 1..9
concept cell(Line, Line) in 1..9
rule rows: forall r, c, d where c != d: cell(r, c) != cell(r, d)
rule columns: forall r, s, c where r != s: cell(r, c) != cell(s, c)
query cell(1, 1) = 1
"""
AMPLE = ["--max-nodes", 10**10, "--max-seconds", 100]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        (["--max-groundings", 500], "500 groundings"),
        (["--max-nodes", 5000], "5,000 nodes"),
        ([*AMPLE, "--max-seconds", 0.5], "0.5 seconds"),
        pytest.param([*AMPLE, "--max-memory", 40], "40 MB of memory", marks=on_linux),
    ],
)
def test_each_budget_names_the_rule_and_leaves_the_compiler_usable(cli, write, flags, says):
    refused = cli("ask", write("sudoku.fol", SUDOKU), *flags)
    assert refused.code == 2
    assert says in refused.err
    assert "'rows'" in refused.err or "'columns'" in refused.err
    assert "--semantics fuzzy" in refused.err
    size = len(says) + 2
    small = contreason.parse(f"concept a in 1..{size}\nconcept b in 1..{size}\na < b")
    assert contreason.Reasoner(small).ask("a = 1").probability == pytest.approx(2 / size)


@on_linux
def test_ctrl_c_stops_a_compile(write):
    command = [sys.executable, "-m", "contreason", "ask", write("s.fol", SUDOKU), *map(str, AMPLE)]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:

        def workers():
            listed = (path.read_text().rpartition(")")[2].split() for path in stats())
            return [fields for fields in listed if int(fields[1]) == process.pid]

        def stats():
            return (p for p in Path("/proc").glob("[0-9]*/stat") if os.path.exists(p))

        while process.poll() is None and not workers():
            time.sleep(0.05)
        time.sleep(0.5)
        session = workers()[0][3]
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
        assert process.stderr.read() == "interrupted\n"
    assert not Path("/proc", session).exists()


def test_circuits_are_cached_on_disk_by_structure(monkeypatch):
    def corner(letter):
        source = f"concept {letter} in 0..6\nconcept other in 0..4\n{letter} + other = 7"
        return contreason.Reasoner(contreason.parse(source)).ask("other = 4").probability

    assert corner("a") == pytest.approx(1 / 4)
    compiler._diagram.cache_clear()
    monkeypatch.setattr(compiler, "_WORKER", None)
    assert corner("b") == pytest.approx(1 / 4)


WIDE = "domain A = 1..3000\nfixed predicate near(A, A)\npredicate p(A)\nfact p(1)\n"
MANY = ", ".join(f"x{i}" for i in range(33))


@pytest.mark.parametrize(
    ("command", "text", "says"),
    [
        ("check", "rule big: forall x, y: near(x, y)", "'big' has 9,000,000 cases"),
        ("ask", "rule big: forall x where (exists y: not near(x, y)): p(x)", "groundings at 'big'"),
        ("train", "default big: forall x where (exists y: not near(x, y)): not p(x)", "at 'big'"),
        ("check", f"rule forall {MANY} in A: p(x0)", "33 variables"),
        ("train", "predicate q(A) [hidden=(8192, 8192)]\nq(1)", "network of 'q' has 67,"),
    ],
)
def test_work_past_a_limit_is_refused_before_it_starts(cli, write, command, text, says):
    refused = cli(command, write("big.fol", WIDE + text))
    assert refused.code == 2
    assert says in refused.err


def test_a_rule_too_wide_to_be_ordered_names_a_way_out_that_works(cli, write):
    names = [f"x{i}" for i in range(9)]
    body = " or ".join(f"p({name})" for name in names)
    text = f"domain A = {{a, b}}\npredicate p(A)\nrule wide: forall {', '.join(names)}: {body}"
    refused = cli("train", path := write("wide.fol", text))
    assert "'wide' has too many variables" in refused.err
    flags = refused.err.partition("train with ")[2].split()
    assert cli("train", path, *flags, "--steps", "2").code == 0


def test_a_large_rule_is_sampled_and_a_large_default_needs_plain_training(cli, write):
    text = "domain A = 1..40\npredicate near(A, A)\nfact near(1, 2)\n{} near(X, Y) -> near(Y, X)"
    small = ["--max-groundings", 500, "--steps", 2]
    assert cli("train", write("rule.fol", text.format("rule")), *small).code == 0
    refused = cli("train", path := write("default.fol", text.format("default")), *small)
    assert refused.code == 2
    way_out = refused.err.partition("train with ")[2].strip()
    assert cli("train", path, *small, *way_out.split()).code == 0
    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text(encoding="utf-8")
    assert f"`{way_out}` samples a large default" in page
