"""The files that one sample of a layout matches, and which of them belong together."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import permutations
from typing import NamedTuple

from ...errors import FancyPCAError
from ..tree.listing import Listing
from ..tree.patterns import EXT, Pattern, compiled
from .model import PHOTOS, Line, SampleRule


class Members(NamedTuple):
    """One pattern of a sample, and its files."""

    role: str
    line: Line
    pattern: Pattern
    paths: list[str]

    def endings(self) -> Iterator[tuple[str, int]]:
        return zip(self.paths, self.pattern.endings(self.paths), strict=True)

    def keys(self, names: Iterable[str]) -> Iterator[tuple[str, str]]:
        return zip(self.paths, self.pattern.keys(self.paths, sorted(names)), strict=True)

    def without(self, paths: set[str]) -> Members:
        if not paths:
            return self
        return self._replace(paths=[path for path in self.paths if path not in paths])


def members_of(rule: SampleRule, listing: Listing) -> list[Members]:
    """A file that two of its patterns match goes to the narrower."""
    excepted = {path for line in rule.excepted for path in listing.matching(line.text)}
    members = []
    for role, line in rule.lines():
        pattern = compiled(line.text)
        paths = pattern.files(listing, only_pictures=role == PHOTOS)
        members.append(Members(role, line, pattern, paths).without(excepted))
    for one, other in permutations(range(len(members)), 2):
        if members[one].pattern.is_narrower_than(members[other].pattern):
            members[other] = members[other].without(set(members[one].paths))
    return members


def pairs(companions: Members, photos: Members) -> dict[str, list[str]]:
    """A mask or label belongs to each photo that agrees with it in the placeholders of both."""
    names, by_key = _shared_names([companions, photos]), defaultdict(list)
    for photo, key in photos.keys(names):
        by_key[key].append(photo)
    return {path: by_key[key] for path, key in companions.keys(names) if key in by_key}


def scenes(photos: list[Members]) -> Iterator[tuple[str, str]]:
    """The photos of a sample's several patterns share a draw, where their placeholders agree."""
    firsts: dict[str, str] = {}
    for members in photos if len(photos) > 1 else ():
        for path, key in members.keys(_shared_names(photos)):
            if (first := firsts.setdefault(key, path)) != path:
                yield first, path


def _shared_names(members: list[Members]) -> set[str]:
    return set.intersection(*(set(each.pattern.groups) for each in members)) - {EXT}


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


def mistake(line: Line, what: str) -> FancyPCAError:
    if line.why.startswith("--"):
        return FancyPCAError(f"{line.why} {line.text} {what}")
    return FancyPCAError(f"{line.why}: {line.text} {what}")
