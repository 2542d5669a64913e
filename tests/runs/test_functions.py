"""Functions from a file to a run: labels, bounds on far rows, the commands, and lessons."""

import json

import numpy as np
import pandas as pd
import pytest

import contreason
from contreason import bundled
from contreason.cli.main import main

HEAD = """domain House from "houses.csv" features (area, age, town)
function price(House) from cost
"""
pytestmark = pytest.mark.filterwarnings("ignore::contreason.diagnostics.InputWarning")


def houses(count, seed=0):
    generator = np.random.default_rng(seed)
    area, age = generator.uniform(30, 200, count).round(), generator.uniform(0, 80, count).round()
    town = generator.choice(["inner", "outer"], count)
    cost = 2000 * area * np.where(town == "inner", 1.5, 1) - 500 * age + 50_000
    cost += generator.normal(0, 5000, count)
    columns = {"area": area, "age": age, "town": town, "cost": cost.round(), "cap": 2800 * area}
    return pd.DataFrame(columns | {"big": area > 120, "rent": cost / 300})


def trained(rules="", head=HEAD, **settings):
    kb = contreason.parse(head + rules, tables={"houses.csv": houses(150)})
    return contreason.train(kb, **settings)


def far_rows():
    generator = np.random.default_rng(1)
    sizes = 10.0 ** generator.integers(0, 13, (2, 60))
    far = houses(60, 1).assign(
        area=generator.normal(size=60) * sizes[0], age=generator.normal(size=60) * sizes[1]
    )
    return pd.concat([far, houses(60, 2)], ignore_index=True).drop(columns="cost")


def values(run, table, name="price", field="value"):
    return np.array([getattr(row.predicates[name], field) for row in run.predict(table)], float)


@pytest.fixture(scope="module")
def run():
    return trained(steps=300)


def test_a_labelled_function_is_accurate_in_its_own_units(run):
    new = houses(300, 5)
    found, errors = run.evaluate(new).metrics["price"], values(run, new) - new.cost
    assert found.rmse == pytest.approx(np.sqrt(np.square(errors).mean()))
    assert found.rmse < 12_000  # The noise is 5,000, and a linear model has 25,000.
    assert (found.rows, run.metrics["price"].rows) == (300, 30)
    assert run.stages[0].objective == "squared error of the labels"


BOUNDS = {
    "price(X) >= 200000 and price(X) < 400000": lambda p, t: (p >= 2e5) & (p < 4e5),
    'town(X) = "outer" and age(X) > 30 -> price(X) <= 250000': lambda p, t: (
        (t.town == "inner") | (t.age <= 30) | (p <= 25e4)
    ),
    "price(X) <= cap(X)": lambda p, t: p <= t.cap,
    "abs(price(X) - cap(X)) <= 0.01 * abs(price(X))": lambda p, t: abs(p - t.cap) <= 0.01 * abs(p),
    "area(X) > 0 -> price(X) / area(X) > 2900": lambda p, t: (t.area <= 0) | (p / t.area > 2900),
    "price(X) < 200000 or price(X) > 400000": lambda p, t: (p < 2e5) | (p > 4e5),
    "(price(X) - 300000)^2 <= 1e10": lambda p, t: (p - 3e5) ** 2 <= 1e10,
    "age(X) < 10 -> 3 * price(X) = cap(X)": lambda p, t: (
        (t.age >= 10) | np.isclose(3 * p, t.cap, 1e-12)
    ),
}


@pytest.mark.parametrize("rule", BOUNDS)
def test_a_taught_bound_holds_on_any_row_and_moves_no_other(run, rule):
    taught, table = run.teach(f"rule bound: {rule}"), far_rows()
    before, after = values(run, table), values(taught, table)
    obeyed = np.asarray(BOUNDS[rule](before, table))
    assert 0 < obeyed.sum() < len(table) or "0.01" in rule
    assert BOUNDS[rule](after, table).all()
    assert (after == before)[obeyed].all()
    # No nearer value would have done.
    nearer = after + (before - after) * 1e-3
    assert not np.asarray(BOUNDS[rule](nearer, table))[np.abs(after - before) > 10].any()
    counted = taught.evaluate().rules["bound"]
    assert (counted.guaranteed, counted.broken_by_decisions) == (True, 0)


def test_functions_without_labels_obey_rules_about_each_other():
    rules = """function low(House), high(House)
    rule low(X) ~= area(X) - age(X)
    rule high(X) ~= area(X) + age(X)
    rule low(X) >= 0 and low(X) <= high(X) and high(X) <= 250"""
    run, table = (
        trained(rules, HEAD.splitlines()[0] + "\n", steps=120, learning_rate=0.03),
        far_rows(),
    )
    low, high = values(run, table, "low"), values(run, table, "high")
    assert ((low >= 0) & (low <= high) & (high <= 250)).all()
    assert np.abs(values(run, table, "high", "estimate")).max() > 1e6
    assert np.abs(high - (table.area + table.age).clip(upper=250))[60:].mean() < 12


def test_a_bound_and_a_predicate_are_decided_together():
    rules = """predicate roomy(House) from big
    rule dear: roomy(X) -> price(X) >= 400000
    rule old: age(X) > 70 -> price(X) <= 300000
    rule new: age(X) < 0 -> price(X) <= cap(X) and price(X) > cap(X) + age(X)^2"""
    run, table = trained(rules, steps=60), far_rows()
    rows = run.predict(table, why=True)
    price, roomy = values(run, table), values(run, table, "roomy", "decision")
    assert [row.clash for row in rows] == [["new"] * (age < 0) for age in table.age]
    assert (np.isnan(price) == (table.age < 0)).all()
    assert (np.isnan(roomy) == (table.age < 0)).all()
    assert (price[roomy == 1] >= 4e5).all()
    assert not (roomy[table.age > 70] == 1).any()
    lifted = next(row.predicates["price"] for row in rows if row.predicates["price"].value == 4e5)
    assert lifted.why.text.startswith(f"rule dear moves it from {lifted.estimate:.6g}")


