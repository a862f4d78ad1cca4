"""Group files into series: those of one folder that share a suffix, a start and an ending.

What is left of a file's stem is its id. `0001x2.png` has the ending `x2` and the id `0001`,
and `gt_img_7.txt` has the start `gt_img_` and the id `7`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import NamedTuple, TypeVar
from unicodedata import normalize

from .paths import folder_of, join, name_of, stem_of, suffix_of
from .words import (
    KNOWN,
    LABELS,
    PHOTOS,
    PICTURE_SUFFIX,
    has_word,
    own_words,
    places_of,
    role_of,
    splits_of_path,
    words_of,
)

HANDFUL = 8
SAMPLES = 9

_NAMES_SAMPLED = 128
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

Item = TypeVar("Item")


@dataclass(eq=False)
class Series:
    folder: str
    suffix: str
    start: str
    ending: str
    paths: list[str]
    has_ids: bool = True  # `image.png` and `mask.png` have none, and go by their folder

    @cached_property
    def role(self) -> frozenset[str] | None:
        """Do its names say LABELS or PHOTOS?"""
        return role_of(join(self.folder, f"{self.start} {self.ending}"))

    @cached_property
    def splits(self) -> frozenset[str]:
        return splits_of_path(self.folder) or splits_of_path(self.start)

    @cached_property
    def cuts(self) -> list["Cut"]:
        """The ways to read its ids, longest first. Another series may keep part of the affixes."""
        if not self.has_ids:
            return [Cut(self, "", ""), Cut(self, "", self.ending)]
        endings = ["", *_endings_of(f"00{self.ending}")]
        starts = ["", *_starts_of(self.start)]
        return [Cut(self, start, ending) for ending in endings for start in starts]

    def ids_of(self, path: str) -> Iterator[tuple[str, "Cut"]]:
        """A file's possible ids. In a folder of labels, any words may have been added to one."""
        for cut in self.cuts:
            yield cut.id_of(path), cut
        if self.role is LABELS:
            tried = {cut.ending for cut in self.cuts}
            for ending in _endings_of(stem_of(path)):
                if ending not in tried and not _NUMBER.match(ending):
                    cut = Cut(self, "", ending)
                    yield cut.id_of(path), cut


@dataclass(frozen=True)
class Cut:
    """A series, and what is cut from each of its stems to leave an id."""

    series: Series
    start: str
    ending: str

    @cached_property
    def _slice(self) -> slice:
        series = self.series
        first = len(series.paths[0]) - len(name_of(series.paths[0])) + len(self.start)
        return slice(first, -len(self.ending + series.suffix) or None)

    def id_of(self, path: str) -> str:
        return folded(path[self._slice]) or f"{self.series.folder}/"

    def ids(self) -> list[str]:
        """The same as `id_of` on every path, but several times as fast."""
        if not self.series.has_ids:
            return list(map(self.id_of, self.series.paths))
        part = self._slice
        return folded("/".join([path[part] for path in self.series.paths])).split("/")

    @cached_property
    def paths(self) -> dict[str, list[str]]:
        """By id. Stems that differ only in letter case have the same one."""
        paths = defaultdict(list)
        for id, path in zip(self.ids(), self.series.paths, strict=True):
            paths[id].append(path)
        return paths

    @cached_property
    def places(self) -> frozenset[str]:
        """What is cut off counts too, so that `a_left.txt` never labels `a_right.jpg`."""
        pieces = re.findall(r"[^_. -]+", f"{self.start} {self.ending}".lower())
        return places_of(self.series.folder).union(
            f"-{p}" for p in pieces if not has_word(p, LABELS)
        )

    @cached_property
    def words(self) -> Counter[str]:
        return Counter(words_of(self.series.folder) + words_of(f"{self.start} {self.ending}"))

    @cached_property
    def after_number(self) -> int:
        """How many characters of the stem come after a copy's number, which follows the id."""
        leaves_no_id = not self.series.has_ids and self.ending == self.series.ending
        return 0 if leaves_no_id else len(self.ending)


class _Constants(NamedTuple):
    """With a folder for each sample, what is constant shows only across the folders."""

    starts: set[str]
    endings: set[str]
    stems: set[str]  # with their suffixes


def folded(name: str) -> str:
    """A name as a disk that ignores case sees it."""
    return normalize("NFC", name).lower()


