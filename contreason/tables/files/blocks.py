"""A table's file as blocks of delimited text, each of which ends where a row does."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from contreason.diagnostics import InputError, Span
from contreason.tables.files.delimited import delimiter_of, refuse_slips, refuse_stray_quotes
from contreason.tables.files.parquet import is_parquet, parquet_blocks

BLOCK = 2**22
"""Characters, after which a block runs on to the end of its row."""

MAX_ROW_MB = 32

Counting = Callable[[int, int, str], None]
"""Is told how many are done, of how many, and of what."""

_NOT_UTF_8 = re.compile("[\udc80-\udcff]")


def blocks_of(path: Path, on_count: Counting) -> Iterator[str]:
    """Joined, they are the text of the whole table."""
    if is_parquet(path):
        for text, done, rows in parquet_blocks(path, None, BLOCK):
            yield text
            if done < rows:
                on_count(done, rows, "rows read")
        return
    try:
        yield from _text_blocks(path, on_count)
    except OSError as error:
        raise InputError(f"cannot read '{path}': {error.strerror}") from None


def _text_blocks(path: Path, on_count: Counting) -> Iterator[str]:
    size, before, most = path.stat().st_size, 0, MAX_ROW_MB * 2**20
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:

        def read(count: int) -> str:
            return file.read(count) + file.readline(most)

        mark, counts = delimiter_of(text := read(BLOCK))
        while text:
            while _ends_in_quotes(text, mark) and len(text) < most and (more := read(len(text))):
                text += more
            if not text.isascii() and (wrong := _NOT_UTF_8.search(text)):
                span = Span(str(path), before + text.count("\n", 0, wrong.start()) + 1)
                hint = 'save it as UTF-8 (in Excel: "CSV UTF-8")'
                raise InputError("this file is not UTF-8 text", span, hint)
            if len(text) - text.rfind("\n") > most:
                span = Span(str(path), before + text.count("\n") + 1)
                raise InputError(f"this line is longer than the limit of {MAX_ROW_MB} MB", span)
            if before:
                refuse_stray_quotes(text, str(path), mark, counts, before)
            else:
                refuse_slips(text, str(path))
            yield text
            before += text.count("\n")
            if (text := read(BLOCK)) and file.seekable():
                on_count(os.lseek(file.fileno(), 0, os.SEEK_CUR) >> 20, size >> 20, "MB read")


def _ends_in_quotes(text: str, mark: str) -> bool:
    if '"' not in text:
        return False
    cell = rf'(?: *+"(?:[^"]++|"")*+"|(?! *"))[^{mark}\n]*+'
    return not re.fullmatch(rf"(?:{cell}[{mark}\n])*+{cell}", text)
