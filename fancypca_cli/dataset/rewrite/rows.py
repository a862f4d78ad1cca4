"""Cut a table's text into rows and cells, in such a way that joining them gives the text again."""

import json
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from ...errors import BadFile
from ...files import parse_json
from .finder import PICTURE_SUFFIX

BYTE_ORDER_MARK = "\ufeff"
_LINE_END = re.compile(r"\r\n|\n|\r")
_MOST_WORDS_IN_A_NAME = 20

_USUAL_DELIMITERS = "\t;,|"
_MAY_DELIMIT = re.compile(r"[\t;,|:^~#!$%&*+=@\x1f§¦]")
_FIRST_ROWS, _FIRST_CHARACTERS = 200, 1 << 16

Column = int | str  # a position from 0, or the keys that lead to a JSON value, as in `data.image`
Rows = list[dict[Column, str]]


class Row(NamedTuple):
    joint: str  # what goes between this row and one before it
    parts: list[str]  # the cells are at the odd positions, and between them is everything else
    columns: Sequence[Column]

    @property
    def text(self) -> str:
        return "".join(self.parts)

    @property
    def is_a_remark(self) -> bool:
        """A blank line, or a comment."""
        text = self.text.strip(" \t;,|")
        return not text or text.startswith(("# ", "#\t")) or text == "#"

    def cells(self) -> Iterator[tuple[Column, int]]:
        """Each cell's column, and its position in `parts`."""
        return zip(self.columns, range(1, len(self.parts), 2), strict=True)


def best_style(
    path: str, text: str, is_known: Callable[[str], bool], score: Callable[[Rows], Any]
) -> Style | None:
    """JSON, or else the delimiter whose first rows score the most. None for what is no table."""
    head = text[:_FIRST_CHARACTERS].removeprefix(BYTE_ORDER_MARK).lstrip()
    lines = [line.strip() for line in head.splitlines()[:_FIRST_ROWS] if line.strip()]
    has_a_record_a_line = head[:1] == "{" and lines[1:] and lines[0][-1] == "}"
    if has_a_record_a_line or path.lower().endswith((".jsonl", ".ndjson", ".parquet")):
        return JsonLines()
    if head[:1] == "[" and path.lower().endswith(".json"):
        return JsonList()
    if head[:1] in ("<", "{"):
        return None

    counts = Counter(mark for line in lines for mark in set(_MAY_DELIMIT.findall(line)))
    common = {mark for mark, count in counts.items() if 2 * count >= len(lines)}
    usual = [*(Delimited(m) for m in _USUAL_DELIMITERS if m in counts), Spaced(is_known)]

    def merit(style: Style) -> tuple[Any, bool]:
        rows = style.first_rows(head)
        return score(rows), style in usual and 2 * sum(len(row) > 1 for row in rows) > len(lines)

    return max([*usual, *map(Delimited, sorted(common - set(_USUAL_DELIMITERS)))], key=merit)


class Style(ABC):
    """One way to write a table. Unless it says otherwise, a row is a line."""

    def frame(self, text: str) -> tuple[str, str, str]:
        """Return what comes before the rows, the rows, and what comes after them."""
        opening = BYTE_ORDER_MARK * text.startswith(BYTE_ORDER_MARK)
        body = text[len(opening) :].rstrip("\r\n")
        return opening, body, text[len(opening) + len(body) :]

    def rows(self, text: str) -> Iterator[Row]:
        body, position = self.frame(text)[1], 0
        first_line_end = _LINE_END.search(text)
        joint = first_line_end[0] if first_line_end else "\n"
        while True:
            end = self._row_end(body, position)
            yield self._row(joint, body[position:end])
            if not (line_end := _LINE_END.match(body, end)):
                return
            joint, position = line_end[0], line_end.end()

    def first_rows(self, text: str) -> list[dict[Column, str]]:
        """Enough to tell what a table holds. Of a cell that lists several values, the last."""
        rows = islice(self.rows(text), _FIRST_ROWS)
        return [{c: self.value(row.parts[at]) for c, at in row.cells()} for row in rows]

    def check(self, text: str) -> None:  # noqa: B027
        """Raise BadFile for text that a loader would refuse."""

    def _row_end(self, body: str, start: int) -> int:
        line_end = _LINE_END.search(body, start)
        return line_end.start() if line_end else len(body)

    @abstractmethod
    def _row(self, joint: str, text: str) -> Row: ...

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


