"""Damages valid files at random. Reading one may fail, but only with an `InputError`.

`python -m tests.fuzzing READER SECONDS` runs for longer than the test does.
"""

import os
import random
import re
import shutil
import signal
import sys
import time
import traceback
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from warnings import catch_warnings
from zipfile import ZipFile

import openpyxl

import contreason
from contreason import bundled
from contreason.datasets.babi.answers import reasoned
from contreason.datasets.babi.patterns import Patterns
from contreason.datasets.babi.stories import parse_stories, read_stories
from contreason.experiments.kinds import read_task
from contreason.tables.files.reading import read_table

MOST_SECONDS = 10
ODDITIES = [
    *"\0\t\r\n\"'\\()[]{},;:.=-+*#~&|<>/_ \ufeff\xa0\u2028“”é²٣１∀→ßİ",
    *["", "0", "-1", "1e999", "nan", "inf", "9" * 5000, "1..0", "0.5", "1,5", "[]", "{}", "true"],
    *["not ", "forall x: ", "exists ", " where ", " in ", "fixed ", "closed ", "default ", "::"],
    *["concept ", "label ", "input ", "include ", "retract ", "query ", "[p=", "2024-01-01"],
    *["define ", " if ", "evidence ", "?::", "count(", "sum(", "^", "10^300", "..", "[0]", "_"],
    *["\\+", ":-", "call(", "cut(", "'<'", "=>", "...", "1.0", "-0.0", "\u0301", "%"],
]
NUMBERS = ["0", "1", "-1", "0.5", "2.0", "1e300", "9" * 20]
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


CALLS = """:- use_module(library(cut)). :- use_module(other). :- consult('file.pl').
:- dynamic seen/1, heard/0.
0.3::r(1, X, a) :- item(X), \\+ seen(X). 0.5::r(2, _, b). r(3, X, X) :- item(X).
test(red). test(big). 0.4::red(a). 0.6::big(b). red(b) :- heard.
passes(X) :- item(X), test(T), call(T, X), G = alarm, \\+ G.
order(O, X) :- item(X), compare(O, X, b), cut(r(X, _), I), call(>, I, 1), once(passes(X)).
asked(alarm). query(G) :- asked(G). query(order(_, _)). query(passes(_)).
"""
OTHER = "item(a). item(b). 0.2::alarm.\n"
SYNTAX = [
    """domain Town = {a1, b1, "St. Ives"}
domain Day = 0..3
predicate road(Town, Town), reach(Town, Town), rain(Day), open(Town)
define 0.6::road(a1, b1)
define ?::road(b1, "St. Ives")
define reach(X, Y) if road(X, Y)
define far: reach(X, Z) if road(X, Y)
    and reach(Y, Z) and not exists W: road(Z, W) and open(W)
define 1/2::rain(0)
define 0.7::rain(T) if T in 1..3 and not rain(T - 1)
define 0.2::sun or 0.3::snow
evidence reach(a1, b1)
query reach(a1, "St. Ives") or rain(3) and sun
""",
    """define n(0)
define n(M) if n(N) and N < 3 and M = N + 1
define P::hit(N) if n(N) and P = 1 / (2 ^ N + abs(N - 1))
define miss if not hit(_) and forall x where n(x): x != 7
query count(x: hit(x)) >= 2 or miss
""",
    """domain Shift = 1..3
predicate works(Shift), tired
concept pay(Shift) in 0..2
fact 0.9::works(1)
rule limit: count(s in Shift: works(s)) <= 2
default tired <-> sum(s where s >= 2: pay(s) * 1.5) in 1..3
rule forall c: exists s: pay(s) = c
query sum(s in {1, 3}, i in 0..1 where works(s): max(i, pay(s)) / 2) < 2
""",
    """domain Image
concept digit(Image) in 0..2
input a[0..1], cell[1..2][1..2] in Image
label total in 0..2 * 10^2
rule sum(i in 0..1: 10^i * digit(a[i])) = total
rule forall i in 1..2: digit(cell[i][3 - i]) != digit(a[i - 1])
""",
    """domain D from "file.csv" [decimal = "."] features all except (friend)
function size(D) from mass
function place(D) in R^2 [scale = 2, unit = "m"]
concept sort(D) from kind
predicate fine(D) from ok
rule forall x, y where friend(x) = "bo": distance(place(x), place(y)) ~= size(x) ^ 2
default not missing(friend(X)) and size(X) > 1.7 -> fine(X) or sort(X) = a
""",
    """graph Person from "known.tsv"
rule mutual: knows(X, Y) -> knows(Y, X)
default knows(X, Y) and "lives in"(Y, Z) -> "lives in"(X, Z)
query knows(bob, ann)
""",
]
SMALL = contreason.Limits(groundings=5000)


def read_syntax(name):
    kb = contreason.load(name)
    contreason.check(kb)
    if kb.queries:
        assert contreason.Reasoner(kb, SMALL).queries


