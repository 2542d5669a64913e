"""What a lesson's table brings, and the networks that grow with it."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
import torch

import contreason
from contreason.knowledge.loading.assembly import assemble
from contreason.knowledge.loading.sources import Layer, Reader
from contreason.knowledge.split import hold_out

PETS = """id,size,coat,sort,tame,home,age
a,1.5,short,cat,yes,flat,3
b,2.5,long,dog,no,farm,4
c,,long,dog,yes,farm,5
d,4.5,short,cat,no,flat,6
"""
FIRST = """domain Pet from "pets.csv" features (size, coat)
concept kind(Pet) from sort
predicate calm(Pet) from tame = "yes" and age > 3
domain Rural = Pet where home = "farm"
"""
TEACH = 'domain Pet from "t.csv"'


def loaded(*tables, first=FIRST, pets=PETS, lesson=TEACH):
    layers = [Layer("a.fol", {"a.fol": first, "pets.csv": pets})]
    layers += [Layer("b.fol", {"b.fol": lesson, "t.csv": table}) for table in tables]
    return assemble(
        [Reader(n, offline=True, is_new=n is layers[-1]) for n in layers[:1]]
        + [
            Reader(n._replace(corrects=True), offline=True, is_new=n is layers[-1])
            for n in layers[1:]
        ]
    )


def labels(kb, name="kind"):
    symbol = kb.symbols[name]
    return [symbol.choices[p] if p >= 0 else None for p in symbol.labels]


def notes(kb):
    return "\n".join(map(str, kb.notes))


def test_filled_cells_correct_labels_subdomains_and_evidence_column_by_column():
    kb = loaded("ID;Sort;home;age\nb;Cat;;\na;?;farm;7,5\n")
    pets = kb.sorts["Pet"]
    assert (len(pets), labels(kb)) == (4, ["cat", "cat", "dog", "cat"])
    assert labels(kb, "calm") == [True, False, True, False]
    assert kb.domains["Rural"].members == (0, 1, 2)
    assert pets.values("age", "number")[0].tolist() == [7.5, 4, 5, 6]
    assert (pets.text("age", 0), pets.text("age", 1), kb.notes) == ("7,5", "4", ())


def test_a_reused_name_with_other_features_is_another_row_and_a_gap_is_filled():
    kb = loaded("id,size,coat,sort,tame,home,age\na,9,short,dog,no,flat,1\nc,3,long,cat,,,\n")
    assert labels(kb) == ["cat", "dog", "cat", "cat", "dog"]
    assert kb.sorts["Pet"].columns[0].tolist() == [1.5, 2.5, 3, 4.5, 9]
    assert "beside earlier ones of their names, 1 in all: a" in notes(kb)


def test_the_newest_correction_holds_and_one_that_is_taken_back_is_named():
    assert labels(loaded("id,sort\na,dog", "id,sort\nb,cat"))[:2] == ["dog", "cat"]
    kb = loaded("id,sort\na,dog", PETS)
    assert labels(kb)[0] == "cat"
    assert "takes back an earlier correction of 'sort': line 2" in notes(kb)


def test_a_part_of_a_table_keeps_the_decimal_mark_that_the_other_part_shows():
    kb = loaded('id,size,coat\na,"1,5",short\ne,"1,250",long')
    assert kb.sorts["Pet"].columns[0][-1] == 1.25


def test_rows_without_names_are_stored_ones_if_they_are_equal():
    pets = "size,coat,sort\n1,short,cat\n1,short,cat\n2,long,dog\n"
    first = FIRST.split("predicate")[0]
    again = "coat,size,sort\nlong,2.0,Dog\nlong,2,dog\nlong,2,cat\n"
    assert labels(loaded(again, first=first, pets=pets)) == ["cat", "cat", "dog", "cat"]
    wider = "size,coat,sort,legs\n2,long,dog,3\n1,short,cat,4\n1,short,cat,5\n1,short,cat,6\n"
    kb = loaded(wider, first=first, pets=pets, lesson=f"{TEACH} features all")
    assert kb.sorts["Pet"].columns[-1].tolist() == [4, 5, 3, 6]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("id,sort\nz,cat", "t.csv:2:1: error: 'Pet' has no row named 'z'"),
        ("id,sort\nd,cat", "2 rows of 'Pet' are named 'd'"),
        ("id,sort\na,cat\na,dog", "line 2 is about 'a' too"),
        ("id,size\na,7", "'a' is stored with size 1.5"),
        ("key,sort\na,cat", "to correct stored rows, give their 'id'"),
        ("id,sort\n,cat\na,cat", "this row has no name"),
        ("id,age\na,4\nb,5\nc,old", "t.csv:4:3: error: 'old' in column 'age' is not a number"),
    ],
)
def test_a_bad_correction_is_refused_at_its_cell(table, message):
    with pytest.raises(contreason.InputError) as caught:
        loaded(table, pets=PETS + "d,5,long,dog,no,flat,6\n")
    assert message in str(caught.value)


def test_a_misspelt_column_is_named():
    assert "did you mean 'sort'" in notes(loaded("id,sorte\na,dog"))


def test_a_feature_tells_rows_of_one_name_apart():
    kb = loaded("id,size,sort\nd,5,cat", pets=PETS + "d,5,long,dog,no,flat,6\n")
    assert labels(kb) == ["cat", "dog", "dog", "cat", "cat"]


def test_layers_of_format_1_only_add_rows():
    edited = PETS.replace("short,cat,yes", "short,dog,yes")
    stored = [["a.fol", {"a.fol": FIRST, "pets.csv": PETS}], ["b", {"b": TEACH, "t.csv": edited}]]
    kb = assemble([Reader(Layer(*layer), offline=True) for layer in stored])
    assert labels(kb) == ["cat", "dog", "dog", "cat", "dog"]


def test_only_a_new_column_that_features_picks_is_added():
    table = "id,legs,age,vet,ill\nb,3,4,x,yes"
    assert loaded(table).sorts["Pet"].features == ("size", "coat")
    lesson = f"{TEACH} features all except (vet, home)\npredicate sick(Pet) from ill"
    kb = loaded(table, lesson=lesson)
    assert kb.sorts["Pet"].features == ("size", "coat", "legs")
    assert np.array_equal(kb.sorts["Pet"].columns[2], [np.nan, 3, np.nan, np.nan], equal_nan=True)
    assert labels(kb, "sick") == [None, True, None, None]
    assert "'age' was left out" in notes(loaded(table, lesson=f"{TEACH} features (age, legs)"))
    later = loaded(table, "id,size,coat\ne,1,long", lesson=f"{TEACH} features all")
    assert "has no column legs, vet, ill, so it is missing there" in notes(later)


def test_new_classes_come_last_in_the_order_of_their_lessons():
    kb = loaded("id,sort\na,zebra", "id,sort\na,cat\nb,dgo\nc,ant")
    assert kb.symbols["kind"].values == ("cat", "dog", "zebra", "ant", "dgo")
    assert "t.csv:3:3: warning: 'dgo' is a new value of 'kind', in 1 row" in notes(kb)
    assert "'zebra' is a new" not in notes(kb)


def test_a_listed_concept_grows_only_when_it_is_declared_again():
    first = FIRST.replace("from sort", "in {dog, cat} from sort")
    with pytest.raises(contreason.InputError, match="'ant' is no value of 'kind'"):
        loaded("id,sort\na,ant", first=first)
    again = f"{TEACH}\nconcept kind(Pet) in {{ant, cat, dog}}"
    kb = loaded("id,sort\na,ant", first=first, lesson=again)
    assert (kb.symbols["kind"].values, labels(kb)[0]) == (("dog", "cat", "ant"), "ant")
    with pytest.raises(contreason.InputError, match="this list lacks dog"):
        loaded("id,sort\na,ant", first=first, lesson=again.replace(", dog", ""))


def birds(start, count, kinds, coats, more=""):
    draws, rows = random.Random(start), []
    for number in range(start, start + count):
        kind = draws.choice(kinds)
        cells = [f"b{number}", f"{draws.gauss(ord(kind[0]), 0.5):.2f}", draws.choice(coats)]
        cells += [f"{draws.random():.2f}", kind, draws.choice(["yes", "no"])]
        rows.append(
            ",".join(cells + [f"{draws.random():.2f},2024-01-{number % 20 + 10}"] * bool(more))
        )
    return "\n".join([f"id,size,coat,pace,sort,tame{more}", *rows, ""])


BIRDS = """domain Bird from "birds.csv" features all
concept kind(Bird) from sort
predicate calm(Bird) from tame
concept mood(Bird) in {up, down}
concept tone(Bird) in 0..1 [hidden = ()]
predicate near(Bird, Bird)
fact mood(b1) = up and tone(b2) = 1 and near(b1, b2)
"""
MORE = """domain Bird from "more.csv" features all
concept mood(Bird) in {flat, up, down}
concept tone(Bird) in 0..3
"""


def logits(interpretation, count):
    rows = interpretation.networks.rows("Bird", torch.arange(count))
    found = interpretation.classifiers.logits("Bird", rows)
    for name, arguments in (("mood", [rows]), ("tone", [rows]), ("near", [rows, rows.flip(0)])):
        found[name] = interpretation.networks.value_logits(name, arguments)
    return found


def test_widened_networks_compute_what_they_did_and_reopen_so(write):
    write("birds.csv", birds(0, 120, ["auk", "coot"], ["grey", "red"]))
    more = birds(120, 90, ["bittern", "auk"], ["blue", "", "red"], ",wing,seen")
    write("more.csv", more + "b3,,,,,,0.9,2024-01-02\nz,,red,0.5,auk,no,1,\n")
    run = contreason.train(write("birds.fol", BIRDS), steps=25)
    old = run._interpretation
    readers = [Reader(layer, offline=True) for layer in old.source.layers]
    kb = assemble([*readers, Reader.of_file(write("more.fol", MORE))], old.features)
    held_out = {"Bird": old.held_out["Bird"] | hold_out(kb, 0, 0.2, {"Bird": 120})["Bird"] - {210}}
    new = old.successor(kb, old.settings, held_out)
    levels = {feature.title: feature.levels for feature in new.features["Bird"]}
    assert levels == {
        "size": ("",),
        "coat": ("grey", "red", "", "blue"),
        "pace": (),
        "wing": ("",),
        "seen": ("",),
    }
    assert len(new.state()["classifier/kind//columns"]) > len(
        old.state()["classifier/kind//columns"]
    )
    before, after = logits(old, 120), logits(new, 120)
    assert [some.shape[1] for some in after.values()] == [3, 2, 3, 4, 2]
    for name, some in before.items():
        assert torch.allclose(after[name][:, : some.shape[1]], some, atol=1e-5), name
    decisions = new.row_model.decide_stored("Bird", range(211)).decisions
    assert all(decisions.beliefs[name][:, 2:].max() < 1e-4 for name in ("kind", "mood", "tone"))

    taught = run.teach("more.fol", steps=25, out="taught")
    assert json.loads(Path("taught/run.json").read_text())["layers"][-1][2] is True
    assert taught.predict("more.csv") == contreason.open_run("taught").predict("more.csv")


def test_a_first_table_with_one_class_trains_and_learns_a_second(write):
    write("birds.csv", birds(0, 30, ["auk"], ["red"]))
    write("more.csv", birds(30, 30, ["eider"], ["red"]))
    run = contreason.train(write("birds.fol", BIRDS.split("predicate")[0]), steps=5)
    assert run.metrics["kind"].accuracy == 1
    taught = run.teach(write("more.fol", MORE.split("\n")[0]))
    assert (taught.metrics["kind"].rows, taught.metrics["kind"].accuracy) == (12, 1)


def test_a_module_of_the_user_cannot_grow(write):
    write("pets.csv", PETS)
    write("t.csv", "id,legs\na,4")
    first = write("a.fol", FIRST.split("\n")[0] + "\npredicate p(Pet)\nfact p(a)")
    run = contreason.train(first, predicates={"p": torch.nn.Linear(4, 1)}, holdout=0, steps=1)
    with pytest.raises(contreason.InputError, match="'legs' cannot be added"):
        run.teach(write("b.fol", f"{TEACH} features all\nfact p(b)"))
