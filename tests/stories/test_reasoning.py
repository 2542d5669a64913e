"""The bundled knowledge, on stories with other names and lengths, against simulations."""

import random

import pytest

import contreason

PEOPLE = ["Zoë", "Kofi", "Ines", "O'Neil", "Ravi"]
PLACES = ["wine cellar", "roof", "room 101", "baker's shop"]
THINGS = ["lamp", "tin of beans", "key", "map"]
COMPASS = {"north": (0, 1), "south": (0, -1), "east": (1, 0), "west": (-1, 0)}


@pytest.fixture
def mistakes(write):
    def run(task, lines):
        text = "".join(f"{number} {line}\n" for number, line in enumerate(lines, 1))
        details = contreason.run_task(f"babi-qa{task}", data=write("s.txt", text)).details
        return [(m["question"], m["expected"], m["answer"]) for m in details["mistakes"]]

    return run


def asked(question, answer):
    return f"{question}?\t{answer}\t1"


def test_events(mistakes):
    draws, at, holder, came_from, gifts = random.Random(0), {}, {}, {}, []
    lines = [f"{p} went to the {at.setdefault(p, draws.choice(PLACES))}." for p in PEOPLE]
    for step in range(120):
        (p, q), thing = draws.sample(PEOPLE, 2), draws.choice(THINGS)
        if draws.random() < 0.4:
            for who in (f"{p} and {q}", "Then they", "Afterwards they")[: draws.randint(1, 3)]:
                lines.append(f"{who} went to the {(place := draws.choice(PLACES))}.")
                moved = (t for t, h in holder.items() if h in (p, q) and at[h] != place)
                came_from |= {(t, place): at[holder[t]] for t in moved}
                at[p] = at[q] = place
        elif thing not in holder:
            lines.append(f"{holder.setdefault(thing, p)} picked up the {thing} there.")
        elif (giver := holder.pop(thing)) in (p, q):
            lines.append(f"{giver} dropped the {thing}.")
        else:
            lines.append(f"{giver} handed the {thing} to {holder.setdefault(thing, p)}.")
            gifts.append((giver, thing, p))
        if step % 20 == 19:
            held = [t for t, h in holder.items() if h == p]
            (thing, place), source = draws.choice([*came_from.items()])
            giver, gift, taker = draws.choice(gifts)
            last = [g for g in gifts if g[1] == gift][-1]
            between = [g for g in gifts if g[::2] == (giver, taker)][-1]
            lines += [
                asked(f"Where is {p}", at[p]),
                asked(f"What is {p} carrying", ",".join(held) or "nothing"),
                asked(f"How many objects is {p} carrying", ["none", "one", "two", 3][len(held)]),
                asked(f"Where was the {thing} before the {place}", source),
                asked(f"Who gave the {gift}", last[0]),
                asked(f"Who received the {gift}", last[2]),
                asked(f"What did {giver} give to {taker}", between[1]),
            ]
    assert mistakes(3, lines) == []


def test_a_route_is_the_shortest_and_its_order_counts(mistakes):
    ring = [(0, 0), (1, 0), (2, 0), (2, 1), (2, 2), (1, 2), (0, 2), (0, 1)]
    lines = [
        f"The hut{x}{y} is {name} of the hut{a}{b}."
        for (x, y), (a, b) in zip(ring, ring[1:] + ring[:1], strict=True)
        for name, step in COMPASS.items()
        if step == (x - a, y - b)
    ]
    lines += [
        asked("How do you go from the hut00 to the hut21", "e,e,n"),
        asked("How do you go from the hut00 to the hut22", "north,north,east,east"),
        asked("What is north of the hut00", "hut01"),
        asked("What is the hut10 east of", "hut00"),
        asked("How do you go from the hut00 to the hut12", "e,n,n"),
    ]
    assert [found[1:] for found in mistakes(19, lines)] == [("e,n,n", "north,north,east")]


def test_positions(mistakes):
    sides = ["above", "below", "to the right of", "to the left of"]
    draws, steps = random.Random(0), dict(zip(sides, COMPASS.values(), strict=True))
    points, lines = [(0, 0)], []
    for new in range(1, 9):
        old, side = draws.randrange(new), draws.choice(sides)
        points.append(tuple(map(sum, zip(points[old], steps[side], strict=True))))
        lines.append(f"The tile {new} is {side} the tile {old}.")
    for _ in range(30):
        (a, b), side = draws.sample(range(9), 2), draws.choice(sides)
        ahead = sum((p - q) * s for p, q, s in zip(points[a], points[b], steps[side], strict=True))
        lines.append(asked(f"Is the tile {a} {side} the tile {b}", "yes" if ahead > 0 else "no"))
    assert mistakes(17, lines) == []


STORIES = {
    14: """This evening Zoë went to the roof.|Zoë went to the pier yesterday.
        Where was Zoë before the roof?\tpier|This morning Zoë went to the roof.
        Zoë went to the bus stop this afternoon.|Where was Zoë before the roof?\tbus stop""",
    16: """Rex is an emu.|Ida is an emu.|Bo is a yak.|Bo is pale blue.|Rex is red.
        What color is Ida?\tred|Ida is pink.|What color is Rex?\tred|What color is Ida?\tpink""",
    18: """The van is bigger than the crate.|Does the pea fit in the van?\tno
        The jar fits inside the crate.|The pea fits inside the jar.
        Does the pea fit in the van?\tyes|Is the pea bigger than the van?\tno""",
    20: """Zoë is tired.|Where will zoë go?\tbedroom|Kofi is cold.|Kofi went to the sauna.
        Kofi is bored.|Kofi got the kite.|Why did kofi go to the sauna?\tcold
        Why did kofi get the kite?\tbored|Zoë is cold.|Where will zoë go?\tsauna""",
}


@pytest.mark.parametrize("task", STORIES)
def test_a_question_sees_only_the_sentences_before_it(mistakes, task):
    assert mistakes(task, STORIES[task].replace("|", "\n").splitlines()) == []
