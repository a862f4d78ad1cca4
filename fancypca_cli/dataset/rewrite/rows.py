"""Find a table's rows and cells in its text, so that a cell can change and all else stay."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from ...errors import BadFile
from ..tree.listing import Listing
from ..tree.paths import folded
from .finder import PICTURE_SUFFIX

BYTE_ORDER_MARK = "\ufeff"
_MOST_WORDS_IN_A_NAME = 20
_USUAL_DELIMITERS = "\t;,|"
_MAY_DELIMIT = re.compile(r"[\t;,|:^~#!$%&*+=@\x1f§¦]")
_FIRST_ROWS, _FIRST_CHARACTERS = 200, 1 << 16

Column = int | str  # a position from 0, or the keys that lead to a JSON value, as in `data.image`
Rows = list[dict[Column, str]]


class Row(NamedTuple):
    start: int  # in the table's text
    text: str
    parts: list[str]  # the cells are at the odd positions, and between them is everything else
    columns: Sequence[Column]

    def cells(self) -> Iterator[tuple[Column, int]]:
        """Each cell's column, and its position in `parts`."""
        return zip(self.columns, range(1, len(self.parts), 2), strict=True)


def best_style(
    path: str,
    text: str,
    listing: Listing,
    is_known: Callable[[str], bool],
    score: Callable[[Rows], Any],
) -> Style | None:
    """JSON, or else the delimiter whose first rows score the most. None for what is no table."""
    head = text[:_FIRST_CHARACTERS].removeprefix(BYTE_ORDER_MARK).lstrip()
    lines = [line.strip() for line in head.splitlines()[:_FIRST_ROWS] if line.strip()]
    is_in_lines = path.lower().endswith((".jsonl", ".ndjson", ".parquet"))
    has_a_record_a_line = lines[1:] and lines[0][0] + lines[0][-1] in ("{}", "[]")
    is_misnamed = is_in_lines and re.match(r"\[\s*\{", head) and not has_a_record_a_line
    if is_misnamed or (head[:1] == "[" and path.lower().endswith(".json")):
        return Json("[", ",", "]")
    if is_in_lines or (has_a_record_a_line and head[0] == "{"):
        return Json("", "", "")
    if head[:1] in ("<", "{"):
        return None

    def is_one_name(words: str) -> bool:
        """`3 cats/a.jpg` is a label and a name, but `My Drive/a.jpg` in every row is one name."""
        first, slash, _ = words.replace("\\", "/").partition("/")
        *before, last = re.split(r"\s+", first)
        if slash and before and folded(first) not in listing.folder_names:
            starts_a_path = not last.strip(".") or folded(last) in listing.folder_names
            is_in_each_row = all(line.startswith(first) for line in lines[1:])
            if starts_a_path or before[0].isdigit() or not is_in_each_row:
                return False
        return is_known(words)

    counts = Counter(mark for line in lines for mark in set(_MAY_DELIMIT.findall(line)))
    common = {mark for mark, count in counts.items() if 2 * count >= len(lines)}
    usual = [*(Delimited(m) for m in _USUAL_DELIMITERS if m in counts), Style(is_one_name)]

    def merit(style: Style) -> tuple[Any, bool]:
        rows = style.first_rows(head)
        return score(rows), style in usual and 2 * sum(len(row) > 1 for row in rows) > len(lines)

    return max([*usual, *map(Delimited, sorted(common - set(_USUAL_DELIMITERS)))], key=merit)


