"""List files, such as `ImageSets/Main/train.txt`: a photo a line, and perhaps more columns."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from ...files import decode_text, encode_text
from ...images.opening import SUFFIXES
from ..paths import folder_of, stem_of, suffix_of
from ..words import LABELS, kind_of_path, names_a_split, split_of
from .base import Index, Outputs, Reference
from .locator import Locator

_COLUMN = re.compile(r"[^\s,;]+")
_MOST_WORDS_IN_A_NAME = 20


@dataclass
class ListFile(Index):
    references: dict[str, Reference] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)  # line: the name that it starts with

    def rewrite(self, data: bytes, outputs: Outputs) -> Iterable[bytes]:
        lines = _lines(data)
        if all(self._copies(line, outputs) == [line] for line in lines):
            return [data]
        return (encode_text(f"{copy}\n") for line in lines for copy in self._copies(line, outputs))

    def _copies(self, line: str, outputs: Outputs) -> list[str]:
        name = self.names.get(line, "")
        if name not in self.references:
            return []
        rest = line[len(name) :]
        files = {
            c: self.references[c].names(outputs) for c in _files_in(rest) if c in self.references
        }

        def other_columns(copy: int) -> str:
            spelled = {column: names.get(copy) or names.get(0) for column, names in files.items()}
            return _COLUMN.sub(lambda column: spelled.get(column[0]) or column[0], rest)

        copies = self.references[name].names(outputs)
        return [spelled + other_columns(copy) for copy, spelled in copies.items()]


def read(path: str, locator: Locator) -> Index | None:
    in_voc = "imagesets" in path.lower().split("/")
    declared = in_voc or path in locator.list_splits
    if not (declared or names_a_split(stem_of(path))):
        return None

    def from_the_list(folder: str) -> str:
        """Ultralytics starts from the list's folder only when a path starts with `./`."""
        relative = posixpath.relpath(f"/{folder}", f"/{folder_of(path)}")
        return "." if relative == "." else f"./{relative}"

    lines = _lines(locator.read(path))
    index = ListFile(path, "Pascal VOC" if in_voc else "list files")
    index.names = {line: _leading_name(line, locator) for line in lines}
    further = [file for line, name in index.names.items() for file in _files_in(line[len(name) :])]
    index.references = locator.locate(index.names.values(), path, from_the_list)
    if not (declared or index.references):
        return None
    if any(kind_of_path(folder_of(found.path)) != LABELS for found in index.references.values()):
        # A bare stem whose photo is missing must not find its mask.
        index.references = {
            name: found
            for name, found in index.references.items()
            if found.with_suffix or "/" in name or kind_of_path(folder_of(found.path)) != LABELS
        }

    named = [index.references.get(index.names[line]) for line in lines]
    index.references |= locator.locate(further, path, from_the_list)
    split = locator.list_splits.get(path) or split_of(stem_of(path))
    index.add([found.path for found in named if found], split)
    index.absent = named.count(None)
    return index


def _lines(data: bytes) -> list[str]:
    return [line.strip() for line in re.split(r"[\r\n]+", decode_text(data)) if line.strip()]


def _leading_name(line: str, locator: Locator) -> str:
    """A name may hold spaces, so the longest start that names a picture is taken."""
    ends = [column.end() for column in _COLUMN.finditer(line)][:_MOST_WORDS_IN_A_NAME]
    for end in ends:
        if suffix_of(line[:end]) in SUFFIXES:
            return line[:end]
    return next((line[:end] for end in reversed(ends) if locator.has_stem(line[:end])), line)


def _files_in(columns: str) -> list[str]:
    return [column for column in _COLUMN.findall(columns) if suffix_of(column) in SUFFIXES]
