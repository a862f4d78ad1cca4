"""Sampled files vote for the rules that pair them with pictures. A rule is then tried on all."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from heapq import nlargest
from typing import NamedTuple

from ..layout.model import Line, SampleRule
from ..layout.samples import Members, members_of, pairs
from ..tree.listing import Group, Listing
from ..tree.paths import folder_of, name_of, spread
from ..tree.splits import TEST
from .looks import Pair
from .twins import Pictures, Rule, Twin, rule_of, sample
from .words import are_in_other_splits, is_most, label_words_in, splits_of_path

_MOST_KINDS, _FOLDERS_OF_A_KIND = 64, 9

Votes = dict[Rule, list[tuple[str, Twin]]]


class Applied(NamedTuple):
    """What a rule pairs in the whole tree."""

    own: Members
    theirs: Members
    paired: dict[str, list[str]]

    @classmethod
    def of(cls, rule: Rule, listing: Listing, no_photos: set[str]) -> Applied:
        lines = SampleRule(photos=[Line(rule.theirs, "")], labels=[Line(rule.own, "")])
        theirs, own = members_of(lines, listing)
        return cls.between(own, theirs.without(no_photos))

    @classmethod
    def between(cls, own: Members, theirs: Members) -> Applied:
        return cls(own, theirs, pairs(own, theirs))

    def examples(self) -> list[Pair]:
        return [(path, self.paired[path][0]) for path in sample(list(self.paired), 9)]

    def shares(self) -> tuple[bool, bool]:
        """Are most of its own files paired, and most of the photos? Of the folders concerned."""
        photos = {photo for own in self.paired.values() for photo in own}
        return _most_of(self.paired, self.own), _most_of(photos, self.theirs)


def _most_of(paired: Iterable[str], members: Members) -> bool:
    paired = list(paired)
    if is_most(len(paired), len(members.paths)):
        return True
    folders = set(map(folder_of, paired))
    return is_most(len(paired), sum(folder_of(path) in folders for path in members.paths))


def voters(groups: list[Group]) -> list[list[str]]:
    """A few files from a few folders of each kind, so that the work does not grow with the set."""
    groups = sample(groups, 5000)
    recurring = Counter(name_of(group.folder) for group in groups)
    kinds = defaultdict(list)
    for folder, suffix, paths in groups:
        name = name_of(folder) if recurring[name_of(folder)] > 3 or len(groups) < 100 else ""
        kinds[label_words_in(folder), name, folder.count("/"), suffix].append(paths)

    chosen = []
    for kind in nlargest(_MOST_KINDS, kinds, key=lambda k: (bool(k[0]), sum(map(len, kinds[k])))):
        for paths in spread(sorted(kinds[kind], key=len, reverse=True), _FOLDERS_OF_A_KIND):
            named = [path for path in sample(paths, 2000) if label_words_in(name_of(path))]
            chosen.append(sorted({*sample(paths, 18), *sample(named, 9)}))
    return sorted(chosen)


def votes_of_pictures(pictures: Pictures) -> Votes:
    """Test photos are left unseen: they keep their bytes, whatever they are."""
    votes: Votes = defaultdict(list)
    for group in voters(pictures.listing.groups_of_pictures):
        for path in group if TEST not in splits_of_path(folder_of(group[0])) else ():
            if (twins := pictures.twins(path)) is None:
                break
            for twin in twins:
                if not are_in_other_splits(folder_of(path), folder_of(twin.path)):
                    back = Twin(path, twin.theirs, twin.own, twin.by_folder)
                    votes[rule_of(path, twin)].append((path, twin))
                    votes[rule_of(twin.path, back)].append((twin.path, back))
    return votes


def examples_of(voted: list[tuple[str, Twin]]) -> list[Pair]:
    return sorted({(path, twin.path) for path, twin in voted})
