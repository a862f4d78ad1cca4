"""Find the indexes among the files, and what they say: splits, masks and scenes."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from itertools import permutations
from typing import NamedTuple

from ...errors import BadFile
from ...options import Options
from ..doubts import Choice, Doubt
from ..layout.edits import overrules
from ..layout.model import IndexRule
from ..rewrite.base import Index
from ..rewrite.readers import IndexReader, UnknownSplits, is_a_card, is_a_yaml
from ..tree.listing import Listing, listing_of
from ..tree.paths import folder_of, is_a_picture, may_be_data, spread, stem_of
from ..tree.splits import TRAIN
from .globs import lines_for
from .indexes import IndexGuesser
from .looks import Difference, Looks, Verdict, judge, show_one_scene
from .pairing import Pairing
from .splits import splits_of_files
from .strays import CARRY_A_SPLIT, EXCLUDE, HOLD_OUT, MEND, Facts, Stray, is_a_note
from .twins import Pictures
from .words import SPLITTING, has_digit, has_word, splits_named, words_of

LONG_SERIES = 100


class Listed(NamedTuple):
    rules: list[IndexRule]
    indexes: list[Index]
    idle: list[str]  # like indexes, but of photos that are not in SOURCE
    doubts: list[Doubt]
    masks: dict[str, str]  # that only their rows show to be masks, with the reason
    paired: set[str]  # files that share a row with others
    trained_on: set[str]  # whatever the names of their folders say
    endings: dict[str, int]
    mentioned: Callable[[str], dict[str, list[str]]]

    @property
    def paths(self) -> list[str]:
        return [index.path for index in self.indexes]


def find_indexes(
    files: list[str],
    reader: IndexReader,
    pictures: Pictures,
    pairing: Pairing,
    masks: Container[str],
    looks: Looks,
    options: Options,
) -> Listed:
    """One photo's label is never a table."""
    listing, guesser = reader.listing, IndexGuesser(reader, pictures, masks, pairing.paired)
    facts = Facts(reader.source, guesser.mentioned)
    files = [path for path in files if path not in pairing.paired and not overrules(options, path)]
    carried = {path for text in options.carry for path in listing.matching(text)}
    splits, lists = splits_of_files(files), dict[str, str]()
    indexes, idle, doubts = [], [], []
    new_masks, trained_on = dict[str, str](), set[str]()
    for path in sorted(_worth_reading(files, facts), key=lambda path: not is_a_yaml(path)):
        stray, split = Stray(path, facts), lists.get(path) or splits.get(path, "")
        if not (is_a_card(path) or is_a_yaml(path)) and stray.is_a_class_map():
            continue
        try:
            index = guesser.index(path, split, path in lists, bool(options.hold_out))
            if index and not options.hold_out:
                _check_gives_its_splits(index)
        except BadFile as error:
            if path not in carried:
                doubts.append(_broken(stray, error))
            continue
        if index and index.names_nothing:
            idle.append(path)
        elif index:
            indexes.append(index)
            lists |= index.lists
            new_masks |= _judge_columns(index, masks, looks)
            if index.rule.split_column or not index.rule.columns or path in lists:
                places = (place for place, own in index.splits.items() if own == TRAIN)
                trained_on.update(file for place in places for file in listing.under(place))

    if rivals := _alternative_splits(indexes):
        keep_one = Choice("", "keep one split's lists, and name each of the others in an --exclude")
        cause = "alternative splits: a photo is for training in one, and held out in another"
        doubts.append(Doubt(rivals, cause, True, [keep_one]))
        indexes = [index for index in indexes if index.path not in rivals]
    paired = {path for index in indexes for row in index.rows for path in row}
    endings = {path: ending for index in indexes for path, ending in index.endings.items()}
    rules = _rules(indexes, listing)
    return Listed(
        rules, indexes, idle, doubts, new_masks, paired, trained_on, endings, guesser.mentioned
    )


def _worth_reading(files: list[str], facts: Facts) -> Iterator[str]:
    """A long run of numbered files holds no tables, unless some of its samples name photos."""
    files = [p for p in files if is_a_card(p) or (may_be_data(p) and not is_a_note(p))]
    for _, _, group in listing_of(files).groups:
        if len(group) < LONG_SERIES or any(Stray(p, facts).photos_named for p in spread(group)):
            yield from group
        else:
            yield from (p for p in group if splits_named(stem_of(p)) or not has_digit(stem_of(p)))


def _check_gives_its_splits(index: Index) -> None:
    if has_word(stem_of(index.path), SPLITTING) and index.splits and not any(index.splits.values()):
        raise UnknownSplits("named like a split, but no column says train or test")


def _broken(stray: Stray, error: BadFile) -> Doubt:
    if isinstance(error, UnknownSplits):
        explain = Choice("", "list it under indexes, with its split_column and their splits")
        return Doubt([stray.path], str(error), True, [explain, HOLD_OUT, CARRY_A_SPLIT])
    return stray.in_doubt(str(error), MEND, EXCLUDE)._replace(is_broken=True)


def _judge_columns(index: Index, masks: Container[str], looks: Looks) -> dict[str, str]:
    """Files in one row are twins whatever their names, so a column is judged like a series."""
    if not index.rows or len(index.finders) < 2:
        return {}
    columns = {
        title: {p for _, found in finder.texts() if found for p in found.paths if is_a_picture(p)}
        for title, finder in index.finders.items()
    }
    rows, found = spread(list(index.rows), 50), dict[str, str]()
    for one, other in permutations(columns, 2):
        pairs = [
            (a, b)
            for row in rows
            for a, b in permutations(row, 2)
            if a in columns[one] and b in columns[other]
            if not any(path in masks or path in found for path in (a, b))
        ]
        if not pairs:
            continue
        own, theirs = (
            set(words_of(f"{t} {folder_of(p)}"))
            for t, p in zip((one, other), pairs[0], strict=True)
        )
        if (
            judge(pairs, Difference(own - theirs, theirs - own, is_beside=True), looks)
            is not Verdict.PHOTOS
        ):
            found |= dict.fromkeys(columns[one] - columns[other], f"named in {index.path}")
        elif show_one_scene(pairs, looks):
            index.rule = index.rule._replace(shares_draws=True)
    return found


def _alternative_splits(indexes: list[Index]) -> list[str]:
    """Training lists that each take another part of what is held out. A union takes it all."""
    lists = [index for index in indexes if index.rule.split]
    held = {path for index in lists if index.rule.split != TRAIN for path in index.splits}
    overlaps = {frozenset(held & i.splits.keys()) for i in lists if i.rule.split == TRAIN}
    if len(overlaps - {frozenset()}) < 2:
        return []
    contested = frozenset().union(*overlaps)
    return sorted(index.path for index in lists if not contested.isdisjoint(index.splits))


def _rules(indexes: list[Index], listing: Listing) -> list[IndexRule]:
    alike = defaultdict(list)
    for index in sorted(indexes, key=lambda index: index.path):
        alike[repr(index.rule._replace(files=()))].append(index)
    return [
        same[0].rule._replace(files=lines_for({each.path: each.kind for each in same}, listing))
        for same in alike.values()
    ]
