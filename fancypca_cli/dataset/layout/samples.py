"""The files that one sample of a layout matches, and which of them belong together."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import permutations
from operator import itemgetter

from ...errors import FancyPCAError
from ..tree.listing import Listing
from ..tree.paths import folded, is_a_picture
from ..tree.patterns import EXT, Match, Pattern, compiled
from .model import PHOTOS, Line, SampleRule

Matches = dict[str, Match]  # by path


class Members:
    """One pattern of a sample, and its files."""

    def __init__(self, role: str, line: Line, listing: Listing, excepted: Container[str]) -> None:
        self.role, self.line, self.pattern = role, line, compiled(line.text)
        found = (match for match in self.pattern.matches(listing) if match.string not in excepted)
        if role == PHOTOS and EXT not in self.pattern.groups:
            found = (match for match in found if is_a_picture(match.string))
        self.matches: Matches = {match.string: match for match in found}

    def endings(self) -> Iterator[tuple[str, int]]:
        return zip(self.matches, map(self.pattern.ending, self.matches.values()), strict=True)

    def key(self, names: Iterable[str]) -> Callable[[Match], str]:
        """What a file has for these placeholders, in any letter case."""
        values = itemgetter(0, *(self.pattern.groups[name] for name in sorted(names)))
        return lambda match: folded("/".join(values(match)[1:]))

    def by_key(self, names: Iterable[str]) -> dict[str, list[str]]:
        key, paths = self.key(names), defaultdict(list)
        for path, match in self.matches.items():
            paths[key(match)].append(path)
        return paths


def members_of(rule: SampleRule, listing: Listing) -> list[Members]:
    """A file that two of its patterns match goes to the narrower."""
    excepted = {path for line in rule.excepted for path in listing.matching(line.text)}
    members = [Members(role, line, listing, excepted) for role, line in rule.lines()]
    for one, other in permutations(members, 2):
        if one.pattern.is_narrower_than(other.pattern):
            for path in one.matches:
                other.matches.pop(path, None)
    return members


def pairs(companions: Members, photos: Members) -> Iterator[tuple[str, list[str]]]:
    """A mask or label belongs to each photo that agrees with it in the placeholders of both."""
    names = _shared_names([companions.pattern, photos.pattern])
    key, by_key = companions.key(names), photos.by_key(names)
    for path, match in companions.matches.items():
        if found := by_key.get(key(match)):
            yield path, found


def scenes(photos: list[Members]) -> Iterator[tuple[str, str]]:
    """The photos of a sample's several patterns share a draw, where their placeholders agree."""
    if len(photos) < 2:
        return
    names = _shared_names([each.pattern for each in photos])
    firsts: dict[str, str] = {}
    for members in photos:
        key = members.key(names)
        for path, match in members.matches.items():
            if (first := firsts.setdefault(key(match), path)) != path:
                yield first, path


def _shared_names(patterns: list[Pattern]) -> set[str]:
    return set.intersection(*(set(pattern.groups) for pattern in patterns)) - {EXT}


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
