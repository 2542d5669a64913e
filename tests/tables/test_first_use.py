"""What trips someone who brings a table of their own."""

from pathlib import Path

import pandas as pd
import pytest

import contreason

ROWS = "kind,size,day,sort\na,1,2020-01-01,cat\nb,2,2021-06-01,dog\na,4,9999-12-31,cat\n"
ON_ROWS = 'domain T from "t.csv" features all\nconcept pet(T) from sort\n'


@pytest.fixture(autouse=True)
def rows(write):
    write("t.csv", ROWS)


def columns(frame=None):
    tables = None if frame is None else {"t.csv": frame}
    rows = contreason.parse('domain T from "t.csv" features all', tables=tables).sorts["T"]
    return {title: cells.tolist() for title, cells in zip(rows.features, rows.columns, strict=True)}


def test_a_decimal_comma_needs_no_zero_before_it(write):
    write("t.csv", "a;b\n,5;1\n-,25;2\n,125;3\n1,5;4\n")
    assert columns()["a"] == [0.5, -0.25, 0.125, 1.5]


def test_a_date_may_be_far_off():
    assert columns()["day"] == [18262, 18779, 2932896]


def test_a_row_that_equals_numbered_titles_is_kept():
    assert columns(pd.DataFrame([[0, 1], [1, 0]])) == {"0": [0, 1], "1": [1, 0]}


def test_the_levels_of_a_frames_titles_are_joined():
    frame = pd.read_csv("t.csv").groupby("kind").agg({"size": ["min", "max"]})
    assert columns(frame) == {"kind": ["a", "b"], "size min": [1, 2], "size max": [4, 2]}


def test_a_frame_under_a_wrong_name_is_not_ignored():
    with pytest.raises(contreason.InputError, match="no statement reads the table 'tt"):
        contreason.parse(ON_ROWS, tables={"tt.csv": pd.read_csv("t.csv")})


def test_what_is_no_table_is_named():
    run = contreason.train(contreason.parse(ON_ROWS), steps=2)
    with pytest.raises(contreason.InputError, match="a data frame, not a Series"):
        run.predict(pd.read_csv("t.csv").iloc[0])


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("rule day(X) > 2021-11-11 -> pet(X) = cat", "is arithmetic, not a date"),
        ("rule 2021-11-11 < day(X) -> pet(X) = cat", "is arithmetic, not a date"),
        ("rule missing(size) -> pet(X) = cat", "as in missing(Age(x))"),
        ("predicate late(T) from day > 2021", "'2021' is not a date"),
        ("predicate small(T) from missing(size)", "compares columns with values"),
    ],
)
def test_a_slip_in_a_rule_is_named(line, says):
    with pytest.raises(contreason.InputError) as raised:
        contreason.parse(ON_ROWS + line)
    assert says in str(raised.value)


def test_labels_may_come_from_a_date():
    kb = contreason.parse(ON_ROWS + 'predicate late(T) from day > "2021-01-01"')
    assert (kb.symbols["late"].labels.tolist(), kb.notes) == ([0, 1, 1], ())


def test_the_columns_of_a_table_that_failed_are_no_further_errors():
    with pytest.raises(contreason.InputError) as raised:
        contreason.parse(ON_ROWS.replace("t.csv", "u.csv") + "rule size(X) > 1 -> pet(X) = cat")
    assert str(raised.value).count("error:") == 1


def test_a_bad_number_comes_with_the_words_that_leave_its_column_out(write):
    write("t.csv", "a b,c\n1,1\n2,2\nA/5,3\n")
    with pytest.raises(contreason.InputError, match=r'features all except \("a b"\)'):
        columns()


def test_check_counts_the_labels(cli, write):
    assert "pet is labelled cat in 2 rows" in cli("check", write("t.fol", ON_ROWS)).out


@pytest.fixture
def teach(cli, write):
    assert cli("train", write("t.fol", ON_ROWS), "--steps", "2", "--out", "run").code == 0
    return lambda text: cli("teach", "run", write("new.fol", text), "--steps", "2", "--out", "next")


def test_a_new_class_in_taught_rows_is_named(teach, write):
    write("u.csv", "kind,size,day,sort\na,3,2020-01-01,hamster\n")
    outcome = teach('domain T from "u.csv"\nconcept pet(T) from sort')
    assert (outcome.code, "'hamster' is a new value of 'pet'" in outcome.err) == (0, True)


def test_taught_labels_are_new_and_a_feature_that_gives_them_away_is_named(teach):
    outcome = teach("predicate big(T) from size > 1")
    assert outcome.code == 0
    assert "'size' is a feature of this run" in outcome.err
    assert "still hold" not in outcome.err


@pytest.mark.parametrize(
    ("table", "target", "example"),
    [
        ("a,b,y\n,12000000,u\n,14000000,v\n", "y", "b(X) > 13000000 -> y(X) = u"),
        ("a b,a_b,c\nu,1,NA\nv,2,Big\n", "a b", "c(X) = Big -> a_b(X) = u"),
        ("a,y\n1,X\n3,Y\n", "y", "a(R) > 2 -> y(R) = X"),
    ],
)
def test_the_example_that_init_writes_can_be_used(cli, write, table, target, example):
    cli("init", "--from", write("t.csv", table), "--target", target)
    text = Path("t.fol").read_text()
    assert example in text
    assert contreason.parse(text.replace("# default", "default")).rules[-1].name == "example"


@pytest.mark.parametrize(
    ("target", "says"),
    [
        ("sale price", 'from "sale price" > 10.5'),
        ("name", "a column whose values recur"),
    ],
)
def test_a_target_that_is_no_class_gets_a_hint_that_fits(cli, write, target, says):
    write("t.csv", "name,sale price\n" + "".join(f"n{i},{i}.5\n" for i in range(21)))
    assert says in cli("init", "--from", "t.csv", "--target", target).err


def test_init_needs_a_column_to_learn_from(cli, write):
    write("t.csv", "id,y\n1,a\n2,b\n")
    assert "no other column" in cli("init", "--from", "t.csv", "--target", "y").err


def test_a_row_of_totals_is_pointed_out(write):
    write("t.csv", ROWS + "Total,7,,\n")
    assert "looks like a total" in str(contreason.parse(ON_ROWS).notes[0])
