"""Runs each page's code blocks in order, in an empty folder, and compares what they print.

A `text` block that directly follows an `sh` or `python` block is its standard output, and a block
that prints must have one. There `...` skips any lines, or within a line any text. Decimal numbers
match within `TOLERANCE`, since training differs slightly between CPUs, and spacing does not count.
In a `fol` block, a comment after each query states its status or its probability.
"""

import inspect
import json
import re
import shlex
from pathlib import Path
from pkgutil import resolve_name

import pytest

import contreason
from contreason.experiments.kinds import read_task

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
API = re.findall(r"(?m)^::: (.*)", (ROOT / "docs/api.md").read_text())
TOLERANCE = 0.05
SKIP = "..."
BLOCK = re.compile(r"(?ms)^```(\w+) ?(\S*)\n(.*?)^```$(?=\s*^```text\n(.*?)^```|)")
DECIMAL = r"-?\d+(?:\.\d+)?e[-+]?\d+|-?\d+\.\d+"
TOKEN = re.compile(rf"{re.escape(SKIP)}|{DECIMAL}|\w+|-+|\S")


def lines_of(text):
    """The tokens of each line that has any. The dashes under a heading are as wide as its cells."""
    lines = (TOKEN.findall(re.sub("-{3,}", "---", line)) for line in text.splitlines())
    return [line for line in lines if line]


def fitting(wanted, found, skip, same):
    """How many of the `wanted` items fit the `found` ones, counting their common end as one."""
    places = {0}
    for count, item in enumerate(wanted):
        if item == skip:
            places = set(range(min(places), len(found) + 1))
        else:
            places = {at + 1 for at in places if at < len(found) and same(item, found[at])}
        if not places:
            return count
    return len(wanted) + (len(found) in places)


def same_token(wanted, found):
    if re.fullmatch(DECIMAL, wanted) and re.fullmatch(DECIMAL, found):
        return abs(float(wanted) - float(found)) <= TOLERANCE
    return wanted == found


def same_line(wanted, found):
    return fitting(wanted, found, SKIP, same_token) > len(wanted)


def difference(expected, printed):
    """In words, or `None` if the printed text is as expected."""
    wanted, found = lines_of(expected), lines_of(printed)
    if found and all(line == [SKIP] for line in wanted):
        return "no output is stated: put a text block with some of it directly after the block"
    count = fitting(wanted, found, [SKIP], same_line)
    if count < len(wanted):
        return f"this line is not printed in its place: {' '.join(wanted[count])}"
    return "more is printed after the last line" if count == len(wanted) else None


def check_answers(code, before=""):
    """`before` is the knowledge that the code is taught on top of."""
    earlier = len(contreason.parse(before).queries) if before else 0
    answers = list(contreason.Reasoner(contreason.parse(before + code)).queries.values())[earlier:]
    stated = re.findall(r"(?m)^query .*# ([\w.]+)", code)
    assert len(stated) == len(answers), f"a query has no stated answer in\n{code}"
    for answer, expected in zip(answers, stated, strict=True):
        assert expected in (answer.status, f"{answer.probability:.4g}"), f"{answer} in\n{code}"


@pytest.fixture
def check_page(cli, write, capsys):
    def printed_by(kind, code):
        if kind == "python":
            exec(code, {"__name__": "example"})
            return capsys.readouterr().out
        printed = ""
        for program, *words in map(shlex.split, code.splitlines()):
            assert program == "contreason"
            outcome = cli(*words)
            assert outcome.code == 0, outcome.err
            printed += outcome.out
        return printed

    def check(text):
        taught, knowledge = re.findall(r"(?m)^contreason teach \S+ (\S+)", text), ""
        for kind, option, code, expected in BLOCK.findall(text):
            if option.startswith("file="):
                name = write(option.removeprefix("file="), code)
                if kind == "fol":
                    before = knowledge if name in taught else ""
                    knowledge = before + code
                    if re.search(r"(?m)^\s*query\b", code):
                        check_answers(code, before)
            elif kind == "fol":
                check_answers(code)
            elif kind == "toml" and "rules" in code:
                assert contreason.plan("penguins.fol", write("example.toml", code))
            elif kind == "toml":
                assert read_task(write("example.toml", code))
            elif kind in ("sh", "python") and option not in ("long", "slurm"):
                printed = printed_by(kind, code)
                fault = difference(expected, printed)
                assert not fault, f"{fault}\n\n{code}\nprints\n\n{printed}"

    return check


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_code_blocks_run_and_print_what_the_page_says(page, check_page):
    check_page(page.read_text())


