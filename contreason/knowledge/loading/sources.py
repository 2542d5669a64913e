"""Reads a knowledge file and the files it names, and keeps their text so a run can replay them."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Callable, Iterable, Mapping
from glob import glob
from pathlib import Path
from typing import NamedTuple

from contreason import bundled
from contreason.cache import data_folder
from contreason.diagnostics import Faults, InputError, Span, read_text, suggest
from contreason.language.declarations import Include, Item
from contreason.language.parsing.parser import parse
from contreason.language.prolog.linking import UnknownFails
from contreason.language.prolog.reader import is_prolog, parse_prolog
from contreason.language.syntax import Name
from contreason.tables.files.folders import list_images, table_of_images
from contreason.tables.files.frames import DataFrame, frame_as_text
from contreason.tables.files.names import names_text
from contreason.tables.files.parquet import is_parquet
from contreason.tables.files.reading import parse_table, table_text
from contreason.tables.files.spreadsheets import is_spreadsheet
from contreason.tables.files.triples import parse_triples, with_known_titles
from contreason.tables.table import Table

MAX_FOL_MB = 32
MAX_INCLUDE_DEPTH = 50
_BUNDLED = "<kb>"


class Layer(NamedTuple):
    """One file given to `train` or `teach`: its name, and the text of all that it reads.

    A folder of images is there as its listing. Unless it `corrects`, as no layer of format 1 does,
    its tables only add rows, even beside stored ones of the same name and features.
    """

    root: str
    files: Mapping[str, str]
    corrects: bool = False


class Reader:
    """Serves one layer's files: from its stored texts, and from disk unless `offline`."""

    def __init__(self, layer: Layer, *, offline: bool, is_new: bool = False) -> None:
        self.is_new = is_new or not offline
        """Whether no run has learned from it yet. What one has learned from is never refused."""
        self.corrects = layer.corrects or self.is_new
        self._root, self._files, self._offline = layer.root, dict(layer.files), offline
        self._known: set[str] = set()
        self.unread_frames: dict[str, str] = {}

    @classmethod
    def of_file(cls, path: str | Path) -> Reader:
        found = bundled.find(path, "kb")
        if found is None:
            if os.path.isdir(path):
                raise InputError(f"'{path}' is a folder, not a .fol file")
            nearby = [str(p) for end in ("fol", "pl") for p in Path(path).parent.glob(f"*.{end}")]
            hint = suggest(str(path), nearby + [other.name for other in bundled.files("kb")])
            raise InputError(f"there is no file '{path}'", None, hint or "see 'contreason list'")
        if found.suffix.lower() in (".csv", ".tsv") or is_parquet(found) or is_spreadsheet(found):
            hint = f"start from it: contreason init --from {found.name} --target COLUMN"
            raise InputError(f"'{path}' is a table, not a .fol file", None, hint)
        is_local = found in (Path(path), Path(f"{path}.fol"))
        root = found.as_posix() if is_local else f"{_BUNDLED}/{found.name}"
        return cls(Layer(root, {}), offline=False)

    @classmethod
    def of_text(cls, text: str, name: str = "<text>") -> Reader:
        """Paths in it are relative to the current folder."""
        return cls(Layer(name, {name: text}), offline=False)

    def with_tables(self, tables: Mapping[str, DataFrame] | None) -> Reader:
        """Data frames stand in for the files that the root names so."""
        for name, frame in (tables or {}).items():
            if not isinstance(frame, DataFrame):
                kind = type(frame).__name__
                raise InputError(f"the table '{name}' must be a data frame, not a {kind}")
            file = beside(Span(self._root, 1), name)
            self._files[file], self.unread_frames[file] = frame_as_text(frame), name
        return self

    @property
    def layer(self) -> Layer:
        return Layer(self._root, self._files, self.corrects)

    def items(self, faults: Faults, earlier: Iterable[Reader] = ()) -> list[Item | UnknownFails]:
        """The root's statements, with each included file's in place of its first `include`.

        A file that an `earlier` layer has read, unchanged, is not included again.
        """
        self._known = {text for reader in earlier for text in reader._files.values()}
        return self._expand(self._root, None, [], set(), faults)

    def table(self, path: Name) -> Table:
        name = beside(path.span, path.text)
        self.unread_frames.pop(name, None)
        is_folder = not self._offline and os.path.isdir(on_disk(name)) and not is_parquet(name)
        if is_folder and f"{name}/" not in self._files:
            self._files[f"{name}/"] = list_images(on_disk(name), path.span)
        if f"{name}/" in self._files:
            return table_of_images(self._files[f"{name}/"], name)
        return parse_table(self._text(name, path.span, table_text), name)

    def triples(self, path: Name) -> Table:
        name = beside(path.span, path.text)
        is_frame = self.unread_frames.pop(name, None) is not None
        is_frame |= name not in self._files and is_parquet(name)
        text = self._text(name, path.span, names_text)
        if is_frame:
            text = self._files[name] = with_known_titles(text, name)
        return parse_triples(text, name)

    def _expand(
        self, name: str, span: Span | None, chain: list[str], seen: set[str], faults: Faults
    ) -> list[Item | UnknownFails]:
        identity = posixpath.normpath(name)
        if identity in chain and not is_prolog(name):  # ProbLog loads each file once.
            raise InputError("these files include each other: " + " -> ".join([*chain, name]), span)
        if len(chain) > MAX_INCLUDE_DEPTH:
            raise InputError(f"includes are nested more than {MAX_INCLUDE_DEPTH} deep", span)
        if identity in seen or (chain and self._text(name, span) in self._known):
            return []
        seen.add(identity)
        items: list[Item | UnknownFails] = []
        read = parse_prolog if is_prolog(name) else parse
        for item in read(self._text(name, span), name, faults):
            if not isinstance(item, Include):
                items.append(item)
                continue
            with faults:
                items += self._expand(
                    self.locate(item), item.span, [*chain, identity], seen, faults
                )
        return items

    def locate(self, include: Include) -> str:
        local, shipped = beside(include.span, include.path), f"{_BUNDLED}/{include.path}"
        return shipped if not self._has(local) and self._has(shipped) else local

    def _has(self, name: str) -> bool:
        return name in self._files or (not self._offline and os.path.isfile(on_disk(name)))

    def _text(
        self, name: str, span: Span | None, read: Callable[[Path, Span | None], str] | None = None
    ) -> str:
        if name not in self._files:
            if self._offline:
                raise InputError(f"the run holds no copy of '{name}'", span)
            path = on_disk(name)
            if not os.path.exists(path):
                hint = suggest(path.name, glob("*", root_dir=path.parent))
                if path != Path(name) and data_folder() in path.parents:
                    hint = f"this data is not bundled: save it as '{path}', or set CONTREASON_DATA"
                raise InputError(
                    f"there is no file '{name}'", span, hint or "paths are relative to this file"
                )
            self._files[name] = read(path, span) if read else read_text(path, MAX_FOL_MB, span)
        return self._files[name]


def beside(span: Span | None, path: str) -> str:
    folder = posixpath.dirname(span.file) if span else ""
    return posixpath.normpath(posixpath.join(folder, path.replace("\\", "/")))


def on_disk(name: str) -> Path:
    """What a bundled file reads from a subfolder, such as `tables/`, is in the data folder."""
    shipped, path = bundled.folder("kb"), Path(name)
    if name.startswith(f"{_BUNDLED}/"):
        path = shipped / name.removeprefix(f"{_BUNDLED}/")
    is_external = shipped in path.parent.parents and not os.path.exists(path)
    return data_folder() / path.relative_to(shipped) if is_external else path


def is_statement(text: str) -> bool:
    """Whether a lesson is given as `.fol` text, and not as the name of a file."""
    is_file = os.path.exists(text) or text.lower().endswith((".fol", ".pl"))
    return not is_file and any(char.isspace() or char == "(" for char in text)
