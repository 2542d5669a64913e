"""Damages valid files at random. Reading one may fail, but only with an `InputError`.

`python -m tests.fuzzing READER SECONDS` runs for longer than the test does.
"""

import os
import random
import re
import shutil
import sys
import time
import traceback
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import contreason
from contreason import bundled
from contreason.datasets.babi.answers import reasoned
from contreason.datasets.babi.patterns import Patterns
from contreason.datasets.babi.stories import parse_stories, read_stories
from contreason.experiments.kinds import read_task

ODDITIES = [
    *"\0\t\r\n\"'\\()[]{},;:.=-+*#~&|<>/_ \ufeff\xa0\u2028“”é²٣１∀→ßİ",
    *["", "0", "-1", "1e999", "nan", "inf", "9" * 5000, "1..0", "0.5", "1,5", "[]", "{}", "true"],
    *["not ", "forall x: ", "exists ", " where ", " in ", "fixed ", "closed ", "default ", "::"],
    *["concept ", "label ", "input ", "include ", "retract ", "query ", "[p=", "2024-01-01"],
]
TABLE = "name,kind,mass,ok,friend\nann,a,1.5,yes,bo\nbo,b,2,no,cy\ncy,a,30,yes,ann\n"
ON_TABLE = """domain D from "file.csv"
domain Heavy = D where mass > 1.7 and kind != "b"
fixed predicate fine(D) where ok
fixed predicate likes(D, D) from "pairs.csv"
predicate p(D)
rule forall x in Heavy where fine(x): p(x)
"""
PAIRS = "who,whom\nann,bo\ncy,ann\n"
STORY = (
    "1 Mary went to the hall.\n2 Mary got the milk.\n3 Where is the milk?\thall\t1 2\n"
    "1 Bo is either in the park or the school.\n2 Is Bo in the park?\tmaybe\t1\n"
    "1 Mice are afraid of cats.\n2 Jo is a mouse.\n3 What is jo afraid of?\tcat\t1 2\n"
)


def bundled_texts(folder, suffix):
    return [path.read_text() for path in sorted(bundled.folder(folder).glob(f"*.{suffix}"))]


def read_knowledge(name):
    contreason.plan(contreason.load(name), "completion")


def read_tables(_name):
    contreason.load("on-table.fol")


TRIPLES = 'ann\tknows\tbob\nbob\tknows\tcy\ncy\tlives in\t"St. Ives, UK"\n'


def read_graph(name):
    contreason.check(contreason.parse(f'graph E from "{name}"\nknows(X, Y) -> not knows(Y, X)'))


@cache
def penguins():
    return contreason.load("penguins.fol")


def read_curriculum(name):
    contreason.plan(penguins(), name)


@cache
def story_patterns():
    return Patterns("babi.patterns", contreason.load("babi.fol"))


@cache
def story_knowledge():
    return contreason.parse(
        "domain A\ndomain N = {0}\nfixed predicate said(A, N)\npredicate p(A), q(A, A)\n"
        "define known(X, T) if said(X, T) or known(X, T - 1)\nrule p(X) -> q(X, X)\n"
    )


PATTERNS = """include "babi-phrases.patterns"
phrase is: is [very] | (seems | looks)  # A comment.
spelling answer: one = 1, *s = *
{a} <is> {b...} [today]. => said(a, now); 0.5::p(b); p(a) or not q(a, b)
{a: plural} <went> bed. => not said(a, now) and known(a, 0)
Who spoke? => known(?, now)
Who spoke in turn? => said(?, nth)
Is {a} well? => q(a, a)
"""
TOLD = (
    "1 Al is old today.\n2 Mice went to bed.\n"
    "3 Who spoke?\tal\n4 Who spoke in turn?\tal\n5 Is Al well?\tmaybe\n"
)


def read_patterns(name):
    for story in parse_stories(TOLD, "told.txt", Patterns(name, story_knowledge())):
        assert all(
            reply.answer for reply in reasoned(story_knowledge(), story, contreason.Limits())
        )


