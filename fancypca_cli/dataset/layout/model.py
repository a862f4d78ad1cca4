"""A layout as data. The guesser makes one, and a layout file holds one."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...errors import FancyPCAError
from ..doubts import Doubt
from ..tree.splits import SplitColumn

PHOTOS, MASKS, LABELS = ROLES = "photos", "masks", "labels"
CARRY = "carry"
GLOB_KEYS = "held_out", "validation", CARRY, "exclude"


class Line(NamedTuple):
    """A pattern or a glob, and where it comes from: a line of a file, an option, or a reason."""

    text: str
    why: str

    def mistake(self, what: str) -> FancyPCAError:
        place = self.why if self.why.startswith("--") else f"{self.why}:"
        return FancyPCAError(f"{place} {self.text} {what}")


class SampleRule(NamedTuple):
    """Patterns of files; or with `shards`, the fields of those shards."""

    photos: Sequence[Line] = ()
    masks: Sequence[Line] = ()
    labels: Sequence[Line] = ()
    excepted: Sequence[Line] = ()  # globs of files that its patterns do not mean
    shards: Sequence[Line] = ()
    split_column: SplitColumn | None = None
    plain: bool = False  # every other field is a photo, and the shards' contents are not checked

    def lines(self) -> list[tuple[str, Line]]:
        return [(role, line) for role in ROLES for line in getattr(self, role)]


class IndexRule(NamedTuple):
    files: Sequence[Line]
    columns: Mapping[str, Sequence[str]] = {}  # patterns with {cell}, by title or number
    split: str = ""  # of all its rows
    split_column: SplitColumn | None = None
    shares_draws: bool = False  # the photos of one row


class Layout(NamedTuple):
    samples: Sequence[SampleRule] = ()
    indexes: Sequence[IndexRule] = ()
    held_out: Sequence[Line] = ()
    validation: Sequence[Line] = ()
    carry: Sequence[Line] = ()
    exclude: Sequence[Line] = ()
    val_fraction: float | None = None
    undecided: Sequence[Doubt] = ()
    given: Mapping[str, tuple[str, Line]] = {}  # roles from options, which outrank a file's lines
    file: str | None = None  # None for a guess
