"""Exact sums over pixels: all that a covariance needs, in constant memory and any order."""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

FULL_SCALE = 65535
PAIRS = tuple(combinations_with_replacement(range(3), 2))  # RR, RG, RB, GG, GB, BB

# 256 products of 8-bit values stay below 2**24, so float32 adds them without error.
_RUN = 256
# This many 16-bit products stay below 2**53, float64's limit, and fit in the cache.
_CHUNK = 1 << 16


@dataclass(frozen=True)
class Moments:
    """Sums on a 0-65535 scale, as Python integers because int64 would overflow."""

    pixels: int = 0
    channels: tuple[int, ...] = (0,) * 3
    products: tuple[int, ...] = (0,) * 6

    @classmethod
    def of(cls, planes: NDArray[Any]) -> Moments:
        """Sum a (3, pixels) array of uint8 or uint16."""
        starts = range(0, planes.shape[1], _CHUNK)
        return sum((_sum_chunk(planes[:, start : start + _CHUNK]) for start in starts), cls())

    def __add__(self, other: Moments) -> Moments:
        return Moments(
            self.pixels + other.pixels,
            tuple(map(add, self.channels, other.channels, strict=False)),
            tuple(map(add, self.products, other.products, strict=False)),
        )

    def mean(self) -> NDArray[np.float64]:
        """The mean colour on the 0-1 scale."""
        return np.array([total / (max(self.pixels, 1) * FULL_SCALE) for total in self.channels])

    def covariance(self) -> NDArray[np.float64]:
        """What `numpy.cov` gives on the 0-1 scale, with no rounding before the last division."""
        count, sums = self.pixels, self.channels
        divisor = max(count * (count - 1), 1) * FULL_SCALE**2
        covariance = np.empty((3, 3))
        for (i, j), product in zip(PAIRS, self.products, strict=True):
            covariance[i, j] = covariance[j, i] = (count * product - sums[i] * sums[j]) / divisor
        return covariance


def _sum_chunk(planes: NDArray[Any]) -> Moments:
    count = planes.shape[1]
    scale, exact_type = (257, np.float32) if planes.dtype == np.uint8 else (1, np.float64)
    if count % _RUN:
        planes = np.pad(planes, ((0, 0), (0, -count % _RUN)))
    runs: NDArray[Any] = planes.astype(exact_type, order="C").reshape(3, -1, _RUN)
    channels = np.vecdot(runs, np.ones(_RUN, exact_type)).sum(axis=1, dtype=np.float64)
    products = [np.vecdot(runs[i], runs[j]).sum(dtype=np.float64) for i, j in PAIRS]
    return Moments(
        count,
        tuple(int(total) * scale for total in channels),
        tuple(int(total) * scale**2 for total in products),
    )
