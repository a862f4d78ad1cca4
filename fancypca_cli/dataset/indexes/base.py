"""What every index format provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from ..paths import name_of, stem_of
from ..words import HELD_OUT, TRAIN

# For a file in SOURCE, its files in OUT by copy number. Number 0 is the file carried as it is.
Outputs = Callable[[str], dict[int, str]]


class Reference(NamedTuple):
    """A picture that an index names, and how the index spells it."""

    path: str
    prefix: str
    with_suffix: bool

    def names(self, outputs: Outputs) -> dict[int, str]:
        """The picture's files in OUT, spelled the same way."""
        ending = name_of if self.with_suffix else stem_of
        return {copy: self.prefix + ending(name) for copy, name in outputs(self.path).items()}


@dataclass
class Index(ABC):
    path: str
    layout: str
    photos: list[str] = field(default_factory=list)
    training: list[str] = field(default_factory=list)
    held_out: list[str] = field(default_factory=list)
    masks: dict[str, list[str]] = field(default_factory=dict)  # mask: its photos
    labels: dict[str, list[str]] = field(default_factory=dict)  # label file: its photos
    absent: int = 0  # entries that name no picture in SOURCE
    warnings: list[str] = field(default_factory=list)

    def add(self, photos: list[str], split: str | None) -> None:
        self.photos += photos
        if split == TRAIN:
            self.training += photos
        elif split in HELD_OUT:
            self.held_out += photos

    @classmethod  # noqa: B027
    def relate(cls, indexes: Sequence[Self]) -> None:
        """Settle what must agree between the files of one format, once all have been read."""

    @abstractmethod
    def rewrite(self, data: bytes, outputs: Outputs) -> Iterable[bytes]:
        """Return the index for OUT. One in which no entry changes keeps its bytes."""
