"""What the tasks found and did. Each batch fills one report, and the parent adds them up."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from ...errors import Failure, may_be_damaged
from ...images.opening import EncodedImage

_FINEST = 2**40  # sums of whole numbers do not depend on the order in which the workers finish


@dataclass
class Report:
    # Of files in OUT.
    copies: int = 0
    carried: int = 0
    up_to_date: int = 0
    removed: int = 0
    edited: list[str] = field(default_factory=list)  # and left alone

    # Of the photos that were shifted.
    photos: int = 0
    repeats: int = 0  # copies equal to their source, or to another made with them
    squared_shifts: int = 0  # the sum of their typical shifts' squares
    routes: Counter[str] = field(default_factory=Counter)
    losses: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)

    # Of the survey alone.
    due: dict[str, tuple[int, ...]] = field(default_factory=dict)  # if not all of a source's copies
    stale: list[str] = field(default_factory=list)  # sources with files to remove or to forget
    unrecorded: list[str] = field(default_factory=list)  # planned files that have no row
    conflicts: dict[str, str] = field(default_factory=dict)  # by name in OUT
    needs_overwrite: dict[str, str] = field(default_factory=dict)  # by source

    def add(self, other: Report) -> None:
        for name, value in vars(other).items():
            if isinstance(value, dict):
                getattr(self, name).update(value)
            else:
                vars(self)[name] += value

    def add_photo(
        self, name: str, image: EncodedImage, shift: float, routes: list[str], losses: Iterable[str]
    ) -> None:
        self.photos += 1
        self.squared_shifts += round(shift**2 * _FINEST)
        for route in routes:
            self.routes[route] += 1
        for loss in losses:
            self.losses[loss] += 1
        if image.suspicion:
            self.warnings.append(may_be_damaged(name, image.suspicion))

    @property
    def typical_shift(self) -> float | None:
        if not self.photos:
            return None
        return float((self.squared_shifts / _FINEST / self.photos) ** 0.5)
