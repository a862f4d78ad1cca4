"""Link the photos of each scene, give masks and labels their photos, and write the samples."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Set
from functools import cached_property
from itertools import chain

from ..layout.model import MASKS, PHOTOS, ROLES, Line, SampleRule
from ..layout.samples import members_of
from ..rewrite.finder import PICTURE_SUFFIX
from ..tree.listing import listing_of
from ..tree.paths import folder_of, join, name_of, spread, stem_of
from ..tree.patterns import literal
from ..tree.splits import TRAIN
from .globs import lines_for
from .looks import Looks, Pair, show_one_scene
from .twins import HANDFUL, Affixes, Pictures, Twin, parts_of
from .voting import Applied, Rule, rule_of, voters
from .words import (
    TARGETS,
    are_in_other_splits,
    has_digit,
    has_word,
    is_most,
    own_words,
    splits_of_path,
    words_of,
)


class Pairing:
    def __init__(self, pictures: Pictures, no_photos: set[str]) -> None:
        self.pictures, self._listing, self._no_photos = pictures, pictures.listing, no_photos
        self._samples: dict[str, dict[Line, str]] = defaultdict(dict)  # by the photos' pattern
        self.paired: set[str] = set()
        self.series: dict[str, Affixes] = {}  # the masks and labels that a rule matches

    def link_scenes(self, votes: dict[Rule, list[Pair]], looks: Looks) -> None:
        for rule in sorted(votes, key=lambda rule: votes[rule][0][::-1]):
            examples = [
                pair
                for pair in votes[rule]
                if self._no_photos.isdisjoint(pair) and not self.paired.issuperset(pair)
            ]
            if not show_one_scene(examples, looks):
                continue
            if rule.theirs.endswith(".{ext}"):
                rule = rule._replace(own=rule.own.rpartition(".")[0] + ".{ext}")
            applied = rule.applied(self._listing, self._no_photos)
            if applied.is_no_chance(of_both=False) and show_one_scene(applied.examples(), looks):
                self._samples[rule.theirs][Line(rule.own, "the same scenes")] = PHOTOS
                self.paired.update(applied.paired, *applied.paired.values())

    def paired_by_order(self, looks: Looks) -> Iterator[list[str]]:
        """The photos of each folder such as `target` that shows the scenes of the one beside it."""
        groups = [g for g in self._listing.groups_of_pictures if g.paths[0] not in self.paired]
        for own in spread([g for g in groups if has_word(name_of(g.folder), TARGETS)]):
            for other in groups:
                is_beside = other is not own and folder_of(other.folder) == folder_of(own.folder)
                if is_beside and len(other.paths) == len(own.paths) > 2:
                    pairs = list(zip(own.paths, other.paths, strict=True))
                    if show_one_scene(spread(pairs), looks):
                        yield own.paths

    def attach(self, role: str, files: Mapping[str, str], may_vote: Callable[[str], bool]) -> None:
        """`files` has their reasons. Those that the first rules leave over vote again."""
        tried: set[Rule] = set()
        pending, is_first = list(files), True
        while pending:
            count = len(self.series)
            asked = {path for group in voters(listing_of(pending).groups) for path in group}
            for path in filter(may_vote, sorted(asked)):
                twins = self._nearest(path) if path not in self.paired else []
                for twin in twins:
                    if rule_of(path, twin) not in tried:
                        tried.add(rule_of(path, twin))
                        self._try(role, files, path, twin, len(twins))
            if len(self.series) == count and not is_first:
                return
            pending = [path for path in pending if path not in self.paired and path not in asked]
            pending, is_first = list(filter(self._has_a_namesake, pending)), False

    def _has_a_namesake(self, path: str) -> bool:
        start, ending = self.series.get(path, Affixes())
        id = PICTURE_SUFFIX.sub("", stem_of(path)).removeprefix(start).removesuffix(ending)
        return not self._no_photos.issuperset(self.pictures.with_id(id)[:100])

    def _try(self, role: str, files: Mapping[str, str], path: str, twin: Twin, ties: int) -> None:
        """One rule for photos in any folder, if it takes many, and gives no file more photos."""
        rule = rule_of(path, twin)
        applied = rule.applied(self._listing, self._no_photos)
        if not is_most(len(applied.paired), len(applied.own)):
            broad_rule = rule_of(path, twin, is_broad=True)
            broad = broad_rule.applied(self._listing, self._no_photos)
            if len(broad.paired) > len(applied.paired) and not any(
                len(own) > ties or are_in_other_splits(folder_of(each), folder_of(own[0]))
                for each, own in broad.paired.items()
            ):
                rule, applied = broad_rule, broad
        if path in applied.paired and (role == MASKS or _are_labels(rule, applied, twin)):
            self._samples[rule.theirs][Line(rule.own, files[path])] = role
            self.paired.update(filter(files.__contains__, applied.paired))
            self.paired.update(chain.from_iterable(applied.paired.values()))
            own = applied.own
            if rule.own.startswith("{**}"):  # which says nothing of folders without pictures
                folders = {group.folder for group in self._listing.groups_of_pictures}
                own = tuple(p for p in own if p in applied.paired or folder_of(p) in folders)
            self.series |= dict.fromkeys(own, twin.own)

    def _nearest(self, path: str) -> list[Twin]:
        """The photos with the longest id and the most alike path. Those that tie all count."""
        twins = (twin for twin in self.pictures.twins(path) if self._is_possible(path, twin))
        likeness = {twin: _likeness(path, twin) for twin in twins}
        nearest = [twin for twin in likeness if likeness[twin] == max(likeness.values())]
        return nearest if len(nearest) <= HANDFUL else []

    def _is_possible(self, path: str, twin: Twin) -> bool:
        """A label that has lost its photo stays lost: `cat/1.txt` is not for `dog/1.jpg`."""
        own, theirs = folder_of(path), folder_of(twin.path)
        if twin.path in self._no_photos or are_in_other_splits(own, theirs):
            return False
        is_a_sibling = twin.theirs.ending or has_digit(twin.own.ending)
        if is_a_sibling and self.series.get(path, twin.own) != twin.own:
            return False
        is_weak = stem_of(twin.path).isdigit() or twin.own.start != twin.theirs.start
        places = self._folders_of_photos.intersection(p for p in parts_of(own) if own_words(p))
        return not is_weak or places <= set(theirs.split("/"))

    @cached_property
    def _folders_of_photos(self) -> set[str]:
        groups = self._listing.groups_of_pictures
        folders = (folder for folder, _, paths in groups if paths[0] not in self._no_photos)
        return {name for folder in folders for name in folder.split("/")}

    def samples(self, masks: Mapping[str, str], apart: Set[str]) -> list[SampleRule]:
        """No sample takes what is `apart`. Pictures that pair with nothing come last."""
        rules, rest = [], dict.fromkeys(self._listing.pictures)

        def add(lines: dict[Line, str]) -> None:
            photos, own_masks, labels = ([n for n in lines if lines[n] == role] for role in ROLES)
            members = members_of(SampleRule(photos, own_masks, labels), self._listing)
            wrong = {
                path: "with other roles"
                for role, _, _, paths in members
                for path in paths
                if path in apart or (path in masks) != (role == MASKS)
            }
            if not any(all(path in wrong for path in each.paths) for each in members):
                right = [path for each in members for path in each.paths if path not in wrong]
                excepted = lines_for(wrong, self._listing, set(right)) if wrong else []
                rules.append(SampleRule(photos, own_masks, labels, excepted))
                for path in right:
                    rest.pop(path, None)

        for theirs, lines in self._samples.items():
            add({Line(theirs, "the photos"): PHOTOS} | lines)
        if photos := [path for path in rest if path not in masks and path not in apart]:
            line = Line(_wherever(photos), "the other pictures" if rules else "every picture")
            if len(photos) == len(self._listing.pictures):  # which need no second look
                return [SampleRule([line])]
            add({line: PHOTOS})
        if alone := [path for path in rest if path in masks and path not in apart]:
            add({Line(_wherever(alone), masks[alone[0]]): MASKS})
        return rules


def _likeness(path: str, twin: Twin) -> tuple[int, ...]:
    own, theirs = folder_of(path), folder_of(twin.path)
    own_splits, their_splits = splits_of_path(own), splits_of_path(theirs)
    return (
        not twin.by_folder,
        _length_of_id(path, twin.own) == _length_of_id(twin.path, twin.theirs),  # with its zeros
        twin.own.start == twin.theirs.start or not twin.theirs.start,
        -len(twin.own.ending),
        not twin.theirs.ending,
        own == theirs,
        own_splits == their_splits or (not own_splits and TRAIN in their_splits),
        len(set(own.split("/")) & set(theirs.split("/"))),
        len(set(words_of(own)) & set(words_of(theirs))),
    )


def _length_of_id(path: str, affixes: Affixes) -> int:
    return len(stem_of(path)) - len(affixes.start) - len(affixes.ending)


def _are_labels(rule: Rule, applied: Applied, twin: Twin) -> bool:
    """A few ids in common may be chance, unless the names or the place say otherwise."""
    difference = rule.difference()
    if rule.is_weak:
        return applied.is_no_chance(of_both=True)
    if difference.says_labels:
        return True
    if len(applied.paired) == 1 and (twin.by_folder or own_words(twin.own.ending)):
        return False  # `cat_to_name` and `cat`
    return (difference.is_beside and not twin.theirs.ending) or applied.is_no_chance(of_both=False)


def _wherever(paths: list[str]) -> str:
    folders = set(map(folder_of, paths))
    top = posixpath.commonpath(list(folders))
    return join(literal(top), "{id}.{ext}" if folders == {top} else "{**}/{id}.{ext}")
