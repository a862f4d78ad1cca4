"""Exact sums over pixels: all that a covariance needs, in constant memory and any order."""

from dataclasses import dataclass, field
from itertools import combinations_with_replacement
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .white import FULL_SCALE

PAIRS = tuple(combinations_with_replacement(range(3), 2))  # RR, RG, RB, GG, GB, BB

# 256 products of 8-bit values stay below 2**24, so float32 adds them without error.
_RUN = 256
# This many 16-bit products stay below 2**53, float64's limit, and fit in the cache.
_CHUNK = 1 << 16


@dataclass(frozen=True)
class Totals:
    """Python integers, because int64 would overflow."""

    pixels: int = 0
    channels: tuple[int, ...] = (0,) * 3
    products: tuple[int, ...] = (0,) * 6

    @classmethod
    def of(cls, planes: NDArray[Any]) -> Totals:
        """Sum a (3, pixels) array of uint16, or of uint8 on a 0-65535 scale."""
        starts = range(0, planes.shape[1], _CHUNK)
        return sum((_sum_chunk(planes[:, start : start + _CHUNK]) for start in starts), cls())

    def __add__(self, other: Totals) -> Totals:
        if not other.pixels:
            return self
        if not self.pixels:
            return other
        return Totals(
            self.pixels + other.pixels,
            tuple(map(add, self.channels, other.channels, strict=False)),
            tuple(map(add, self.products, other.products, strict=False)),
        )

    def times(self, factor: int) -> Totals:
        """As if every sample had been multiplied."""
        channels = tuple(total * factor for total in self.channels)
        return Totals(self.pixels, channels, tuple(total * factor**2 for total in self.products))


@dataclass(frozen=True)
class Moments:
    """16-bit photos are summed apart, since their white is known only when all have been seen."""

    scaled: Totals = field(default_factory=Totals)  # of the others, with white at 65535
    raw: Totals = field(default_factory=Totals)
    peak: int = 0  # the highest 16-bit sample

    @classmethod
    def of(cls, planes: NDArray[Any]) -> Moments:
        return cls(Totals.of(planes))

    def __add__(self, other: Moments) -> Moments:
        return Moments(self.scaled + other.scaled, self.raw + other.raw, max(self.peak, other.peak))

    @property
    def pixels(self) -> int:
        return self.scaled.pixels + self.raw.pixels

    @property
    def needs_a_white(self) -> bool:
        """A file's later pages give a peak, though their pixels are not summed."""
        return bool(self.raw.pixels or self.peak)

    def mean(self, white: int) -> NDArray[np.float64]:
        """The mean colour on the 0-1 scale."""
        divisor = max(self.pixels, 1) * FULL_SCALE * white
        return np.array([total / divisor for total in self._joined(white).channels])

    def covariance(self, white: int) -> NDArray[np.float64]:
        """What `numpy.cov` gives on the 0-1 scale, with no rounding before the last division."""
        joined = self._joined(white)
        count, sums = joined.pixels, joined.channels
        divisor = max(count * (count - 1), 1) * (FULL_SCALE * white) ** 2
        covariance = np.empty((3, 3))
        for (i, j), product in zip(PAIRS, joined.products, strict=True):
            covariance[i, j] = covariance[j, i] = (count * product - sums[i] * sums[j]) / divisor
        return covariance

    def _joined(self, white: int) -> Totals:
        """With white at 65535 times `white`, where both parts are whole numbers."""
        return self.scaled.times(white) + self.raw.times(FULL_SCALE)


def _sum_chunk(planes: NDArray[Any]) -> Totals:
    count = planes.shape[1]
    scale, exact_type = (257, np.float32) if planes.dtype == np.uint8 else (1, np.float64)
    if count % _RUN:
        planes = np.pad(planes, ((0, 0), (0, -count % _RUN)))
    runs: NDArray[Any] = planes.astype(exact_type, order="C").reshape(3, -1, _RUN)
    channels = np.vecdot(runs, np.ones(_RUN, exact_type)).sum(axis=1, dtype=np.float64)
    products = [np.vecdot(runs[i], runs[j]).sum(dtype=np.float64) for i, j in PAIRS]
    return Totals(
        count,
        tuple(int(total) * scale for total in channels),
        tuple(int(total) * scale**2 for total in products),
    )
