from __future__ import annotations

from argparse import ArgumentParser, Namespace

from contreason.cli import output, shared
from contreason.diagnostics import printable


def add_arguments(parser: ArgumentParser) -> None:
    shared.add(parser, "run", note="or a sweep's; one or more", nargs="+")
    shared.add_out_arguments(parser, "a file, by default report.html in the first RUN")


def run(options: Namespace) -> None:
    from contreason.report.document.page import figures_folder, tables_folder, write_report

    page = write_report(options.run, options.out, overwrite=options.overwrite)
    figures, tables = figures_folder(page), tables_folder(page)
    text = printable(f"Wrote {page}" + f", and its figures in {figures}" * figures.is_dir())
    if tables.is_dir():
        text += "\n" + printable(f"Its tables are in {tables}, as LaTeX and Markdown")
    # `report` is the released name of `out`.
    paths = {"out": str(page), "report": str(page), "figures": str(figures), "tables": str(tables)}
    output.emit(options, paths, text)