def spread(items: Sequence[Item], count: int = SAMPLES) -> Sequence[Item]:
    """About that many items, from all over the sequence."""
    return items[:: max(len(items) // count, 1)][:count]


def is_most(count: int, total: int) -> bool:
    return 2 * count > total


def find_series(groups: list[list[str]]) -> list[Series]:
    """Each group holds the files of one folder that have one suffix."""
    small = [path for group in groups if len(group) <= HANDFUL for path in group]
    stems = list(map(stem_of, _sample(small)))
    across_folders = _Constants(
        starts=_constant(stems, _starts_of),
        endings={
            ending
            for ending in _constant(stems, _endings_of)
            if not _MAY_HOLD_THE_ID.search(ending)
        },
        stems=_constant([name_of(path) for path in _sample(small)], _whole_stem),
    )
    return [series for group in groups for series in _split_group(group, across_folders)]


def _split_group(paths: list[str], across_folders: _Constants) -> Iterator[Series]:
    folder, suffix = folder_of(paths[0]), suffix_of(paths[0])
    first = len(paths[0]) - len(name_of(paths[0]))
    last = -len(suffix) or None
    stems = [path[first:last] for path in paths]
    sample = _sample(stems)

    nameless = set(filter(_has_no_id, sample))
    endings = _constant(sample, _endings_of) | _role_endings(stems)
    starts = _constant(sample, _starts_of) | set(filter(None, map(_role_start, sample)))
    if len(paths) <= HANDFUL:
        nameless.update(stem for stem in stems if stem + suffix in across_folders.stems)
        endings |= across_folders.endings
        starts |= across_folders.starts

    if not (nameless or endings or starts):
        yield Series(folder, suffix, "", "", paths)
        return
    by_affixes = defaultdict(list)
    longest_endings = sorted(endings, key=len, reverse=True)
    longest_starts = sorted(starts, key=len, reverse=True)
    for stem, path in zip(stems, paths, strict=True):
        if stem in nameless:
            yield Series(folder, suffix, "", stem, [path], has_ids=False)
        else:
            by_affixes[_affixes(stem, longest_starts, longest_endings)].append(path)
    for (start, ending), members in by_affixes.items():
        yield Series(folder, suffix, start, ending, members)


def _affixes(stem: str, starts: list[str], endings: list[str]) -> tuple[str, str]:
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


def _sample(items: list[str]) -> list[str]:
    """At random, since even steps could land on the same one of two alternating endings."""
    if len(items) <= _NAMES_SAMPLED:
        return items
    return Random(0).sample(items, _NAMES_SAMPLED)


def _constant(stems: list[str], affixes_of: Callable[[str], list[str]]) -> set[str]:
    counts = Counter(affix for stem in stems for affix in affixes_of(stem))
    constant = set()
    for affix, count in counts.items():
        if count > 1:
            rarest = _RAREST_NUMBER if _NUMBER.search(affix) else _RAREST_WORD
            if count >= rarest * len(stems):
                constant.add(affix)
    return constant


def _endings_of(stem: str) -> list[str]:
    """Shortest first. The `_1` of `cat_1` is the id itself, but that of `case7_1` may not be."""
    endings = []
    for match in _ENDING_BEGINS.finditer(stem):
        before, ending = stem[: match.start()], stem[match.start() :]
        if not _NUMBER.search(ending) or any(map(str.isdigit, before)):
            endings.append(ending)
    return endings[::-1]


def _starts_of(stem: str) -> list[str]:
    """Shortest first. Only words make a start."""
    starts, position = [], 0
    while match := _START_PIECE.match(stem, position):
        position = match.end()
        starts.append(stem[:position])
    return starts


def _whole_stem(name: str) -> list[str]:
    """One with a digit is an id, however many folders have it."""
    if any(map(str.isdigit, name)):
        return []
    return [stem_of(name) + suffix_of(name)]


def _role_endings(stems: list[str]) -> set[str]:
    """`_mask` is an ending however rare it is, and so is `.jpg` in `a.jpg.txt`."""
    text = "\n".join(stems)
    endings = set(_ROLE_ENDING.findall(text))
    if re.search(r"(?m)[_A-Za-z]\d$", text):
        endings.update(_NUMBERED_ROLE_ENDING.findall(text))
    return {ending for ending in endings if all(map(str.isdigit, own_words(ending)))}


def _role_start(stem: str) -> str:
    known = [start for start in _starts_of(stem) if not own_words(start)]
    if known and has_word(known[-1], LABELS | PHOTOS):
        return known[-1]
    return ""


def _has_no_id(stem: str) -> bool:
    if not stem[-1].isalpha():
        return False
    return KNOWN.issuperset(words_of(stem)) and has_word(stem, LABELS | PHOTOS)
