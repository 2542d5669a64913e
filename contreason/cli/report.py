from __future__ import annotations

from argparse import ArgumentParser, Namespace

from contreason.cli import shared
from contreason.diagnostics import printable


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="the folder of a run or a sweep")
    parser.add_argument("--out", metavar="FILE", help="default: report.html in the first RUN")
    parser.add_argument("--overwrite", action="store_true", help="replace a file that is there")


def run(options: Namespace) -> None:
    from contreason.report.page import figures_folder, write_report

    page = write_report(options.runs, options.out, overwrite=options.overwrite)
    figures = figures_folder(page)
    text = (
        printable(f"Wrote {page}") + printable(f", and its figures in {figures}") * figures.is_dir()
    )
    shared.emit(options, {"report": str(page), "figures": str(figures)}, text)
