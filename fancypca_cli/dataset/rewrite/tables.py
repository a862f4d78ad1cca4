"""Any table with a column that names photos. Each row appears once for each copy."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ...errors import BadFile
from ...files import encode_text
from ..layout.model import IndexRule
from ..tree.paths import is_a_picture, name_of
from .base import Index, Outputs
from .finder import PICTURE_SUFFIX, Finder, MisfitLine, Reference, is_a_number, name_in
from .rows import BYTE_ORDER_MARK, Column, Row, Rows, best_style

_REMARK = re.compile(r"[ \t;,|]*(#([ \t].*|[;,|]*))?", re.DOTALL)  # a comment, or empty cells
_BOXES = re.compile(r"-?\d[-\d.,;\s]*")


class _Name(NamedTuple):
    position: int  # in the row's parts
    text: str
    reference: Reference | None


class Table(Index):
    def __init__(self, path: str, rule: IndexRule, finders: dict[str, Finder], text: str) -> None:
        super().__init__(path, rule, finders)
        self.kind = _kind_of(path)
        needed = {*finders, *([rule.split_column.name] if rule.split_column else [])}
        self._titles = needed.union(*(finder.placeholders for finder in finders.values()))
        listing = next(iter(finders.values())).listing
        if not (style := best_style(path, text, listing, self._is_known, self._score)):
            raise BadFile("it is not a table")
        self._style, rows = style, style.first_rows(text)
        heading_rows, self._places = self._header(rows)
        if rows and (unknown := needed - self._places.keys()):
            raise MisfitLine(f"it has no column {min(unknown)}")
        self._columns = {self._places.get(title, ""): finder for title, finder in finders.items()}

        cells = [row.get(column, "") for row in rows[heading_rows:] for column in self._columns]
        self._has_bare_names = not any("/" in cell or is_a_picture(name_in(cell)) for cell in cells)
        self._entries = 0
        self._other_lines: set[str] = set()  # titles, totals and notes
        self._read(text, heading_rows)
        self.names_nothing = any(cells) and not self.splits
        for column in _columns_of_pictures(rows[heading_rows:]) - self._columns.keys():
            name = column + 1 if isinstance(column, int) else column
            raise MisfitLine(f"its column {name} names pictures too, and needs a pattern")

    def _is_known(self, text: str) -> bool:
        return any(finder.knows(text) for finder in self.finders.values())

    def _score(self, rows: Rows) -> tuple[int, int]:
        _, places = self._header(rows)
        named = ((self.finders[t], places[t]) for t in self.finders.keys() & places.keys())
        found = sum(f.knows(name_in(row.get(place, ""))) for f, place in named for row in rows)
        return len(places), found

    def _header(self, rows: Rows) -> tuple[int, dict[str, Column]]:
        """How many rows come before the data, and the place of each number, key or title."""
        places: dict[str, Column] = {t: int(t) - 1 for t in self._titles if t.isdecimal()}
        places |= {key: key for key in self._titles if any(key in row for row in rows)}
        titles = self._titles - places.keys()
        for number, row in enumerate(rows if titles else (), 1):
            header = {cell.lower(): at for at, cell in reversed(row.items()) if isinstance(at, int)}
            found = {title: header[title.lower()] for title in titles if title.lower() in header}
            if found.keys() & (titles & self.finders.keys() or titles):
                return number, places | found
        return 0, places

    def _read(self, text: str, heading_rows: int) -> None:
        unsure = []
        for number, row in enumerate(self._style.rows(text)):
            if number < heading_rows or _REMARK.fullmatch(row.text):
                self._other_lines.add(row.text)
                continue
            names = self._names(row)
            if any(name.reference for name in names):
                self._add(row, names)
            else:
                unsure.append((row, names, self._entries > 0))
        is_like_a_name = _like(
            [t for f in self.finders.values() for t, found in f.texts() if found]
        )
        for row, names, follows_an_entry in unsure:
            line = row.text.strip()
            names_a_photo = line[:1] != "#" and "://" not in line and PICTURE_SUFFIX.search(line)
            if any(is_like_a_name(name.text) for name in names):
                self._add(row, names)
            elif names_a_photo or (follows_an_entry and _BOXES.fullmatch(line)):
                cause = "a line is unlike the others, and cannot follow its photo"
                raise BadFile(f"{cause}: {line[:80]}")
            else:
                self._other_lines.add(row.text)

    def _add(self, row: Row, names: list[_Name]) -> None:
        for name in names:
            if not (name.reference or name.text.isprintable()):
                raise BadFile(f"the name {name.text} is not UTF-8; save the table as UTF-8")
        self._entries += 1
        split_cell = self._cell(row, self.rule.split_column.name) if self.rule.split_column else ""
        self.add_row([name.reference for name in names], split_cell)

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
                hints = {t: self._cell(row, t) for t in finder.placeholders if t in self._places}
                names.append(_Name(position, text, finder.find(text, hints)))
        return names

    def rewrite(self, data: bytes, outputs: Outputs) -> Iterable[bytes]:
        if any(finder.names_folders for finder in self.finders.values()):  # those keep their names
            yield data
            return
        text = text_of(data)
        joint, end, is_empty = self._style.joint(text), 0, True
        for row in self._style.rows(text):
            gap, copies = text[end : row.start], self._copies(row, outputs)
            if not end:
                yield encode_text(opening := gap)
                if row.text in self._other_lines and row.text.strip() == str(self._entries):
                    copies = [row.text.replace(str(self._entries), self._count(text, outputs))]
            if copies:
                yield encode_text(("" if is_empty else gap) + joint.join(copies))
                is_empty = False
            end = row.start + len(row.text)
        # With no rows left, a last line end would be an empty row.
        if not (end and is_empty) or opening.strip(f"{BYTE_ORDER_MARK}\r\n"):
            yield encode_text(text[end:])

    def _count(self, text: str, outputs: Outputs) -> str:
        """Some tables start with the number of their rows."""
        entries = (row for row in self._style.rows(text) if row.text not in self._other_lines)
        return str(sum(len(self._copies(row, outputs)) for row in entries))

    def _copies(self, row: Row, outputs: Outputs) -> list[str]:
        """A row stays while any of its photos is in OUT, and so does a line that names none."""
        if row.text in self._other_lines:
            return [row.text]
        spellings = {}
        numbers: set[int] = set()
        for position, old, reference in self._names(row):
            if reference:
                spellings[position, old] = reference.names(outputs)
                if any(path not in outputs.masks for path in reference.paths):
                    numbers.update(spellings[position, old])
        copies = []
        for number in sorted(numbers):
            parts = list(row.parts)
            for (position, old), spelled in spellings.items():
                new = spelled.get(number) or next(iter(spelled.values()), old)
                if new != old and not (is_a_number(old) and new.isdigit()):
                    parts[position] = self._style.respell(parts[position], old, new)
            copies.append("".join(parts))
        return copies


def _like(names: list[str]) -> Callable[[str], bool]:
    """Is a text a missing photo's name, as against a title, a total or a note?"""
    if any(map(is_a_picture, names)):
        return is_a_picture
    marks = {mark for name in names for mark in name if not mark.isalnum()}
    have_digits = all(re.search(r"\d", name) for name in names)

    def is_like_them(text: str) -> bool:
        if text.lower() in ("total", "sum", "mean") or (have_digits and not re.search(r"\d", text)):
            return is_a_picture(text)
        return is_a_picture(text) or all(each.isalnum() or each in marks for each in text)

    return is_like_them


def _columns_of_pictures(rows: Rows) -> set[Column]:
    cells = (each for row in rows for each in row.items())
    counts = Counter(column for column, cell in cells if is_a_picture(cell) and "://" not in cell)
    return {column for column, count in counts.items() if 2 * count > len(rows)}


def text_of(data: bytes) -> str:
    if b"\0" in data[:4]:
        raise BadFile("it is saved as UTF-16; save it as UTF-8")
    return data.decode("utf-8", "surrogateescape")


def _kind_of(path: str) -> str:
    if name_of(path).lower() in ("metadata.csv", "metadata.jsonl", "metadata.parquet"):
        return "Hugging Face"
    return "Pascal VOC" if "imagesets" in path.lower().split("/") else "tables"
