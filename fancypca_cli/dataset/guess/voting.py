"""Sampled files vote for the rules that pair them with pictures. A rule is then tried on all."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable
from heapq import nlargest
from typing import NamedTuple

from ..layout.model import LABELS, PHOTOS, Line, SampleRule
from ..layout.samples import Members, members_of, pairs
from ..tree.listing import Listing
from ..tree.paths import by_folder, by_suffix, folder_of, name_of, spread, stem_of
from . import words
from .looks import Looks, Pair, Verdict, has_regions, judge
from .twins import Pictures, Rule, Twin, rule_of, sample
from .words import are_in_other_splits, is_most, is_named_as_labels, splits_of_path

_MOST_KINDS, _FOLDERS_OF_A_KIND = 64, 9
_ROLE_WORD = re.compile("|".join(sorted(words.LABELS)), re.IGNORECASE)

Votes = dict[Rule, list[tuple[str, Twin]]]


class Applied(NamedTuple):
    """What a rule pairs in the whole tree."""

    own: Members
    theirs: Members
    paired: dict[str, list[str]]

    @classmethod
    def of(cls, rule: Rule, listing: Listing, is_taken: Callable[[str], bool]) -> Applied:
        """`is_taken` tells the files that cannot be its photos."""
        lines = SampleRule(photos=[Line(rule.theirs, "")], labels=[Line(rule.own, "")])
        by_role = {each.role: each for each in members_of(lines, listing)}
        own, theirs = by_role[LABELS], by_role[PHOTOS]
        theirs.matches = {path: at for path, at in theirs.matches.items() if not is_taken(path)}
        return cls(own, theirs, dict(pairs(own, theirs)))

    def pairs(self) -> list[Pair]:
        return [(path, self.paired[path][0]) for path in sample(list(self.paired), 9)]

    def shares(self) -> tuple[bool, bool]:
        """Are most of its own files paired, and most of the photos? Of the folders concerned."""
        photos = {photo for own in self.paired.values() for photo in own}
        return _most_of(self.paired.keys(), self.own), _most_of(photos, self.theirs)

    def series(self) -> list[str]:
        """Its own files. Where only a suffix tells them, those of folders with pairs."""
        if self.own.line.text.rpartition(".")[0] != self.theirs.line.text.rpartition(".")[0]:
            return list(self.own.matches)
        folders = set(map(folder_of, self.paired))
        return [path for path in self.own.matches if folder_of(path) in folders]


def _most_of(paired: Iterable[str], members: Members) -> bool:
    paired = list(paired)
    folders = set(map(folder_of, paired))
    return is_most(len(paired), sum(folder_of(path) in folders for path in members.matches))


def voters(paths: Iterable[str]) -> list[list[str]]:
    """A few files from a few folders of each kind, so that the work does not grow with the set."""
    folders = by_folder(paths)
    recurring = Counter(map(name_of, folders))
    kinds = defaultdict(list)
    for folder, inside in folders.items():
        name = name_of(folder) if recurring[name_of(folder)] > 3 or len(folders) < 100 else ""
        roles = " ".join(_ROLE_WORD.findall(folder))
        for suffix, group in by_suffix(inside).items():
            kinds[roles, name, folder.count("/"), suffix].append(group)

    def weight(kind: tuple[str, str, int, str]) -> tuple[bool, int]:
        return bool(kind[0]), sum(map(len, kinds[kind]))

    chosen = []
    for kind in nlargest(_MOST_KINDS, kinds, key=weight):
        groups = sorted(kinds[kind], key=len)
        for group in spread(groups[::-1], _FOLDERS_OF_A_KIND):
            named = [path for path in sample(group, 5000) if _ROLE_WORD.search(name_of(path))]
            chosen.append(sorted({*sample(group, 18), *sample(named, 9)}))
    return sorted(chosen)


def votes_of_pictures(paths: Iterable[str], pictures: Pictures, taken: Container[str]) -> Votes:
    """Test photos are left unseen: they keep their bytes, whatever they are."""
    votes: Votes = defaultdict(list)
    for group in voters(path for path in paths if "test" not in splits_of_path(folder_of(path))):
        for path in group:
            if (twins := pictures.twins(path)) is None:
                break
            for twin in twins:
                is_apart = are_in_other_splits(folder_of(path), folder_of(twin.path))
                if twin.path not in taken and not is_apart:
                    votes[rule_of(path, twin)].append((path, twin))
                    back = Twin(path, twin.theirs, twin.own, twin.by_folder)
                    votes[rule_of(twin.path, back)].append((twin.path, back))
    return votes


def examples_of(voted: list[tuple[str, Twin]]) -> list[Pair]:
    return sorted({(path, twin.path) for path, twin in voted})


def find_masks(pictures: Pictures, looks: Looks, given: Container[str]) -> dict[str, Verdict]:
    """The pictures that are masks, or may be. Those that are `given` have their roles."""
    found: dict[str, Verdict] = {}
    sure: set[str] = set()
    undecided = [path for path in pictures.listing.pictures if path not in given]
    votes = votes_of_pictures(undecided, pictures, ())
    for rule in sorted(votes, key=lambda rule: (not words.LABELS & rule.difference().words, rule)):
        examples = [pair for pair in examples_of(votes[rule]) if sure.isdisjoint(pair)]
        if not examples or judge(examples, rule.difference(), looks) is Verdict.PHOTOS:
            continue
        applied = Applied.of(rule, pictures.listing, sure.__contains__)
        verdict = judge(applied.pairs(), rule.difference(), looks)
        _, twin = votes[rule][0]
        is_weak = twin.own.start != twin.theirs.start  # `sketch_1` and `photo_1` share little
        is_named = verdict is Verdict.NAMED_MASKS
        if is_weak and words.has_word(twin.own.start, words.LABELS):
            is_weak = False
        if (is_weak or not is_named) and not _is_a_series(applied, needs_both=is_weak):
            continue
        if is_weak and verdict is Verdict.MASKS:
            verdict = Verdict.UNSURE
        if verdict is not Verdict.PHOTOS:
            series = [path for path in applied.series() if path not in given and path not in sure]
            found |= dict.fromkeys(series, verdict)
            sure.update(series if verdict is not Verdict.UNSURE else ())
    return found


def _is_a_series(applied: Applied, needs_both: bool) -> bool:
    """One clip-art PNG among a hundred numbered photos is no series of masks."""
    of_its_own, of_the_photos = applied.shares()
    if needs_both or len(applied.paired) <= 2:
        return of_its_own and of_the_photos
    return of_its_own or of_the_photos


def unpaired_masks(photos: list[str], paired: Container[str], looks: Looks) -> list[str]:
    """Pictures that are named like masks and look like them, but whose photos were not found."""
    kinds = defaultdict(list)
    for folder, inside in by_folder(photos).items():
        if not is_named_as_labels(folder):
            listed = "\n".join(map(name_of, inside))
            named = filter(_ROLE_WORD.search, inside) if _ROLE_WORD.search(listed) else ()
            inside = [path for path in named if is_named_as_labels(stem_of(path))]
        for path in inside:
            kinds[tuple(_ROLE_WORD.findall(path.lower())), path[-4:]].append(path)
    if sum(map(len, kinds.values())) == len(photos):
        return []  # the word is the whole dataset's

    def is_a_mask(path: str) -> bool:
        """A 16-bit picture that has a mask or a scene is a photo."""
        look = looks(path)
        return look is not None and (has_regions(look) or (look.is_deep and path not in paired))

    def are_masks(paths: list[str]) -> bool:
        return is_most(sum(map(is_a_mask, spread(paths))), len(spread(paths)))

    return sorted(path for paths in kinds.values() if are_masks(paths) for path in paths)
