"""From links and from the roles that are decided, write the samples of a layout."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Mapping

from ..layout.model import LABELS, MASKS, PHOTOS, Line, SampleRule
from ..layout.samples import Members, members_of
from ..tree.listing import Listing
from ..tree.paths import folder_of, join, stem_of
from ..tree.patterns import EXT, ID, literal
from .globs import globs_for
from .pairing import Link
from .words import is_generic, split_of

_REASONS = {PHOTOS: "the same scenes", LABELS: "named after photos"}


def sample_rules(
    links: list[Link],
    roles: Mapping[str, str],
    reasons: Mapping[str, str],
    endings: Mapping[str, int],
    listing: Listing,
) -> list[SampleRule]:
    """`roles` has every picture that is a photo or a mask, and every other file that is taken."""
    rules, covered = [], set()

    def add(rule: SampleRule) -> None:
        members = members_of(rule, listing)
        wrong = {path for each in members for path in _misread(each, roles, endings)}
        right = {path for each in members for path in each.matches} - wrong
        if wrong:
            globs = globs_for(wrong, listing, lambda path: path not in right)
            rule = rule._replace(excepted=[Line(text, "have other roles") for text in globs])
        if all(not right.isdisjoint(each.matches) for each in members):
            rules.append(rule)
            covered.update(right)

    for rule in _of_links(links, reasons):
        add(rule)
    rest = defaultdict(list)
    for path in (path for path in listing.pictures if path not in covered):
        if roles.get(path) in (PHOTOS, MASKS):
            rest[roles[path], stem_of(path)[-endings[path] :] if path in endings else ""].append(
                path
            )
    for (role, ending), paths in sorted(rest.items(), reverse=True):
        roles = (
            {path: own for path, own in roles.items() if path not in covered} if covered else roles
        )
        why = reasons.get(paths[0], "the other pictures" if rules else "every picture")
        rule = SampleRule.of([(role, Line(_wherever(paths, ending), why))])
        if len(paths) == len(listing.pictures):  # which need no second look
            return [rule]
        add(rule)
    return rules


def _misread(
    members: Members, roles: Mapping[str, str], endings: Mapping[str, int]
) -> Iterator[str]:
    for path, ending in members.endings():
        if members.role == LABELS and path not in roles:
            continue  # it has no photo
        if roles.get(path) != members.role or endings.get(path, 0) != ending:
            yield path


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
        lines[own] = link.role, _REASONS.get(link.role) or reasons[next(iter(link.applied.paired))]
    return [
        SampleRule.of([(role, Line(text, why)) for text, (role, why) in lines.items()])
        for lines in samples.values()
        if not any(lines.keys() < other.keys() for other in samples.values())
    ]


def _tidied(link: Link) -> tuple[str, str]:
    """A placeholder with one value is spelled out, and the others get telling names."""
    (own, theirs), sides = link.rule, (link.applied.own, link.applied.theirs)
    names = iter(["folder", *(f"folder_{number}" for number in range(2, 1000))])
    for name in [name for name in sides[1].pattern.groups if name not in (ID, EXT)]:
        values = {
            side.pattern.value(match, name)
            for side in sides
            if name in side.pattern.groups
            for match in side.matches.values()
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
