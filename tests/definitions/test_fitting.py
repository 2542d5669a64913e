"""Fitted chances against the chances that made the cases, counts, `ask` and ProbLog."""

import random
import re
from collections import Counter
from math import log, sqrt

import pandas as pd
import pytest

import contreason
from contreason.logic.fitting import compiling
from tests.definitions.simulated import PROGRAMS


def fitted(text, cases, **options):
    return contreason.fit(contreason.parse(text), pd.DataFrame(cases), **options)


def values(fit):
    return [one.chance for one in fit.chances]


def said(fit):
    return "\n".join(map(str, fit.warnings))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", PROGRAMS)
def test_two_thousand_cases_give_the_chances_that_made_them(name, seed):
    program = PROGRAMS[name]
    fit = fitted(program.text, program.cases(2000, seed), starts=2)
    assert values(fit) == pytest.approx(program.chances, abs=0.05)
    assert all(0.002 < one.standard_error < 0.03 for one in fit.chances)
    assert "warning" not in said(fit)


def test_fully_observed_cases_give_their_counts():
    program = PROGRAMS["weather"]
    cases = program.cases(500, 0, hidden=0)
    fit = fitted(program.text, cases)
    dull, free = cases[~cases["sky(sun)"]], cases[~cases["umbrella"] & ~cases["sky(snow)"]]
    mild = cases[~cases["sky(snow)"]]
    seen = [mild["sky(sun)"], mild["sky(rain)"], dull["umbrella"], dull["hat"], free["rides"]]
    for one, column, room in zip(fit.chances, seen, [0.9, 0.9, 1, 1, 1], strict=True):
        share = column.mean()
        assert one.chance == pytest.approx(room * share, abs=1e-9)
        assert one.effective_cases == pytest.approx(len(column), rel=1e-3)
        error = room * sqrt(share * (1 - share) / len(column))
        assert one.standard_error == pytest.approx(error, rel=1e-3)


def test_one_case_of_many_groundings_gives_its_count():
    cases = {f"heads({n})": [n % 4 == 0] for n in range(1, 201)}
    fit = fitted("define ?::heads(N) if N in 1..200", cases)
    assert (values(fit), round(fit.chances[0].effective_cases)) == ([pytest.approx(0.25)], 200)
    assert fit.log_likelihood == pytest.approx(50 * log(0.25) + 150 * log(0.75))


def test_what_never_or_always_happens_gets_0_or_1():
    fit = fitted("define ?::a\ndefine ?::b or ?::c", {"a": [0] * 3, "b": [1, 0, 0], "c": [0, 1, 1]})
    assert fit.text == "define 0.0::a\ndefine 0.333333::b or 0.666667::c"
    assert (fit.chances[0].standard_error, round(fit.chances[0].effective_cases)) == (None, 3)


STATEMENTS = [
    "rule not (a and d)",
    "evidence b or c or e",
    "rule c -> open",
    "evidence open or a",
    "default a -> not open\nrule open or b or c",
    "0.3::open",
]


def random_program(draws):
    """Only `a`, `b` and `open` stand under `not`, so the others may make cycles."""
    lines = ["define ?::a", "define ?::b or 0.2::c" + draws.choice(["", " if not a"])]
    for head in [*"cde", *draws.choices(["c", "d", "e", "d or ?::e"], k=2)]:
        body = draws.sample(
            ["a", "b", "not a", "not b", "c", "d", "e", "open"], draws.randint(1, 2)
        )
        lines.append(f"define ?::{head} if {' and '.join(body)}")
    lines += ["define 0.1::d", "define 0.1::e", "query open"]
    return "\n".join(lines + draws.sample(STATEMENTS, draws.randint(0, 2)))


def asked(text, rows):
    """The log-likelihood, by the engine of `ask`."""
    reasoner = contreason.Reasoner(contreason.parse(text))
    return sum(
        n * log(reasoner.ask(case).probability or 1e-99) for case, n in Counter(rows).items()
    )


def conjunction(row):
    return " and ".join(f"{'not ' * (not v)}{a}" for a, v in row.items() if v is not None) or "true"


