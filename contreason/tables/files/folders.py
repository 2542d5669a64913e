"""A folder of images as a table, with a row for each image."""

from __future__ import annotations

import csv
import hashlib
import io
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from contreason.diagnostics import InputError, Span
from contreason.language.parsing.tokens import normal_name
from contreason.tables.files.parquet import is_parquet
from contreason.tables.table import Table, key

_SUFFIX = re.compile(r"\.(avif|bmp|gif|hei[cf]|jfif|jpe?g|p[gp]m|png|tiff?|webp)", re.IGNORECASE)
_SPLITS = {"train", "test"}


class Picture(NamedTuple):
    path: Path
    checksum: str


def is_image(path: Path) -> bool:
    return bool(_SUFFIX.fullmatch(path.suffix))


def holds_images(path: Path) -> bool:
    """Whether it is one image, or a folder other than that of a Parquet table's parts."""
    return is_image(path) or (os.path.isdir(path) and not is_parquet(path))


def images_under(folder: Path, span: Span | None = None) -> list[Path]:
    """In order of their paths. One image stands for a folder that holds just it."""
    if not (found := [folder] if folder.is_file() else sorted(_walk(folder))):
        hint = "to read its Parquet files as one table, end the folder's name in .parquet"
        has_parts = any(map(is_parquet, folder.rglob("*")))
        raise InputError(f"there are no images in '{folder}'", span, hint if has_parts else None)
    return found


def checksum_of(path: Path, span: Span | None = None) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"cannot read '{path}': {error.strerror}", span) from None


def list_images(folder: Path, span: Span | None = None) -> str:
    """As CSV text, which a run can keep."""
    text = io.StringIO()
    csv.writer(text).writerows(
        (path.relative_to(folder).as_posix(), checksum_of(path, span))
        for path in images_under(folder, span)
    )
    return text.getvalue()


def table_of_images(listing: str, folder: str) -> Table:
    """`kind` is an image's first subfolder, and `folder` all of them. `train` and `test` split."""
    rows = []
    for file, checksum in csv.reader(io.StringIO(listing)):
        path = Path(normal_name(file))
        kinds = [part for part in path.parent.parts if key(part) not in _SPLITS]
        split = next((part for part in path.parent.parts if key(part) in _SPLITS), "")
        name = path.stem or Path(folder).stem
        rows.append((name, "".join(kinds[:1]), "/".join(kinds), file, checksum, split))
    header: tuple[str, ...] = ("name", "kind", "folder", "file", "sha256", "split")
    header = header if any(row[-1] for row in rows) else header[:-1]
    return replace(Table.of(folder, header, rows), lists_images=True)


def pictures_in(table: Table) -> list[Picture]:
    files, checksums = (table.cells(table.column(name, None)) for name in ("file", "sha256"))
    return [Picture(Path(table.file, f), c) for f, c in zip(files, checksums, strict=True)]


def _walk(folder: Path) -> Iterator[Path]:
    """Hidden files and folders hold thumbnails and the like."""
    for parent, folders, files in os.walk(folder, followlinks=True):
        above = (path for path in Path(parent).parents if path.is_relative_to(folder))
        if any(map(Path(parent).samefile, above)):
            raise InputError(f"the link '{parent}' leads back to a folder that holds it")
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        yield from (Path(parent, n) for n in files if is_image(Path(n)) and not n.startswith("."))
