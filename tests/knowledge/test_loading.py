import pytest

import contreason
from contreason.knowledge.loading.assembly import reassembled
from contreason.knowledge.loading.sources import Layer, Reader
from contreason.knowledge.split import hold_out
from contreason.language.printer import show

DECLARED = """domain Person = {anna, bob}
domain Place = {home}
domain Smoker = {anna}
predicate smokes(Person), at(Person, Place), coughs(Smoker), raining
concept mood(Person) in {glad, sad}
concept age(Person) in 0..9
"""


def errors(text):
    with pytest.raises(contreason.InputError) as raised:
        contreason.parse(text)
    return [str(fault) for fault in raised.value.diagnostics]


def warnings(text):
    return "\n".join(map(str, contreason.check(contreason.parse(text))))


def test_every_error_is_reported_at_once_with_a_caret():
    assert errors(DECLARED + "smoks(anna) and smokes(ana)\nraining and\nrule raining") == [
        "<text>:7:1: error: unknown predicate 'smoks'\n    smoks(anna) and smokes(ana)\n    ^^^^^\n"
        "  hint: did you mean 'smokes'?",
        "<text>:7:24: error: unknown individual 'ana'\n    smoks(anna) and smokes(ana)\n"
        "                           ^^^\n  hint: did you mean 'anna'?",
        "<text>:8:12: error: the statement is incomplete: expected a formula\n    raining and\n"
        "               ^",
    ]


@pytest.mark.parametrize(
    ("statement", "says"),
    [
        ("smokes(anna, bob)", "takes 1 argument, not 2"),
        ("smokes(home)", "'home' is in Place, but not in Person"),
        ("coughs(bob)", "'bob' is in Person, but not in Smoker"),
        ("forall x: smokes(x) and at(anna, x)", "ranges over Person, but Place is needed"),
        ("forall x in Persn: smokes(x)", "did you mean 'Person'"),
        ("forall x: raining", "cannot tell the domain of 'x'"),
        ("fact smokes(X)", "a fact is about named individuals"),
        ("forall x where smokes(x): raining", "a guard cannot use 'smokes'"),
        ("mood(anna)", "has a value, not a truth"),
        ("mood(anna) = gld", "did you mean 'glad'"),
        ("mood(anna) + 1 = 2", "is not a number"),
        ("age(anna) = glad", "never has the value"),
        ("smokes(anna) = 1", "true or false, not a value"),
        ("anna < bob", "compared with '=' or '!='"),
        ("r: raining\nr: not raining", "the name 'r' is already used"),
        ("predicate smokes(Place)", "declared differently"),
        ("predicate tall(Persons)\ntall(anna)", "unknown domain 'Persons'"),
        ('domain T from "no.csv"\npredicate p(T)\np(X)', "there is no file 'no.csv'"),
        ("domain A = B\ndomain B = Person where name = bob\ndomain C = C", "in terms of itself"),
    ],
)
def test_type_errors_come_once(statement, says):
    (error,) = errors(DECLARED + statement)
    assert says in error


@pytest.mark.parametrize(
    ("statement", "typed"),
    [
        ("at(X, y1) -> smokes(X)", "forall X in Person, y1 in Place: at(X, y1) -> smokes(X)"),
        ("smokes(x) -> coughs(x)", "forall x in Smoker: smokes(x) -> coughs(x)"),
        ("forall a, b in Smoker: a = b", "forall a in Smoker, b in Smoker: a = b"),
        ("forall a, b in Place: at(a, b)", "forall a in Person, b in Place: at(a, b)"),
        ("exists bob: bob = home", "exists bob in Place: bob = home"),
    ],
)
def test_domains_are_inferred(statement, typed):
    assert show(contreason.parse(DECLARED + statement).rules[0].formula) == typed