@pytest.mark.parametrize("seed", range(12))
def test_the_written_file_has_the_likelihood_and_no_neighbour_has_more(seed, monkeypatch):
    draws = random.Random(seed)
    text, atoms = random_program(draws), draws.sample([*"abcde", "open"], 4)
    if seed % 2:
        monkeypatch.setattr(compiling, "_SHARED_NODES", 1)
    start = contreason.Reasoner(contreason.parse(text))
    gaps = [0, *draws.choices([0, 0.4], k=3)]
    rows = [
        {a: None if draws.random() < gap else draws.random() < 0.4 for a, gap in zip(atoms, gaps)}  # noqa: B905
        for _ in range(20)
    ]
    rows = [row for row in rows if start.ask(conjunction(row)).probability]
    fit, cases = fitted(text, rows, starts=2), [*map(conjunction, rows)]
    assert asked(fit.text, cases) == pytest.approx(fit.log_likelihood, abs=1e-2)
    for _ in range(2):
        near = iter([0.95 * chance + 0.02 * draws.random() for chance in values(fit)])
        moved = re.sub(r"\?", lambda _, near=near: str(next(near)), text)
        assert asked(moved, cases) < fit.log_likelihood + 1e-6


def test_a_program_too_large_for_one_circuit_gives_the_same_case_by_case(monkeypatch):
    program = PROGRAMS["alarm"]
    shared = fitted(program.text, cases := program.cases(100, 0))
    monkeypatch.setattr(compiling, "_SHARED_NODES", 1)
    each = fitted(program.text, cases)
    assert each.log_likelihood == pytest.approx(shared.log_likelihood)
    assert values(each) == pytest.approx(values(shared), abs=1e-5)
    with pytest.raises(contreason.InputError, match="row 2 is impossible"):
        fitted(program.text, {"burglary": [1, 0, None], "quake": [1, 0, None], "alarm": [1] * 3})


def test_many_columns_do_not_underflow():
    draws, count = random.Random(0), 1100
    rows = [{f"on({n})": draws.random() < 0.5 for n in range(count)} for _ in range(2)]
    text = f"define ?::mode\ndefine ?::on(N) if N in 0..{count} and mode"
    fit = fitted(text, rows, starts=1)
    assert fit.log_likelihood == pytest.approx(2 * count * log(0.5), rel=0.01)
    assert values(fit) == pytest.approx([1, 0.5], abs=0.05)


def test_it_reaches_the_likelihood_of_problog(write):
    lfi, logic = (pytest.importorskip(f"problog.{name}") for name in ("learning.lfi", "logic"))
    from problog.program import PrologString

    text = "t(0.5)::burglary. t(0.5)::quake.\nt(0.5)::alarm :- burglary.\nt(0.5)::alarm :- quake.\n"
    cases = PROGRAMS["alarm"].cases(60, 0)[["burglary", "quake", "alarm"]].dropna(how="all")
    rows = cases.to_dict("records")
    examples = [[(logic.Term(a), v) for a, v in row.items() if v is not None] for row in rows]
    weights = iter(lfi.run_lfi(PrologString(text), examples, max_iter=40)[1])
    theirs = re.sub(r"t\(0.5\)", lambda _: str(float(next(weights))), text)
    reasoner = contreason.Reasoner(write("theirs.pl", theirs))
    reached = sum(log(reasoner.ask(conjunction(row)).probability) for row in rows)
    assert reached - 1e-6 <= contreason.fit(write("a.pl", text), cases).log_likelihood < reached + 1


def test_chances_that_the_cases_do_not_settle_are_named():
    text = "define ?::a\ndefine ?::b if a\ndefine ?::c\ndefine ?::d\ndefine ?::e if not d"
    fit = fitted(text, {"b": [1, 0, 0, 0], "d": [1] * 4, "e": [0] * 4})
    assert "cannot tell apart the chances of a (line 1), b (line 2)" in said(fit)
    assert "say nothing about the chances of c (line 3), e (line 5)" in said(fit)
    assert values(fit) == pytest.approx([0.5, 0.5, 0.5, 1, 0.5])
    assert [one.standard_error for one in fit.chances] == [None] * 5


def test_a_hidden_class_is_found_from_equal_starts_and_its_mirror_image_is_reported():
    draws = random.Random(0)
    kinds = [draws.random() < 0.3 for _ in range(600)]
    cases = {x: [draws.random() < (0.9 if kind else 0.1) for kind in kinds] for x in "abcd"}
    rules = (f"define ?::{x} if {sign}kind\n" for x in cases for sign in ("", "not "))
    fit = fitted("define ?::kind\n" + "".join(rules), cases, starts=8)
    assert min(values(fit)[0], 1 - values(fit)[0]) == pytest.approx(0.3, abs=0.05)
    assert "another start fits as well" in said(fit)


def test_an_atom_without_a_chance_is_harmless_only_while_it_is_observed():
    cases = {"smoker": [1, 1, 1, 1, 0], "cough": [1, 1, 1, 0, 0]}
    fit = fitted("define ?::cough if smoker", cases)
    assert (values(fit), fit.warnings) == ([pytest.approx(0.75)], [])
    cases["smoker"][-1] = None
    assert "'smoker' has no chance" in said(fitted("define ?::cough if smoker", cases))
