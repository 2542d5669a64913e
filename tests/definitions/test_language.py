"""What definitions mean, what is asked of them, and how their faults are told."""

import json
import random
from itertools import product
from math import prod

import pytest

from contreason import InputError, Limits, Reasoner, check, parse
from contreason.cli.main import main

ALARM = """
define 0.1::burglary
define 0.2::quake
define alarm if burglary or quake
evidence alarm
"""
CYCLE = """
define 0.6::edge(a, b)
define 0.3::edge(b, c)
define 0.5::edge(c, b)
define path(X, Y) if edge(X, Y)
define path(X, Z) if edge(X, Y) and path(Y, Z)
"""


def reasoner(text, **limits):
    return Reasoner(parse(text), Limits(**limits))


@pytest.mark.parametrize(
    ("text", "formula", "wanted"),
    [
        (ALARM, "burglary", 0.1 / 0.28),
        (CYCLE, "path(a, b) and not path(a, c)", 0.42),
        (CYCLE, "count(x: path(a, x)) = 2", 0.18),
        ("define stressed(ann)\ndefine 0.3::smokes(X) if stressed(X)", "smokes(ann)", 0.3),
        ("define e(a, b)\ndefine e(a, c)\ndefine 0.3::p(X) if e(X, Y)", "p(a)", 0.51),
        ("define e(a, b)\ndefine e(a, c)\ndefine 0.3::p(X) if exists y: e(X, y)", "p(a)", 0.3),
        (
            "define e(a, b)\ndefine 0.3::e(a, c)\ndefine d(X, N) if N = count(y: e(X, y))",
            "d(a, 2)",
            0.3,
        ),
        (
            "domain P = {a, b}\ndefine e(a, b)\ndefine d(X, N) if N = count(y: e(X, y))",
            "d(a, 1)",
            1,
        ),
        ("define 0.3::a\ndefine 0.6::a", "a", 0.72),
        ("define 1/4::a; 0.5::b\n  if c\ndefine 0.5::c", "a or b", 0.375),
        ("define 0.5::a or 0.5::b", "a xor b", 1),
        ("define w(a, 0.3)\ndefine P::f(X) if w(X, P)", "f(a)", 0.3),
        (
            "define 0.4::e(a, b)\ndefine n(a)\ndefine last(X) if n(X) and not e(X, _)",
            "last(a)",
            0.6,
        ),
        ("domain P = {a, b}\ndefine 0.3::s(X)\ndefine calm if forall x: not s(x)", "calm", 0.49),
        (
            "domain N = 0..3\ndefine n(0)\npredicate n(N)\ndefine n(X + 1) if n(X)",
            "count(x: n(x)) = 4",
            1,
        ),
        ("define f(0, 1)\ndefine f(N + 1, F * (N + 1)) if f(N, F) and N < 6", "f(6, 720)", 1),
        (
            "define 0.5::rain(0)\ndefine 0.7::rain(T) if T in 1..2 and rain(T - 1)\n"
            "define 0.2::rain(T) if T in 1..2 and not rain(T - 1)",
            "rain(2)",
            0.45 * 0.7 + 0.55 * 0.2,
        ),
        ("concept coin in {h, t}\n0.7::coin = h\ndefine 0.5::wins if coin = t", "wins", 0.15),
        # Without a definition, the alarm may also ring for no reason, in half of the models.
        (
            "0.1::burglary\n0.2::quake\nburglary or quake -> alarm\nevidence alarm",
            "burglary",
            0.1 / 0.64,
        ),
        ("predicate define, evidence\ndefine -> evidence\ndefine", "evidence", 1),
    ],
)
def test_probabilities(text, formula, wanted):
    assert reasoner(text).ask(formula).probability == pytest.approx(wanted)


RECURSIONS = [
    "edge(X, Y) and path(Y, Z)",
    "path(X, Y) and edge(Y, Z)",
    "path(X, Y) and path(Y, Z)",
    "path(X, Y) and path(Y, Z) and X != Y",
]


@pytest.mark.parametrize("seed", range(8))
def test_each_form_of_reachability_and_its_likeliest_world_agree_with_brute_force(seed):
    draws, nodes = random.Random(seed), "abcd"
    pairs = list(product(nodes, repeat=2))
    edges = {pair: draws.choice([0.2, 0.45, 0.7, 1]) for pair in draws.sample(pairs, 7)}
    stated, worlds = draws.choice(pairs), []
    for kept in product([False, True], repeat=len(edges)):
        steps = {pair for pair, holds in zip(edges, kept, strict=True) if holds}
        paths = steps | {stated}
        for _ in nodes:
            left, right = [(steps, paths), (paths, steps), (paths, paths)][min(seed % 4, 2)]
            paths = paths | {(x, z) for x, y in left for w, z in right if y == w}
        worlds.append((prod(p if pair in steps else 1 - p for pair, p in edges.items()), paths))
    observed = draws.choice(sorted(worlds[-1][1]))
    worlds = [(weight, paths) for weight, paths in worlds if observed in paths]
    total = sum(weight for weight, _ in worlds)
    found = reasoner(
        "domain Node = {a, b, c, d}\n"
        + "".join(f"define {f'{p}::' * (p < 1)}edge({x}, {y})\n" for (x, y), p in edges.items())
        + f"define path(X, Y) if edge(X, Y)\ndefine path(X, Z) if {RECURSIONS[seed % 4]}\n"
        + "define path({}, {})\nevidence path({}, {})".format(*stated, *observed)
    )
    wanted = {pair: sum(w for w, paths in worlds if pair in paths) / total for pair in pairs}
    for x, y in draws.sample(pairs, len(pairs)):
        assert found.ask(f"path({x}, {y})").probability == pytest.approx(wanted[x, y])
    for formula, variable in (("path(a, X)", 1), ("path(X, a)", 0)):
        listed = {c.individuals["X"]: c.truth for c in found.rank(formula).candidates}
        expected = {
            pair[variable]: p for pair, p in wanted.items() if p and pair[1 - variable] == "a"
        }
        assert listed == pytest.approx(expected)
    assert found.most_likely().probability == pytest.approx(max(w for w, _ in worlds) / total)


