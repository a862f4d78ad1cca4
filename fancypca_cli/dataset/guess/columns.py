"""From a table's first rows: its header, the columns that name photos, and its split column."""

import re
from collections import defaultdict
from collections.abc import Callable

from ...errors import BadFile
from ..rewrite.finder import is_a_number, name_in
from ..rewrite.rows import Column, Rows
from ..tree.paths import is_a_picture
from ..tree.splits import TEST, TRAIN, SplitColumn
from . import words
from .words import (
    has_digit,
    has_word,
    is_generic,
    is_most,
    is_telling,
    split_of,
    splits_named,
    words_of,
)

_LIKE_DATA = re.compile(r"^-?\d|\d\D*\d\D*\d")
_SPLIT_HEADERS = words.SPLITTING | {"set", "subset", "usage", "phase", "stage", "fold"}
_TRUTHS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}
_COLUMNS_OF_NUMBERS = 50  # further out, numbers are features or pixels

Cells = dict[str, list[str]]  # by the name that a layout would give the column
Knows = Callable[[str], bool]


def columns_of(rows: Rows, knows: Knows) -> Cells:
    """The cells below the header, by title; or by number, where a column has none of its own."""
    heading_rows, header = _header(rows, knows)
    body = [row for row in rows[heading_rows:] if not next(iter(row.values()), "").startswith("#")]
    titles = list(header.values())
    if not any(map(_heads_names, titles)) and body and len(body[0]) != len(titles):
        titles = []  # as in CelebA, whose header leaves the names out
    own_titles = {c: t for c, t in header.items() if t and titles.count(t) == 1 and not t.isdigit()}
    cells = defaultdict(list)
    for column, cell in (each for row in body for each in row.items() if each[1]):
        if isinstance(column, str):
            cells[column].append(name_in(cell))
        elif column < _COLUMNS_OF_NUMBERS or not cell[-1].isdigit():
            cells[own_titles.get(column, f"{column + 1}")].append(name_in(cell))
    return dict(cells)


def _header(rows: Rows, knows: Knows) -> tuple[int, dict[Column, str]]:
    """Of the rows above the data, the last with a word such as `file`, or the widest of words."""
    best = False, 1
    header: tuple[int, dict[Column, str]] = 0, {}
    for number, row in enumerate(rows, 1):
        filled = list(filter(None, row.values()))
        if any(isinstance(c, str) for c in row) or any(is_a_picture(name_in(c)) for c in filled):
            break
        if any(_heads_names(cell) or _ends_in_id(cell) for cell in filled):
            best, header = (True, 0), (number, row)
        elif any(knows(cell) for cell in filled if len(filled) > 1 or not cell.isdigit()):
            break
        elif (False, len(filled)) > best and not any(map(_LIKE_DATA.search, filled)):
            best, header = (False, len(filled)), (number, row)
    return header


def _heads_names(title: str) -> bool:
    """`id`, `File_Name`, `Image No` or `image_id_2`; but `img_2` may be a name itself."""
    own = re.sub(r"(?i)(?<=id|me|th)_?\d$", "", title)
    said = set(words_of(own)) - {"no", "number"}
    return bool(said) and said <= words.NAMES | words.PHOTOS


def _ends_in_id(title: str) -> bool:
    return words_of(title)[-1:] == ("id",) and not has_digit(title)


def picture_columns(
    cells: Cells, knows: Knows, is_a_list: bool, is_a_by_product: bool
) -> list[str]:
    """Names without a suffix need more evidence, since a class or a count may look the same."""
    of_words = [
        title
        for title, own in cells.items()
        if is_most(sum(is_a_picture(cell) and "://" not in cell for cell in own), len(own))
    ]
    of_numbers = {}  # with how sure the sign is
    for title, own in cells.items():
        known = list(filter(knows, own)) if title not in of_words else []
        if names := [cell for cell in known if not is_a_number(cell)]:
            is_likely = is_a_list or has_word(title, words.NAMES) or is_most(len(names), len(own))
            are_ids = is_most(sum(map(has_digit, names)), len(own))
            if (is_likely and not of_words) or _heads_names(title) or are_ids:
                of_words.append(title)
        elif known and _heads_names(title):
            of_numbers[title] = 2 + has_word(title, words.PHOTOS | {"file", "filename"})
        elif any(map(is_padded, known)) or (known and is_a_list and title == "1"):
            of_numbers[title] = 1
        elif _ends_in_id(title) and is_most(len(known), len(own)) and not is_a_by_product:
            of_numbers[title] = 1 if all(map(is_telling, known)) else 0
    if of_words or not of_numbers:
        return of_words
    tied = [title for title, sign in of_numbers.items() if sign == max(of_numbers.values())]
    if not of_numbers[tied[0]]:
        raise BadFile(f"its column {tied[0]} may name photos; a layout can say so")
    return tied if of_numbers[tied[0]] == 3 else tied[:1]  # as in a table of pairs


def is_padded(number: str) -> bool:
    return number.isdigit() and number[0] == "0" and number != "0"


def split_column(cells: Cells) -> SplitColumn | None:
    """The one rule for tables and shards."""
    truths = {
        t: [_TRUTHS.get(c.lower().removesuffix(".0")) for c in own] for t, own in cells.items()
    }
    flags = [title for title in cells if None not in truths[title]]
    are_classes = any(not splits_named(title) for title in flags[1:])
    for title, own in cells.items():
        said = set(words_of(title))
        if said & words.SPLITTING and said <= words.SPLITTING | {"data", "dataset", "name", "type"}:
            return SplitColumn(title, {})
        # Under another header, `valid` may be a status, but then no cell would say `train`.
        says_train = any(cell.lower() in ("train", "training") for cell in own)
        are_splits = is_most(sum(bool(splits_named(cell)) for cell in own), len(own))
        if are_splits and (said & _SPLIT_HEADERS or says_train) and not any(map(is_a_picture, own)):
            return SplitColumn(title, {})
        if split := split_of(title):
            # A column called `train` may say which photos show one.
            is_plausible = is_most(truths[title].count(True), len(own)) == (split == TRAIN)
            is_a_flag = title in flags and is_generic(title) and is_plausible
            if is_a_flag and are_classes and "is" not in said:
                if has_word(title, words.PLAIN_SPLITS - {TRAIN}):  # or one class among others
                    return SplitColumn(title, {})
                continue
            if "is" in said or is_a_flag:
                other = TEST if split == TRAIN else TRAIN
                meanings = {cell: split if true else other for cell, true in _TRUTHS.items()}
                return SplitColumn(title, meanings)
    for title, own in cells.items():  # codes, such as `tr` and `te`, which a layout must explain
        are_codes = len(set(own)) in (2, 3) and max(map(len, own)) <= 3
        if title.lower() in ("set", "subset") and are_codes:
            return SplitColumn(title, {})
    return None