class Delimited(Style):
    def __init__(self, delimiter: str) -> None:
        self._delimiter, escaped = delimiter, re.escape(delimiter)
        cell = rf'(?: *"(?:[^"]++|"")*+" *(?=[{escaped}\r\n]|\Z)|[^{escaped}\r\n]*+)'
        self._record = re.compile(rf"{cell}(?:{escaped}{cell})*+")
        self._cell = re.compile(rf"(?:\A|(?<={escaped}))({cell})")

    def _row_end(self, body: str, start: int) -> int:
        record = self._record.match(body, start)
        assert record  # a cell may be empty
        return record.end()

    def _row(self, joint: str, text: str) -> Row:
        parts = self._cell.split(text)
        return Row(joint, parts, range(len(parts) // 2))

    def respell(self, cell: str, old: str, new: str) -> str:
        if self._delimiter in new and not cell.lstrip().startswith('"'):
            cell = cell.replace(old, f'"{old}"', 1)
        return super().respell(cell, old, new)


class Spaced(Style):
    """Cells between spaces. The first may hold spaces itself, where that makes it a known name."""

    _CELL = re.compile(r'("[^"]*"(?!\S)|\S+)')

    def __init__(self, is_known: Callable[[str], bool]) -> None:
        self._is_known = is_known

    def _row(self, joint: str, text: str) -> Row:
        parts = self._CELL.split(text)
        if len(parts) > 3:
            last = self._end_of_first_name(parts)
            parts[1 : last + 1] = ["".join(parts[1 : last + 1])]
        return Row(joint, parts, range(len(parts) // 2))

    def _end_of_first_name(self, parts: list[str]) -> int:
        words = range(1, min(len(parts), 2 * _MOST_WORDS_IN_A_NAME), 2)
        with_suffix = next((word for word in words if PICTURE_SUFFIX.search(parts[word])), None)
        if with_suffix == 1 or (with_suffix and "/" in parts[1].replace("\\", "/")):
            return with_suffix
        candidates = list(reversed(words))
        if with_suffix:
            candidates = [with_suffix]
        for last in candidates:
            if self._is_known("".join(parts[1 : last + 1])):
                return last
        return 1


class JsonLines(Style):
    _TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*:)?|([{}])|-?\d[\d.eE+-]*|true|false')

    def _row(self, joint: str, text: str) -> Row:
        parts: list[str] = []
        columns: list[Column] = []
        keys: list[str] = []
        position = 0
        for token in self._TOKEN.finditer(text):
            string, colon, brace = token.groups()
            if brace == "{":
                keys.append("")
            elif brace == "}":
                del keys[-1:]
            elif colon:
                keys[-1:] = [self.value(string)]
            elif string or len(keys) <= 1:  # numbers further in are coordinates, and there are many
                parts += [text[position : token.start()], token[0]]
                columns.append(".".join(keys) or len(columns))
                position = token.end()
        return Row(joint, [*parts, text[position:]], columns)

    def value(self, cell: str) -> str:
        if "\\" in cell:
            return str(parse_json(cell)).strip()
        return cell.strip('"').strip()

    def respell(self, cell: str, old: str, new: str) -> str:
        return json.dumps(self.value(cell).replace(old, new, 1), ensure_ascii=cell.isascii())

    def check(self, text: str) -> None:
        for number, line in enumerate(_LINE_END.split(self.frame(text)[1]), 1):
            try:
                if line.strip():
                    parse_json(line)
            except BadFile as error:
                raise BadFile(f"line {number}: {error}") from error


class JsonList(JsonLines):
    _OPENING = re.compile(rf"{BYTE_ORDER_MARK}?\s*\[(\s*)")
    _JOINT = re.compile(r"\s*,\s*")

    def frame(self, text: str) -> tuple[str, str, str]:
        opening = self._OPENING.match(text)
        assert opening
        body = text[opening.end() :].rstrip().removesuffix("]").rstrip()
        return opening[0], body, text[opening.end() + len(body) :]

    def rows(self, text: str) -> Iterator[Row]:
        opening, body, _ = self.frame(text)
        joint, position = "," + (opening.partition("[")[2] or " "), 0
        while position < len(body):
            end = self._row_end(body, position)
            yield self._row(joint, body[position:end])
            if end == len(body):
                return
            if not (comma := self._JOINT.match(body, end)):
                raise BadFile("not valid JSON: a comma is missing, or text follows the list")
            joint, position = comma[0], comma.end()

    def _row_end(self, body: str, start: int) -> int:
        try:
            return int(json.JSONDecoder().raw_decode(body, start)[1])
        except RecursionError:
            raise BadFile("nested too deeply") from None
        except ValueError as error:
            raise BadFile(f"not valid JSON: {error}") from error

    def check(self, text: str) -> None:
        if not text.rstrip().endswith("]"):
            raise BadFile("not valid JSON: the list has no end")
