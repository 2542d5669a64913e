import json
import random
from itertools import permutations, product

import pytest

import contreason
from tests.random_formulas import evaluate, text


def write_task(write, knowledge, concepts, conditions):
    write("k.fol", knowledge)
    lines = ['kind = "images"', 'knowledge = "k.fol"', 'source = "mnist"']
    lines += [f"concepts.{name} = {json.dumps(values)}" for name, values in concepts.items()]
    return write("t.toml", "\n".join([*lines, *(f'[[stage]]\nwhere = "{c}"' for c in conditions)]))


@pytest.mark.parametrize("seed", range(40))
def test_counts_and_advice_equal_brute_force(write, seed):
    generator = random.Random(seed)
    total = (generator.choice("+-*"), ("atom", "c", "a"), ("atom", "c", "b"))
    test = ("compare", generator.choice(["=", "<", ">="]), total, generator.randrange(3))
    flag = (generator.choice(["and", "or", "xor"]), ("atom", "p", generator.choice("ab")), test)
    knowledge = "domain I\ninput a, b in I\nconcept c(I) in 0..2\npredicate p(I)\nlabel y, z\n"
    knowledge += f"y <-> {text(test)}\nz <-> {text(flag)}"
    classes = list(product(range(3), (False, True)))
    stages = [generator.sample(list(product(classes, repeat=2)), 2) for _ in range(3)]

    def described(name, c, p):
        return f"c({name}) = {c} and {'' if p else 'not '}p({name})"

    conditions = [
        " or ".join(f"{described('a', *a)} and {described('b', *b)}" for a, b in stage)
        for stage in stages
    ]
    concepts = dict(zip("cp", zip(*classes, strict=True), strict=True))
    found = contreason.shortcuts(write_task(write, knowledge, concepts, conditions))

    def labels(pair, through=None):
        world = {
            (concept, name): value if through is None else through[concept, value]
            for name, traits in zip("ab", pair, strict=True)
            for concept, value in zip("cp", traits, strict=True)
        }
        return [bool(evaluate(formula, world, "ab")) for formula in (test, flag)]

    for number, stage in enumerate(found.stages, 1):
        pairs = [pair for own in stages[:number] for pair in own]
        seen = {key for pair in pairs for traits in pair for key in zip("cp", traits, strict=True)}
        choices = product(*(range(3) if concept == "c" else (False, True) for concept, _ in seen))
        every = (dict(zip(seen, choice, strict=True)) for choice in choices)
        maps = [m for m in every if all(labels(pair, m) == labels(pair) for pair in pairs)]
        assert stage.maps == len(maps)
        pinned = {key for key in seen if all(m[key] == key[1] for m in maps)}
        assert {(name, v) for name, own in stage.pinned.items() for v in own} == pinned
        for example in stage.examples:
            wrong = {(name, true): to for name, own in example.items() for true, to in own}
            assert {key: key[1] for key in seen} | wrong in maps
    assert sum(all(m[a.concept, a.value] == a.value for a in found.advice) for m in maps) == 1


def test_the_bundled_tasks(cli):
    def counts(task):
        return [stage["maps"] for stage in cli("shortcuts", task, "--json").json["stages"]]

    assert counts("mnadd-seq") == ["1"] * 9
    assert counts("mnadd-shortcut") == ["6", "6"]
    assert "0→5 2→7 4→9 6→1 8→3" in cli("shortcuts", "mnadd-shortcut").out


def test_a_count_past_64_bits_is_exact(write):
    knowledge = """domain I
        input a, b in I
        concept shape(I) in 0..9, colour(I) in 0..9
        label same_shape, same_colour
        same_shape <-> shape(a) = shape(b)
        same_colour <-> colour(a) = colour(b)"""
    classes = [(s, c) for s, c in product(range(10), repeat=2) if s // 2 == c // 2]
    concepts = dict(zip(("shape", "colour"), zip(*classes, strict=True), strict=True))
    conditions = [f"forall x: shape(x) = {2 * t} or shape(x) = {2 * t + 1}" for t in range(5)]
    found = contreason.shortcuts(write_task(write, knowledge, concepts, conditions))
    assert [stage.maps for stage in found.stages] == [90 ** (2 * t) for t in range(1, 6)]
    assert len(found.advice) == 20


def test_run_warns_of_shortcuts_and_follows_the_advice(cli):
    words = ["run", "mnadd-shortcut", "--data", "sample", "--steps", 2]
    unguarded = cli(*words)
    assert "6 maps" in unguarded.err
    assert "→" in unguarded.out
    advised = cli(*words, "--supervision", "advised", "--annotations", 7, "--json")
    assert advised.json["runs"][0]["details"]["annotated_examples"] == [4, 3]
    assert "maps" not in advised.err
    assert "7 examples were annotated" in cli(*words, "--annotations", 7).out
    assert "'supervision' cannot be '2'" in cli(*words, "--supervision", 2).err


@pytest.mark.parametrize(("connective", "plain", "swapped"), [("xor", 4, 24), ("and", 1, 6)])
def test_three_bits_have_the_counts_of_rsbench(cli, write, connective, plain, swapped):
    knowledge = "domain I\ninput a in I\npredicate p(I), q(I), r(I)\nlabel y\n"
    knowledge += f"y <-> (p(a) {connective} q(a) {connective} r(a))"
    concepts = dict(zip("pqr", zip(*product((False, True), repeat=3), strict=True), strict=True))
    task = write_task(write, knowledge, concepts, ["true"])
    (stage,) = cli("shortcuts", task, "--json").json["stages"]
    assert (stage["maps"], stage["maps_with_swaps"]) == (str(plain), str(swapped))
    shown = cli("shortcuts", task).out
    assert "with swaps" in shown
    assert "No shortcut is left" not in shown
    assert "not counted" in cli("shortcuts", task, "--max-groundings", 500).out


@pytest.mark.parametrize("seed", range(8))
def test_swaps_of_concepts_of_two_sizes_equal_brute_force(write, seed):
    generator, sizes = random.Random(seed), (3, 2)
    classes = list(product(*map(range, sizes)))
    positive = generator.sample(classes, generator.randint(1, 4))
    stages = [generator.sample(classes, 3) for _ in range(2)]

    def any_of(some):
        return " or ".join(f"c(a) = {c} and d(a) = {d}" for c, d in some)

    knowledge = "domain I\ninput a in I\nconcept c(I) in 0..2, d(I) in 0..1\nlabel y\n"
    concepts = dict(zip("cd", zip(*classes, strict=True), strict=True))
    task = write_task(write, f"{knowledge}y <-> {any_of(positive)}", concepts, map(any_of, stages))
    for number, stage in enumerate(contreason.shortcuts(task).stages, 1):
        seen, fitting = {one for own in stages[:number] for one in own}, 0
        for sources in permutations(range(2)):
            keys = list({(to, one[source]) for one in seen for to, source in enumerate(sources)})
            for choice in product(*(range(sizes[to]) for to, _ in keys)):
                read = dict(zip(keys, choice, strict=True))
                learned = {
                    one: (read[0, one[sources[0]]], read[1, one[sources[1]]]) for one in seen
                }
                fitting += all((one in positive) == (learned[one] in positive) for one in seen)
        assert stage.maps_with_swaps == fitting
