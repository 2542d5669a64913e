"""`contreason fit`: its tables, its messages, and the file that it writes."""

from pathlib import Path

import pandas as pd
import pytest

import contreason

EDGES = "define ?::edge(a, b)\ndefine ?::edge(b, c)\ndefine far if edge(a, b) and edge(b, c)\n"
COIN = "heads\n1\n0\n0\n0\n"


@pytest.mark.parametrize(
    "table",
    [
        '"edge(a, b)","edge(b,c)"\ntrue,yes\nFALSE,\nno,?\n0,NA\n',
        "id,edge(a,b), edge(b, c)\nx,1,1\ny,0,\nz,0,\nw,0,\n",
        "edge(a,b);edge(b,c)\r\n1;1\r\n0;\r\n0;\r\n0;\r\n",
        "edge(a,b)\tedge(b,c)\n1.0\t1.0\n0.0\tNaN\n0.0\t\n0.0\t\n",
        "split,edge(a,b),edge(b,c)\ntrain,1,1\ntest,1,0\ntrain,0,\ntrain,0,\ntrain,0,\n",
    ],
)
def test_a_table_is_read_as_people_write_it(cli, write, table):
    found = cli("fit", write("e.fol", EDGES), write("c.csv", table), "--json").json
    assert [(c["line"], c["head"], c["chance"]) for c in found["chances"]] == [
        (1, "edge(a, b)", pytest.approx(0.25)),
        (2, "edge(b, c)", 1),
    ]
    assert (found["cases"], found["out"]) == (4, None)


def test_parquet_is_read_and_other_columns_are_named(cli, write):
    heads = pd.array([True, False, None], "boolean")
    pd.DataFrame({"who": [*"abc"], "heads": heads, "old": [1, 0, 1]}).to_parquet("c.parquet")
    code, out, err = cli("fit", write("c.fol", "define ?::heads"), "c.parquet", "--ignore", "old")
    assert (code, out.splitlines()[2].split()) == (0, ["1", "0.500", "0.354", "2", "?::heads"])
    assert "left out, since they are no atoms: who\n" in err


@pytest.mark.parametrize(
    ("more", "table", "message"),
    [
        ("", "fra\n1\n", "did you mean 'far'?"),
        ("", "edge(a,d)\n1\n", "unknown individual 'd'"),
        ("", "edge(a)\n1\n", "the title 'edge(a)' is no ground atom"),
        ("", "edge(a,X)\n1\n", "'X' is a variable"),
        ("", "true\n1\n", "names no predicate"),
        ("", "far\n1\n0.5\n", "c.csv:3:1: error: a cell of 'far' is true or false, not '0.5'"),
        ("", "id,age\n1,30\n", "no column of 'c.csv' observes an atom"),
        (
            "",
            "id,edge(a,b),edge(b,c),far\nx,1,1,1\ny,1,0,1\n",
            "c.csv:3:7: error: the case in row 2 ('y') is impossible:"
            " the file gives no chance to not edge(b,c), far together",
        ),
        ("", "edge(c,a)\n0\n1\n", "row 2 is impossible: the file gives no chance to edge(c,a)\n"),
        ("rule near: not far", "far\n0\n1\n", "hold in every case; see near (line 4)"),
        ("evidence edge(a, b)", "edge(a,b)\n0\n", "see evidence_4 (line 4)"),
        ("define 1::p or ?::q", "far\n1\n", "none is left to fit"),
    ],
)
def test_a_fault_is_named_and_nothing_is_written(cli, write, more, table, message):
    code, _, err = cli(
        "fit", write("e.fol", EDGES + more), write("c.csv", table), "--out", "o/f.fol"
    )
    assert (code, Path("o").exists()) == (2, False)
    assert message in err


def test_the_written_file_keeps_comments_layout_and_line_ends(write):
    text = "\ufeffdefine  {}::heads   # is it fair? ?::\r\n\r\n% why?\r\nquery heads"
    fit = contreason.fit(write("c.fol", text.format("?")), write("c.csv", COIN), out="f.fol")
    assert Path("f.fol").read_bytes().decode() == fit.text == text.format("0.25")


def test_the_written_file_opens_from_another_folder(cli, write):
    write("in/parts/people.csv", "name,age\nann,30\nbob,40\n")
    write("in/parts/knows.csv", "a,b\nann,bob\n")
    write("in/parts/people.fol", 'domain P from "people.csv"\n')
    knows = 'include "people.fol"\nfixed predicate knows(P, P) from "knows.csv"\n'
    write("in/parts/calls.fol", knows + "define ?::calls(X) if knows(X, Y)\n")
    text = 'include "parts/calls.fol"\ninclude "parts/calls.fol"\nquery q: calls(ann)\n'
    table = write("c.csv", COIN.replace("heads", "calls(ann)"))
    assert cli("fit", write("in/main.fol", text), table, "--out", "out/deep/f.fol").code == 0
    assert cli("ask", "out/deep/f.fol", "--json").json["answers"]["q"]["probability"] == 0.25


def test_problog_is_written_as_problog(cli, write):
    text = (
        ":- consult({}). % t(_)\n{}::side(1,'A b'); {}::side(2,'A b').\n"
        "{} :: side(M) :- side(N,_), step(N,M).\nquery(side(3))."
    )
    write("steps.pl", "step(N,M) :- M is N + 2.")
    write("m.pl", text.format("steps", "t(_)", "t( 0.3 )", "t(1.0)"))
    write("c.csv", "side(1,'A b'),side(2,'A b'),side(3)\n1,0,1\n1,0,0\n0,1,0\n0,0,0\n")
    assert cli("fit", "m.pl", "c.csv", "--out", "out/m.pl").code == 0
    assert Path("out/m.pl").read_text() == text.format("'../steps.pl'", 0.5, 0.25, 0.5)
    assert "must end in .pl" in cli("fit", "m.pl", "c.csv", "--out", "m.fol").err
    assert "fit that file itself" in cli("fit", write("i.fol", 'include "m.pl"'), "c.csv").err


def test_a_file_is_replaced_only_on_request(cli, write):
    words = "fit", write("c.fol", "define ?::heads"), write("c.csv", COIN), "--out"
    assert "already exists" in cli(*words, write("f.fol", "mine")).err
    assert "is the table of cases" in cli(*words, "c.csv", "--overwrite").err
    assert (Path("f.fol").read_text(), Path("c.csv").read_text()) == ("mine", COIN)
    assert cli(*words, "f.fol", "--overwrite").code == 0
    assert Path("f.fol").read_text() == "define 0.25::heads"
    assert "nothing to fit" in cli("fit", "f.fol", "c.csv").err


@pytest.mark.parametrize("command", ["ask", "check", "train"])
def test_other_commands_point_to_fit(cli, write, command):
    err = cli(command, write("c.fol", "define ?::heads\nquery heads")).err
    wanted = ["'fit'"] if command == "train" else ["starting value, 0.5", "contreason fit FILE"]
    assert all(words in err for words in wanted)
