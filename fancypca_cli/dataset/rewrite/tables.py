"""Any table with a column that names photos. Each row appears once for each copy."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from ...errors import BadFile
from ...files import encode_text
from ..layout.model import IndexRule
from ..tree.paths import is_a_picture, name_of
from .base import Index, Outputs
from .finder import PICTURE_SUFFIX, Finder, MisfitLine, Reference, is_a_number, name_in
from .rows import BYTE_ORDER_MARK, Column, JsonLines, Row, Rows, best_style

_TOTALS = ("total", "sum", "mean")


class _Name(NamedTuple):
    position: int  # in the row's parts
    text: str
    reference: Reference | None


class Table(Index):
    def __init__(self, path: str, rule: IndexRule, finders: dict[str, Finder], text: str) -> None:
        super().__init__(path, rule, finders)
        self.kind = _kind_of(path)
        self._titles = {*finders, *(name for f in finders.values() for name in f.placeholders)}
        if rule.split_column:
            self._titles.add(rule.split_column.name)
        style = best_style(path, text, self._is_known, self._score)
        if style is None:
            raise BadFile("it is not a table")
        self._style = style
        style.check(text)
        rows = style.first_rows(text)
        self._heading_rows, self._places = self._header(rows, isinstance(style, JsonLines))
        if text.strip() and (unknown := finders.keys() - self._places.keys()):
            raise MisfitLine(f"it has no column {min(unknown)}")
        if text.strip() and rule.split_column and rule.split_column.name not in self._places:
            raise MisfitLine(f"it has no column {rule.split_column.name}")
        self._columns = {self._places.get(title, ""): finder for title, finder in finders.items()}

        body = rows[self._heading_rows :]
        cells = [row.get(column, "") for row in body for column in self._columns]
        self._has_bare_names = not any("/" in cell or is_a_picture(name_in(cell)) for cell in cells)
        self._entries = 0
        self._read(text)
        self.names_nothing = any(cells) and not self.splits
        for column in _columns_of_pictures(body) - self._columns.keys():
            name = column + 1 if isinstance(column, int) else column
            raise MisfitLine(f"its column {name} names pictures too, and needs a pattern")

    def _is_known(self, text: str) -> bool:
        return any(finder.knows(text) for finder in self.finders.values())

    def _score(self, rows: Rows) -> tuple[int, int]:
        _, places = self._header(rows, has_keys=False)
        named = ((self.finders[t], places[t]) for t in self.finders.keys() & places.keys())
        found = sum(f.knows(name_in(row.get(place, ""))) for f, place in named for row in rows)
        return len(places), found

    def _header(self, rows: Rows, has_keys: bool) -> tuple[int, dict[str, Column]]:
        """How many rows come before the data, and the place of each title or number."""
        places: dict[str, Column] = {t: int(t) - 1 for t in self._titles if t.isdecimal()}
        titles = self._titles - places.keys()
        if has_keys:
            return 0, places | {t: t for t in titles if any(t in row for row in rows)}
        for number, row in enumerate(rows if titles else (), 1):
            header = {cell.lower(): column for column, cell in reversed(row.items())}
            if any(title.lower() in header for title in titles & self.finders.keys() or titles):
                return number, places | {
                    t: header[t.lower()] for t in titles if t.lower() in header
                }
        return 0, places

    def _read(self, text: str) -> None:
        unsure = []
        for row in self._body(text):
            if any(name.reference for name in self._names(row)):
                self._add(row)
            else:
                unsure.append((row, self._entries > 0))
        found = [t for f in self.finders.values() for t, at in f.texts() if at]
        self._marks = {mark for name in found for mark in name if not mark.isalnum()}
        self._have_suffixes = bool(found) and any(map(is_a_picture, found))
        self._have_digits = all(any(map(str.isdigit, name)) for name in found)
        for row, follows_an_entry in unsure:
            if self._is_entry(self._names(row)):
                self._add(row)
            elif _is_part_of_an_entry(row.text.strip(), follows_an_entry):
                unlike = row.text.strip()[:80]
                raise BadFile(f"a line is unlike the others, and cannot follow its photo: {unlike}")

    def _add(self, row: Row) -> None:
        names = self._names(row)
        for name in names:
            if not (name.reference or name.text.isprintable()):
                raise BadFile(f"the name {name.text} is not UTF-8; save the table as UTF-8")
        self._entries += 1
        split_cell = self._cell(row, self.rule.split_column.name) if self.rule.split_column else ""
        self.add_row([name.reference for name in names], split_cell)

    def _body(self, text: str) -> Iterator[Row]:
        rows = islice(self._style.rows(text), self._heading_rows, None)
        return (row for row in rows if not row.is_a_remark)

    def _cell(self, row: Row, title: str) -> str:
        place = self._places.get(title)
        return next((self._style.value(row.parts[at]) for c, at in row.cells() if c == place), "")

    def _names(self, row: Row) -> list[_Name]:
        """Among names with suffixes or folders, a bare number is a count, and names nothing."""
        names = []
        for column, position in row.cells():
            if not (finder := self._columns.get(column)):
                continue
            text = name_in(self._style.value(row.parts[position]))
            if text and "://" not in text and (self._has_bare_names or not is_a_number(text)):
                names.append(_Name(position, text, finder.find(text, self._hints(row, finder))))
        return names

    def _hints(self, row: Row, finder: Finder) -> Mapping[str, str]:
        return {t: self._cell(row, t) for t in finder.placeholders if t in self._places}

    def _is_entry(self, names: list[_Name]) -> bool:
        return any(name.reference or self._is_like_a_name(name.text) for name in names)

    def _is_like_a_name(self, text: str) -> bool:
        """A missing photo's, as against a title, a total or a note."""
        if is_a_picture(text):
            return True
        if self._have_suffixes:
            return False
        if text.lower() in _TOTALS or (self._have_digits and not any(map(str.isdigit, text))):
            return False
        return all(character.isalnum() or character in self._marks for character in text)

    def rewrite(self, data: bytes, outputs: Outputs) -> Iterable[bytes]:
        if any(finder.names_folders for finder in self.finders.values()):  # those keep their names
            yield data
            return
        text = text_of(data)
        opening, _, closing = self._style.frame(text)
        yield encode_text(opening)
        is_first = True
        for number, row in enumerate(self._style.rows(text)):
            if number == 0 and self._is_the_count(row):
                copies = [row.text.replace(str(self._entries), str(self._count(text, outputs)))]
            elif number < self._heading_rows or row.is_a_remark:
                copies = [row.text]
            else:
                copies = self._copies(row, outputs)
            for copy in copies:
                yield encode_text(copy if is_first else row.joint + copy)
                is_first = False
        if not is_first or opening.strip(BYTE_ORDER_MARK):
            yield encode_text(closing)

    def _is_the_count(self, first: Row) -> bool:
        """Some tables start with the number of their rows."""
        is_data = not self._heading_rows and self._is_entry(self._names(first))
        return first.text.strip() == str(self._entries) and not is_data

    def _count(self, text: str, outputs: Outputs) -> int:
        entries = (row for row in self._body(text) if self._is_entry(self._names(row)))
        return sum(len(self._copies(row, outputs)) for row in entries)

    def _copies(self, row: Row, outputs: Outputs) -> list[str]:
        """A row stays while any of its photos is in OUT, and so does a line that names none."""
        names = self._names(row)
        if not self._is_entry(names):
            return [row.text]
        spellings = {}
        numbers: set[int] = set()
        for name in names:
            if name.reference:
                spellings[name] = name.reference.names(outputs)
                if any(path not in outputs.masks for path in name.reference.paths):
                    numbers.update(spellings[name])
        copies = []
        for number in sorted(numbers):
            parts = list(row.parts)
            for (position, old, _), spelled in spellings.items():
                new = spelled.get(number) or next(iter(spelled.values()), old)
                if new != old and not (is_a_number(old) and new.isdigit()):
                    parts[position] = self._style.respell(parts[position], old, new)
            copies.append("".join(parts))
        return copies


def _columns_of_pictures(rows: Rows) -> set[Column]:
    cells = (each for row in rows for each in row.items())
    counts = Counter(column for column, cell in cells if is_a_picture(cell) and "://" not in cell)
    return {column for column, count in counts.items() if 2 * count > len(rows)}


def text_of(data: bytes) -> str:
    if b"\0" in data[:4]:
        raise BadFile("it is saved as UTF-16; save it as UTF-8")
    return data.decode("utf-8", "surrogateescape")


def _is_part_of_an_entry(line: str, follows_an_entry: bool) -> bool:
    """Does a line that is no entry name a photo, or hold the boxes of the entry above it?"""
    if follows_an_entry and re.fullmatch(r"-?\d[-\d.,;\s]*", line):
        return True
    return line[0] != "#" and "://" not in line and bool(PICTURE_SUFFIX.search(line))


def _kind_of(path: str) -> str:
    if name_of(path).lower() in ("metadata.csv", "metadata.jsonl", "metadata.parquet"):
        return "Hugging Face"
    return "Pascal VOC" if "imagesets" in path.lower().split("/") else "tables"
