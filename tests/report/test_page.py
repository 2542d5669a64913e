import base64
import csv
import io
import json
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

import contreason
from contreason.report.document.markup import as_latex, as_markdown

NAMES = ["<script>", "=1+1", "[red]", "$x^$"]


class Page(HTMLParser):
    """The tags of a report, its text, and the text in its pictures by their names."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.pictures = set(), [], {}
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        links = [value for name, value in attributes if name in ("src", "href")]
        assert all(link.startswith(("data:", "#")) for link in links)
        if tag == "img":
            drawing = ElementTree.fromstring(base64.b64decode(links[0].partition(",")[2]))
            name = re.sub(r"^\d+-", "", dict(attributes)["title"])
            self.pictures[name] = [node.text for node in drawing.findall(".//{*}text")]

    def handle_data(self, data):
        self.text.append(data)


def test_a_task_has_its_matrices_curves_and_spread(cli, points):
    both = ["--strategy", "cool", "--strategy", "naive", "--seeds", 2]
    runs = cli("run", points, "--steps", 3, *both, "--json").json["runs"]
    page = Page(cli("report", "runs/points", "--json").json["report"])
    assert {"Overview-class_il_labels", "cool-forgetting", "naive-confusion-side"} <= {
        *page.pictures
    }
    cell = sum(run["details"]["accuracy_matrix"][1][0] for run in runs[:2]) / 2
    assert f"{cell:.2f}".removeprefix("0") in page.pictures["cool-accuracy-matrix"]
    assert any(re.fullmatch(r"\d\.\d{3} ± \d\.\d{3}", text) for text in page.text)
    files = sorted(Path("runs/points/report-figures").iterdir())
    assert [path.read_bytes()[1:4] for path in files] == [b"PDF", b"PNG"] * len(page.pictures)


def test_a_run_on_knowledge_has_its_queries_rules_and_relations(cli):
    contreason.train("smokers.fol", steps=9, out="run")
    page = Page(contreason.write_report("run", "out/page.html"))
    assert "cancer_implies_smoking" in page.pictures["completion-queries-training"]
    assert "symmetric" in page.pictures["completion-rules"]
    assert page.pictures["completion-friends"].count("n") == 2


def test_only_a_report_is_replaced_unasked(cli, write, monkeypatch):
    monkeypatch.setattr("contreason.report.document.charts.encoded", lambda figure, form: b"<svg/>")
    contreason.train("nixon.fol", "baseline", steps=2, out="one")
    contreason.train("nixon.fol", "completion", steps=9, out="two")
    write("notes.html", "mine")
    assert "no report of ours" in cli("report", "one", "--out", "notes.html").err
    assert Path("notes.html").read_text() == "mine"
    assert cli("report", "one", "two", "--out", "page.html").code == 0
    write("page-figures/mine.png", "mine")
    assert cli("report", "one", "--out", "page.html").code == 0
    left = {path.name for path in Path("page-figures").iterdir()}
    assert ("mine.png" in left, len(left)) == (True, 1 + 2 * len(Page("page.html").pictures))


def test_tables_are_written_with_the_published_figures_and_replace_only_our_own(
    cli, points, write, monkeypatch
):
    monkeypatch.setattr("contreason.report.document.charts.encoded", lambda figure, form: b"<svg/>")
    published = '[[published]]\nwhen = {}\nmetrics = ["backward_transfer"]\nfigures.cool = [-0.25]'
    write(points, Path(points).read_text() + published)
    found = contreason.run_task(points, steps=1, out="run").metrics["backward_transfer"]
    tables = Path(cli("report", "run", "--json").json["tables"])
    latex, markdown = (next(tables.glob(f"*metrics.{form}")).read_text() for form in ("tex", "md"))
    cell = f"{found:.3f}".replace("-", "$-$")
    assert rf"backward\_transfer & {cell} {{[}}$-$0.250{{]}} \\" in latex
    assert rf"| backward_transfer | {found:.3f} \[-0.250\] |" in markdown
    assert "the published figure" in latex
    assert cli("report", "run").code == 0
    write("page-tables/01-Overview-metrics.tex", "mine")
    assert "no report of ours" in cli("report", "run", "--out", "page.html").err


def test_a_cell_stays_text_in_markdown_and_latex():
    cells = [*NAMES, "a|b", "_a_ *b* `c`", "[a](b)", "~~a~~ &amp;", "a\\", r"\input{x}%#", "a\nb"]
    rows = [["x"], *([cell] for cell in cells)]
    tokens = (
        MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(as_markdown(rows, ""))
    )
    parsed = [[(c.type, c.content) for c in t.children] for t in tokens if t.type == "inline"]
    assert parsed == [[("text", cell.replace("\n", "\ufffd"))] for (cell,) in rows]
    lines = as_latex(rows, "").split("\\midrule\n")[1].splitlines()[: len(cells)]
    for line in lines:
        plain = re.sub(r"\\text[a-z]+\{}|\\[#$%&_{}]|\{[][*]}", "", line.removesuffix(r" \\"))
        assert not set(plain) & set("\\#$%&_{}^~<>|[*"), line


def test_damaged_details_are_named(cli, points):
    contreason.run_task(points, steps=1, out="run")
    stored = json.loads(Path("run/results.json").read_text())
    del stored["runs"][0]["details"]["confusion"]["side"]["counts"]
    Path("run/results.json").write_text(json.dumps(stored))
    assert "damaged" in cli("report", "run").err


@pytest.mark.parametrize("name", NAMES)
def test_a_rule_an_individual_and_a_column_stay_text(cli, write, name):
    write("rows.csv", f"name,{name}\n" + "".join(f"r{n},{n}\n" for n in range(9)) + f"{name},9\n")
    write(
        "k.fol",
        f'domain Row from "rows.csv"\ndomain P = {{"{name}", b}}\n'
        "predicate good(Row), knows(P, P)\n"
        f'rule "{name}": forall x: good(x)\nfact knows("{name}", b)\n'
        f'query "{name} q": knows("{name}", b)\n',
    )
    assert f"features: {name}" in cli("check", "k.fol").out
    task = write("t.toml", f'knowledge = "k.fol"\ndescription = "{name}"')
    outcome = cli("run", task, "--steps", 4, "--curriculum", "baseline", "--out", "run")
    assert f"\n{name} q " in outcome.out
    page = Page(contreason.write_report("run"))
    assert "script" not in page.tags
    assert f"{name} q" in page.text
    assert name in page.pictures["baseline-rules"]
    assert name in page.pictures["baseline-knows"]
    guard = "'" * name.startswith("=")
    with open("run/results.csv") as file:
        assert f"{guard}{name} q" in [row["metric"] for row in csv.DictReader(file)]
    scored = [*csv.reader(io.StringIO(cli("predict", "run", "rows.csv").out))]
    assert scored[-1][0] == guard + name


def test_a_run_on_a_table_tells_its_scores_rules_examples_and_lessons(write, monkeypatch):
    monkeypatch.setattr("contreason.report.document.charts.encoded", lambda figure, form: b"<svg/>")
    rows = (f"<b>{n},{n % 10},{'<i>' if n % 2 else 'b'},{int(n % 10 > 4)}\n" for n in range(60))
    write("rows.csv", "name,size,kind,big\n" + "".join(rows))
    text = 'domain Row from "rows.csv"\npredicate is_big(Row) from big\n'
    first = contreason.train(contreason.parse(text), steps=5)
    taught = first.teach('rule odd: kind(X) = "<i>" -> is_big(X)', out="run")
    page = Page(contreason.write_report("run"))
    assert page.tags.isdisjoint({"i", "script"})
    cells = [cell.strip() for cell in page.text if cell.strip()]
    assert f"{taught.metrics['is_big'].accuracy:.1%}" in cells
    after = cells[cells.index("rule, guaranteed") + 1 :]
    counted = taught.evaluate().rules["odd"]
    assert after[:3] == [str(counted.applies), str(counted.broken_by_labels), "0"]
    assert "rule odd forces it (kind = <i>)" in cells
    moved = taught.history[1].decisions["is_big"]
    after = cells[cells.index("held-out accuracy") + 1 :]
    assert after[:4] == ["is_big", "60", str(moved.touched), str(moved.changed)]


def test_long_cells_wrap_so_that_a_latex_table_fits_the_line():
    why = "rule heavy forces it; " * 9
    latex = as_latex([["row", "accuracy", "why"], ["a b", "0.903 ± 0.043", why]], "")
    assert r"a b & 0.903 $\pm$ 0.043 & \parbox[t]{22.5em}{\raggedright " + why in latex
    crowded = as_latex([["a strategy"] * 9, ["0.903 ± 0.043"] * 9], "")
    assert "parbox" not in crowded
