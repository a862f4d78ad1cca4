"""Link the photos of each scene, and give masks and labels their photos, as rules."""

from collections.abc import Callable, Collection
from functools import cached_property
from typing import NamedTuple

from ..doubts import Doubt
from ..layout.model import LABELS, MASKS, PHOTOS
from ..layout.samples import Members, groups_of
from ..rewrite.finder import PICTURE_SUFFIX
from ..tree.listing import listing_of
from ..tree.paths import folder_of, stem_of
from ..tree.splits import TRAIN
from . import words
from .looks import Looks, Pair, show_one_scene
from .twins import HANDFUL, Affixes, Pictures, Rule, Twin, parts_of, rule_of
from .voting import Applied, Votes, examples_of, voters
from .words import (
    are_in_other_splits,
    has_digit,
    has_word,
    is_generic,
    own_words,
    splits_of_path,
    words_of,
)


class Link(NamedTuple):
    """A rule that holds, and the role of the files that it pairs with photos."""

    role: str
    own: Members
    theirs: Members


class Labels(NamedTuple):
    """The files that may be labels, and those that are named after photos and must not be."""

    files: list[str]
    may_vote: Callable[[str], bool]
    left: set[str]
    doubts: list[Doubt]


def pair_all(
    pictures: Pictures,
    votes: Votes,
    looks: Looks,
    masks: Collection[str],
    apart: set[str],
    labels: Labels,
    endings: dict[str, int],
) -> Pairing:
    """`endings` says how much of a stem follows its id. If it grows, earlier links are dated."""
    while True:
        pairing = Pairing(pictures, apart.union(masks), endings)
        pairing.link_scenes(votes, looks)
        pairing.attach(MASKS, list(masks), lambda path: True)
        pairing.attach(LABELS, labels.files, labels.may_vote)
        if not pairing.is_dated:
            return pairing


