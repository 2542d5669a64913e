"""Generated knowledge files with tables, for tests and for benchmarks/defaults.py."""

import random
from itertools import product
from pathlib import Path

import numpy as np

import contreason


def write_table(folder, centres, counts, seed):
    """A Gaussian cluster for each kind. Returns the kind of each row."""
    generator = random.Random(seed)
    kinds = [kind for kind, count in enumerate(counts) for _ in range(count)]
    lines = ["name,kind," + ",".join(f"f{i}" for i in range(len(centres[0])))]
    for row, kind in enumerate(kinds):
        features = (f"{generator.gauss(centre, 1):.3f}" for centre in centres[kind])
        lines.append(f"r{row},k{kind}," + ",".join(features))
    Path(folder, "rows.csv").write_text("\n".join(lines))
    return kinds


def chain_centres(depth, seed):
    generator = random.Random(f"centres {seed}")
    return [[generator.gauss(0, 3) for _ in range(8)] for _ in range(depth + 1)]


def write_chain(folder, depth, seed, counts=None):
    """Classes 1 to `depth`, each inside the one before, that fly and walk in turn; and outsiders.

    Returns the file, the kind of each row, and the intended truth of each predicate for each kind.
    """
    kinds = write_table(folder, chain_centres(depth, seed), counts or [100] * (depth + 1), seed)
    levels = range(1, depth + 1)
    lines = ['domain Thing from "rows.csv"', "predicate flies(Thing), winged(Thing)"]
    for k in levels:
        inside = ", ".join(f'"k{j}"' for j in range(k, depth + 1))
        lines += [
            f"predicate is_{k}(Thing)",
            f"domain Class{k} = Thing where kind in {{{inside}}}",
            f"rule in_{k}: forall x in Class{k}: is_{k}(x)",
            f"rule out_{k}: forall x where not x in Class{k}: not is_{k}(x)",
            f"default habit_{k}: is_{k}(X) -> {'' if k % 2 else 'not '}flies(X)",
            f"rule nest_{k}: is_{k}(X) -> is_{k - 1}(X)" if k > 1 else "",
        ]
    lines += [
        "default wings: is_1(X) -> winged(X)",
        "default outsiders: not is_1(X) -> not flies(X) and not winged(X)",
    ]
    Path(folder, "chain.fol").write_text("\n".join(lines))
    intended = [
        {"flies": k % 2 == 1, "winged": k > 0, **{f"is_{j}": k >= j for j in levels}}
        for k in range(depth + 1)
    ]
    return Path(folder, "chain.fol"), kinds, intended


def held_out_rows(run):
    return next(iter(run._interpretation.held_out.values()))


def worst_class_accuracy(run, file, kinds, intended):
    """On held-out rows: the least accuracy of any predicate on any kind."""
    predictions, marks = run.predict(file.parent / "rows.csv"), {}
    for row in held_out_rows(run):
        for name, truth in intended[kinds[row]].items():
            is_right = (predictions[row].predicates[name].truth > 0.5) == truth
            marks.setdefault((kinds[row], name), []).append(is_right)
    return min(sum(own) / len(own) for own in marks.values())


def worst_class_by_nearest_centre(run, file, kinds, centres):
    """The same for the best possible classifier, which knows the true centres."""
    rows, marks = (
        np.loadtxt(file.parent / "rows.csv", delimiter=",", skiprows=1, usecols=range(2, 10)),
        {},
    )
    for row in held_out_rows(run):
        nearest = np.linalg.norm(np.array(centres) - rows[row], axis=1).argmin()
        marks.setdefault(kinds[row], []).append(nearest == kinds[row])
    return min(sum(own) / len(own) for own in marks.values())


def write_random_theory(folder, seed):
    """Four given traits; defaults on their conjunctions; conclusions that exclude each other."""
    generator = random.Random(seed)
    traits = list(product((0, 1), repeat=4))
    write_table(folder, [[7 * bit for bit in bits] for bits in traits], [15] * 16, seed)
    lines = [
        'domain Thing from "rows.csv"',
        "predicate " + ", ".join(f"{p}(Thing)" for p in "pqrs"),
    ]
    for place, trait in enumerate("abcd"):
        having = ", ".join(f'"k{kind}"' for kind, bits in enumerate(traits) if bits[place])
        lines += [
            f"predicate {trait}(Thing)",
            f"domain Has_{trait} = Thing where kind in {{{having}}}",
            f"rule forall x in Has_{trait}: {trait}(x)",
            f"rule forall x where not x in Has_{trait}: not {trait}(x)",
        ]

    def literal(name):
        return f"{'not ' * (generator.random() < 0.3)}{name}(X)"

    lines += ["rule not (p(X) and q(X))", f"rule r(X) -> {literal(generator.choice('ps'))}"]
    for _ in range(3):
        premises = []
        for name in generator.sample("abcd", generator.randint(1, 3)):
            premises.append(literal(name))
            lines.append(f"default {' and '.join(premises)} -> {literal(generator.choice('pqrs'))}")
    lines.append(f"default {literal('q')} -> {literal('s')}")
    Path(folder, "random.fol").write_text("\n".join(lines))
    return Path(folder, "random.fol")


def agreement(run, file, rows):
    """How many conclusions `ask FILE` decides about the rows, and on how many the run agrees."""
    reasoner, predictions = contreason.Reasoner(file), run.predict(file.parent / "rows.csv")
    pairs = [
        (reasoner.ask(f"{name}(r{row})").status, predictions[row].predicates[name].status)
        for row in rows
        for name in "pqrs"
    ]
    decided = [(wanted, found) for wanted, found in pairs if wanted in ("true", "false")]
    return len(decided), sum(wanted == found for wanted, found in decided)


def write_zoo(folder, table):
    """The real zoo, with its `airborne` column left out of the features."""
    header = Path(table).read_text().split("\n")[0].split(",")
    features = ", ".join(c for c in header if c not in ("name", "class", "airborne"))
    text = f"""
domain Animal from "{Path(table).as_posix()}" features ({features})
domain Bird = Animal where class = "bird"
domain Mammal = Animal where class = "mammal"
domain Flightless = Animal where name in {{"kiwi", "ostrich", "penguin", "rhea"}}
domain Bat = Animal where name in {{"fruitbat", "vampire"}}
predicate airborne(Animal)
default birds: forall x in Bird: airborne(x)
default mammals: forall x in Mammal: not airborne(x)
default flightless: forall x in Flightless: not airborne(x)
default bats: forall x in Bat: airborne(x)
"""
    Path(folder, "zoo.fol").write_text(text)
    return Path(folder, "zoo.fol")
