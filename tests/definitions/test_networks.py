"""Definitions whose bodies are learned: probabilities, gradients, decisions and lessons."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import contreason
from contreason import Circuit, InputError, Model, open_run, parse, train

GRAPH = """
domain Node = {a, b, c}
predicate edge(Node, Node)
define reach(X, Y) if edge(X, Y)
define 0.8::reach(X, Z) if edge(X, Y) and reach(Y, Z)
define both(X) if edge(X, a) and not edge(a, X) or edge(X, a) and edge(b, X)
"""


class Edges(nn.Module):
    def __init__(self):
        super().__init__()
        self.logits = nn.Parameter(torch.linspace(-1.5, 1, 9).view(3, 3))

    def forward(self, x, y):
        return ((x @ self.logits) * y).sum(-1)


def chance_of_a_path(logits):
    """From a to c. Of the chances of 0.8, only a -> b matters: any other step closes a cycle."""
    p = logits.sigmoid()
    return 1 - (1 - p[0, 2]) * (1 - 0.8 * p[0, 1] * p[1, 2])


@pytest.mark.parametrize("semantics", ["fuzzy", "exact"])
def test_a_defined_atom_has_its_exact_probability_and_gradient_under_each_semantics(semantics):
    edges, kb = Edges(), parse(GRAPH + "fact reach(a, c)")
    model = Model(
        kb, predicates={"edge": edges}, domains={"Node": torch.eye(3)}, semantics=semantics
    )
    found, wanted = model.truth("reach(a, c)"), chance_of_a_path(edges.logits)
    assert found.item() == pytest.approx(wanted.item(), abs=1e-6)
    slopes = [torch.autograd.grad(side, edges.logits)[0] for side in (found, wanted)]
    assert torch.allclose(*slopes, atol=1e-6)
    p = edges.logits.sigmoid()
    both = p[2, 0] * (1 - p[0, 2] * (1 - p[1, 2]))
    assert model.truth("both(c)").item() == pytest.approx(both.item(), abs=1e-6)


def test_a_circuit_reads_definitions_over_a_concept_as_deepproblog_does():
    circuit = Circuit(
        parse("""
        domain Image
        input first, second in Image
        concept digit(Image) in 0..3
        label total in 0..6
        define adds(X, Y, Z) if digit(X) = A and digit(Y) = B and Z = A + B
        rule forall z in 0..6: total = z <-> adds(first, second, z)
        """)
    )
    logits = torch.randn(5, 2, 4, generator=torch.Generator().manual_seed(0))
    p, wanted = logits.softmax(-1), torch.zeros(5, 7)
    for one, other in product(range(4), repeat=2):
        wanted[:, one + other] += p[:, 0, one] * p[:, 1, other]
    assert list(circuit.inputs) == ["digit"]
    assert torch.allclose(circuit(logits).exp(), wanted, atol=1e-6)


def test_facts_about_what_is_derived_train_the_body_and_a_run_keeps_it(tmp_path):
    facts = "fact reach(a, c)\nfact not edge(a, c)\nfact not reach(c, a)\nevidence not edge(b, a)"
    train(parse(GRAPH + facts), "baseline", steps=60, learning_rate=0.03, out=tmp_path / "run")
    run = open_run(tmp_path / "run")
    assert run.ask("edge(a, b) and edge(b, c)").status == "true"
    assert run.ask("reach(a, c)").truth == pytest.approx(0.8, abs=0.05)
    assert run.ask("edge(b, a)").truth == 0
    best = run.why("reach(a, c)").derivations[0]
    assert best.steps[0].formula == "0.8::reach(a, c) if edge(a, b) and reach(b, c)"
    assert best.probability == pytest.approx(0.8, abs=0.05)


def test_a_learned_chance_counts_its_cases_and_is_stored(tmp_path):
    facts = "\n".join(f"fact {'not ' * (n > 8)}sick({n})" for n in range(1, 41))
    kb = parse(f"domain Person = 1..40\ndefine rate: ?::sick(X) if X in Person\n{facts}")
    train(kb, steps=5, out=tmp_path / "run")
    run = open_run(tmp_path / "run")
    assert run.ask("sick(1)").truth == pytest.approx(0.2, abs=0.005)
    assert run.chances["rate"].startswith("0.2")


def people(count, seed):
    generator = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {"age": generator.integers(18, 90, count), "income": generator.normal(size=count)}
    )
    return rows.assign(smoker=rows.income < 0, insured=generator.random(count) < 0.9)


POLICY = """
domain Person from "people.csv" features (age, income)
predicate smokes(Person) from smoker
predicate covered(Person) from insured
define old(X) if age(X) > 65
define risk: risky(X) if old(X) and smokes(X)
define 0.3::claims(X) if risky(X)
rule policy: risky(X) -> not covered(X)
default age(X) > 80 -> not smokes(X)
"""


@pytest.fixture(scope="module")
def policy():
    return train(parse(POLICY, tables={"people.csv": people(150, 0)}), steps=60)


def decisions(run, rows):
    found = [{name: e.decision for name, e in row.predicates.items()} for row in run.predict(rows)]
    return pd.DataFrame(found)


def test_decisions_on_new_rows_obey_a_rule_about_a_defined_predicate(policy):
    rows = people(80, 1)
    decided = decisions(policy, rows)
    assert decided.risky.any()
    assert (decided.risky == ((rows.age > 65) & decided.smokes)).all()
    assert not (decided.risky & decided.covered).any()
    assert decided.smokes[rows.age > 80].any(), "a definition must not make a default strict"
    chances = np.array([row.predicates["claims"].probability for row in policy.predict(rows)])
    assert (chances[rows.age <= 65] < 1e-6).all()
    assert 0.2 < chances.max() <= 0.3001
    assert policy.evaluate(rows).rules["policy"].broken_by_decisions == 0


def test_a_taught_definition_changes_only_the_rows_that_it_touches(policy):
    taught, rows = policy.teach("define risky(X) if age(X) < 25"), people(80, 1)
    before, after = decisions(policy, rows), decisions(taught, rows)
    young = rows.age < 25
    assert after.risky[young].all()
    assert not after.covered[young].any()
    assert before[~young].equals(after[~young])
    assert all(c.collateral == 0 for c in taught.changes_since(policy).decisions.values())
    replaced = policy.teach("define risk: risky(X) if old(X)").history[-1].decisions
    assert replaced["smokes"].changed > replaced["smokes"].collateral == 0
    assert not decisions(policy.teach("withdraw risk"), rows).risky.any()
    with pytest.raises(InputError, match="'smokes' is no defined predicate in this run"):
        policy.teach("define smokes(X) if old(X)")


def test_labels_of_a_defined_predicate_train_its_body():
    rows = people(200, 0).assign(flagged=lambda r: (r.age > 50) & r.smoker)
    text = """
    domain Person from "people.csv" features (income)
    predicate smokes(Person), flag(Person) from flagged
    define flag(X) if age(X) > 50 and smokes(X)
    """
    run = train(parse(text, tables={"people.csv": rows}), steps=80)
    assert run.metrics["flag"].accuracy > 0.9
    new = people(60, 1)
    assert (decisions(run, new).smokes == new.smoker).mean() > 0.9


def test_a_definition_may_not_read_a_column_of_labels():
    with pytest.raises(InputError, match="'insured' holds the labels of 'covered'"):
        parse(POLICY + "define paid(X) if insured(X)", tables={"people.csv": people(20, 0)})


def test_defaults_about_defined_classes_are_ranked_by_their_definitions():
    reasoner = contreason.Reasoner(
        parse("""
        define penguin(pingu)
        define bird(tweety)
        define bird(X) if penguin(X)
        default bird(X) -> flies(X)
        default penguin(X) -> not flies(X)
        """)
    )
    assert [reasoner.ask(f"flies({name})").status for name in ("tweety", "pingu")] == [
        "true",
        "false",
    ]
    assert not reasoner.warnings