CASES = """id,heads(1),edge(a,b),"not heads(2)",split
c1,yes,1,,train
c2,no,0,true,train
c3,?,1,f,test
"""


@cache
def coins():
    return [
        contreason.parse("define ?::heads(N) if N in 1..2\ndefine ?::edge(a, b) if heads(_)"),
        contreason.load("coins.pl"),
    ]


def read_cases(name):
    for kb in coins():
        contreason.fit(kb, name)


def read_program(name):
    reasoner = contreason.Reasoner(name, SMALL)
    for query in list(reasoner.queries)[:1]:
        reasoner.why(query)


SHEET = """<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><sheetData>
<row r="1"><c r="A1" t="str"><v>kind</v></c><c r="B1" t="inlineStr"><is><t>mass</t></is></c></row>
<row r="2"><c r="A2" t="b"><v>1</v></c><c r="B2"><f>1+1</f><v>2.5</v></c></row>
<row><c/><c t="e"><v>#REF!</v></c></row>
<row r="5"><c t="d"><v>2024-01-31</v></c><c><v>7</v></c></row>
</sheetData><mergeCells><mergeCell ref="A2:A3"/></mergeCells></worksheet>"""


def read_sheet(name):
    with ZipFile("empty.xlsx") as empty, ZipFile("file.xlsx", "w") as book:
        for part in empty.namelist():
            book.writestr(part, Path(name).read_bytes() if "sheet1" in part else empty.read(part))
    read_table("file.xlsx")


READERS = {
    "pl": ("file.pl", read_program, [PROGRAM]),
    "calls": ("file.pl", read_program, [CALLS]),
    "syntax": ("file.fol", read_syntax, SYNTAX),
    "cases": ("cases.csv", read_cases, [CASES]),
    "xlsx": ("sheet.xml", read_sheet, [SHEET]),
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


def shape(piece):
    return piece[:1].isupper(), piece[:1].islower(), piece.isdigit(), piece.isalnum() or piece


def damaged(texts, draws):
    pieces = re.findall(r"\w+|\s+|.", draws.choice(texts))
    donors = re.findall(r"\w+|.", draws.choice(texts))
    are_alike = draws.random() < 0.5  # Such a file mostly parses, and so tries what comes after.
    for _ in range(draws.choice([1, 1, 1, 2, 3, 8]) * (1 + 2 * are_alike)):
        place, length = draws.randrange(len(pieces) + 1), draws.choice([0, 1, 1, 1, 2, 9])
        start = draws.randrange(len(pieces) + 1)
        if are_alike and place < len(pieces):
            alike = [other for other in donors if shape(other) == shape(pieces[place])]
            alike += NUMBERS if pieces[place].isdigit() else []
            pieces[place] = draws.choice(alike or [pieces[place]])
            continue
        choices = [draws.choice(ODDITIES)], [draws.choice(donors)], pieces[start : start + 12], []
        pieces[place : place + length] = draws.choice(choices)
    data = "".join(pieces).encode()
    cut = draws.randrange(len(data) + 1)
    return data[:cut] + draws.randbytes(2) + data[cut:] if draws.random() < 0.02 else data


def prepare():
    shutil.copytree(bundled.folder("kb"), ".", dirs_exist_ok=True)
    files = {"on-table.fol": ON_TABLE, "file.csv": TABLE, "pairs.csv": PAIRS, "other.pl": OTHER}
    files |= {"known.tsv": TRIPLES, "coins.pl": "t(_)::heads(1). t(_)::heads(2). t(_)::edge(a, b)."}
    openpyxl.Workbook().save("empty.xlsx")
    for name, text in files.items():
        Path(name).write_text(text)
    read_tables(None)


def attempt(reader, seed):
    name, read, texts = READERS[reader]
    Path(name).write_bytes(damaged(texts, random.Random(seed)))
    with suppress(contreason.InputError), catch_warnings(action="ignore"):
        read(name)
        return True
    return False


def give_up(*_):
    raise TimeoutError(f"one file took more than {MOST_SECONDS} s")


if __name__ == "__main__":
    signal.signal(signal.SIGVTALRM, give_up)
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        prepare()
        end, read, faults = time.monotonic() + float(sys.argv[2]), 0, set()
        for seed in count():
            signal.setitimer(signal.ITIMER_VIRTUAL, MOST_SECONDS)
            try:
                read += attempt(sys.argv[1], seed)
            except Exception as error:
                if (place := str(traceback.extract_tb(error.__traceback__)[-1])) not in faults:
                    faults.add(place)
                    print(f"seed {seed}:", traceback.format_exc(-3)[-900:], flush=True)
            if time.monotonic() > end:
                print(f"{sys.argv[1]}: {seed + 1:,} files, {read:,} read, {len(faults)} faults")
                sys.exit(bool(faults))
