"""From links and from the roles that are decided, write the samples of a layout."""

import posixpath
from collections import defaultdict
from collections.abc import Mapping
from itertools import chain, count
from typing import NamedTuple

from ..layout.model import LABELS, MASKS, PHOTOS, Line, SampleRule
from ..layout.samples import Members, members_of
from ..tree.listing import Listing
from ..tree.paths import folder_of, join, stem_of
from ..tree.patterns import EXT, ID, literal
from .globs import globs_for
from .pairing import Link
from .words import is_generic, split_of

_REASONS = {PHOTOS: "the same scenes", LABELS: "named after photos"}


class Decided(NamedTuple):
    """Every picture that is in neither of the first two is a photo."""

    masks: Mapping[str, str]  # with the reason
    apart: set[str]  # files that no sample may take
    endings: Mapping[str, int]

    def misread(self, members: Members) -> set[str]:
        wrong = self.apart.intersection(members.paths)
        if members.role != LABELS:
            wrong.update(p for p in members.paths if (p in self.masks) != (members.role == MASKS))
        if self.endings:
            wrong.update(p for p, own in members.endings() if self.endings.get(p, 0) != own)
        return wrong


def sample_rules(links: list[Link], decided: Decided, listing: Listing) -> list[SampleRule]:
    """The pictures that no link covers come last, under the broadest patterns."""
    rules, covered = [], set[str]()

    def add(rule: SampleRule, taken: set[str]) -> None:
        members = members_of(rule, listing)
        matched = [path for each in members for path in each.paths]
        wrong = taken.intersection(matched).union(*map(decided.misread, members))
        if not any(wrong.issuperset(each.paths) for each in members):
            right = set(matched) - wrong if wrong else set()
            globs = globs_for(wrong, listing, lambda path: path not in right)
            rules.append(rule._replace(excepted=[Line(g, "with other roles") for g in globs]))
            covered.update(path for path in matched if path not in wrong)

    for rule in _of_links(links, decided.masks):
        add(rule, set())
    rest = defaultdict(list)
    for path in listing.pictures:
        if path not in covered and path not in decided.apart:
            ending = stem_of(path)[-decided.endings[path] :] if path in decided.endings else ""
            rest[MASKS if path in decided.masks else PHOTOS, ending].append(path)
    for (role, ending), paths in sorted(rest.items(), reverse=True):
        why = decided.masks.get(paths[0], "the other pictures" if rules else "every picture")
        rule = SampleRule.of([(role, Line(_wherever(paths, ending), why))])
        if len(paths) == len(listing.pictures):  # which need no second look
            return [rule]
        add(rule, covered)
    return rules


def _wherever(paths: list[str], ending: str) -> str:
    folders = set(map(folder_of, paths))
    top = posixpath.commonpath(list(folders))
    deeper = "" if folders == {top} else "{**}/"
    return join(literal(top), f"{deeper}{{id}}{literal(ending)}.{{ext}}")


def _of_links(links: list[Link], reasons: Mapping[str, str]) -> list[SampleRule]:
    """One sample for each pattern of photos, unless another says all that it would."""
    samples: dict[str, dict[str, tuple[str, str]]] = {}
    for link in links:
        own, theirs = _tidied(link)
        lines = samples.setdefault(theirs, {theirs: (PHOTOS, "the photos")})
        lines[own] = (
            link.role,
            _REASONS.get(link.role) or next(filter(None, map(reasons.get, link.own.paths))),
        )
    return [
        SampleRule.of([(role, Line(text, why)) for text, (role, why) in lines.items()])
        for lines in samples.values()
        if not any(lines.keys() < other.keys() for other in samples.values())
    ]


def _tidied(link: Link) -> tuple[str, str]:
    """A placeholder with one value is spelled out, and the others get telling names."""
    own, theirs = link.own.line.text, link.theirs.line.text
    names = chain(["folder"], (f"folder_{number}" for number in count(2)))
    for name in [name for name in link.theirs.pattern.groups if name not in (ID, EXT)]:
        values = {
            side.pattern.value(match, name)
            for side in (link.own, link.theirs)
            for path in {folder_of(path): path for path in side.paths}.values()
            if name in side.pattern.groups and (match := side.pattern.match(path))
        }
        old = "{**}/" if name == "**" else f"{{{name}}}"
        if len(values) == 1:
            new = literal(values.pop())
        elif name == "**":
            continue
        elif "{split}" not in theirs and all(split_of(v) and is_generic(v) for v in values):
            new = "{split}"
        else:
            new = f"{{{next(names)}}}"
        own, theirs = own.replace(old, new), theirs.replace(old, new)
    return own, theirs
