"""Which start and ending of a stem are not part of its id: the constant ones, and role words."""

import re
from collections import Counter
from collections.abc import Callable

from .paths import stem_of, suffix_of
from .words import KNOWN, LABELS, PHOTOS, PICTURE_SUFFIX, has_word, own_words, words_of

_RAREST_WORD, _RAREST_NUMBER = 1 / 32, 1 / 5  # the share of files that makes an affix constant

_AT_A_SEPARATOR = r"(?<=[^_. -])(?=[_. -]+[^_. -])"
_AFTER_A_NUMBER = r"(?:(?<=\d\d)|(?<=^\d)|(?<=[_. -]\d))(?=[A-Za-z]+\d?$)"
_ENDING_BEGINS = re.compile(f"{_AT_A_SEPARATOR}|{_AFTER_A_NUMBER}")
_START_PIECE = re.compile(r"[A-Za-z]{2,}(?:[_. -]+(?=[^_. -])|(?=\d)|[_. -]+$|$)")
_NUMBER = re.compile(r"[_. -]+\d")
_MAY_HOLD_THE_ID = re.compile(r"[_. -]\d|(?<!x)\d$")
_ROLE_WORD = rf"[_.-](?:{'|'.join(sorted(LABELS | PHOTOS))})[a-z]*(?:\d[a-z]+)?"
_ROLE_ENDING = re.compile(rf"{_ROLE_WORD}$|{PICTURE_SUFFIX.pattern}$", re.I | re.M)
# The 1 of `7_mask_1` and `7_img1` counts pictures, but that of `my_mask_1` is the id.
_NUMBERED_ROLE_ENDING = re.compile(rf"[\d)]({_ROLE_WORD}_?\d)$", re.I | re.M)


def constant(stems: list[str], candidates: Callable[[str], list[str]]) -> set[str]:
    """The affixes that enough of the stems share."""
    counts = Counter(affix for stem in stems for affix in candidates(stem))
    found = set()
    for affix, count in counts.items():
        if count > 1:
            rarest = _RAREST_NUMBER if _NUMBER.search(affix) else _RAREST_WORD
            if count >= rarest * len(stems):
                found.add(affix)
    return found


def endings_of(stem: str) -> list[str]:
    """Shortest first. The `_1` of `cat_1` is the id itself, but that of `case7_1` may not be."""
    endings = []
    for match in _ENDING_BEGINS.finditer(stem):
        before, ending = stem[: match.start()], stem[match.start() :]
        if not _NUMBER.search(ending) or any(map(str.isdigit, before)):
            endings.append(ending)
    return endings[::-1]


def starts_of(stem: str) -> list[str]:
    """Shortest first. Only words make a start."""
    starts, position = [], 0
    while match := _START_PIECE.match(stem, position):
        position = match.end()
        starts.append(stem[:position])
    return starts


def whole_stem(name: str) -> list[str]:
    """One with a digit is an id, however many folders have it."""
    if any(map(str.isdigit, name)):
        return []
    return [stem_of(name) + suffix_of(name)]


def role_endings(stems: list[str]) -> set[str]:
    """`_mask` is an ending however rare it is, and so is `.jpg` in `a.jpg.txt`."""
    text = "\n".join(stems)
    endings = set(_ROLE_ENDING.findall(text))
    if re.search(r"(?m)[_A-Za-z]\d$", text):
        endings.update(_NUMBERED_ROLE_ENDING.findall(text))
    return {ending for ending in endings if all(map(str.isdigit, own_words(ending)))}


def role_start(stem: str) -> str:
    known = [start for start in starts_of(stem) if not own_words(start)]
    if known and has_word(known[-1], LABELS | PHOTOS):
        return known[-1]
    return ""


def has_no_id(stem: str) -> bool:
    if not stem[-1].isalpha():
        return False
    return KNOWN.issuperset(words_of(stem)) and has_word(stem, LABELS | PHOTOS)


def affixes_of(stem: str, starts: list[str], endings: list[str]) -> tuple[str, str]:
    """The first start and ending that fit, and that leave an id."""
    for ending in endings:
        if stem.endswith(ending) and stem != ending:
            stem = stem.removesuffix(ending)
            break
    else:
        ending = ""
    for start in starts:
        if stem.startswith(start) and stem != start:
            return start, ending
    return "", ending


def word_endings_of(stem: str) -> list[str]:
    return [ending for ending in endings_of(stem) if not _NUMBER.match(ending)]


def numberless_endings_of(stem: str) -> list[str]:
    """A number that recurs across folders is an id, unless it is a scale such as `x2`."""
    return [ending for ending in endings_of(stem) if not _MAY_HOLD_THE_ID.search(ending)]
