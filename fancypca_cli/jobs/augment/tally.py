"""What the summary says of the photos that were shifted, added up as the work goes."""

from dataclasses import dataclass, field

from ...errors import Failure, may_be_damaged
from ...pca.shift import NO_SHIFT
from .contents import Shifted

_FINEST = 2**40  # sums of whole numbers do not depend on the order in which the workers finish


@dataclass
class Tally:
    photos: int = 0
    repeats: int = 0  # copies equal to their source, or to another made with them
    squared_shifts: int = 0  # the sum over the photos of their typical shifts' squares
    routes: dict[str, int] = field(default_factory=dict)  # of copies
    losses: dict[str, int] = field(default_factory=dict)  # of photos
    warnings: list[str] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)  # of a shard's members

    def add_photo(self, name: str, copies: list[Shifted], suspicion: str) -> None:
        if suspicion:
            self.warnings.append(may_be_damaged(name, suspicion))
        if not copies:
            return
        self.photos += 1
        self.squared_shifts += round(copies[0].typical_shift ** 2 * _FINEST)
        shifts = {NO_SHIFT}
        for shifted in copies:
            shifts.add(shifted.copy.shift)
            _count(self.routes, shifted.copy.route, 1)
        self.repeats += len(copies) + 1 - len(shifts)
        for loss in copies[0].copy.losses:
            _count(self.losses, loss, 1)

    def add(self, other: Tally) -> None:
        self.photos += other.photos
        self.repeats += other.repeats
        self.squared_shifts += other.squared_shifts
        self.warnings += other.warnings
        self.failures += other.failures
        for route, number in other.routes.items():
            _count(self.routes, route, number)
        for loss, number in other.losses.items():
            _count(self.losses, loss, number)

    @property
    def typical_shift(self) -> float | None:
        if not self.photos:
            return None
        return float((self.squared_shifts / _FINEST / self.photos) ** 0.5)


def _count(counts: dict[str, int], key: str, number: int) -> None:
    """A Counter would cost more to make and to send than a tiny copy does."""
    counts[key] = counts.get(key, 0) + number