class Style:
    """Lines of cells between spaces. The first may hold spaces, where that makes a known name."""

    _record = re.compile(r"[^\r\n]+")
    _cell = re.compile(r'("[^"]*"(?!\S)|\S+)')

    def __init__(self, is_known: Callable[[str], bool]) -> None:
        self._is_known = is_known

    def rows(self, text: str) -> Iterator[Row]:
        for record in self._record.finditer(text, text.startswith(BYTE_ORDER_MARK)):
            parts = self._parts(record[0])
            yield Row(record.start(), record[0], parts, range(len(parts) // 2))

    def first_rows(self, text: str) -> Rows:
        """Enough to tell what a table holds. Of a cell that lists several values, the last."""
        rows = []
        with suppress(BadFile):  # which reading all of it then reports
            for row in islice(self.rows(text), _FIRST_ROWS):
                rows.append({column: self.value(row.parts[at]) for column, at in row.cells()})
        return rows

    def joint(self, text: str) -> str:
        """What goes between two copies of a row."""
        line_end = re.search(r"\r\n|\n|\r", text)
        return line_end[0] if line_end else "\n"

    def value(self, cell: str) -> str:
        cell = cell.strip()
        if len(cell) > 1 and cell[0] == cell[-1] == '"':
            return cell[1:-1].replace('""', '"').strip()
        return cell

    def respell(self, cell: str, old: str, new: str) -> str:
        """The cell with `new` in place of `old`, and its quotes and spaces as they were."""
        if cell.lstrip().startswith('"'):
            old, new = old.replace('"', '""'), new.replace('"', '""')
        return cell.replace(old, new, 1)

    def _parts(self, line: str) -> list[str]:
        parts = self._cell.split(line)
        if len(parts) > 3:
            last = self._end_of_first_name(parts)
            parts[1 : last + 1] = ["".join(parts[1 : last + 1])]
        return parts

    def _end_of_first_name(self, parts: list[str]) -> int:
        words = range(1, min(len(parts), 2 * _MOST_WORDS_IN_A_NAME), 2)
        with_suffix = next((word for word in words if PICTURE_SUFFIX.search(parts[word])), None)
        if with_suffix == 1 or (with_suffix and "/" in parts[1].replace("\\", "/")):
            return with_suffix
        ends = [with_suffix] if with_suffix else reversed(words)
        return next((end for end in ends if self._is_known("".join(parts[1 : end + 1]))), 1)


class Delimited(Style):
    def __init__(self, delimiter: str) -> None:
        self._delimiter, escaped = delimiter, re.escape(delimiter)
        cell = rf'(?: *"(?:[^"]++|"")*+" *(?=[{escaped}\r\n]|\Z)|[^{escaped}\r\n]*+)'
        self._record = re.compile(rf"(?=[^\r\n]){cell}(?:{escaped}{cell})*+")
        self._cell = re.compile(rf"(?:\A|(?<={escaped}))({cell})")

    def respell(self, cell: str, old: str, new: str) -> str:
        if self._delimiter in new and not cell.lstrip().startswith('"'):
            cell = cell.replace(old, f'"{old}"', 1)
        return super().respell(cell, old, new)

    def _parts(self, line: str) -> list[str]:
        return self._cell.split(line)


class Json(Style):
    """Records in a list; or with no brackets and commas, JSON Lines."""

    _TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*:)?|([{}])|-?\d[\d.eE+-]*|true|false')

    def __init__(self, opening: str, comma: str, closing: str) -> None:
        self._comma = comma
        self._opening = re.compile(rf"{BYTE_ORDER_MARK}?\s*{re.escape(opening)}(\s*)")
        self._gap = re.compile(rf"\s*{comma}\s*")
        self._closing = re.compile(rf"\s*+{re.escape(closing)}\s*")

    def rows(self, text: str) -> Iterator[Row]:
        end, before, decode = 0, self._opening, json.JSONDecoder().raw_decode
        while gap := before.match(text, end):
            if self._closing.fullmatch(text, end or gap.end()):
                return
            try:
                end = decode(text, gap.end())[1]
            except RecursionError:
                raise BadFile("nested too deeply") from None
            except ValueError as error:
                raise BadFile(f"not valid JSON: {error}") from error
            yield self._row(gap.end(), text[gap.end() : end])
            before = self._gap
        if not self._closing.fullmatch(text, end):
            raise BadFile("not valid JSON: a comma is missing, or the list does not end it")

    def joint(self, text: str) -> str:
        if self._comma and (opening := self._opening.match(text)):
            return self._comma + (opening[1] or " ")
        return super().joint(text)

    def value(self, cell: str) -> str:
        return str(json.loads(cell) if "\\" in cell else cell.strip('"')).strip()

    def respell(self, cell: str, old: str, new: str) -> str:
        return json.dumps(self.value(cell).replace(old, new, 1), ensure_ascii=cell.isascii())

    def _row(self, start: int, text: str) -> Row:
        parts: list[str] = []
        columns: list[Column] = []
        keys: list[str] = []
        position = 0
        for token in self._TOKEN.finditer(text):
            string, colon, brace = token.groups()
            if brace == "{":
                keys.append("")
            elif brace == "}":
                del keys[-1]
            elif colon:
                keys[-1] = self.value(string)
            elif string or len(keys) <= 1:  # numbers further in are coordinates, and there are many
                parts += [text[position : token.start()], token[0]]
                columns.append(".".join(keys) or len(columns))
                position = token.end()
        return Row(start, text, [*parts, text[position:]], columns)
