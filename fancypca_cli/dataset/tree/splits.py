"""The names of splits, as layouts, loaders and the cells of a split column spell them."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

TRAIN, VAL, TEST = "train", "val", "test"
SPLITS = {
    **dict.fromkeys("train training".split(), TRAIN),
    **dict.fromkeys(
        "val valid validation minival dev eval evaluation holdout heldout".split(), VAL
    ),
    **dict.fromkeys("test testing query gallery".split(), TEST),
}
NO_SPLIT = frozenset("trainval unlabeled unlabelled extra restval unused none".split())

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


class SplitColumn(NamedTuple):
    """A column of a table or of a shard. `meanings` is for cells that are no split's name."""

    name: str
    meanings: Mapping[str, str]

    def split_of(self, cell: str) -> str | None:
        """Empty for a row that is in no split, and None for a cell that is not understood."""
        value = cell.strip().lower().removesuffix(".0")
        if value in self.meanings:
            return self.meanings[value]
        if splits := splits_in(cell):
            return min(splits) if len(splits) == 1 or TRAIN not in splits else None
        return "" if not value or value in NO_SPLIT else None


@lru_cache(maxsize=4096)
def splits_in(text: str) -> frozenset[str]:
    words = map(str.lower, _WORD.findall(text))
    return frozenset(SPLITS[word] for word in words if word in SPLITS)


def stricter(one: str, other: str) -> str:
    """Of two splits that are given for one photo, the one that keeps it further from training."""
    return max(one, other, key=["", TRAIN, VAL, TEST].index)
