"""The files that one sample of a layout matches, and which of them belong together."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from functools import lru_cache
from itertools import permutations
from typing import NamedTuple

from ..tree.listing import Listing
from ..tree.paths import stem_of
from ..tree.patterns import EXT, ID, Pattern, compiled, unpadded
from .model import PHOTOS, Line, SampleRule


class Members(NamedTuple):
    """One pattern of a sample, and its files."""

    role: str
    line: Line
    pattern: Pattern
    paths: tuple[str, ...]

    def without(self, paths: Set[str]) -> Members:
        if not paths:
            return self
        return self._replace(paths=tuple(path for path in self.paths if path not in paths))


def members_of(rule: SampleRule, listing: Listing) -> list[Members]:
    """A file that two of its patterns match goes to the narrower."""
    excepted = {path for line in rule.excepted for path in listing.matching(line.text)}
    members = []
    for role, line in rule.lines():
        paths = _files(line.text, listing, role == PHOTOS)
        members.append(Members(role, line, compiled(line.text), paths).without(excepted))
    for one, other in permutations(range(len(members)), 2):
        if members[one].pattern.is_narrower_than(members[other].pattern):
            members[other] = members[other].without(set(members[one].paths))
    return members


def pairs(companions: Members, photos: Members) -> Mapping[str, list[str]]:
    """A mask or label belongs to each photo that agrees with it in the placeholders of both."""
    return _pairs(companions.pattern, companions.paths, photos.pattern, photos.paths)


# The guesser tries out the lines that it drafts, so applying them can reuse its work.
@lru_cache(maxsize=32)
def _files(text: str, listing: Listing, only_pictures: bool) -> tuple[str, ...]:
    return tuple(compiled(text).files(listing, only_pictures=only_pictures))


@lru_cache(maxsize=16)
def _pairs(
    own: Pattern, paths: tuple[str, ...], theirs: Pattern, photos: tuple[str, ...]
) -> Mapping[str, list[str]]:
    names, by_key = _shared_names([own, theirs]), defaultdict(list)
    for photo, key in zip(photos, theirs.keys(photos, names), strict=True):
        by_key[key].append(photo)
    keys = zip(paths, own.keys(paths, names), strict=True)
    paired = {path: by_key[key] for path, key in keys if key in by_key}
    if rest := [path for path in paths if path not in paired]:
        padded = {unpadded(key): own for key, own in by_key.items() if "0" in key}
        for path, key in zip(rest, map(unpadded, own.keys(rest, names)), strict=True):
            if found := by_key.get(key) or padded.get(key):
                paired[path] = found
    return paired


def forget_matches() -> None:
    _files.cache_clear()
    _pairs.cache_clear()


def scenes(photos: list[Members]) -> Iterator[tuple[str, str]]:
    """The photos of a sample's several patterns share a draw, where their placeholders agree."""
    firsts: dict[str, str] = {}
    for each in photos if len(photos) > 1 else ():
        keys = each.pattern.keys(each.paths, _shared_names(own.pattern for own in photos))
        for path, key in zip(each.paths, map(unpadded, keys), strict=True):
            if (first := firsts.setdefault(key, path)) != path:
                yield first, path


def _shared_names(patterns: Iterable[Pattern]) -> list[str]:
    return sorted(set.intersection(*(set(pattern.groups) for pattern in patterns)) - {EXT})


def endings_of(samples: list[list[Members]], of_indexes: Mapping[str, int]) -> dict[str, int]:
    """How much of each stem follows a copy's number. Of a file's several ids the shortest counts.

    `21_manual1` ends the id of `21_training` at `21`, and so that of `21_training_mask`.
    """
    samples = [[each for each in members if each.pattern.has_id_in_name] for members in samples]
    written = {each: each.pattern.endings(each.paths) for members in samples for each in members}
    endings = dict(of_indexes)
    for own in written.values():
        endings |= {path: ending for path, ending in own.items() if ending > endings.get(path, 0)}
    while endings and sum(_shorten_ids(members, written, endings) for members in samples):
        pass
    return endings


def _shorten_ids(
    members: list[Members], written: Mapping[Members, dict[str, int]], endings: dict[str, int]
) -> bool:
    """Cut each id as far as any of the sample's files with it is cut. Was there any to cut?"""
    cuts, has_changed = dict[str, int](), False
    for each in members:
        own = written[each]
        shorter = [path for path in each.paths if endings.get(path, 0) > own.get(path, 0)]
        for path, id in zip(shorter, each.pattern.keys(shorter, [ID]), strict=True):
            cuts[id] = max(cuts.get(id, 0), endings[path] - own.get(path, 0))
    for each in members if cuts else ():
        own = written[each]
        for path, id in zip(each.paths, each.pattern.keys(each.paths, [ID]), strict=True):
            if (ending := own.get(path, 0) + cuts.get(id, 0)) > endings.get(path, 0):
                if ending >= len(stem_of(path)):
                    raise each.line.mistake(f"and other lines leave {path} no {{id}}")
                endings[path], has_changed = ending, True
    return has_changed


def groups_of(joined: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Map each path to the first, in path order, of those that the pairs join it to."""
    neighbours = defaultdict(list)
    for one, other in joined:
        neighbours[one].append(other)
        neighbours[other].append(one)
    firsts: dict[str, str] = {}
    for first in sorted(neighbours):
        pending = [first]
        while pending:
            if (path := pending.pop()) not in firsts:
                firsts[path] = first
                pending += neighbours[path]
    return firsts