PRINTED = "stage 1: birds\n\nquery  truth\n-----  -----\nflies  0.98 (1e-05)\nSaved in runs/a\n"


@pytest.mark.parametrize(
    "expected",
    [
        PRINTED,
        "stage 1: birds\n...",
        "...\nstage 1: birds\n...\nquery truth\n...\nSaved in runs/a\n...",
        "...\n   flies     1.00(0.00)\n...",
        "...\n---------- ---\nflies ...\nSaved ... runs/a",
    ],
)
def test_an_excerpt_matches(expected):
    assert difference(expected, PRINTED) is None


@pytest.mark.parametrize(
    ("expected", "fault"),
    [
        ("", "no output is stated"),
        ("...\n...", "no output is stated"),
        ("stage 1: birds", "more is printed"),
        ("stage 2: birds\n...", "stage 2"),
        ("stage 1: bird\n...", "bird"),
        ("stage 1:\n...", "stage 1"),
        ("query truth\n...", "query truth"),
        ("stage 1: birds\nflies ...\n...", "flies"),
        ("stage 1: ... truth\n...", "truth"),
        ("...\nflies 0.90 (0.00)\n...", "0.90"),
        ("...\nflies -0.98 (0.00)\n...", "-0.98"),
        ("...\nSaved in runs/a\n...\nstage 1: birds\n...", "birds"),
        (PRINTED + "Done", "Done"),
    ],
)
def test_a_wrong_excerpt_is_named(expected, fault):
    assert fault in difference(expected, PRINTED)


@pytest.mark.parametrize(
    ("page", "fault"),
    [
        ("```python\nprint(1)\n```\n", "no output is stated"),
        ("```sh\ncontreason list\n```\n", "no output is stated"),
        ("```python\nprint(1)\n```\n\nProse.\n\n```text\n1\n```\n", "no output is stated"),
        ("```python\nprint(1)\n```\n\n```text\n2\n```\n", "not printed"),
        ("```python\npass\n```\n\n```text\n1\n```\n", "not printed"),
        ("```fol\np(a)\nquery p(a)  # true\nquery not p(a)\n```\n", "no stated answer"),
        ("```fol file=a.fol\np(a)\nquery p(a)\n```\n", "no stated answer"),
        ("```fol\np(a)\nquery p(a)  # false\n```\n", "status='true'"),
    ],
)
def test_a_page_with_a_missing_or_wrong_output_fails(check_page, page, fault):
    with pytest.raises(AssertionError, match=fault):
        check_page(page)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / (target or page.name)
        assert linked.is_file(), target
        text = linked.read_text() if heading else ""
        titles = re.findall(r"(?m)^#+ (.*)", text.lower())
        anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
        assert not heading or heading in anchors, (target, heading)


def test_the_manual_lists_every_page_and_every_public_name():
    pages = {page.name for page in PAGES[1:]}
    assert set(re.findall(r"[\w-]+\.md", (ROOT / "mkdocs.yml").read_text())) == pages
    assert set(re.findall(r"[\w-]+\.md", (ROOT / "docs/index.md").read_text())) == pages - {
        "index.md"
    }
    public = {getattr(contreason, name) for name in contreason.__all__ if name[0] != "_"}
    assert public <= set(map(resolve_name, API))


def public_callables():
    """Less the classes that only the package makes, and the inner workings of a knowledge base."""
    for found in map(resolve_name, API):
        if found.__name__ not in ("KnowledgeBase", "Run", "TaskRun"):
            yield found
        if inspect.isclass(found) and found is not contreason.KnowledgeBase:
            members = (member for name, member in vars(found).items() if name[0] != "_")
            yield from filter(inspect.isfunction, members)


def test_each_public_docstring_names_every_argument():
    missing = [
        f"{found.__qualname__}({name})"
        for found in public_callables()
        for name in inspect.signature(found).parameters
        if name != "self" and not re.search(rf"(?m)`{name}`|^ +\**{name}: ", found.__doc__ or "")
    ]
    assert missing == []


def test_the_notebook_runs_and_shows_what_it_has_stored():
    scope = {}
    for cell in json.loads((ROOT / "examples/penguins.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code":
            *steps, last = "".join(cell["source"]).splitlines()
            exec("\n".join(steps), scope)
            found, stored = eval(last, scope), cell["outputs"][0]["data"]["text/html"]
            texts = (
                re.sub("<[^>]*>", " ", html) for html in ("".join(stored), found._repr_html_())
            )
            assert difference(*texts) is None
