"""Find the pictures that a file is named after.

A stem is a start, an id and an ending. `gt_img_7` and `img_7_left` share the id `img_7`.
"""

import re
from bisect import bisect_left
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from ..rewrite.finder import PICTURE_SUFFIX
from ..tree.listing import Listing
from ..tree.paths import folded, folder_of, join, name_of, scattered, stem_of, suffix_of
from ..tree.patterns import unpadded
from .words import LABELS, PHOTOS, has_digit, has_word, is_generic, is_named_as_labels, own_words

HANDFUL = 8
CROWD = 4 * HANDFUL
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
    own: Affixes = Affixes()
    theirs: Affixes = Affixes()
    by_folder: bool = False  # `image.png` and `mask.png` have no id, and go by their folder


def cuts_of(name: str) -> list[tuple[str, str]]:
    """Each id that a name may start with, and the ending that it leaves; from the longest id."""
    cuts = [len(name), *reversed([match.start() for match in _ENDING_BEGINS.finditer(name)])]
    return [(name[:cut], name[cut:]) for cut in cuts]


def parts_of(folder: str) -> set[str]:
    """`train/seq7_pose` is about `train`, `seq7_pose` and `seq7`."""
    return {id for name in folder.split("/") for id, _ in cuts_of(name) if id}


def _key_of(path: str) -> str:
    stem = path[path.rfind("/") + 1 : path.rfind(".")]
    start = _BEFORE_A_NUMBER.match(stem)
    key = folded(stem[start.end() :] if start else stem)
    short = key.lstrip("0")
    return short if short[:1].isdigit() or short == key else f"0{short}"


class Pictures:
    """The pictures by their stems, which are sorted from their first digits."""

    def __init__(self, listing: Listing) -> None:
        self.listing = listing
        self._groups = {(group.folder, group.suffix): group.paths for group in listing.groups}
        self._key_of = lru_cache(4096)(_key_of)  # each search starts with the same steps
        self._stems_beside = cache(self._some_stems)

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self.listing.pictures, key=_key_of)

    def with_id(self, id: str) -> list[str]:
        """Those whose stems may hold it, with any start and ending."""
        key = _key_of(f"{id}.")
        after = (":", "\U0010ffff") if key[-1:].isdigit() else ("_", "`")
        limits = key, f"{key}0", key + after[0], key + after[1]
        a, b, c, d = (bisect_left(self._sorted, limit, key=self._key_of) for limit in limits)
        return self._sorted[a:b] + self._sorted[c:d]

    def ids(self, path: str) -> dict[str, Affixes]:
        """The ways to read a file's stem, from the longest id."""
        stem, starts = stem_of(path), [""]
        if (word := _FIRST_WORD.match(stem)) and has_word(word[0], LABELS):
            starts.append(word[0])
        if letters := _BEFORE_A_NUMBER.match(stem):
            starts.append(letters[0])
        return {
            folded(id): Affixes(start, ending)
            for start in starts
            for id, ending in cuts_of(stem[len(start) :])
            if self._is_usual(path, ending)
        }

    def twins(self, path: str) -> list[Twin]:
        """None of an id that so many have, as videos have a frame `0001`, that none stands out."""
        found: dict[str, Twin] = {}
        for id, own in self.ids(path).items():
            near = narrowed(self.with_id(id), path, stem_of(path).removesuffix(own.ending))
            if len(near) <= CROWD and _is_a_crowd(near):
                near = [other for other in near if not is_named_as_labels(folder_of(other))]
            for other in near if not _is_a_crowd(near) else ():
                theirs = {unpadded(k): v for k, v in self.ids(other).items()}.get(unpadded(id))
                if theirs and not _share_only_a_number(own, theirs):
                    found.setdefault(other, Twin(other, own, theirs))
        twins = sorted(found.values())
        # Frames such as `7_10` and `7_11` are twins only for want of closer ones.
        closer = [t for t in twins if not all(map(_NUMBER.match, [t.own.ending, t.theirs.ending]))]
        return (closer or twins) + self._in_its_folder(path)

    def _in_its_folder(self, path: str) -> list[Twin]:
        """Names that say only what a file is, or that each folder of its kind has."""
        folder, stem, twins = folder_of(path), stem_of(path), []
        first = bisect_left(self.listing.pictures, f"{folder}/")
        beside = [p for p in self.listing.pictures[first : first + CROWD] if folder_of(p) == folder]
        for other in beside if folder and len(beside) <= HANDFUL and not has_digit(stem) else ():
            name = stem_of(other)
            namesakes = [p for p in self.with_id(name)[:CROWD] if name_of(p) == name_of(other)]
            recurs = sum(self.listing.has(join(folder_of(p), name_of(path))) for p in namesakes) > 1
            if name != stem and not has_digit(name) and (recurs or is_generic(f"{name} {stem}")):
                twins.append(Twin(other, by_folder=True))
        return twins

    def _is_usual(self, path: str, ending: str) -> bool:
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

    def _some_stems(self, folder: str, suffix: str) -> list[str]:
        return list(map(stem_of, scattered(self._groups[folder, suffix], 128)))


def _share_only_a_number(own: Affixes, theirs: Affixes) -> bool:
    differ = own.start != theirs.start and not has_word(f"{own.start} {theirs.start}", LABELS)
    return differ and any(map(own_words, [own.ending, theirs.ending]))


def _is_a_crowd(paths: list[str]) -> bool:
    return len(paths) > CROWD or len(set(map(folder_of, paths))) > HANDFUL


def narrowed(paths: list[str], near: str, id: str) -> list[str]:
    """Of many, those that share the rarest of its start and the names of its folders."""
    places = [f"/{id}", *(f"/{part}/" for part in sorted(parts_of(folder_of(near))))]
    paths = [f"/{path}" for path in paths if path != near]
    while len(paths) > HANDFUL:
        subsets = ([path for path in paths if place in path] for place in places)
        if not (smaller := [subset for subset in subsets if 0 < len(subset) < len(paths)]):
            break
        paths = min(smaller, key=len)
    return [path[1:] for path in paths]
