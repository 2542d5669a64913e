"""Tables as they are: categories, dates, missing cells, labels, and other formats."""

import datetime
import json
import random
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import contreason
from contreason import bundled

PEOPLE = """name,Sex,Age,joined,member,Body Mass (g),note,ok
ann,female,0.5,2020-01-31,yes,10,NA,1
bo,male,,2021-06-01,no,30,-,0
cy,Female,40,?,yes,20,,
di,?,17,2019-12-24,N/A,NaN,fine,0
"""
ON_PEOPLE = 'domain P from "people.csv" features all\npredicate good(P) from ok\n'
TABLES = {
    "adult": ('predicate y(Row) from label = ">50K"', "age(X) < 18 -> not y(X)", 0.84),
    "breastw": ("concept y(Row) from label", "clump_thickness(X) = 10 -> y(X) = malignant", 0.95),
    "cars": ("concept y(Row) from label", "persons(X) = 2 -> y(X) = negative", 0.98),
    "credit": ('predicate y(Row) from label = "+"', "a15(X) > 10000 -> y(X)", 0.82),
    "heart": ("concept y(Row) from label", "oldpeak(X) > 4 -> y(X) = present", 0.72),
    "kidney": ("predicate y(Row) from label = ckd", "htn(X) -> y(X)", 0.96),
    "mushroom": ("concept y(Row) from label", 'odor(X) = "y" -> y(X) = p', 0.995),
    "voting": (
        "concept y(Row) from label",
        "not physician_fee_freeze(X) and missing(crime(X)) -> y(X) = democrat",
        0.9,
    ),
    "wine": ("concept y(Row) from label", "proline(X) > 1000 -> y(X) = 1", 0.9),
    "titanic": ("predicate y(Row) from Survived", "Age(X) < 1 -> y(X)", 0.77),
    "penguins_raw": (
        "concept y(Row) from Species",
        '"Body Mass (g)"(X) < 3000 -> y(X) != "Gentoo penguin (Pygoscelis papua)"',
        0.97,
    ),
}


@pytest.fixture
def people(write):
    write("people.csv", PEOPLE)


@pytest.fixture
def birds():
    return pd.read_csv(bundled.folder("kb") / "palmer-penguins.csv")


def error_in(text):
    with pytest.raises(contreason.InputError) as raised:
        contreason.parse(text)
    return str(raised.value)


@pytest.mark.usefixtures("people")
@pytest.mark.parametrize(
    ("test", "rows"),
    [
        ("Age(#) < 18", "ann di"),
        ("18 > age(#)", "ann di"),
        ("Age(#) != 40", "ann di"),
        ("not Age(#) = 40", "ann bo di"),
        ("missing(Age(#))", "bo"),
        ("Age(#) in 17..40", "cy di"),
        ('Sex(#) = "female"', "ann cy"),
        ("Sex(#) != male", "ann cy"),
        ("Sex(#) in {male, female}", "ann bo cy"),
        ('note(#) = "NA"', "ann"),
        ("missing(note(#))", "ann cy"),
        ('note(#) = "-"', "bo"),
        ('joined(#) >= "2020-01-31"', "ann bo"),
        ("joined(#) - joined(ann) > 365", "bo"),
        ("member(#)", "ann cy"),
        ("member(#) = false", "bo"),
        ('"Body Mass (g)"(#) * 2 <= Age(#) + 0.5', "cy"),
        ("exists y: y != # and Sex(y) = Sex(#)", "ann cy"),
    ],
)
def test_a_column_is_a_function_of_a_row_in_both_semantics(test, rows):
    kb = contreason.parse(ON_PEOPLE + f"predicate p(P)\nrule p(X) <-> {test.replace('#', 'X')}")
    reasoner, model = contreason.Reasoner(kb), contreason.Model(kb, holdout=0)
    for name in ("ann", "bo", "cy", "di"):
        assert reasoner.ask(f"p({name})").status == str(name in rows).lower()
        assert (
            round(model.truth(test.replace("#", name)).item()) == (name in rows) or "exists" in test
        )


@pytest.mark.usefixtures("people")
def test_what_check_prints_parses_to_the_same_rule(cli, write):
    rule = (
        'member(X) and not missing(Age(X)) and "Body Mass (g)"(X) > 1.5 and Sex(X) = "X" -> good(X)'
    )
    printed = cli("check", write("a.fol", f"{ON_PEOPLE}rule {rule}"), "--json").json["rules"][-1]
    again = contreason.parse(ON_PEOPLE + printed["formula"])
    assert again.rules[-1].formula == contreason.load("a.fol").rules[-1].formula


