"""A few files vote for the rules that pair them with pictures. A rule is then tried on all."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Set
from heapq import nlargest
from typing import NamedTuple

from ..layout.model import Line, SampleRule
from ..layout.samples import members_of, pairs
from ..rewrite.finder import PICTURE_SUFFIX
from ..tree.listing import Group, Listing
from ..tree.paths import folded, folder_of, name_of, scattered, spread, stem_of, suffix_of
from ..tree.patterns import literal
from ..tree.splits import SPLITS, TEST
from . import words
from .looks import Difference, Pair
from .twins import CROWD, Affixes, Pictures, Twin, cuts_of, parts_of
from .words import are_in_other_splits, has_word, is_most, label_words_in, splits_of_path

_MOST_KINDS, _FOLDERS_OF_A_KIND = 64, 9


class Rule(NamedTuple):
    """The pattern of some files, and that of their twins."""

    own: str
    theirs: str
    is_weak: bool = False  # `sketch_1` and `photo_1` share little

    def difference(self) -> Difference:
        own, theirs = (re.sub(r"\{.*?\}|\.\w+$", " ", text) for text in (self.own, self.theirs))
        return Difference.of(own, theirs, folder_of(self.own) == folder_of(self.theirs))

    def applied(self, listing: Listing, no_photos: Set[str]) -> Applied:
        lines = SampleRule(photos=[Line(self.theirs, "")], labels=[Line(self.own, "")])
        theirs, own = members_of(lines, listing)
        theirs = theirs.without(no_photos)
        return Applied(own.paths, theirs.paths, pairs(own, theirs))


class Applied(NamedTuple):
    """What a rule matches and pairs in the whole tree."""

    own: tuple[str, ...]
    theirs: tuple[str, ...]
    paired: Mapping[str, list[str]]

    def examples(self) -> list[Pair]:
        return [(path, self.paired[path][0]) for path in scattered(list(self.paired), 9)]

    def is_no_chance(self, *, of_both: bool) -> bool:
        """Are most of its own files paired, or most of the photos? Of the folders concerned."""
        photos = (photo for own in self.paired.values() for photo in own)
        if _are_most(self.paired, self.own) != of_both:
            return not of_both
        return _are_most(set(photos), self.theirs)


def _are_most(paired: Collection[str], paths: Collection[str]) -> bool:
    if is_most(len(paired), len(paths)):
        return True
    folders = set(map(folder_of, paired))
    return is_most(len(paired), sum(folder_of(path) in folders for path in paths))


def rule_of(path: str, twin: Twin, *, is_broad: bool = False) -> Rule:
    """Folders that both have become placeholders. A broad rule takes photos from any others."""
    if twin.by_folder:
        own, theirs = (f"{{**}}/{{id}}/{literal(name_of(each))}" for each in (path, twin.path))
        return Rule(own, theirs)
    is_weak = twin.own.start != twin.theirs.start and not has_word(twin.own.start, words.LABELS)
    own, theirs = _name(twin.own) + literal(suffix_of(path)), _name(twin.theirs) + ".{ext}"
    if folder_of(path) == folder_of(twin.path):
        if twin.own == twin.theirs and PICTURE_SUFFIX.fullmatch(suffix_of(path)):
            theirs = _name(twin.theirs) + suffix_of(twin.path)
        return Rule(f"{{**}}/{own}", f"{{**}}/{theirs}", is_weak)

    own_parts, shared = set(map(folded, parts_of(folder_of(path)))), dict[str, str]()
    for name in folded(twin.path).split("/")[:-1]:
        if name in own_parts and name not in shared:
            word = "split" if name in SPLITS else "folder"
            shared[name] = f"{word}_{len(shared) + 1}" if word in shared.values() else word
    own = "".join(_folder(name, shared, False) for name in path.split("/")[:-1]) + own
    theirs = "".join(_folder(name, shared, is_broad) for name in twin.path.split("/")[:-1]) + theirs
    return Rule(own, theirs, is_weak)


def _folder(name: str, shared: dict[str, str], may_be_any: bool) -> str:
    for start, ending in cuts_of(name):
        if folded(start) in shared:
            return f"{{{shared[folded(start)]}}}{literal(ending)}/"
    return "*/" if may_be_any and not has_word(name, words.PHOTOS) else f"{literal(name)}/"


def _name(affixes: Affixes) -> str:
    """`a.jpg.txt` repeats its photo's suffix, whichever that is."""
    ending = ".{ext}" if PICTURE_SUFFIX.fullmatch(affixes.ending) else literal(affixes.ending)
    return f"{literal(affixes.start)}{{id}}{ending}"


def voters(groups: list[Group]) -> list[list[str]]:
    """A few files from a few folders of each kind, so that the work does not grow with the set."""
    groups = scattered(groups, 5000)
    recurring = Counter(name_of(group.folder) for group in groups)
    kinds = defaultdict(list)
    for folder, suffix, paths in groups:
        name = name_of(folder) if recurring[name_of(folder)] > 3 or len(groups) < 100 else ""
        kinds[label_words_in(folder), name, folder.count("/"), suffix].append(paths)

    chosen = []
    for kind in nlargest(_MOST_KINDS, kinds, key=lambda k: (bool(k[0]), sum(map(len, kinds[k])))):
        for paths in spread(sorted(kinds[kind], key=len, reverse=True), _FOLDERS_OF_A_KIND):
            named = [path for path in scattered(paths, 2000) if label_words_in(name_of(path))]
            chosen.append(sorted({*scattered(paths, 18), *scattered(named, 9)}))
    return sorted(chosen)


def votes_of_pictures(pictures: Pictures) -> dict[Rule, list[Pair]]:
    """Test photos are left unseen: they keep their bytes, whatever they are."""
    votes: dict[Rule, set[Pair]] = defaultdict(set)
    for group in voters(pictures.listing.groups_of_pictures):
        for path in group if TEST not in splits_of_path(folder_of(group[0])) else ():
            twins = pictures.twins(path)
            if not twins and len(pictures.with_id(stem_of(path))) > CROWD:
                break  # it would take as long for each of the others
            for twin in twins:
                if not are_in_other_splits(folder_of(path), folder_of(twin.path)):
                    back = Twin(path, twin.theirs, twin.own, twin.by_folder)
                    votes[rule_of(path, twin)].add((path, twin.path))
                    votes[rule_of(twin.path, back)].add((twin.path, path))
    return {rule: sorted(examples) for rule, examples in votes.items()}
