"""Find the pictures that a file is named after, and the two patterns that say how.

A stem is a start, an id and an ending. `gt_img_7` and `img_7_left` share the id `img_7`, which
gives the patterns `gt_{id}` and `{id}_left`.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache, cached_property
from random import Random
from typing import NamedTuple

from ..rewrite.finder import PICTURE_SUFFIX
from ..tree.listing import Listing
from ..tree.paths import folded, folder_of, join, name_of, stem_of, suffix_of
from ..tree.patterns import literal
from .looks import Difference
from .words import (
    LABELS,
    PHOTOS,
    has_digit,
    has_word,
    is_generic,
    is_named_as_labels,
    own_words,
    words_of,
)

HANDFUL = 8
_CROWD = 4 * HANDFUL
_RAREST_WORD, _RAREST_NUMBER = 1 / 32, 1 / 5  # the share of a folder that makes an ending usual

_AT_A_SEPARATOR = r"(?<=[^_. -])(?=[_. -]+[^_. -])"
_AFTER_A_NUMBER = r"(?:(?<=\d\d)|(?<=^\d)|(?<=[_. -]\d))(?=[A-Za-z]+\d?$)"
_ENDING_BEGINS = re.compile(f"{_AT_A_SEPARATOR}|{_AFTER_A_NUMBER}")
_BEFORE_A_NUMBER = re.compile(r"\D++(?=\d)")
_FIRST_WORD = re.compile(r"[A-Za-z]+[_. -]+(?=[^_. -])")
_NUMBER = re.compile(r"[_. -]+\d")


class Affixes(NamedTuple):
    start: str = ""
    ending: str = ""


class Twin(NamedTuple):
    """A picture, and what its stem and that of the file have besides their id."""

    path: str
    own: Affixes
    theirs: Affixes
    by_folder: bool = False  # `image.png` and `mask.png` have no id, and go by their folder

    @property
    def differs_in_numbers(self) -> bool:
        return bool(_NUMBER.match(self.own.ending) and _NUMBER.match(self.theirs.ending))


class Rule(NamedTuple):
    own: str
    theirs: str

    def difference(self) -> Difference:
        own, theirs = (set(words_of(re.sub(r"\{.*?\}|\.\w+$", " ", text))) for text in self)
        return Difference(own - theirs, theirs - own, folder_of(self.own) == folder_of(self.theirs))


def sample[Item](items: list[Item], count: int) -> list[Item]:
    """At random, since even steps could land on the same one of two alternating endings."""
    return items if len(items) <= count else Random(0).sample(items, count)


def ids_of(stem: str) -> dict[str, str]:
    """The ending that each possible id leaves, from the longest id."""
    cuts = [len(stem), *reversed([match.start() for match in _ENDING_BEGINS.finditer(stem)])]
    return {folded(stem[:cut]): stem[cut:] for cut in cuts}


def parts_of(name: str) -> list[str]:
    """`seq7_pose` is about `seq7`."""
    return [name.removesuffix(ending) for ending in ids_of(name).values()]


def _start_of(stem: str) -> str:
    if start := _BEFORE_A_NUMBER.match(stem):
        return start[0]
    word = _FIRST_WORD.match(stem)
    return word[0] if word and has_word(word[0], LABELS) else ""


def _key_of(path: str) -> str:
    stem = path[path.rfind("/") + 1 : path.rfind(".")]
    start = _BEFORE_A_NUMBER.match(stem)
    return folded(stem[start.end() :] if start else stem)


class Pictures:
    """The pictures by their stems, which are sorted from their first digits."""

    def __init__(self, listing: Listing) -> None:
        self.listing = listing
        self._groups = {(group.folder, group.suffix): group.paths for group in listing.groups}
        self._stems_beside = cache(self._sample_stems)

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self.listing.pictures, key=_key_of)

    def with_id(self, id: str) -> list[str]:
        """Those whose stems may hold it, with any start and ending."""
        key = _key_of(f"{id}.")
        after = (":", "\U0010ffff") if key[-1:].isdigit() else ("_", "`")
        limits = key, f"{key}0", key + after[0], key + after[1]
        a, b, c, d = (bisect_left(self._sorted, limit, key=_key_of) for limit in limits)
        return self._sorted[a:b] + self._sorted[c:d]

    def twins(self, path: str) -> list[Twin] | None:
        """None if so many have its id, as videos have a frame `0001`, that none stands out."""
        stem, is_crowded = stem_of(path), False
        found: set[str] = set()
        for start in {"", _start_of(stem)}:
            for id, ending in ids_of(stem[len(start) :]).items():
                if not self.is_usual(path, ending):
                    continue
                near = narrowed(self.with_id(id), path, stem.removesuffix(ending))
                if len(near) <= _CROWD and _is_a_crowd(near):
                    near = [other for other in near if not is_named_as_labels(folder_of(other))]
                if _is_a_crowd(near):
                    is_crowded |= not ending
                else:
                    found.update(near)
        twins = [twin for other in sorted(found) if (twin := self._twin(path, other))]
        # Frames such as `7_10` and `7_11` are twins only for want of closer ones.
        twins = [twin for twin in twins if not twin.differs_in_numbers] or twins
        twins += self._in_its_folder(path)
        return None if is_crowded and not twins else twins

    def _twin(self, path: str, other: str) -> Twin | None:
        own, theirs = stem_of(path), stem_of(other)
        for starts in ("", ""), _without_shared_words(_start_of(own), _start_of(theirs)):
            own_ids, their_ids = ids_of(own[len(starts[0]) :]), ids_of(theirs[len(starts[1]) :])
            if (id := next(filter(their_ids.__contains__, own_ids), None)) is None:
                continue
            endings = own_ids[id], their_ids[id]
            if any(starts) and any(map(own_words, endings)):
                return None  # only a number is alike
            if self.is_usual(path, endings[0]) and self.is_usual(other, endings[1]):
                return Twin(other, Affixes(starts[0], endings[0]), Affixes(starts[1], endings[1]))
        return None

    def _in_its_folder(self, path: str) -> Iterator[Twin]:
        """Names that say only what a file is, or that each folder of its kind has."""
        folder, stem = folder_of(path), stem_of(path)
        beside = _first_in(folder, self.listing) if folder and not has_digit(stem) else []
        for other in beside if len(beside) <= HANDFUL else ():
            name = stem_of(other)
            namesakes = [p for p in self.with_id(name)[:_CROWD] if name_of(p) == name_of(other)]
            recurs = sum(self.listing.has(join(folder_of(p), name_of(path))) for p in namesakes) > 1
            if name != stem and not has_digit(name) and (recurs or is_generic(f"{name} {stem}")):
                yield Twin(other, Affixes(), Affixes(), by_folder=True)

    def is_usual(self, path: str, ending: str) -> bool:
        """The `_1` of `cat_1` is a part of its id, but that of `case7_1` may not be."""
        if not ending or PICTURE_SUFFIX.fullmatch(ending):
            return True
        has_a_number = bool(_NUMBER.search(ending))
        if has_a_number and not has_digit(stem_of(path)[: -len(ending)]):
            return False
        is_short = not has_a_number or all(len(word) == 1 for word in own_words(ending))
        if has_word(ending, LABELS | PHOTOS) and is_short and not _NUMBER.match(ending):
            return True
        stems = self._stems_beside(folder_of(path), suffix_of(path))
        count = sum(stem.endswith(ending) for stem in stems)
        if has_a_number:
            return count > 1 and count >= _RAREST_NUMBER * len(stems)
        return len(stems) <= HANDFUL or (count > 1 and count >= _RAREST_WORD * len(stems))

    def _sample_stems(self, folder: str, suffix: str) -> list[str]:
        return list(map(stem_of, sample(self._groups[folder, suffix], 128)))


def _is_a_crowd(paths: list[str]) -> bool:
    return len(paths) > _CROWD or len(set(map(folder_of, paths))) > HANDFUL


def _first_in(folder: str, listing: Listing) -> list[str]:
    """A few more than a handful of the pictures in a folder, if it has so many."""
    first = bisect_left(listing.pictures, f"{folder}/")
    return [p for p in listing.pictures[first : first + _CROWD] if folder_of(p) == folder]


def narrowed(paths: list[str], near: str, id: str) -> list[str]:
    """Of many, those that share the rarest of its start and the names of its folders."""
    places = [f"/{id}", *(f"/{part}/" for name in near.split("/")[:-1] for part in parts_of(name))]
    paths = [f"/{path}" for path in paths if path != near]
    while len(paths) > HANDFUL:
        subsets = ([path for path in paths if place in path] for place in places)
        if not (smaller := [subset for subset in subsets if 0 < len(subset) < len(paths)]):
            break
        paths = min(smaller, key=len)
    return [path[1:] for path in paths]


def _without_shared_words(one: str, other: str) -> tuple[str, str]:
    for longer, shorter in (one, other), (other, one):
        if shorter and folded(longer).endswith(folded(shorter)):
            kept = longer[: -len(shorter)]
            if not kept[-1:].isalpha():
                return (kept, "") if longer is one else ("", kept)
    return one, other


def rule_of(path: str, twin: Twin, *, is_broad: bool = False) -> Rule:
    """Folders that both have become placeholders; in a broad rule, all that say which photo."""
    own, theirs = folder_of(path), folder_of(twin.path)
    if twin.by_folder:
        return Rule(*(f"{{**}}/{{id}}/{literal(name_of(each))}" for each in (path, twin.path)))
    own_name = _name(twin.own) + literal(suffix_of(path))
    their_name = _name(twin.theirs) + ".{ext}"
    if own == theirs:
        if twin.own == twin.theirs and PICTURE_SUFFIX.fullmatch(suffix_of(path)):
            their_name = _name(twin.theirs) + suffix_of(twin.path)
        return Rule(f"{{**}}/{own_name}", f"{{**}}/{their_name}")

    own_folders, their_folders = (list(filter(None, each.split("/"))) for each in (own, theirs))
    own_starts = {folded(part) for folder in own_folders for part in parts_of(folder)}
    shared: dict[str, str] = {}
    for depth, name in enumerate(their_folders, 1):
        is_open = is_broad and not has_word(name, PHOTOS) and _folder(name, shared) == literal(name)
        if folded(name) in own_starts or is_open:
            shared.setdefault(folded(name), f"{{folder{depth}}}")
    own_parts = [_folder(name, shared) for name in own_folders]
    their_parts = [_folder(name, shared) for name in their_folders]
    return Rule("/".join([*own_parts, own_name]), "/".join([*their_parts, their_name]))


def _folder(name: str, placeholders: dict[str, str]) -> str:
    for start, ending in ids_of(name).items():
        if start in placeholders:
            return placeholders[start] + literal(ending)
    return literal(name)


def _name(affixes: Affixes) -> str:
    """`a.jpg.txt` repeats its photo's suffix, whichever that is."""
    ending = ".{ext}" if PICTURE_SUFFIX.fullmatch(affixes.ending) else literal(affixes.ending)
    return f"{literal(affixes.start)}{{id}}{ending}"