def test_a_file_without_declarations():
    kb = contreason.parse("likes(anna, 7)\nlikes(X, Y) -> glad(X)")
    assert kb.sorts["Individual"].individuals == ("anna", "7")
    assert {name: len(s.domains) for name, s in kb.symbols.items()} == {"likes": 2, "glad": 1}
    assert len(contreason.parse("bird(X) -> flies(X)").sorts["Individual"]) == 1
    two_sorts = contreason.parse("domain P = {a}\ndomain Q = {b}\nat(a, b)\nat(X, Y) -> full(Y)")
    assert two_sorts.symbols["full"].domains == ("Q",)


def test_includes_are_relative_and_read_once(write):
    write("my kb/main.fol", 'include "sub/a.fol"\ninclude "sub/b.fol"\nq(c)')
    write("my kb/sub/a.fol", 'include "b.fol"\n\np(a)')
    write("my kb/sub/b.fol", "\n\np(b)")
    kb = contreason.load("my kb/main.fol")
    assert [(r.name, show(r.formula)) for r in kb.rules] == [
        ("rule_3", "p(b)"), ("rule_3_2", "p(a)"), ("rule_3_3", "q(c)"),
    ]  # fmt: skip
    write("my kb/sub/b.fol", 'include "../main.fol"')
    with pytest.raises(contreason.InputError, match="include each other"):
        contreason.load("my kb/main.fol")


def test_a_local_file_wins_over_the_bundled_one(write):
    assert len(contreason.load("penguins.fol").rules) == 8
    write("penguins.fol", "p(a)")
    assert len(contreason.load("penguins.fol").rules) == 1


def test_fixed_predicates_come_from_facts_tables_and_columns(write):
    write("people.csv", "name,age,member\nann,30,yes\nbo,12,no\nbo,9,no\ncy,50,no\n")
    write("knows.csv", "who,whom\nann,cy\n")
    text = """domain P from "people.csv"
        fixed predicate knows(P, P) from "knows.csv", club(P) where member, vip(P)
        fact vip(cy)"""
    kb = contreason.parse(text)
    assert [set(s.true_for) for s in kb.symbols.values()] == [{(0, 3)}, {(0,)}, {(3,)}]
    assert "2 rows of 'P' are named 'bo'" in errors(text + "\nfact vip(bo)")[0]


def test_a_fifth_of_each_subdomain_is_held_out_but_no_named_row(write):
    write("t.csv", "id,kind,f\n" + "".join(f"r{i},{'ab'[i >= 9]},{i}\n" for i in range(30)))
    facts = "".join(f"fact p(r{i})\n" for i in range(8))
    kb = contreason.parse(f'domain T from "t.csv"\ndomain A = T where kind = a\n{facts}')
    splits = [hold_out(kb, seed, 0.2)["T"] for seed in range(5)]
    assert all({row for row in rows if row < 9} == {8} and len(rows) == 5 for rows in splits)
    assert len(set(splits)) > 1
    assert hold_out(kb, 0, 0.2)["T"] == splits[0]


def test_pitfalls(write):
    write("t.csv", "name,kind,f\nkiwi,a,1\ncrow,b,1\ncow,c,2\n")
    found = warnings("""domain T from "t.csv"
        domain A = T where kind = a
        domain None = T where kind = "aa"
        predicate positive(T), untaught(T), flies(T)
        closed predicate shut(T)
        forall x in A: positive(x) and shut(x) and not flies(x)
        fact flies(crow)""")
    assert "'positive' has only positive evidence" in found
    assert "no rule or fact teaches 'untaught'" in found
    assert "the subdomain 'None' is empty" in found
    assert "differ on 'flies': true of crow but false of kiwi" in found
    assert "differ on 'shut': true of kiwi but false of crow" in found
    assert found.count("warning:") == 6
    assert contreason.check("penguins.fol") == []


def test_a_total_row_is_pointed_out(write):
    write("t.csv", "name,f,g\na,1,2\nb,3,4\nc,5,0.5\nTotal,9,6.5\n")
    assert "t.csv:5:1: warning: this row is the total" in warnings('domain T from "t.csv"')


def test_a_spoilt_numeric_column_and_a_repeated_probability_are_pointed_out(write):
    write("t.csv", "f,g\n1,12\n2,1O\n3,9kg\n")
    assert "'g' is no feature" in warnings('domain T from "t.csv"')
    assert "already has a probability" in warnings("fact 0.3::a\nfact 0.3::a")