PROGRAM = """% Who calls? /* Both kinds of comment. */
:- use_module(library(lists)).
person(ann). person('Bo B'). age(ann, 31). age('Bo B', 7.5). label(ann, "text").
0.1::burglary; t(0.2)::quake.
1/4::alarm <- burglary; quake, \\+ (age(_, A), A > 90).
P::calls(X) :- person(X), age(X, A), P is min(1, A / 100), not asleep(X), alarm.
0.3::\\+calls(ann).
asleep(X) :- between(1, 3, N), succ(N, M), M mod 2 =:= 0, X @< b, X \\== ann, fail.
near(X, Y) :- calls(X), calls(Y), X \\= Y. near(X, Z) :- near(X, Y), near(Y, Z). near(ann).
evidence(alarm, true).
query(calls(_)). query(\\+quake). query(near(X, _)) :- person(X).
"""


def read_program(name):
    reasoner = contreason.Reasoner(name, contreason.Limits(groundings=5000))
    for query in list(reasoner.queries)[:1]:
        reasoner.why(query)


READERS = {
    "pl": ("file.pl", read_program, [PROGRAM]),
    "fol": ("file.fol", read_knowledge, [*bundled_texts("kb", "fol"), ON_TABLE]),
    "table": ("file.csv", read_tables, [TABLE, TABLE.replace(",", ";").replace(".", ",")]),
    "pairs": ("pairs.csv", read_tables, [PAIRS]),
    "triples": (
        "triples.tsv",
        read_graph,
        [TRIPLES, "head,relation,tail\n" + TRIPLES.replace("\t", ",")],
    ),
    "task": ("file.toml", read_task, bundled_texts("tasks", "toml")),
    "curriculum": ("file.toml", read_curriculum, bundled_texts("curricula", "toml")),
    "stories": ("file.txt", lambda name: read_stories(Path(name), story_patterns()), [STORY]),
    "patterns": ("file.patterns", read_patterns, [PATTERNS]),
}


def damaged(texts, draws):
    pieces = re.findall(r"\w+|\s+|.", draws.choice(texts))
    donors = re.findall(r"\w+|.", draws.choice(texts))
    for _ in range(draws.choice([1, 1, 1, 2, 3, 8])):
        place, length = draws.randrange(len(pieces) + 1), draws.choice([0, 1, 1, 1, 2, 9])
        start = draws.randrange(len(pieces) + 1)
        choices = [draws.choice(ODDITIES)], [draws.choice(donors)], pieces[start : start + 12], []
        pieces[place : place + length] = draws.choice(choices)
    data = "".join(pieces).encode()
    cut = draws.randrange(len(data) + 1)
    return data[:cut] + draws.randbytes(2) + data[cut:] if draws.random() < 0.02 else data


def prepare():
    shutil.copytree(bundled.folder("kb"), ".", dirs_exist_ok=True)
    for name, text in {"on-table.fol": ON_TABLE, "file.csv": TABLE, "pairs.csv": PAIRS}.items():
        Path(name).write_text(text)
    read_tables(None)


def attempt(reader, seed):
    name, read, texts = READERS[reader]
    Path(name).write_bytes(damaged(texts, random.Random(seed)))
    with suppress(contreason.InputError):
        read(name)
        return True
    return False


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        prepare()
        end, read, faults = time.monotonic() + float(sys.argv[2]), 0, set()
        for seed in count():
            try:
                read += attempt(sys.argv[1], seed)
            except Exception as error:
                if (place := str(traceback.extract_tb(error.__traceback__)[-1])) not in faults:
                    faults.add(place)
                    print(f"seed {seed}:", traceback.format_exc(-3)[-900:], flush=True)
            if time.monotonic() > end:
                print(f"{sys.argv[1]}: {seed + 1:,} files, {read:,} read, {len(faults)} faults")
                sys.exit(bool(faults))
