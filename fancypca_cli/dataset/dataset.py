"""The files of SOURCE, each with the role that a layout gives it."""

from typing import NamedTuple

from ..errors import Failure
from .doubts import Doubt
from .layout.fields import Fields
from .layout.model import Layout
from .rewrite.base import Index
from .tree.listing import Listing
from .tree.source import Source


class Dataset(NamedTuple):
    source: Source
    listing: Listing
    layout: Layout

    # Every file of the listing is in one of these, except that a mask may also be a label.
    photos: list[str]  # to be fitted and augmented
    shards: dict[str, Fields]  # likewise
    held_out: dict[str, str]  # photo or shard: reason
    masks: dict[str, str]  # mask: reason
    labels: dict[str, list[str]]  # label or mask: its photos
    indexes: list[Index]
    carried: dict[str, str]  # copied once as it is: reason
    others: list[str]
    unselected: set[str]
    failures: list[Failure]

    validation: set[str]  # the held-out photos that may steer a choice
    draws: dict[str, str]  # photo: the first photo of its scene
    endings: dict[str, int]  # how much of a stem follows `_pca1`
    unread: set[str]  # indexes that are broken or left out
    doubts: list[Doubt]

    @property
    def is_sharded(self) -> bool:
        return any(rule.shards for rule in self.layout.samples)

    @property
    def to_shift(self) -> list[str]:
        return self.photos or list(self.shards)

    @property
    def unpaired_masks(self) -> list[str]:
        return [mask for mask in self.masks if mask not in self.labels]