def test_a_default_reads_a_functions_value_as_it_would_a_column(run):
    lesson = "predicate dear(House)\ndefault not dear(X)\ndefault price(X) > 350000 -> dear(X)"
    taught, table = run.teach(lesson, steps=2), far_rows()
    assert 0 < (dear := values(taught, table, "dear", "decision")).sum() < len(table)
    assert (dear == (values(run, table) > 350_000)).all()


def test_a_lesson_may_not_leave_a_row_without_a_value(run):
    with pytest.raises(contreason.InputError, match="'cheap' contradicts dear, on rows such as"):
        run.teach("rule dear: area(X) > 150 -> price(X) > 5e5\nrule cheap: price(X) < 4e5")


def test_a_function_learns_from_taught_rows(run):
    dearer = houses(200, 3).assign(town="centre", cost=lambda t: 4000 * t.area)
    taught = run.teach('domain House from "more.csv"', tables={"more.csv": dearer[:100]}, steps=140)
    before, after = (r.evaluate(dearer[100:]).metrics["price"].rmse for r in (run, taught))
    assert after < before / 4
    moved = taught.changes_since(run).decisions["price"]
    assert moved.rmse_after < moved.rmse_before
    assert taught.evaluate(houses(100, 5)).metrics["price"].rmse < 20_000


def test_a_taught_fact_replaces_a_named_individuals_value():
    kb = contreason.parse(
        "domain Person = {anna, bob}\nfunction height(Person)\n"
        "fact height(anna) = 170\nfact height(bob) = 182"
    )
    run = contreason.train(kb, steps=200, learning_rate=0.01)
    assert run.value("height(bob) - height(anna)") == pytest.approx(12, abs=1)
    assert run.ask("height(anna) < height(bob)").status == "true"
    taught = run.teach("fact height(anna) = 190", steps=250)
    assert taught.changes_since(run).retracted == ["rule_3: height(anna) = 170"]
    assert taught.value("(height(anna), height(bob))") == pytest.approx([190, 182], abs=1)


def test_the_commands_give_values_and_errors(tmp_path, monkeypatch, capsys):
    def printed(*words):
        assert not main([*words])
        return capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    houses(80).to_csv("houses.csv", index=False)
    rules = "function both(House) in R^2 from (rent, cap)\nrule floor: price(X) >= 300000.00001\n"
    (tmp_path / "h.fol").write_text(HEAD + rules + "rule price(X) / area(X) < 1e9")
    found = printed("train", "h.fol", "--out", "run", "--steps", "60", "--json")
    result = json.loads(found.out)
    assert "labels that a strict rule overrules" in found.err
    assert result["guaranteed"]["floor"]
    scored = json.loads(printed("evaluate", "run", "--json").out)
    assert scored["metrics"] == result["metrics"]
    assert scored["metrics"]["both"]["rmse"] < 40_000
    assert scored["rules"]["floor"]["broken_by_labels"] > 0
    assert "RMSE" in printed("evaluate", "run").out
    rows = json.loads(printed("predict", "run", "houses.csv", "--json").out)["rows"]
    printed("predict", "run", "houses.csv", "--out", "out.csv")
    written = pd.read_csv("out.csv")
    assert list(written) == ["name", "price_value", "both_value_1", "both_value_2"]
    assert written.price_value.min() == 300000.00001
    assert rows[3]["predicates"]["both"]["value"] == pytest.approx(
        written.iloc[3, 2:].tolist(), 1e-12
    )
    houses(3).assign(area=[50, 0, 70]).to_csv("new.csv", index=False)
    assert main(["predict", "run", "new.csv"])
    assert (
        "h.fol:5:15: error: division by zero: 'area(X)' is 0 where X is the row at new.csv:3"
        in capsys.readouterr().err
    )


def test_cross_validation_gives_the_error_with_and_without_rules():
    kb = contreason.parse(HEAD + "rule price(X) <= 100000", tables={"houses.csv": houses(40)})
    found = contreason.cross_validate(kb, 2, steps=40)
    assert all(ruled > 2 * unruled for ruled, unruled in found.errors["price"])
    assert found.metrics["price"].rows == 40


def test_the_clustering_example_finds_the_blobs():
    text = (bundled.folder("kb") / "ltn-clustering.fol").read_text()
    points = pd.read_csv(bundled.folder("kb") / "blobs.csv")
    kb = contreason.parse(text, tables={"blobs.csv": points[::5]})
    run = contreason.train(kb, "baseline", p_forall=4, holdout=0, steps=100, learning_rate=0.04)
    found = pd.crosstab(points.name.str[0], values(run, points, "cluster", "decision"))
    assert found.max().sum() >= 195


def test_a_bundled_file_finds_its_table_in_the_data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CONTREASON_DATA", str(tmp_path))
    with pytest.raises(contreason.InputError, match="this data is not bundled: save it as"):
        contreason.load("ltn-regression")
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables/real-estate.csv").write_text("No,age,Y house price of unit area\n1,2,3\n")
    assert contreason.load("ltn-regression").sorts["House"].features == ("age",)
