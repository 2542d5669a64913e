"""Decisions under random strict rules, against an enumeration that shares no code with them."""

import math
import operator
import random
from collections.abc import Callable
from functools import reduce
from itertools import product
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest

import contreason
from contreason.rules.deciding.decisions import Decider

pytestmark = pytest.mark.filterwarnings("ignore::contreason.diagnostics.InputWarning")

SEEDS, NEW_ROWS = 40, 40
JOBS = ["clerk", "artist", "cook"]
SYMBOLS = {
    "p": [False, True],
    "q": [False, True],
    "r": [False, True],
    "level": [0, 1, 2],
    "size": [1, 2, 5],
    "colour": ["red", "green", "blue"],
    "guess": JOBS,
}
ORDERS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
SUMS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
CONNECTIVES = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.ne,
    "->": operator.le,
    "<->": operator.eq,
}


class Formula(NamedTuple):
    """`holds` takes a row's cells together with its symbols' values."""

    text: str
    holds: Callable[[dict], bool]


def of_cells(text, holds, *columns):
    return Formula(text, lambda w: all(w[column] is not None for column in columns) and holds(w))


def column_test(draws):
    sign, plus = draws.choice([*ORDERS]), draws.choice([*SUMS])
    order, combine, number = ORDERS[sign], SUMS[plus], draws.randint(-2, 6)
    job, column = draws.choice(JOBS), draws.choice(["a", "b", "job"])
    return draws.choice(
        [
            of_cells(f"a(X) {sign} {number}", lambda w: order(w["a"], number), "a"),
            of_cells(f"{number}.5 {sign} b(X)", lambda w: order(float(f"{number}.5"), w["b"]), "b"),
            of_cells(f"a(X) {sign} b(X)", lambda w: order(w["a"], w["b"]), "a", "b"),
            of_cells(
                f"a(X) {plus} b(X) {sign} {number}",
                lambda w: order(combine(w["a"], w["b"]), number),
                "a",
                "b",
            ),
            of_cells("a(X) in 1..3", lambda w: 1 <= w["a"] <= 3, "a"),
            of_cells(f'job(X) = "{job}"', lambda w: w["job"] == job, "job"),
            of_cells(f'job(X) != "{job}"', lambda w: w["job"] != job, "job"),
            of_cells("job(X) in {clerk, cook}", lambda w: w["job"] in ("clerk", "cook"), "job"),
            of_cells("member(X)", lambda w: w["member"] == "yes"),
            of_cells("old(X)", lambda w: w["age"] >= 65, "age"),
            Formula("exempt(X)", lambda w: (w["age"] or 0) >= 65 or w["veteran"] == "yes"),
            Formula("civilian(X)", lambda w: w["veteran"] != "yes"),
            Formula(f"missing({column}(X))", lambda w: w[column] is None),
        ]
    )


def symbol_test(draws, symbols):
    name = draws.choice(symbols)
    sign, plus = draws.choice([*ORDERS]), draws.choice([*SUMS])
    order, combine, number = ORDERS[sign], SUMS[plus], draws.randint(0, 4)
    value = draws.choice(SYMBOLS[name])
    if isinstance(value, bool):
        return Formula(f"{name}(X)", lambda w: w[name])
    options = [
        Formula(f"{name}(X) = {value}", lambda w: w[name] == value),
        Formula(f"{name}(X) != {value}", lambda w: w[name] != value),
    ]
    if name == "guess":
        options += [Formula("guess(X) = job(X)", lambda w: w["guess"] == w["job"])] * 2
    if isinstance(value, int):
        other = draws.choice([s for s in symbols if s in ("level", "size")])
        options += [
            Formula(f"{name}(X) {sign} {value}", lambda w: order(w[name], value)),
            of_cells(f"{name}(X) {sign} a(X)", lambda w: order(w[name], w["a"]), "a"),
            Formula(
                f"{name}(X) {plus} {other}(X) {sign} {number}",
                lambda w: order(combine(w[name], w[other]), number),
            ),
        ]
    return draws.choice(options)


def joined(word, parts):
    text = f" {word} ".join(f"({part.text})" for part in parts)
    return Formula(text, lambda w: reduce(CONNECTIVES[word], (part.holds(w) for part in parts)))


def formula(draws, symbols, depth):
    """It reads at least one of the symbols."""
    if not depth or draws.random() < 0.2:
        found = symbol_test(draws, symbols)
    else:
        word = draws.choice([*CONNECTIVES, "->", "or"])
        parts = [formula(draws, symbols, depth - 1)]
        for _ in range(draws.choice([1, 1, 2]) if word in ("and", "or", "xor") else 1):
            reads_data = draws.random() < 0.5
            parts.append(column_test(draws) if reads_data else formula(draws, symbols, depth - 1))
        found = joined(word, draws.sample(parts, len(parts)))
    if draws.random() < 0.25:
        return Formula(f"not ({found.text})", lambda w: not found.holds(w))
    return found


def rule(draws, symbols):
    body, test = formula(draws, symbols, draws.randint(0, 2)), column_test(draws)
    guarded = joined("->", [test, body])
    written_out = guarded._replace(text=f"forall X in Row where {test.text}: {body.text}")
    return draws.choice([body, guarded, guarded, written_out])


def cells(draws, *, is_new):
    scale = draws.choice([1, 1, 1, 1, 1000, -(10**6), 10**12, -(2.0**80)]) if is_new else 1
    row = {
        "a": draws.randint(-2, 6) * scale,
        "b": draws.randint(-4, 12) / 2 * scale,
        "job": draws.choice([*JOBS, "pilot"] if is_new else JOBS),
        "member": draws.choice(["yes", "no"]),
        "veteran": draws.choice(["yes", "no"]),
        "age": draws.choice([20, 64, 65, 90]) * scale,
    }
    return {title: None if draws.random() < 0.12 else cell for title, cell in row.items()}


