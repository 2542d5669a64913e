"""A file is read as it was meant, or refused with the cause."""

import json
import warnings
from pathlib import Path

import pandas as pd
import pytest

import contreason
from contreason import InputError

HEAVY = 'domain A from "a.csv" features all\npredicate heavy(A) from heavy\n'


def masses(mark=",", wing="2"):
    rows = [("id", "mass", "wing", "heavy")]
    rows += [(f"r{m}", str(m), wing, str(int(m > 1200))) for m in range(900, 1501, 50)]
    return "".join(mark.join(row) + "\n" for row in rows)


@pytest.fixture
def trained(write):
    def train(table):
        write("a.csv", table)
        return contreason.train(write("a.fol", HEAVY), steps=2, out="run")

    return train


def truths(run, data, **options):
    return [row.predicates["heavy"].truth for row in run.predict(data, **options)]


@pytest.mark.parametrize("last", ["d,4,ok", 'd,4,6 inch"', 'd,4,"6 foot', 'd,"4,ok'])
def test_a_stray_quote_is_named_with_its_line(write, last):
    write("a.csv", f'id,size,note\na,1,ok\nb,2,"5 foot\nc,3,ok\n{last}\n')
    with pytest.raises(InputError, match=r"a\.csv:3:5: error: this quote .* swallow"):
        contreason.parse('domain A from "a.csv"')


def test_a_cell_may_have_several_lines(write):
    write("a.csv", 'size,address\n1,"1 Elm St\nYork, UK"\n2,"a ""b""\nc"\n3,5" nail\n')
    assert len(contreason.parse('domain A from "a.csv"').sorts["A"]) == 3


def test_a_released_run_keeps_the_rows_that_its_open_quote_left():
    from contreason.knowledge.loading.assembly import assemble
    from contreason.knowledge.loading.sources import Layer, Reader

    files = {"a.fol": 'domain A from "a.csv"', "a.csv": 'id,n,note\na,1,ok\nb,2,"5 foot\nc,3,ok\n'}
    rows = assemble([Reader(Layer("a.fol", files), offline=True)]).sorts["A"]
    assert rows.individuals == ("a", "b")
    assert rows.tables[0].row(1)[2] == "5 foot\nc,3,ok"


@pytest.mark.parametrize("row", ["x;1.450;2", "x;1,450;2", "x,1.450,2", 'x,"1,450",2'])
def test_an_ambiguous_number_in_new_rows_is_an_error(trained, write, row):
    run = trained(masses())
    write("new.csv", row[1].join(["id", "mass", "wing"]) + f"\n{row}\n")
    with pytest.raises(InputError, match=r"(?s)thousands separator.*--decimal"):
        run.predict("new.csv")
    more = write("more.fol", 'domain A from "new.csv"')
    for taught in (more, contreason.load(more) if "." in row else more):
        with pytest.raises(InputError, match="thousands separator"):
            run.teach(taught, steps=1)


def test_the_training_table_or_a_declaration_settles_a_new_number(trained, write, cli):
    run = trained(masses(";", "2,5"))
    meant = truths(run, write("plain.csv", "mass,wing\n1450,2\n"))
    assert truths(run, write("new.csv", "mass;wing\n1.450;2\n")) == meant
    write("other.csv", 'mass,wing\n"1,450",2\n')
    (row,) = cli("predict", "run", "other.csv", "--decimal", ".", "--json").json["rows"]
    assert [row["predicates"]["heavy"]["truth"]] == meant
    run.teach(write("more.fol", 'domain A from "new.csv"'), steps=1, out="more")
    assert contreason.open_run("more").knowledge.sorts["A"].columns[0][-1] == 1450


def test_new_values_far_from_the_training_range_are_counted(trained, write):
    run = trained(masses())
    far = r"4 rows have a value of 'mass' far outside .* 900 to 1500: 1.45, 2, 3 and 1 more"
    write("new.csv", "mass,wing\n1.45,2\n1600,2\n2,2\n3,2\n9000,2\n")
    with pytest.warns(UserWarning, match=far):
        run.predict("new.csv")
    with pytest.warns(UserWarning, match="1 row has"):
        run.predict(pd.DataFrame({"mass": [1.234], "wing": [2]}))
    taught = run.teach(write("more.fol", 'domain A from "new.csv"'), steps=1)
    assert "4 rows have" in "".join(map(str, contreason.check(taught.knowledge)))


