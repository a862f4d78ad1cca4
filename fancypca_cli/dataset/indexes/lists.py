"""List files, such as `ImageSets/Main/train.txt`: a photo a line, and perhaps more columns."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from ...files import decode_text, encode_text
from ...images.opening import SUFFIXES
from ..listing import SIDECAR_SUFFIXES
from ..masks import is_jpeg
from ..paths import by_folder, folder_of, join, name_of, relative_to, stem_of, suffix_of, upwards
from ..words import LABELS, kind_of_path, names_a_split, other_words, split_of
from .base import Index, Outputs, Reference
from .locator import Locator

_COLUMN = re.compile(r"[^\s,;]+")
_MOST_WORDS_IN_A_NAME = 20
_LIST_WORDS = {"list", "set", "split", "files", "images", "ids", "names", "fold", "aug"}


@dataclass
class ListFile(Index):
    references: dict[str, Reference] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)  # line: the name that it starts with
    unchanged: set[str] = field(default_factory=set)  # comments, and lines that name a folder

    def rewrite(self, data: bytes, outputs: Outputs) -> Iterable[bytes]:
        lines = _lines(data)
        if all(self._copies(line, outputs) == [line] for line in lines):
            return [data]
        return (encode_text(f"{copy}\n") for line in lines for copy in self._copies(line, outputs))

    def _copies(self, line: str, outputs: Outputs) -> list[str]:
        if line in self.unchanged:
            return [line]
        name = self.names.get(line, "")
        rest = line[len(name) :]
        found = {file: self.references.get(file) for file in [name, *_files_in(rest)]}
        files = {file: at.names(outputs) if at else {} for file, at in found.items()}
        copies = []
        for copy, spelled in files[name].items():
            own = {file: names.get(copy) or names.get(0, "") for file, names in files.items()}
            if all(own.values()):
                copies.append(spelled + _replace_columns(rest, own))
        return copies


def read(path: str, locator: Locator) -> Index | None:
    in_voc = "imagesets" in path.lower().split("/")
    declared = in_voc or path in locator.list_splits
    if not (declared or names_a_split(stem_of(path))):
        return None

    lines = _lines(locator.read(path))
    index = ListFile(path, "Pascal VOC" if in_voc else "list files")
    index.names = {line: _leading_name(line, locator) for line in lines}
    index.references = _locate_photos(index, locator)
    # Class ids in `val_labels.txt` can look just like stems.
    is_plausible = _LIST_WORDS.issuperset(other_words(stem_of(path))) or any(
        found.with_suffix or found.prefix for found in index.references.values()
    )
    if not (declared or (index.references and is_plausible)):
        return None

    split = locator.list_splits.get(path) or split_of(stem_of(path))
    named = {line: index.references.get(name) for line, name in index.names.items()}
    index.add([found.path for found in named.values() if found], split)
    if not index.references:
        _take_folders(index, locator, split)
    _take_further_columns(index, locator, split)
    index.unchanged.update(line for line in lines if line[0] == "#" and not named[line])
    index.absent = sum(not named[line] and line not in index.unchanged for line in lines)
    if lines and not index.photos:
        index.warnings.append(f"{path} names no image in SOURCE; its first line is {lines[0][:80]}")
    return index


def _locate(names: Iterable[str], path: str, locator: Locator) -> dict[str, Reference]:
    def from_the_list(folder: str) -> str:
        """Ultralytics starts from the list's folder only when a path starts with `./`."""
        relative = relative_to(folder, folder_of(path))
        return "." if relative == "." else f"./{relative}"

    return locator.locate(names, path, from_the_list)


def _locate_photos(index: ListFile, locator: Locator) -> dict[str, Reference]:
    """A bare stem whose photo is missing must not find its mask."""
    found = _locate(index.names.values(), index.path, locator)
    mask_like = {name for name, at in found.items() if kind_of_path(folder_of(at.path)) == LABELS}
    if len(mask_like) == len(found):
        return found
    return {n: at for n, at in found.items() if n not in mask_like or at.with_suffix or "/" in n}


def _take_folders(index: ListFile, locator: Locator, split: str | None) -> None:
    """Lists of videos, as in DAVIS, name a folder of frames on each line."""
    lines = set(index.names)
    for folder, pictures in by_folder(locator.listing.pictures).items():
        if name_of(folder) in lines and kind_of_path(folder) != LABELS:
            index.unchanged.add(name_of(folder))
            index.add(pictures, split)


def _take_further_columns(index: ListFile, locator: Locator, split: str | None) -> None:
    """These can name the photo's mask, its label file, or a second photo."""
    further = {line: _files_in(line[len(name) :]) for line, name in index.names.items()}
    files = [file for files in further.values() for file in files]
    index.references |= _locate(files, index.path, locator)
    for line, files in further.items():
        photo = index.references.get(index.names[line])
        photos = [photo.path] if photo else []
        for file in files:
            if picture := index.references.get(file) if suffix_of(file) in SUFFIXES else None:
                if is_jpeg(picture.path) and kind_of_path(folder_of(picture.path)) != LABELS:
                    index.add([picture.path], split)
                else:
                    index.masks.setdefault(picture.path, []).extend(photos)
                continue
            guesses = (join(up, file.lstrip("./")) for up in upwards(folder_of(index.path)))
            if label := next(filter(locator.others.__contains__, guesses), None):
                index.references[file] = Reference(label, file[: file.rfind("/") + 1], True)
                index.labels.setdefault(label, []).extend(photos)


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
    suffixes = ((column, suffix_of(column)) for column in _COLUMN.findall(columns))
    return [column for column, end in suffixes if end in SUFFIXES or end in SIDECAR_SUFFIXES]


def _replace_columns(columns: str, replacements: dict[str, str]) -> str:
    def replace(column: re.Match[str]) -> str:
        return replacements.get(column[0], column[0]) if _files_in(column[0]) else column[0]

    return _COLUMN.sub(replace, columns)