def trained(draws, symbols, rules, defaults=()):
    labelled = [name for name in symbols if draws.random() < 0.6]
    table = [cells(draws, is_new=False) for _ in range(30)]
    lines = [
        'domain Row from "rows.csv" features (a, b, job, member)',
        "fixed predicate old(Row) where age >= 65",
        "fixed predicate exempt(Row) where age >= 65 or veteran",
        "fixed predicate civilian(Row) where not veteran",
    ]
    for name in symbols:
        values = SYMBOLS[name]
        declaration = f"concept {name}(Row) in {{{', '.join(map(str, values))}}}"
        lines.append(f"predicate {name}(Row)" if values[1] is True else declaration)
        if name in labelled:
            lines[-1] += f" from {name}_label"
            for row in table:
                row[f"{name}_label"] = draws.choice([*values, *values, None])
    lines += (f"rule {name}: {found.text}" for name, found in rules.items())
    lines += (f"default {found.text}" for found in defaults)
    text = "\n".join(lines)
    print(text)
    pd.DataFrame(table, dtype=object).to_csv("rows.csv", index=False)
    Path("random.fol").write_text(text)
    semantics = draws.choice(["fuzzy", "exact"])
    return contreason.train(
        "random.fol", "baseline", steps=3, learning_rate=0.05, hidden=[4], semantics=semantics
    )


def worlds(row, symbols, rules):
    choices = product(*(SYMBOLS[name] for name in symbols))
    candidates = (row | dict(zip(symbols, choice, strict=True)) for choice in choices)
    return [world for world in candidates if all(found.holds(world) for found in rules)]


def softmax(scores):
    weights = [math.exp(score - max(scores)) for score in scores]
    return [weight / sum(weights) for weight in weights]


@pytest.fixture
def outputs(monkeypatch):
    """The logits that are decided on. A prediction shows only one of a concept's beliefs."""
    calls, decide = [], Decider.decide

    def recording(decider, rows, logits):
        calls.append({name: some.tolist() for name, some in logits.items()})
        return decide(decider, rows, logits)

    monkeypatch.setattr(Decider, "decide", recording)
    return calls


def check(prediction, row, logits, rules):
    symbols, estimates = [*logits], prediction.predicates
    if not (allowed := worlds(row, symbols, rules.values())):
        assert {(e.decision, e.probability) for e in estimates.values()} == {(None, None)}
        named = [rules[name] for name in prediction.clash]
        assert not worlds(row, symbols, named)
        assert all(worlds(row, symbols, [r for r in named if r is not one]) for one in named)
        return

    # Far from the training rows, the probabilities themselves are too small for a float.
    scores = [math.fsum(logits[name][world[name]] for name in symbols) for world in allowed]
    shares = softmax(scores)

    decided = row | {name: estimates[name].decision for name in symbols}
    assert not prediction.clash
    assert decided in allowed
    assert shares[allowed.index(decided)] == pytest.approx(max(shares), abs=1e-6)
    for name, estimate in estimates.items():
        value = True if estimate.value is None else estimate.decision
        share = sum(part for part, w in zip(shares, allowed, strict=True) if w[name] == value)
        assert estimate.probability == pytest.approx(share, abs=1e-6)
        beliefs = softmax(logits[name].values())
        assert estimate.truth == pytest.approx(beliefs[1] if value is True else max(beliefs))
        forcing = [rules[reason.name] for reason in estimate.why.reasons]
        if all(world[name] == estimate.decision for world in allowed):
            assert estimate.why.decided_by == "rule"
            assert {world[name] for world in worlds(row, symbols, forcing)} == {estimate.decision}


def case(draws):
    symbols = draws.sample([*SYMBOLS], draws.randint(1, 4))
    rules = {f"rule{n}": rule(draws, symbols) for n in range(draws.randint(1, 4))}
    return symbols, rules, [cells(draws, is_new=True) for _ in range(NEW_ROWS)]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_decisions_equal_an_enumeration(seed, outputs):
    symbols, rules, rows = case(draws := random.Random(seed))
    run = trained(draws, symbols, rules)
    outputs.clear()
    predictions = run.predict(pd.DataFrame(rows, dtype=object), why=True)
    for place, (row, prediction) in enumerate(zip(rows, predictions, strict=True)):
        logits = {s: dict(zip(SYMBOLS[s], outputs[0][s][place], strict=True)) for s in symbols}
        check(prediction, row, logits, rules)


@pytest.mark.parametrize("seed", range(SEEDS, SEEDS + SEEDS // 2))
def test_defaults_choose_only_among_what_the_strict_rules_allow(seed):
    symbols, rules, rows = case(draws := random.Random(seed))
    defaults = [
        joined("->", [draws.choice([column_test(draws), formula(draws, symbols, 1)]), conclusion])
        for conclusion in [formula(draws, symbols, 0) for _ in range(draws.randint(1, 4))]
    ]
    run = trained(draws, symbols, rules, defaults)
    predictions = run.predict(pd.DataFrame(rows, dtype=object), why=True)
    for row, prediction in zip(rows, predictions, strict=True):
        decided = {name: estimate.decision for name, estimate in prediction.predicates.items()}
        allowed = worlds(row, symbols, rules.values())
        assert row | decided in allowed if allowed else set(decided.values()) == {None}
        assert bool(prediction.clash) != bool(allowed)
