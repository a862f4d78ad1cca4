"""From a table's first rows, work out how it is written and what its columns hold."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice

from ..paths import stem_of, suffix_of
from ..series import is_most
from ..words import (
    CLASSES,
    KNOWN,
    LABELS,
    NAMES,
    PHOTOS,
    PICTURE_SUFFIXES,
    SPLITS,
    SPLITTING,
    STRAY_SUFFIXES,
    has_word,
    is_generic,
    split_of,
    splits_in,
    words_of,
)
from .finder import Finder
from .rows import BYTE_ORDER_MARK, Column, Delimited, JsonLines, JsonList, Layout, Row, Spaced

_FIRST_ROWS, _FIRST_CHARACTERS = 200, 1 << 16
_USUAL_DELIMITERS = "\t;,|"
_MAY_DELIMIT = re.compile(r"[\t;,|:^~#!$%&*+=@\x1f§¦]")
_TAIL = re.compile(r"(?<=\.)([A-Za-z]{3,4})[#_]\d+$")  # `a.jpg#0` is the first caption of `a.jpg`
_SPLIT_HEADERS = SPLITTING | {"set", "subset", "usage", "phase", "stage"}
_TRUE, _FALSE = {"true", "1", "yes"}, {"false", "0", "no"}
_LONG_ID = 5  # digits


@dataclass
class Columns:
    heading_rows: int = 0  # the header and the titles above it
    titles: dict[Column, str] = field(default_factory=dict)
    pictures: list[Column] = field(default_factory=list)
    labels: list[Column] = field(default_factory=list)  # they name other files
    folders: Column | None = None  # in a table that names no picture, such as a list of videos
    hints: list[Column] = field(default_factory=list)  # a class or a video that is also a folder
    split: Column | None = None
    numbers_are_names: bool = False  # and not counts on lines of their own

    def split_in(self, value: str) -> str | None:
        """`test` under any header, or `True` under one such as `is_valid`."""
        asked = split_of(self.titles.get(self.split, "")) if self.split is not None else None
        if asked and value.lower() in _TRUE:
            return asked
        if asked and value.lower() in _FALSE:
            return "test" if asked == "train" else "train"
        return split_of(value) if _is_a_split(value) else None


def name_in(value: str) -> str:
    return _TAIL.sub(r"\1", value) if value[-1:].isdigit() else value


def has_picture_suffix(value: str) -> bool:
    return suffix_of(name_in(value)) in PICTURE_SUFFIXES


def choose_layout(path: str, text: str, finder: Finder) -> Layout | None:
    """JSON, or else the delimiter that leaves the most cells naming pictures."""
    head = text[:_FIRST_CHARACTERS].removeprefix(BYTE_ORDER_MARK).lstrip()
    lines = [line for line in head.splitlines()[:_FIRST_ROWS] if line.strip()]
    is_json_lines = len(lines) > 1 and all(line.strip()[-1] in "}]" for line in lines[:2])
    if suffix_of(path) in (".jsonl", ".ndjson") or (head[:2] in ('{"', "{ ") and is_json_lines):
        return JsonLines()
    if head[:1] == "[" and suffix_of(path) == ".json":
        return JsonList()
    if suffix_of(path) == ".json" or head[:1] in ("", "<", "{"):
        return None

    counts = Counter(mark for line in lines for mark in set(_MAY_DELIMIT.findall(line)))
    common = [mark for mark, count in counts.items() if 2 * count >= len(lines)]
    unusual = sorted(set(common).difference(_USUAL_DELIMITERS))
    usual: list[Layout] = [Delimited(mark) for mark in _USUAL_DELIMITERS if mark in counts]
    usual.append(Spaced(lambda name: finder.finds_exactly(name, path)))

    def score(layout: Layout) -> tuple[int, ...]:
        rows = list(islice(layout.rows(head), _FIRST_ROWS))
        names = [[name_in(layout.value(cell)) for cell in row.parts[1::2]] for row in rows]
        names = [[name for name in row if not name.isdigit() or name[0] == "0"] for row in names]
        return (
            sum(any(finder.finds_exactly(name, path) for name in row) for row in names),
            sum(finder.knows(name) for row in names for name in row),
            sum(any(map(has_picture_suffix, row)) for row in names),
            layout in usual and is_most(sum(len(row.columns) > 1 for row in rows), len(lines)),
        )

    return max([*usual, *map(Delimited, unusual)], key=score)


def find_columns(path: str, text: str, layout: Layout, finder: Finder) -> Columns:
    rows = list(islice(layout.rows(text), _FIRST_ROWS))
    columns = _read_header(rows, layout, finder)
    body = [row for row in rows[columns.heading_rows :] if not is_remark(row)]
    values = defaultdict(list)
    for row in body:
        for column, position in row.cells():
            if value := layout.value(row.parts[position]):
                values[column].append(value)
    columns.titles |= {column: column[0] for column in values if isinstance(column, tuple)}

    def where(test: Callable[[str], object]) -> list[Column]:
        """The columns in which most cells pass, and at least one."""
        passes = {column: sum(map(bool, map(test, cells))) for column, cells in values.items()}
        return [column for column in values if is_most(passes[column], len(values[column]))]

    columns.pictures = where(lambda value: has_picture_suffix(value) and "://" not in value)
    columns.pictures = _without_echoes(columns, values)
    bare = _bare_name_columns(path, values, columns, finder)
    if not any(finder.knows(name) for column in bare for name in values[column]):
        columns.folders = _folder_column(path, values, columns, finder)
    columns.numbers_are_names = any(_are_ids(values[column]) for column in bare)
    columns.pictures += bare
    if not columns.pictures and columns.folders is None:
        return columns

    def names_a_label(value: str) -> bool:
        is_a_label = suffix_of(value) not in STRAY_SUFFIXES | PICTURE_SUFFIXES | {""}
        return is_a_label and finder.label_named(value, path) is not None

    columns.labels = [column for column in values if any(map(names_a_label, values[column]))]
    columns.split = _split_column(values, columns.titles, where(_is_a_split))
    columns.hints = [c for c in where(finder.is_a_folders_name) if c not in columns.pictures]
    return columns


def is_remark(row: Row) -> bool:
    """A blank line, or a comment."""
    text = row.text.strip(" \t;,|")
    return not text or text.startswith(("# ", "#\t")) or text == "#"


def _read_header(rows: list[Row], layout: Layout, finder: Finder) -> Columns:
    """The header is the last row above the data that has a word such as `file`, or no number."""
    best, columns = 0, Columns()
    for number, row in enumerate([] if isinstance(layout, JsonLines) else rows, 1):
        cells = [layout.value(cell) for cell in row.parts[1::2]]
        is_several = sum(map(bool, cells)) > 1
        if any(map(has_picture_suffix, cells)):
            break
        if any(_heads_names(cell) or _ends_in_id(cell) for cell in cells):
            rank = 2
        elif any(finder.knows(cell) for cell in cells if is_several or not cell.isdigit()):
            break
        else:
            rank = int(is_several and not any(map(str.isdigit, row.text)))
        if rank and rank >= best:
            best, columns = rank, Columns(number, dict(enumerate(cells)))
    return columns


def _heads_names(title: str) -> bool:
    words = set(words_of(title))
    return bool(words) and words <= NAMES | PHOTOS


def _ends_in_id(title: str) -> bool:
    return words_of(title)[-1:] == ("id",) and not any(map(str.isdigit, title))


def _without_echoes(columns: Columns, values: dict[Column, list[str]]) -> list[Column]:
    """A label or a caption that repeats the name in `file_name` is still only text."""
    headed = [c for c in columns.pictures if has_word(columns.titles.get(c, ""), NAMES | PHOTOS)]
    echoed = [values[column] for column in headed]
    return [c for c in columns.pictures if c in headed or values[c] not in echoed]


def _bare_name_columns(
    path: str, values: dict[Column, list[str]], columns: Columns, finder: Finder
) -> list[Column]:
    """Names without a suffix need more evidence, since a class or a count may look the same."""
    if has_word(stem_of(path), CLASSES) and not has_word(stem_of(path), LABELS):
        return []
    is_a_list = is_a_list_of_photos(path, finder)
    ranked = []
    for column, cells in values.items():
        title = columns.titles.get(column, "")
        known = [cell for cell in cells if finder.knows(cell)]
        are_numbers = all(cell.isdigit() for cell in known or cells[:1])
        if not are_numbers:
            known = [cell for cell in known if not cell.isdigit()]
        if columns.pictures:
            # Beside a column of file names, only one that repeats their stems can be names too.
            if column not in columns.pictures and known and not are_numbers and _heads_names(title):
                ranked.append((1, len(known), column))
        elif _heads_names(title) or (is_a_list and column == 0 and not title):
            ranked.append((not are_numbers, len(known), column))
        elif known and not are_numbers:
            if is_most(len(known), len(cells)) or has_word(title, NAMES) or is_a_list:
                ranked.append((1, len(set(known)), column))
        elif known and (_are_padded(known) or _are_long_ids(title, known)):
            ranked.append((0, len(known), column))
    if not ranked:
        return []
    return [max(ranked, key=lambda each: (each[1] > 0, each[0], each[1]))[2]]


def _are_ids(cells: list[str]) -> bool:
    return not any("/" in cell or has_picture_suffix(cell) for cell in cells)


def _are_padded(numbers: list[str]) -> bool:
    return any(len(number) > 1 and number[0] == "0" for number in numbers)


def _are_long_ids(title: str, numbers: list[str]) -> bool:
    return _ends_in_id(title) and min(map(len, numbers)) >= _LONG_ID


def is_a_list_of_photos(path: str, finder: Finder) -> bool:
    """Does its name or place say so? `train.txt` does, but `val_labels.txt` may hold classes."""
    stem = stem_of(path)
    if path in finder.lists or "imagesets" in path.lower().split("/"):
        return True
    return bool(splits_in(stem)) and is_generic(stem) and not has_word(stem, LABELS)


def _folder_column(
    path: str, values: dict[Column, list[str]], columns: Columns, finder: Finder
) -> Column | None:
    """The first column, where it names each folder once."""
    says_what_it_is = is_a_list_of_photos(path, finder) or path in finder.splits
    titles = " ".join([stem_of(path), *columns.titles.values()])
    if columns.pictures or not values:
        return None
    if not (says_what_it_is or has_word(titles, LABELS | SPLITTING)):
        return None
    column, cells = next(iter(values.items()))
    folders = sum(bool(finder.folders_named(cell)) for cell in cells)
    if len(set(cells)) < len(cells) or not folders:
        return None
    if is_most(folders, len(cells)) or not all(map(str.isdigit, cells)):
        return column
    return None


def _split_column(
    values: dict[Column, list[str]], titles: dict[Column, str], of_splits: list[Column]
) -> Column | None:
    for column, cells in values.items():
        words = set(words_of(titles.get(column, "")))
        if words & SPLITTING or (column in of_splits and words & _SPLIT_HEADERS):
            return column
        if "is" in words and words & SPLITS.keys() and {*map(str.lower, cells)} <= _TRUE | _FALSE:
            return column
    # Under another header, `valid` may be a status, but then no cell would say `train`.
    return next((c for c in of_splits if "train" in map(split_of, values[c])), None)


def _is_a_split(value: str) -> bool:
    words = set(words_of(value))
    return bool(splits_in(value)) and words <= KNOWN | {"public", "private"}
