"""Files of triples as people save them, and what the `graph` line makes of them."""

import pandas as pd
import pytest

import contreason
from contreason import InputError

ROWS = [("ann", "knows", "bob"), ("bob", "knows", "zoë"), ("zoë", "likes", "ann")]
GRAPH = 'graph Person from "t.tsv"\n'


def lines(mark="\t", end="\n", rows=ROWS):
    return "".join(mark.join(row) + end for row in rows)


def triples_in(kb):
    names = kb.sorts["Person"].individuals
    return sorted(
        (names[head], relation, names[tail])
        for relation in kb.graphs["Person"]
        for head, tail in kb.symbols[f"{relation} is listed"].true_for
    )


@pytest.mark.parametrize(
    "text",
    [
        lines(),
        "\ufeff" + lines(end="\r\n"),
        lines(","),
        "sep=;\n" + lines(";", ";;\n"),
        lines("  ", " \n"),
        lines(" \t ", "\t\n\n"),
        "# Who knows whom\n" + lines() + lines(),
        lines().replace("ë", "e\u0308", 1),
        lines(",", rows=[[f'"{name}"' for name in row] for row in ROWS]),
        "My graph\n\nSubject\tPredicate\tObject\n" + lines() + "Subject\tPredicate\tObject\n",
        "source,target,type\n" + lines(",", rows=[(h, t, r) for h, r, t in ROWS]),
        ",head,relation,tail\n" + lines(",", rows=[(str(n), *r) for n, r in enumerate(ROWS)]),
    ],
)
def test_a_file_saved_otherwise_is_the_same_graph(write, text):
    write("t.tsv", text)
    kb = contreason.parse(GRAPH)
    assert triples_in(kb) == ROWS
    assert not contreason.check(kb)


def test_names_may_hold_commas_in_a_file_with_tabs(write):
    rows = [("Lee, A.", "cites", "Ng, B."), ("Ng, B.", "cites", "Oz, C.")]
    write("t.tsv", lines(rows=rows))
    assert triples_in(contreason.parse(GRAPH)) == rows


@pytest.mark.parametrize("titles", [None, ["a", "b", "c"], ROWS[0]])
def test_a_frame_s_titles_are_a_triple_only_if_they_look_like_one(titles):
    frame = pd.DataFrame(ROWS[1:] if titles == ROWS[0] else ROWS, columns=titles)
    assert triples_in(contreason.parse(GRAPH, tables={"t.tsv": frame})) == ROWS
    frame.rename(columns=str).to_parquet("t.parquet")
    assert triples_in(contreason.parse(GRAPH.replace("tsv", "parquet"))) == ROWS


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("ann\tknows", "t.tsv:4:1: error: this line has 2 cells"),
        ("ann knows bob", "t.tsv:4:1: error: this line has 1 cell,"),
        ("ann\tknows\tbob\t0.5", "t.tsv:4:1: error: this line has 4 cells"),
        ("ann\t\tbob", "t.tsv:4:5: error: this triple has no relation"),
        ("\tknows\tbob", "t.tsv:4:1: error: this triple has no head"),
        ('"ann\tknows\tbob', "t.tsv:4:1: error: this quote is never closed"),
    ],
)
def test_a_malformed_triple_is_the_only_error_and_has_its_place(write, line, fault):
    write("t.tsv", f"{lines()}{line}\n{lines()}")
    with pytest.raises(InputError) as caught:
        contreason.parse(GRAPH + "knows(X, Y) -> likes(X, Y)")
    [found] = caught.value.diagnostics
    assert str(found).startswith(fault)


MANY = [(f"p{n}", "knows", f"p{n + 1}") for n in range(30)]


@pytest.mark.parametrize(
    ("rows", "doubt"),
    [
        ([*ROWS, ("Ann", "knows", "bob")], "'Ann' and 'ann' are read as different names"),
        ([*ROWS, ("ann", "knows", "NaN")], "'NaN' is read as a name"),
        ([("who", "how", "whom"), *MANY], "no other has any of its names"),
        ([(h, t, r) for h, r, t in MANY], "the third looks like one"),
        ([("head", "relation", "tail", "label"), (*ROWS[0], "0")], "this is not read: label"),
    ],
)
def test_what_may_be_misread_is_warned_of(write, rows, doubt):
    write("t.tsv", lines(rows=rows))
    assert any(doubt in found.message for found in contreason.check(contreason.parse(GRAPH)))


def test_an_entity_that_looks_like_a_variable_is_warned_of(write):
    write("t.tsv", lines(rows=[*ROWS, ("ann", "likes", "X")]))
    [found] = contreason.check(contreason.parse(GRAPH + "knows(X, Y) -> likes(X, Y)"))
    assert found.message.startswith("'X' is an entity")


def test_a_listed_triple_is_a_fact_and_any_other_is_unknown(write):
    write("t.tsv", lines())
    reasoner = contreason.Reasoner(contreason.parse(GRAPH + "likes(X, Y) -> knows(X, Y)"))
    asked = ["knows(ann, bob)", "knows(zoë, ann)", "knows(bob, ann)"]
    assert [reasoner.ask(text).status for text in asked] == ["true", "true", "unknown"]
    with pytest.raises(InputError, match="did you mean 'knows'"):
        reasoner.ask("know(ann, bob)")


def test_graph_is_still_a_name(write):
    write("rows.csv", "x,y\n1,0\n2,1\n")
    text = 'domain R from "rows.csv"\npredicate p(R),\n  graph(R) from y\ngraph: graph(X) -> p(X)'
    kb = contreason.parse(text + "\nrule forall x,\n  graph: p(graph) or p(x)")
    assert not kb.graphs
    assert [rule.name for rule in kb.rules[-2:]] == ["graph", "rule_5"]