def test_a_task_declares_its_mark_and_checks_new_rows(write):
    rows = "".join(f'"1,{300 + n}",{n % 2}\n' for n in range(20))
    write("t.csv", f"mass,odd\n{rows}")
    write("t.fol", "domain P\npredicate p(P)\ninput a in P\nlabel odd\nrule odd <-> p(a)\n")
    task = 'knowledge = "t.fol"\nexamples = "t.csv"\n'
    with pytest.raises(InputError, match="in a task file"):
        contreason.run_task(write("t.toml", task), epochs=1)
    contreason.run_task(write("t.toml", f'{task}decimal = "."\n'), epochs=1, out="run")
    run = contreason.open_task_run("run")
    assert run.predict(write("a.csv", 'mass\n"1,310"')) == run.predict(write("b.csv", "mass\n1310"))
    with pytest.raises(InputError, match="thousands separator"):
        run.predict(write("c.csv", "id;mass\nx;1.310"))
    with pytest.warns(UserWarning, match="far outside"):
        run.predict("c.csv", decimal=".")


@pytest.mark.parametrize(("mark", "value"), [(".", 1302), (",", 1.302)])
def test_a_domain_declares_its_decimal_mark(write, mark, value):
    write("a.csv", 'id,mass\na,"1,302"\nb,900\n')
    with pytest.raises(InputError, match=r'\[decimal = "\."\]'):
        contreason.parse('domain A from "a.csv"')
    kb = contreason.parse(f'domain A from "a.csv" [decimal = "{mark}"] features (mass)')
    assert kb.sorts["A"].columns[0].tolist() == [value, 900]
    with pytest.raises(InputError, match="the decimal mark is"):
        contreason.parse('domain A from "a.csv" [decimal = 1]')


@pytest.mark.parametrize("title", ["", "Unnamed: 0", "...1"])
def test_a_written_index_is_no_feature(write, title):
    write("a.csv", f"{title},mass\n0,5\n1,6\n")
    assert contreason.parse('domain A from "a.csv"').sorts["A"].features == ("mass",)


@pytest.mark.parametrize(
    ("table", "text"),
    [
        ("id mass\na 1\nb 2\n", 'domain A from "a.csv"\nfact p(a)'),
        ("x  y\n1.5  2\n3 4\n", 'domain A from "a.csv"'),
        ("from to\na b\n", 'domain A = {a, b}\nfixed predicate e(A, A) from "a.csv"'),
        ("who kind\na big cat\n", 'domain A from "a.csv"\ndomain B = A where kind = "cat"'),
    ],
)
def test_spaces_between_cells_are_named_as_the_cause(write, table, text):
    write("a.csv", table)
    with pytest.raises(InputError, match="separated by spaces"):
        contreason.parse(text)


def test_init_leaves_out_a_column_of_mostly_numeric_codes(write, cli):
    tickets = ["A/5 21171", "PC 17599", *(str(113803 + 7 * n) for n in range(28))]
    write(
        "a.csv",
        "Ticket,age,lived\n" + "".join(f"{t},{n % 7},{n % 2}\n" for n, t in enumerate(tickets)),
    )
    assert cli("init", "--from", "a.csv", "--target", "lived").code == 0
    assert "except (Ticket)" in Path("a.fol").read_text()


def test_one_and_zero_match_a_column_of_true_and_false(write):
    write("a.csv", "fat,heavy\n" + "True,1\nFalse,0\n" * 5)
    run = contreason.train(write("a.fol", HEAVY + 'rule fat(X) = "True" -> heavy(X)'), steps=2)
    with warnings.catch_warnings(action="error"):
        found = run.predict(write("new.csv", "fat\n1\n0\n"))
    assert found == run.predict(write("same.csv", "fat\ntrue\nfalse\n"))


def test_a_warning_about_many_rows_counts_them_and_shows_a_few(write):
    write("a.csv", "id,n,kind,ok\n" + "".join(f"r{n},{n},,1\n" for n in range(9)) + "z,20,cat,0\n")
    text = 'domain A from "a.csv"\ndomain B = A where kind = "cat"\npredicate ok(A) from ok\n'
    kb = contreason.parse(text + "rule n(X) < 9 -> not ok(X)")
    found = json.dumps([note.message for note in contreason.check(kb)])
    assert "empty in 9 of its rows, which match no value: lines 2, 3, 4 and 6 more" in found
    assert "9 labels that a strict rule overrules: r0, r1, r2 and 6 more" in found


def test_rows_that_share_a_name_are_each_known_again(write):
    write("a.csv", "name,n,ok\n" + "".join(f"r{n // 2},{n},{n % 3 == 0}\n" for n in range(12)))
    text = 'domain A from "a.csv"\npredicate ok(A) from ok\nrule small: n(X) < 2 -> not ok(X)'
    kb = contreason.parse(text)
    assert any(str(note.hint).endswith("are: small") for note in contreason.check(kb))
    with warnings.catch_warnings(record=True, action="always") as found:
        contreason.train(kb, holdout=0, steps=1).evaluate("a.csv")
    assert any("trained on 12 of the 12 rows" in str(one.message) for one in found)