def test_the_likeliest_world_and_derivations_on_the_command_line(tmp_path, capsys):
    (file := tmp_path / "alarm.fol").write_text(ALARM)
    main(["ask", str(file), "--most-likely", "--json"])
    found = json.loads(capsys.readouterr().out)
    assert found["world"] == {"alarm": True, "burglary": False, "quake": True}
    assert found["probability"] == pytest.approx(0.18 / 0.28)
    file.write_text(CYCLE + "define 0.1::edge(a, c)")
    main(["ask", str(file), "path(a, c)", "--why", "--json"])
    derivations = json.loads(capsys.readouterr().out)["answers"]["formula"]["why"]["derivations"]
    assert [one["probability"] for one in derivations] == pytest.approx([0.18, 0.1])
    assert [step["line"] for step in derivations[0]["steps"]] == [6, 2, 5, 3]


@pytest.mark.parametrize("recursion", RECURSIONS[:3])
def test_reachability_from_one_node_grounds_in_linear_work(recursion):
    edges = "".join(f"define edge(n{n}, n{n + 1})\n" for n in range(1500))
    found = reasoner(
        f"{edges}define path(X, Y) if edge(X, Y)\ndefine path(X, Z) if {recursion}\n"
        "define cut_off(X) if not path(n500, X)\n"
        "define endless(0)\ndefine endless(X + 1) if endless(X)",
        groundings=20_000,
    )
    assert found.ask("path(n0, n1500) and not path(n1500, n0)").status == "true"
    assert found.rank("cut_off(X)").total == 502
    with pytest.raises(InputError, match=r"1505:1: .*budget of 20,000 groundings"):
        found.rank("endless(X)")
    assert found.ask("path(n7, n9)").status == "true"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("define a if not b\ndefine b if c\ndefine c if a", r"1:17: .*a -> not b -> c -> a"),
        ("define e(a, b)\ndefine s(X) if forall y: e(X, y) -> s(y)", r"2:16: .*s -> not s"),
        ("define p(X) if X in 0..1 and not p(1 - X)\nquery p(0)", r"p\(.\) -> not p\(.\) -> p"),
        ("define 0.3::a\nevidence a\nevidence not a", r"3:1: .*impossible.* a, not a together"),
        ("define p(a)\nevidence p(b)", r"2:1: .*evidence is impossible"),
        ("default not a\nevidence a", r"2:1: .*evidence is impossible"),
        ("define q(a)\ndefine p(X, Y) if q(X)", r"2:13: .*'Y' is unbound"),
        ("define q(a)\ndefine p if not q(Y)", r"(?s)2:19: .*'Y' is unbound.*not exists Y"),
        ("define q(a)\ndefine p if q(a) and Y > 1", r"2:22: .*'Y' is unbound"),
        ("define 0.6::a or 0.5::b", r"1:18: .*add up to 1.1"),
        ("define a or b", "each head of a choice needs its chance"),
        ("define w(2)\ndefine P::a if w(P)\nquery a", r"2:8: .*between 0 and 1"),
        ("define n(0)\ndefine a if n(X) and 1 / X > 0\nquery a", "divides by zero"),
        ("define p(a) if q(a), r(a)", "write 'and' between formulas"),
        ("define p(a)\nfact p(b)", "'p' is defined, so this fact derives nothing"),
        ("concept c in 0..2\ndefine c", "cannot be defined"),
    ],
)
def test_faults_have_their_place(text, message):
    with pytest.raises(InputError, match=message):
        _ = reasoner(text).queries


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "domain D = {a, b}\nclosed predicate r(D, D)\nr(X, Y) and r(Y, Z) -> r(X, Z)",
            "recursively",
        ),
        ("domain D = {a, b}\nclosed predicate p(D), q(D)\nnot p(X) -> q(X)", "under 'not'"),
        ("0.6::edge(a, b)\ndefine path(X, Y) if edge(X, Y)", "unknown, not false"),
        ("define edge(a, b)\ndefine path(X, Y) if egde(X, Y)", "did you mean 'edge'"),
        ("define 0.5::edge(x, y)", "'x' is one individual"),
    ],
)
def test_what_only_looks_like_a_program_points_to_the_cure(text, message):
    assert any(message in str(found) for found in check(parse(text)))