@pytest.mark.usefixtures("people")
def test_a_concept_is_compared_with_a_column_and_a_symbol_hides_one():
    text = ON_PEOPLE + "concept guess(P) in {male, female}, years(P) in 0..20\npredicate note(P)\n"
    text += (
        "rule not missing(Sex(X)) -> guess(X) = Sex(X)\nfact years(di) = Age(di) + 1\nfact note(bo)"
    )
    reasoner = contreason.Reasoner(contreason.parse(text))
    assert reasoner.ask("guess(cy) = female and years(di) = 18 and note(bo)").status == "true"


@pytest.mark.usefixtures("people")
@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("Sex(X) < 3 -> good(X)", "holds text such as 'Female', which has no order"),
        ('Age(X) < "old" -> good(X)', "'old' is not a number"),
        ("joined(X) < 2020 -> good(X)", 'as "2024-01-31"'),
        ("Sex(X) -> good(X)", "holds more than yes and no"),
        ("Age < 3 -> good(X)", "write Age(X)"),
        ("Agee(X) < 3 -> good(X)", "did you mean 'Age'"),
        ("ok(X) = 1 -> good(X)", "holds the labels of 'good'"),
        ("predicate p(P) from Sex", 'or compare it: Sex = "female"'),
        ("concept c(P) in {male} from Sex", "'female' is no value of 'c'"),
        ("predicate p(P, P) from ok", "one argument"),
        ("predicate p(P) from Sx = male", "did you mean 'Sex'"),
    ],
)
def test_a_misuse_of_a_column_is_named(line, says):
    assert says in error_in(ON_PEOPLE + line)


@pytest.mark.usefixtures("people")
def test_labels_are_facts_that_yield_to_a_strict_rule_and_beat_a_default():
    rules = "rule Age(X) = 17 -> good(X)\ndefault Sex(X) = male -> good(X)\n"
    reasoner = contreason.Reasoner(kb := contreason.parse(ON_PEOPLE + rules))
    statuses = [reasoner.ask(f"good({name})").status for name in ("ann", "bo", "cy", "di")]
    assert statuses == ["true", "false", "unknown", "true"]
    for warnings in (reasoner.warnings, contreason.check(kb)):
        assert "'good' has 1 label that a strict rule overrules" in str(warnings[0])


@pytest.mark.usefixtures("people")
def test_the_narrower_test_of_a_column_is_the_exception_whatever_the_rows():
    rules = "predicate p(P)\ndefault Age(X) < 1.5 -> p(X)\ndefault Age(X) < 1 -> not p(X)\n"
    assert contreason.Reasoner(contreason.parse(ON_PEOPLE + rules)).ask("p(ann)").status == "false"


def test_check_gives_each_columns_type_and_role(cli, write):
    rows = [
        f"{i},{i},n{i},{'ab'[i % 2]},{(2, 'more')[i % 3 > 0]},${i}.5,1.{i + 1}.2020,x,{i % 2}"
        for i in range(12)
    ]
    write("t.csv", "\n".join(["Unnamed: 0,id,remark,kind,doors,price,day,skip,y", *rows]))
    text = 'domain T from "t.csv" features all\n  except (skip)\n'
    text += "predicate p(T) from y\nprice(X) > 3 -> p(X)"
    columns = cli("check", write("t.fol", text), "--json").json["columns"]["T"]
    assert [(c["type"], *c["roles"]) for c in columns] == [
        ("number",), ("number",), ("text",), ("category", "feature"), ("category", "feature"),
        ("number", "feature", "evidence"), ("date", "feature"), ("category",), ("number", "label"),
    ]  # fmt: skip
    assert "left out: it differs in nearly every row" in cli("check", "t.fol").out


def test_a_date_is_read_in_the_order_that_its_column_shows(write):
    def days(*cells):
        write("t.csv", "\n".join(["id;day", *(f"r;{cell}" for cell in cells)]))
        return contreason.parse('domain T from "t.csv" features all').sorts["T"].columns[0].tolist()

    expected = days("2024-02-01", "2024-02-13T00:00:00Z")
    assert expected[1] - expected[0] == 12
    for cells in (
        ("01/02/2024", "13/02/2024"),
        ("2/1/24", "2/13/24"),
        ("1 Feb 2024", "Feb 13, 2024"),
    ):
        assert days(*cells) == expected
    with pytest.raises(contreason.InputError, match="its day or its month first"):
        days("01/02/2024", "03/04/2024")


