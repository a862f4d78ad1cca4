"""The sums of a small picture at a larger size, without making the large one.

A bilinear enlargement of a plane P is E = D @ P @ A.T, where D and A hold the weights down and
across. So the sum of a product of two such planes is

    sum(E1 * E2) = sum((D.T @ D @ P1) * (P2 @ A.T @ A)),

in which every matrix is as small as the picture. The weights are integers, so the sums are exact.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .moments import PAIRS, Totals

LARGEST_SIDE = 96  # beyond this, the matrices cost more than the large picture


def totals(pixels: NDArray[Any], size: int) -> Totals:
    """Sum (height, width, 3) pixels of uint8, as if enlarged to size x size."""
    planes = pixels.transpose(2, 0, 1).astype(np.float64, order="C")
    down, across = _overlaps(planes.shape[1], size), _overlaps(planes.shape[2], size)
    left = (down @ planes).astype(np.int64).reshape(3, -1)
    right = (planes @ across).astype(np.int64).reshape(3, -1)
    products = np.einsum("ip,jp->ij", left, right).tolist()
    channels = (down.sum(axis=0) @ planes @ across.sum(axis=0)).tolist()
    return Totals(
        size * size,
        tuple(_rescaled(int(total) * 257, size) for total in channels),
        tuple(_rescaled(products[i][j] * 257**2, size) for i, j in PAIRS),
    )


def _steps(size: int) -> int:
    """Between two pixels: as many as leave a sum of 16-bit products and four weights in 63 bits."""
    return 1 << (63 - 16 - (size * size).bit_length()) // 4


def _rescaled(total: int, size: int) -> int:
    """Take out the four weights that each term holds, to the nearest integer."""
    divisor: int = _steps(size) ** 4
    return (total + divisor // 2) // divisor


@lru_cache(maxsize=LARGEST_SIDE)
def _overlaps(side: int, size: int) -> NDArray[np.float64]:
    """D.T @ D, for `side` pixels that become `size`."""
    steps = _steps(size)
    places = ((np.arange(size) + 0.5) * side / size - 0.5).clip(0, side - 1)
    distances = np.abs(np.rint(steps * places)[:, None] - steps * np.arange(side))
    weights = (steps - distances).clip(0)
    overlaps: NDArray[np.float64] = weights.T @ weights
    return overlaps
