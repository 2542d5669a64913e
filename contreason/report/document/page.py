"""One self-contained HTML page on some runs, with its pictures and tables beside it."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import jinja2
import pygments
from markupsafe import Markup
from matplotlib.figure import Figure
from pygments.formatters import HtmlFormatter

from contreason import __version__
from contreason.arguments import check_arguments
from contreason.diagnostics import InputError, printable
from contreason.language.highlighting import FolLexer
from contreason.report.document import charts
from contreason.report.document.exhibits import METRIC_TITLES, Exhibit, Groups, comparison, of_group
from contreason.report.document.markup import as_latex, as_markdown
from contreason.report.experiments import metric_rows
from contreason.storage.files import write_files
from contreason.storage.folders import RESULTS
from contreason.storage.locks import locked
from contreason.storage.results import Results, by_title, read_results

MOST_GROUPS = 24
_FORMS = ("pdf", "png")
_TABLE_FORMS = {"tex": as_latex, "md": as_markdown}
_MARK = '<meta name="generator" content="contreason">'


def write_report(
    runs: str | Path | Iterable[str | Path],
    out: str | Path | None = None,
    *,
    overwrite: bool = False,
) -> Path:
    """Writes the page, and returns its path.

    `NAME-figures` gets its pictures as PDF and PNG, and `NAME-tables` its tables as LaTeX and
    Markdown.

    Args:
        runs: The folders of runs or sweeps.
        out: An `.html` file, or a folder for `report.html`; by default that of the first run.
        overwrite: Whether to replace a file that is no earlier report.
    """
    check_arguments(write_report, locals())
    if not isinstance(runs, str | Path | Iterable):
        raise InputError("a report is made from the folders of saved runs", None, "save the run")
    folders = [Path(runs)] if isinstance(runs, str | Path) else [*dict.fromkeys(map(Path, runs))]
    if not folders:
        raise InputError("a report needs at least one run")
    found = {folder: read_results(folder) for folder in folders}
    is_page = out is not None and Path(out).suffix.lower() in (".html", ".htm")
    page = Path(out or folders[0], "" if is_page else "report.html")
    with locked(page.parent, page.name):
        _write(page, found, overwrite)
    return page


def _write(page: Path, found: dict[Path, Results], overwrite: bool) -> None:
    gallery, earlier = _Gallery(page), _files_of(page)
    for folder, forms in ((gallery.figures, _FORMS), (gallery.tables, _TABLE_FORMS)):
        for draft in (draft for form in forms for draft in folder.glob(f".[0-9]*.{form}.part")):
            draft.unlink()
    if earlier is None and not overwrite:
        _require_absent([page, *gallery.figures.glob("*")])
    headlines, told, notices = _accounts(found, gallery)
    with charts.house_style():
        try:
            sections = [*told, *_sections(found, gallery, is_told=bool(told))]
        except (LookupError, TypeError, AttributeError) as error:
            raise InputError(f"the details of a run's results are damaged: {error!r}") from error
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["highlighted"] = _highlighted
    template = pages.get_template("page.html")
    text = template.render(
        title=", ".join(dict.fromkeys(folder.resolve().name for folder in found)),
        runs=found,
        headlines=headlines,
        notices=notices,
        sections=sections,
        titles=METRIC_TITLES,
        version=__version__,
    )
    ours = earlier or set()
    if not overwrite:
        _require_absent(gallery.files.keys() - ours)
    # The page comes first, since it is what shows the figures to be ours.
    write_files({page: text.encode(), **gallery.files}, obsolete=ours - gallery.files.keys())


def _highlighted(text: str) -> Markup:
    """Pygments escapes the text."""
    return Markup(
        pygments.highlight(printable(text), FolLexer(), HtmlFormatter(nowrap=True)).strip()
    )


def _require_absent(paths: Iterable[Path]) -> None:
    for taken in filter(Path.exists, paths):
        hint = "choose another, or pass --overwrite"
        raise InputError(f"'{taken}' already exists, and is no report of ours", None, hint)


def figures_folder(page: Path) -> Path:
    return page.with_name(f"{page.stem}-figures")


def tables_folder(page: Path) -> Path:
    return page.with_name(f"{page.stem}-tables")


def _files_of(page: Path) -> set[Path] | None:
    """The pictures and tables of an earlier report, or `None` if the file is none."""
    try:
        text = page.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return None
    kinds = ("img", figures_folder(page), _FORMS), ("table", tables_folder(page), _TABLE_FORMS)
    files = {
        folder / f"{name}.{form}"
        for tag, folder, forms in kinds
        for name in re.findall(rf'<{tag} title="([\w-]+)"', text)
        for form in forms
    }
    return files if _MARK in text else None


class _Gallery:
    """Turns exhibits into what the page needs, and collects their files."""

    def __init__(self, page: Path) -> None:
        self.figures, self.tables = figures_folder(page), tables_folder(page)
        self.files: dict[Path, bytes] = {}
        self._pictures, self._tables = count(1), count(1)

    def section(self, name: str, exhibits: Iterable[Exhibit], title: str = "") -> dict[str, Any]:
        """Its files are called after `name`, which is also its title unless one is given."""
        return {
            "title": title or name,
            "items": [self._item(name, exhibit) for exhibit in exhibits],
        }

    def _item(self, section: str, exhibit: Exhibit) -> dict[str, Any]:
        name = re.sub(r"\W+", "-", f"{section[:30]} {exhibit.name[:30]}").strip("-")
        if not isinstance(exhibit.content, Figure):
            name = f"{next(self._tables):02}-{name}"
            for form, written in _TABLE_FORMS.items():
                text = written(exhibit.content, exhibit.caption)
                self.files[self.tables / f"{name}.{form}"] = text.encode()
            return {
                "caption": exhibit.caption,
                "rows": exhibit.content,
                "name": name,
                "code": exhibit.code,
            }
        name = f"{next(self._pictures):02}-{name}"
        for form in _FORMS:
            self.files[self.figures / f"{name}.{form}"] = charts.encoded(exhibit.content, form)
        # In an <img>, a browser runs nothing of an SVG.
        picture = base64.b64encode(charts.encoded(exhibit.content, "svg")).decode()
        return {"caption": exhibit.caption, "picture": picture, "name": name}


def _accounts(
    found: dict[Path, Results], gallery: _Gallery
) -> tuple[list[tuple[str, str]], list[dict[str, Any]], list[str]]:
    """The headlines, sections and notices of a lone run on a knowledge file, which is opened."""
    folder, *others = found
    if others or (folder / RESULTS).is_file():
        return [], [], []
    from contreason.report.document.trained import Account
    from contreason.rules.run import open_run

    try:
        account = Account(open_run(folder))
        parts = [(title, list(exhibits)) for title, exhibits in account.sections()]
    except InputError as error:
        return [], [], [f"Its decisions are left out: {error.diagnostics[0].message}."]
    return account.headlines(), [gallery.section(*part) for part in parts if part[1]], []


def _sections(
    found: dict[Path, Results], gallery: _Gallery, *, is_told: bool
) -> Sequence[dict[str, Any]]:
    groups = _groups(found)
    sections = (
        [gallery.section("Overview", comparison(groups), "Results")]
        if groups and not is_told
        else []
    )
    for folder, results in found.items():
        if results.validation:
            rows = metric_rows(by_title(results.validation))
            table = Exhibit("validation", "The runs by which settings were chosen.", rows)
            sections.append(gallery.section(f"Validation in {folder}", [table]))
    if len(groups) > MOST_GROUPS:
        note = (
            f"Details are left out past {MOST_GROUPS} groups of runs: name fewer runs to see them"
        )
        return [*sections, gallery.section(note, [])]
    detailed = (
        gallery.section(
            title, of_group(group), "How training went" if is_told else f"Training under {title}"
        )
        for title, group in groups.items()
    )
    return [*sections, *(section for section in detailed if section["items"])]


def _groups(found: dict[Path, Results]) -> Groups:
    """Runs of different folders are never pooled, since their tasks or settings may differ."""
    is_distinct = len({folder.name for folder in found}) == len(found)
    return {
        f"{folder.name if is_distinct else folder}: {title}" if len(found) > 1 else title: group
        for folder, results in found.items()
        for title, group in by_title(results.runs).items()
    }