def test_categories_dates_and_gaps_are_all_learned_from(cli, write):
    draws, rows = random.Random(0), ["colour,day,size,y"]
    for _ in range(400):
        colour, day, is_absent = draws.choice("rgb"), draws.choice([0, 900]), draws.random() < 0.3
        date = datetime.date(2020, 1, 1) + datetime.timedelta(day + draws.randrange(90))
        size = "?" if is_absent else draws.random()
        rows.append(f"{colour},{date},{size},{(colour == 'g') + bool(day) + is_absent > 1}")
    write("t.csv", "\n".join(rows))
    assert cli("init", "--from", "t.csv", "--target", "Y").code == 0
    assert "already exists" in cli("init", "--from", "t.csv", "--target", "y").err
    metrics = cli("train", "t.fol", "--out", "run", "--json").json["metrics"]["y"]
    assert (metrics["rows"], metrics["accuracy"] > 0.95) == (80, True)
    new = write("new.csv", "colour,day,size\npink,2022-07-01,\npink,2020-02-01,0.5\n")
    outcome = cli("predict", "run", new, "--json")
    assert [row["predicates"]["y"]["truth"] > 0.5 for row in outcome.json["rows"]] == [True, False]
    assert "2 rows have a category of 'colour' that training did not learn: pink" in outcome.err


def test_held_out_labels_and_categories_take_no_part(birds):
    def weights(frame):
        run = contreason.train(
            contreason.load("palmer.fol", tables={"palmer-penguins.csv": frame}), steps=20
        )
        run.save("run", overwrite=True)
        return Path("run/weights.safetensors").read_bytes()

    birds["split"] = ["test" if row % 5 == 0 else "train" for row in birds.index]
    other = birds.copy()
    other.loc[other.split == "test", ["species", "sex", "bill_depth_mm"]] = "Adelie", "other", 99
    assert weights(birds) == weights(other)


def test_every_format_gives_the_same_run_and_predictions(birds, write):
    text = (bundled.folder("kb") / "palmer.fol").read_text()
    birds.to_csv("indexed.csv")
    birds.to_csv("t.tsv", sep="\t", index=False)
    write("german.csv", "\ufeffPinguine\n\n" + birds.to_csv(sep=";", decimal=",", index=False))
    birds.to_parquet("t.parquet")
    with pd.ExcelWriter("t.xlsx") as book:
        pd.DataFrame({"About": ["Birds"]}).to_excel(book, sheet_name="Notes", index=False)
        birds.to_excel(book, index=False, startrow=2)
    run = contreason.train("palmer.fol", steps=20)
    expected = run.predict(birds)
    assert len(expected) == 344
    assert run.predict(pl.from_pandas(birds)) == expected
    for name in ("indexed.csv", "t.tsv", "german.csv", "t.parquet", "t.xlsx"):
        kb = contreason.parse(text.replace("palmer-penguins.csv", name))
        contreason.train(kb, steps=20, out="run", overwrite=True)
        assert contreason.open_run("run").predict(name) == expected, name


@pytest.mark.parametrize(
    ("name", "says"),
    [("t.xlsx", "as a spreadsheet"), ("t.parquet", "as Parquet"), ("t.xls", "save it as")],
)
def test_a_file_that_is_not_what_it_is_called_is_named(write, name, says):
    assert says in error_in(f'domain T from "{write(name, PEOPLE)}"')


def test_a_task_takes_categories_and_gaps_too(write):
    rows = [f"{'abc'[i % 3]},{'' if i % 7 == 0 else i},{i % 3 == 0}" for i in range(90)]
    write("t.csv", "\n".join(["kind,size,yes", *rows]))
    write("t.fol", "domain I\ninput a in I\npredicate p(I)\nlabel yes\nyes <-> p(a)")
    write("t.toml", 'knowledge = "t.fol"\nexamples = "t.csv"\ninputs.a = ["kind", "size"]')
    assert contreason.run_task("t.toml", steps=60, out="run").metrics["class_il_labels"] == 1
    with pytest.warns(UserWarning, match="1 row has a category"):
        found = contreason.open_task_run("run").predict(
            pd.DataFrame({"kind": [*"abz"], "size": None})
        )
    assert [row.labels["yes"].value for row in found[:2]] == [True, False]


def test_the_bundled_birds_train(cli):
    outcome = cli("train", "palmer.fol", "--out", "run")
    assert "held-out accuracy" in outcome.out
    assert contreason.open_run("run").metrics["species"].accuracy > 0.95
    assert json.loads(Path("run/run.json").read_text())["version"] == 2


@pytest.mark.parametrize("name", TABLES)
def test_a_real_table_trains_as_it_is(data, name):
    labels, rule, least = TABLES[name]
    text = f'domain Row from "{data / "tables" / name}.csv" features all\n{labels}\nrule {rule}'
    assert contreason.train(contreason.parse(text)).metrics["y"].accuracy > least
