"""Is a shard made of training samples that stand alone, or is it a whole dataset in one file?

Signs of that may come late, so every pass over a shard watches for them.
"""

import re

from ...errors import BadFile
from ...shards.base import Record
from ..tree.paths import folder_of, name_of
from ..tree.source import Source
from ..tree.splits import SPLITS, TRAIN, SplitColumn, splits_in

_MOST_FIELDS = 64
_UNPACK = "unpack it, and give the folder as SOURCE"
_KEYS_REMEMBERED = 10_000
_HELD_OUT = "|".join(word for word, split in SPLITS.items() if split != TRAIN)
_IN_A_KEY = re.compile(
    rf"(?:^|/)((?:{_HELD_OUT})(?:[_-]?(?:images?|set|data))?)(?:(\d*)/|[_-]?\d+(?:/|$))", re.I
)
_DOCUMENT = re.compile(r"readme|licen[cs]e|notes|changelog", re.IGNORECASE)


class NotAShard(BadFile):
    pass


class Packing:
    def __init__(
        self, source: Source, shard: str, keys_are_paths: bool, split_column: SplitColumn | None
    ) -> None:
        self._keys_are_paths, self._split_column = keys_are_paths, split_column
        self._named_splits = splits_in(f"{name_of(source.root)}/{shard}")
        self._first_keys: dict[str, list[str]] = {}  # with the fields of their pictures
        self._fields: set[str] = set()
        self._is_lone: dict[str, bool] = {}  # for each folder, its first picture
        self._samples = 0
        self._without_a_picture = ""

    def add(self, sample: Record) -> None:
        # A held-out shard that is to be augmented all the same has been asked for by name.
        if not self._named_splits - {TRAIN} and (split := self._held_out_split(sample)):
            some = _UNPACK if self._keys_are_paths else "give each split shards of its own"
            raise NotAShard(
                f"it has samples of the split {split}. If all are, pass --hold-out for it; "
                f"if only some are, {some}"
            )
        if not self._keys_are_paths:
            return
        self._check_key(sample)
        self._samples += 1
        if sample.pictures:
            self._fields.update(picture.field for picture in sample.pictures)
            is_lone = len(sample.pictures) == 1 and not sample.has_labels
            self._is_lone.setdefault(folder_of(sample.key), is_lone)
        elif sample.has_labels and not _DOCUMENT.search(name_of(sample.key)):
            self._without_a_picture = sample.key
        if self._samples.bit_count() == 1 and self._samples >= 32:
            self.check()

    def _held_out_split(self, sample: Record) -> str:
        if self._split_column:
            split = self._split_column.split_of(sample.split)
            if split is None:
                return f"{sample.split[:40]}, which is not known"
            return split if split != TRAIN else ""
        named = _IN_A_KEY.search(sample.key) if self._keys_are_paths else None
        if not named or (named[2] and self._named_splits):  # COCO's `val2014` is mostly trained on
            return ""
        return named[1]

    def _check_key(self, sample: Record) -> None:
        """A whole sample may come twice, but not a further part of one."""
        fields = [picture.field for picture in sample.pictures]
        if self._first_keys.get(sample.key, fields) != fields:
            raise NotAShard(
                f"the members of {sample.key} are not neighbours, so loaders take them for two "
                f"samples; pack it with tar --sort=name, or {_UNPACK}"
            )
        if len(self._first_keys) < _KEYS_REMEMBERED:
            self._first_keys[sample.key] = fields

    def check(self) -> None:
        if len(self._fields) > _MOST_FIELDS:
            raise NotAShard(f"its names have dots inside their keys; {_UNPACK}")
        if self._samples and not self._fields:
            raise NotAShard(f"its first members are no pictures; --exclude it, or {_UNPACK}")
        if 2 * sum(self._is_lone.values()) < max(len(self._is_lone), 1):
            return
        if len(self._is_lone) > 1:
            raise holds_a_tree("pictures without labels lie in several folders")
        if self._without_a_picture:
            raise holds_a_tree(f"{self._without_a_picture} has no picture")


def holds_a_tree(sign: str) -> NotAShard:
    return NotAShard(
        f"it holds a dataset's tree, and not samples ({sign}); {_UNPACK}. "
        "If only its order is wrong, pack it with tar --sort=name"
    )