class Pairing:
    def __init__(self, pictures: Pictures, no_photos: set[str], endings: dict[str, int]) -> None:
        self._pictures, self._no_photos, self.endings = pictures, no_photos, endings
        self.links: list[Link] = []
        self.paired: set[str] = set()
        self.ambiguous: list[str] = []
        self.is_dated = False
        self.series: dict[str, Affixes] = {}  # of each file that a link's pattern matches

    @cached_property
    def _folders_of_photos(self) -> set[str]:
        groups = self._pictures.listing.groups_of_pictures
        folders = (folder for folder, _, paths in groups if paths[0] not in self._no_photos)
        return {name for folder in folders for name in folder.split("/")}

    def link_scenes(self, votes: Votes, looks: Looks) -> None:
        joined: list[Pair] = []
        firsts: dict[str, str] = {}
        for voted in sorted(votes.values(), key=lambda voted: (voted[0][1].path, voted[0][0])):
            voted = [
                (path, twin)
                for path, twin in voted
                if self._no_photos.isdisjoint([path, twin.path])
                and firsts.get(path, path) != firsts.get(twin.path, twin.path)
            ]
            if not voted or not show_one_scene(examples_of(voted), looks):
                continue
            for rule in dict.fromkeys(rule_of(p, self._with_known_endings(p, t)) for p, t in voted):
                if rule.theirs.endswith(".{ext}"):
                    rule = rule._replace(own=rule.own.rpartition(".")[0] + ".{ext}")
                applied = self._applied(rule)
                if any(applied.shares()) and show_one_scene(applied.examples(), looks):
                    self._add(PHOTOS, applied)
                    joined += ((path, own[0]) for path, own in applied.paired.items())
                    firsts = groups_of(joined)

    def attach(self, role: str, files: list[str], may_vote: Callable[[str], bool]) -> None:
        """A sample may miss the rarer rules, so the rest vote again while that finds any."""
        tried: set[Rule] = set()
        allowed, has_failed = set(files), False
        while files:
            count, asked = len(self.links), set()
            for path in (path for group in voters(listing_of(files).groups) for path in group):
                asked.add(path)
                twins = self._nearest(path) if path not in self.paired and may_vote(path) else []
                for twin in twins:
                    self._try(role, path, twin, len(twins), allowed, tried)
            if has_failed and len(self.links) == count:
                return
            has_failed = len(self.links) == count
            files = [path for path in files if path not in self.paired and path not in asked]
            files = [
                p for p in files if not (has_failed or p in self.series) or self._has_namesake(p)
            ]

    def _has_namesake(self, path: str) -> bool:
        start, ending = self.series.get(path, Affixes())
        id = PICTURE_SUFFIX.sub("", stem_of(path)).removeprefix(start).removesuffix(ending)
        return not self._no_photos.issuperset(self._pictures.with_id(id)[:100])

    def _try(
        self, role: str, path: str, twin: Twin, ties: int, allowed: set[str], tried: set[Rule]
    ) -> None:
        """One rule for photos in any folder, unless that would give a file more photos."""
        twin = self._with_known_endings(path, twin)
        for is_broad in True, False:
            rule = rule_of(path, twin, is_broad=is_broad)
            if rule in tried:
                continue
            tried.add(rule)
            applied = self._applied(rule)
            for other in applied.paired.keys() - allowed:
                del applied.paired[other]
            is_too_broad = (
                is_broad
                and rule != rule_of(path, twin)
                and any(
                    len(own) > ties or are_in_other_splits(folder_of(each), folder_of(own[0]))
                    for each, own in applied.paired.items()
                )
            )
            if path in applied.paired and not is_too_broad:
                if role == MASKS or _are_labels(applied, rule, path, twin):
                    self._add(role, applied)
                    self.series |= dict.fromkeys(applied.own.paths, twin.own)
                return

    def _applied(self, rule: Rule) -> Applied:
        """A photo whose id is known to be shorter needs a rule of its own."""
        applied = Applied.of(rule, self._pictures.listing, self._no_photos)
        sides = (applied.own, applied.theirs) if self.endings else ()
        longer = {p for side in sides for p, own in side.endings() if self.endings.get(p, 0) > own}
        if longer:
            return Applied.between(applied.own.without(longer), applied.theirs.without(longer))
        return applied

    def _add(self, role: str, applied: Applied) -> None:
        own, theirs, paired = applied
        self.links.append(Link(role, own, theirs))
        for members in own, theirs:
            for path, ending in members.endings():
                if ending > self.endings.get(path, 0):
                    self.endings[path] = ending
                    self.is_dated |= path in self.paired
        self.paired.update(paired, *paired.values())

    def _with_known_endings(self, path: str, twin: Twin) -> Twin:
        """`21_manual1` ends the id of `21_training` at `21`, and so that of `21_training_mask`."""
        sides = (path, twin.own), (twin.path, twin.theirs)
        more = max(self.endings.get(each, 0) - len(affixes.ending) for each, affixes in sides)
        if more <= 0 or twin.by_folder:
            return twin
        own, theirs = (Affixes(a.start, stem_of(p)[-len(a.ending) - more :]) for p, a in sides)
        return twin._replace(own=own, theirs=theirs)

    def _nearest(self, path: str) -> list[Twin]:
        """The photos with the longest id and the most alike path. Those that tie all count."""
        twins = self._pictures.twins(path)
        if twins is None:
            self.ambiguous.append(path)
        possible = [twin for twin in twins or () if self._is_possible(path, twin)]
        likeness = {twin: _likeness(path, twin) for twin in possible}
        nearest = [twin for twin in possible if likeness[twin] == max(likeness.values())]
        if len(nearest) > HANDFUL:
            self.ambiguous.append(path)
            return []
        return nearest

    def _is_possible(self, path: str, twin: Twin) -> bool:
        """A label that has lost its photo stays lost: `cat/1.txt` is not for `dog/1.jpg`."""
        own, theirs = folder_of(path), folder_of(twin.path)
        if twin.path in self._no_photos or are_in_other_splits(own, theirs):
            return False
        is_a_sibling = twin.theirs.ending or has_digit(twin.own.ending)
        affixes = self._with_known_endings(path, twin).own
        if is_a_sibling and self.series.get(path, affixes) != affixes:
            return False
        is_weak = stem_of(twin.path).isdigit() or twin.own.start != twin.theirs.start
        parts = (part for name in own.split("/") for part in parts_of(name) if own_words(part))
        return not is_weak or self._folders_of_photos.intersection(parts) <= set(theirs.split("/"))


def _likeness(path: str, twin: Twin) -> tuple[int, ...]:
    own, theirs = folder_of(path), folder_of(twin.path)
    own_splits, their_splits = splits_of_path(own), splits_of_path(theirs)
    return (
        not twin.by_folder,
        twin.own.start == twin.theirs.start or not twin.theirs.start,
        -len(twin.own.ending),
        not twin.theirs.ending,
        own == theirs,
        own_splits == their_splits or (not own_splits and TRAIN in their_splits),
        len(set(own.split("/")) & set(theirs.split("/"))),
        len(set(words_of(own)) & set(words_of(theirs))),
    )


def _are_labels(applied: Applied, rule: Rule, path: str, twin: Twin) -> bool:
    """A few ids in common may be chance, unless the names or the place say otherwise."""
    of_its_own, of_the_photos = applied.shares()
    is_beside = folder_of(path) == folder_of(twin.path)
    if twin.by_folder:
        return is_generic(stem_of(path)) or (len(applied.paired) > 1 and of_its_own)
    if twin.own.start != twin.theirs.start:  # `epoch_1.txt` and `cat_1.jpg` share little
        return has_word(twin.own.start, words.LABELS) or (of_its_own and of_the_photos)
    if words.LABELS & rule.difference().words:
        return True
    if own_words(twin.own.ending) and len(applied.paired) == 1:  # `cat_to_name` and `cat`
        return False
    if is_beside and not twin.theirs.ending:
        return True
    return of_its_own or of_the_photos
