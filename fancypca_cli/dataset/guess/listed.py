"""Find the indexes among the files, and what they say: splits, masks and scenes."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterator
from itertools import permutations
from typing import NamedTuple

from ...errors import BadFile
from ...options import Options
from ..doubts import Choice, Doubt
from ..layout.model import IndexRule
from ..rewrite.base import Index
from ..rewrite.readers import IndexReader, UnknownSplits, is_a_card, is_a_yaml
from ..tree.listing import Listing
from ..tree.paths import folder_of, is_a_picture, spread, stem_of
from ..tree.splits import TEST, TRAIN, VAL
from .cells import Names
from .globs import lines_for
from .indexes import card_or_yaml, draft_rule, read_whole
from .looks import Difference, Looks, Verdict, judge, show_one_scene
from .splits import splits_of_files
from .strays import CARRY_A_SPLIT, EXCLUDE, HOLD_OUT, MEND, Facts, Stray
from .twins import cuts_of
from .words import SPLITTING, has_word, is_telling


class Listed(NamedTuple):
    indexes: list[Index]
    idle: list[str]  # like indexes, but of photos that are not in SOURCE
    doubts: list[Doubt]

    def trained_on(self, listing: Listing) -> Iterator[str]:
        """By a YAML or a split column, which outrank the names of folders."""
        listed = {path for index in self.indexes for path in index.lists}
        for index in self.indexes:
            if index.rule.split_column or not index.rule.columns or index.path in listed:
                places = (place for place, split in index.splits.items() if split == TRAIN)
                yield from (file for place in places for file in listing.under(place))

    def like_held_out(self, pictures: list[str], paired: Container[str]) -> list[str]:
        """`c7.jpg`, which no list names, may be what the held-out `c7_1.jpg` was made from."""
        held = [p for index in self.indexes for p, s in index.splits.items() if s in (VAL, TEST)]
        ids = {id for path in held for id, _ in cuts_of(stem_of(path))[1:] if is_telling(id)}
        return [path for path in pictures if ids and stem_of(path) in ids and path not in paired]

    def rules(self, listing: Listing) -> list[IndexRule]:
        alike = defaultdict(list)
        for index in sorted(self.indexes, key=lambda index: index.path):
            alike[repr(index.rule)].append(index)
        return [
            same[0].rule._replace(files=lines_for({each.path: each.kind for each in same}, listing))
            for same in alike.values()
        ]


def find_indexes(
    files: Collection[str], reader: IndexReader, names: Names, options: Options
) -> Listed:
    splits, lists = splits_of_files(files), dict[str, str]()
    indexes, idle, doubts = [], [], []
    for path in sorted(files, key=lambda path: not is_a_yaml(path)):
        stray, index = Stray(path, Facts(reader.source, names)), None
        try:
            if is_a_card(path) or is_a_yaml(path):
                index = card_or_yaml(path, reader)
            elif stray.may_be_a_table():
                split = lists.get(path) or splits.get(path, "")
                if rule := draft_rule(path, split, path in lists, reader, names):
                    index = _with_splits(path, rule, reader, names, bool(options.hold_out))
        except UnknownSplits as error:
            explain = Choice("", "list it under indexes, with its split_column and their splits")
            doubts.append(Doubt([path], str(error), True, [explain, HOLD_OUT, CARRY_A_SPLIT]))
        except BadFile as error:
            doubts.append(
                stray.in_doubt(str(error), MEND, CARRY_A_SPLIT, EXCLUDE)._replace(is_broken=True)
            )
        if index and index.names_nothing:
            idle += [path] if _is_idle(index, names) else []
        elif index:
            indexes.append(index)
            lists |= index.lists

    if rivals := _alternative_splits(indexes):
        keep_one = Choice("", "keep one split's lists, and name each of the others in an --exclude")
        cause = "alternative splits: a photo is for training in one, and held out in another"
        doubts.append(Doubt(rivals, cause, True, [keep_one]))
    return Listed([index for index in indexes if index.path not in rivals], idle, doubts)


def _is_idle(index: Index, names: Names) -> bool:
    """A training table whose numbers only test photos have is about something else than files."""
    texts = (text for finder in index.finders.values() for text, _ in finder.texts())
    return index.rule.split != TRAIN or not any(map(names.knows, texts))


def _with_splits(
    path: str, rule: IndexRule, reader: IndexReader, names: Names, has_hold_out: bool
) -> Index:
    """--hold-out stands in for splits that are not understood."""
    try:
        index = read_whole(path, rule, reader, names)
        if has_word(stem_of(path), SPLITTING) and index.splits and not any(index.splits.values()):
            raise UnknownSplits("named like a split, but no column says train or test")
    except UnknownSplits:
        if not has_hold_out:
            raise
        return read_whole(path, rule._replace(split_column=None), reader, names)
    return index


def _alternative_splits(indexes: list[Index]) -> list[str]:
    """Training lists that each take another part of what is held out. A union takes it all."""
    lists = [index for index in indexes if index.rule.split]
    held = {path for index in lists if index.rule.split != TRAIN for path in index.splits}
    overlaps = {frozenset(held & i.splits.keys()) for i in lists if i.rule.split == TRAIN}
    if len(overlaps - {frozenset()}) < 2:
        return []
    contested = frozenset().union(*overlaps)
    return sorted(index.path for index in lists if not contested.isdisjoint(index.splits))


def judge_columns(index: Index, masks: Container[str], looks: Looks) -> dict[str, str]:
    """Files in one row are twins whatever their names. Return the masks, with the reason."""
    columns = {
        title: {p for _, found in finder.texts() if found for p in found.paths if is_a_picture(p)}
        for title, finder in (index.finders.items() if index.rows else ())
    }
    in_a_row = [pair for row in spread(list(index.rows), 50) for pair in permutations(row, 2)]
    found: dict[str, str] = {}
    for one, other in permutations(columns, 2):
        pairs = [(a, b) for a, b in in_a_row if a in columns[one] and b in columns[other]]
        if not (pairs := [p for p in pairs if not any(n in masks or n in found for n in p)]):
            continue
        own, theirs = map(folder_of, pairs[0])
        difference = Difference.of(f"{one} {own}", f"{other} {theirs}", is_beside=True)
        if judge(pairs, difference, looks) is not Verdict.PHOTOS:
            found |= dict.fromkeys(columns[one] - columns[other], f"named in {index.path}")
        elif show_one_scene(pairs, looks):
            index.rule = index.rule._replace(shares_draws=True)
    return found
