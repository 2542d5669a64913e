import pytest

import contreason

KNOWLEDGE = 'domain A from "a.csv"\ndomain Big = A where kind = "big cat"\n'
CLEAN = "name,kind,mass,legs\nléo,big cat,1190.5,4\ntom,cat,4.25,4\n"


def seen(write, table, knowledge=KNOWLEDGE):
    write("a.csv", table)
    kb = contreason.parse(knowledge)
    sort = kb.sorts["A"]
    features = [name.lower() for name in sort.features]
    return sort.individuals, features, list(map(list, sort.columns)), kb.domains["Big"].members


@pytest.mark.parametrize(
    "table",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Animals,,,\n\n" + CLEAN.replace("\ntom", "\n,,,\n\ntom"),
        "Animals, by mass\n" + CLEAN,
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("é", "e\u0301").replace("big cat", "Big\u00a0Cat"),
        'Name , KIND ,Mass,legs\nléo, "big cat","1,190.5", 4\ntom , cat ,4.25,4',
        ",name,kind,mass,legs\n0,léo,big cat,1190.5,4\n1,tom,cat,4.25,4\n",
    ],
)
def test_tables_as_people_save_them(write, table):
    assert seen(write, table) == (("léo", "tom"), ["mass", "legs"], [[1190.5, 4.25], [4, 4]], (0,))


@pytest.mark.parametrize(
    ("table", "says"),
    [
        (CLEAN.replace("4.25", "4kg"), "a.csv:3:9: error: '4kg' in column 'mass' is not a number"),
        (CLEAN.replace("4.25", "4,25"), "this row has 5 cells, but the header has 4"),
        (CLEAN.replace("legs", "Mass"), "2 columns are named 'mass'"),
        (CLEAN.replace("1190.5", '"1,190"').replace("4.25", "4"), "decimal comma or a thousands"),
        (CLEAN.replace("kind", "kinds"), "did you mean 'kinds'"),
        (CLEAN.encode("cp1252"), "a.csv:2:1: error: this file is not UTF-8"),
        ("name,kind,mass\n", "no rows"),
        ("kind,mass,split\ncat,1,dev\n", "'train' or 'test', not 'dev'"),
    ],
)
def test_doubtful_tables_are_refused(write, table, says):
    with pytest.raises(contreason.InputError) as raised:
        seen(write, table)
    assert says in str(raised.value)


@pytest.mark.parametrize(
    ("condition", "members", "features"),
    [
        ("mass > 5", (0,), ["legs"]),
        ("legs = 4 and not mass >= 1190.5", (1,), []),
        ('kind in {cat, "dog"} or name = léo', (0, 1), ["mass", "legs"]),
        ("kind != cat", (0,), ["mass", "legs"]),
    ],
)
def test_where_picks_rows_and_its_columns_are_no_features(write, condition, members, features):
    found = seen(write, CLEAN, f'domain A from "a.csv"\ndomain Big = A where {condition}')
    assert (found[3], found[1]) == (members, features)


def test_listed_features_win(write):
    knowledge = 'domain A from "a.csv" features (mass)\ndomain Big = A where mass > 5'
    assert seen(write, CLEAN, knowledge)[1] == ["mass"]


def test_fullwidth_digits_are_numbers_and_dotted_dates_are_not(write):
    wide = CLEAN.replace("4.25", "\uff14\uff0e\uff12\uff15")
    dated = wide.replace("legs\n", "legs,born\n").replace(",4\n", ",4,24.12.2019\n")
    assert seen(write, dated) == seen(write, CLEAN)


def test_points_group_thousands_beside_decimal_commas(write):
    rows = "name;kind;mass;legs\nléo;big cat;1.190;4,5\ntom;cat;4;4\n"
    assert seen(write, rows)[2] == [[1190, 4], [4.5, 4]]
    assert seen(write, rows.replace("4,5", "4.5"))[2] == [[1.19, 4], [4.5, 4]]
    assert seen(write, rows.replace("4,5", "4"))[2] == [[1.19, 4], [4, 4]]
    with pytest.raises(contreason.InputError, match="a decimal point or"):
        seen(write, rows.replace(";", "\t"))


@pytest.mark.parametrize(
    ("table", "condition", "says"),
    [
        (CLEAN, 'kind in {cat, "big cta"}', "did you mean 'big cat'"),
        (CLEAN, "kind != kat", "no row's 'kind' is 'kat'"),
        (CLEAN.replace(",cat,", ",,"), 'kind = "big cat"', "'kind' is empty in 1"),
        ("kind,m\n" + "a,n.d.\n" * 5 + "a,1.5\na,2\n", "kind = a", "'m' is no feature"),
    ],
)
def test_what_would_go_unnoticed_is_warned_of(write, table, condition, says):
    write("a.csv", table)
    kb = contreason.parse(f'domain A from "a.csv"\ndomain Some = A where {condition}')
    assert says in "\n".join(map(str, contreason.check(kb)))