@pytest.mark.parametrize(
    ("statement", "says"),
    [
        ("rule Smoker(X) -> smokes(X)", "'Smoker' is a domain: write 'x in Smoker'"),
        ("define ill(X) if Smoker(X) and smokes(X)", "'Smoker' is a domain: write 'x in Smoker'"),
        ("define Smoker(X) if smokes(X)", "'Smoker' is a domain, so it cannot be defined"),
        ("forall x in smokes: at(x, home)", "unknown domain 'smokes'"),
        ("anna in smokes -> raining", "unknown domain 'smokes'"),
        (
            "domain Image\ndomain Left = Image\ninput a in Left",
            "a subdomain, so it takes no inputs",
        ),
    ],
)
def test_a_declared_name_in_the_wrong_role_is_an_error(statement, says):
    (error,) = errors(DECLARED + statement)
    assert says in error


def test_a_value_may_have_the_name_of_a_subdomain_or_a_predicate():
    kb = contreason.parse(
        DECLARED
        + "concept is(Person) in {Smoker, smokes}\nrule is(anna) = Smoker or is(bob) = smokes"
    )
    for loaded in (kb, reassembled(kb.layers, {})):
        assert show(loaded.rules[0].formula) == "is(anna) = Smoker or is(bob) = smokes"


def test_a_layer_of_format_1_keeps_the_meaning_that_it_was_trained_with():
    stored = [Layer("old.fol", {"old.fol": DECLARED + "rule Smoker(X) -> smokes(X)"})]
    taught = reassembled(stored, {}, Reader.of_text("fact raining"))
    assert show(taught.rules[0].formula) == "forall X in Person: true -> smokes(X)"
    with pytest.raises(contreason.InputError, match="unknown predicate 'Smoker'"):
        reassembled(stored, {}, Reader.of_text("rule Smoker(X) -> raining"))


@pytest.mark.parametrize(
    ("text", "leaks"),
    [
        ("fixed predicate f(T) where Paid = yes\nrule f(X) -> ok(X)", True),
        ("fixed predicate f(T) where paid\ndefine d(X) if f(X) or d(X)\nrule d(X) -> ok(X)", True),
        ("fixed predicate f(T) where paid\ndefine ok(X) if f(X)", True),
        ("fixed predicate f(T)\nforall x in Some: f(x)\nrule f(X) -> ok(X)", True),
        ("fixed predicate f(T) where paid\nquery f(X) -> ok(X)", False),
        ("fixed predicate f(T) where age > 1\nrule f(X) -> ok(X)", False),
        ("forall x in Some: ok(x)", False),
    ],
)
def test_labels_that_reach_a_rule_through_a_where_are_pointed_out(write, text, leaks):
    write("t.csv", "age,size,paid\n1,5,yes\n2,6,no\n3,7,yes\n")
    found = warnings(f"""domain T from "t.csv"
        domain Payer = T where paid
        domain Some = Payer where age > 0
        predicate ok(T) from paid
        {text}""")
    assert ("labels of 'ok', so the rules that read 'f' give them away" in found) == leaks


@pytest.mark.parametrize(
    ("condition", "members", "says"),
    [
        ("age != 10", (1, 2, 3), 'write: age != 10 and age != "" and age != "NA"'),
        ("not age != 10", (0,), "missing in 2 rows, of which age != 10 is true here"),
        ('age != 10 and age != "" and age != "NA"', (1,), None),
        ("age != 10 and size < 7", (1,), None),
    ],
)
def test_a_where_that_a_missing_cell_meets_is_pointed_out(write, condition, members, says):
    write("t.csv", "age,size\n10,5\n20,6\n,7\nNA,8\n")
    kb = contreason.parse(f'domain T from "t.csv"\ndomain S = T where {condition}')
    assert kb.domains["S"].members == members
    if says:
        (found,) = map(str, contreason.check(kb))
        assert says in found
        assert "lines 4, 5" in found
    else:
        assert not any("in a formula" in found.message for found in contreason.check(kb))
