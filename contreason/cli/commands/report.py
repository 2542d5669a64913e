from __future__ import annotations

from argparse import ArgumentParser, Namespace

from contreason.cli import shared
from contreason.diagnostics import printable


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="the folder of a run or a sweep")
    parser.add_argument("--out", metavar="FILE", help="default: report.html in the first RUN")
    parser.add_argument("--overwrite", action="store_true", help="replace a file that is there")


def run(options: Namespace) -> None:
    from contreason.report.document.page import figures_folder, tables_folder, write_report

    page = write_report(options.runs, options.out, overwrite=options.overwrite)
    figures, tables = figures_folder(page), tables_folder(page)
    text = printable(f"Wrote {page}" + f", and its figures in {figures}" * figures.is_dir())
    if tables.is_dir():
        text += "\n" + printable(f"Its tables are in {tables}, as LaTeX and Markdown")
    paths = {"report": str(page), "figures": str(figures), "tables": str(tables)}
    shared.emit(options, paths, text)
