"""Programs with learned chances, each with a simulator in plain Python that knows no engine."""

import random
from collections.abc import Callable
from typing import NamedTuple

import pandas as pd


class Simulated(NamedTuple):
    text: str
    chances: list[float]
    world: Callable

    def cases(self, count, seed, hidden=0.3):
        """A world that is `None` is drawn again. Each cell is missing with the chance `hidden`."""
        draws, rows = random.Random(seed), []
        while len(rows) < count:
            if world := self.world(draws, *self.chances):
                rows.append({a: None if draws.random() < hidden else v for a, v in world.items()})
        return pd.DataFrame(rows)


def alarm(draws, burglary, quake, by_burglary, by_quake, calls):
    b, q = draws.random() < burglary, draws.random() < quake
    rings = (b and draws.random() < by_burglary) or (q and draws.random() < by_quake)
    called = {f"calls({name})": rings and draws.random() < calls for name in ("john", "mary")}
    return {"burglary": b, "quake": q, "alarm": rings, **called}


PEOPLE = ["ann", "bob", "cy", "di", "ed"]
FRIENDS = [*zip(PEOPLE, PEOPLE[1:] + PEOPLE[:1], strict=True), ("ann", "cy")]


def smokers(draws, stress, influence, asthma):
    """Stress is never seen, and smoking spreads round the cycles of friends."""
    smoking = {person for person in PEOPLE if draws.random() < stress}
    pulls = [pair for a, b in FRIENDS for pair in ((a, b), (b, a)) if draws.random() < influence]
    while more := {a for a, b in pulls if b in smoking} - smoking:
        smoking |= more
    world = {f"smokes({person})": person in smoking for person in PEOPLE}
    return world | {f"asthma({p})": p in smoking and draws.random() < asthma for p in PEOPLE}


def weather(draws, sun, rain, umbrella, hat, rides):
    sky = draws.choices(["sun", "rain", "snow", "fog"], [sun, rain, 0.1, 0.9 - sun - rain])[0]
    gear = draws.choices(["umbrella", "hat", ""], [umbrella, hat, 1 - umbrella - hat])[0]
    gear = "" if sky == "sun" else gear
    world = {f"sky({kind})": sky == kind for kind in ("sun", "rain", "snow")}
    world |= {"umbrella": gear == "umbrella", "hat": gear == "hat"}
    return world | {"rides": gear != "umbrella" and sky != "snow" and draws.random() < rides}


def clinic(draws, flu, cold, by_flu, by_cold):
    """No one has both, and only those with a cough or a cold come."""
    f, c = draws.random() < flu, draws.random() < cold
    cough = (f and draws.random() < by_flu) or (c and draws.random() < by_cold)
    world = {"flu": f, "cold": c, "cough": cough, "fever": f}
    came = cough or draws.random() < 0.5
    return world if came and not (f and c) else None


def days(draws, first, stays, starts, seen):
    """A hidden Markov model: no state is ever seen."""
    wet, world = draws.random() < first, {}
    for day in range(12):
        world[f"umbrella({day})"] = draws.random() < (seen if wet else 0.1)
        wet = draws.random() < (stays if wet else starts)
    return world


PROGRAMS = {
    "alarm": Simulated(
        """
        define ?::burglary
        define ?::quake
        define ?::alarm if burglary
        define ?::alarm if quake
        define person(john)
        define person(mary)
        define ?::calls(X) if alarm and person(X)
        """,
        [0.4, 0.5, 0.9, 0.3, 0.7],
        alarm,
    ),
    "smokers": Simulated(
        "".join(f"define person({person})\n" for person in PEOPLE)
        + "".join(f"define friends({a}, {b})\ndefine friends({b}, {a})\n" for a, b in FRIENDS)
        + """
        define ?::smokes(X) if person(X)
        define ?::smokes(X) if friends(X, Y) and smokes(Y)
        define ?::asthma(X) if smokes(X)
        """,
        [0.2, 0.3, 0.4],
        smokers,
    ),
    "weather": Simulated(
        """
        define ?::sky(sun) or ?::sky(rain) or 0.1::sky(snow)
        define ?::umbrella or ?::hat if not sky(sun)
        define ?::rides if not umbrella and not sky(snow)
        """,
        [0.4, 0.35, 0.5, 0.2, 0.6],
        weather,
    ),
    "clinic": Simulated(
        """
        define ?::flu
        define ?::cold
        define ?::cough if flu
        define ?::cough if cold
        define fever if flu
        define 0.5::worried
        rule not (flu and cold)
        evidence cough or worried
        """,
        [0.45, 0.5, 0.8, 0.4],
        clinic,
    ),
    "days": Simulated(
        """
        define ?::first
        define ?::stays(T) if T in 1..11
        define ?::starts(T) if T in 1..11
        define wet(0) if first
        define dry(0) if not first
        define wet(T) if T in 1..11 and (wet(T - 1) and stays(T) or dry(T - 1) and starts(T))
        define dry(T) if T in 1..11 and wet(T - 1) and not stays(T)
        define dry(T) if T in 1..11 and dry(T - 1) and not starts(T)
        define ?::umbrella(T) if wet(T)
        define 0.1::umbrella(T) if dry(T)
        """,
        [0.3, 0.8, 0.15, 0.9],
        days,
    ),
}
