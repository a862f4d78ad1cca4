"""Fancy PCA (Krizhevsky, Sutskever and Hinton, 2012, section 4.1).

With P and lambda the eigenvectors and eigenvalues of the set's colours, one copy of one image
draws alpha ~ N(0, scale) once, adds P @ (alpha * lambda) to every pixel, and clips.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .draws import Triple
from .stats import Stats, full_scale

Pixels = NDArray[Any]  # (height, width, channels): grey, grey and alpha, RGB or RGBA

_BAND_BYTES = 1 << 18  # rows are shifted in bands that stay in the cache between passes


class Basis:
    """The matrix that takes three draws to a colour shift."""

    def __init__(self, stats: Stats, method: str) -> None:
        eigenvectors, eigenvalues = stats.eigenvectors, stats.eigenvalues
        if method == "pca":
            matrix = eigenvectors * eigenvalues
        elif method == "pca-sqrt":
            matrix = eigenvectors * np.sqrt(eigenvalues)
        else:
            matrix = np.eye(3) * math.sqrt((eigenvalues**2).sum() / 3)
        self._rows: list[list[float]] = matrix.tolist()
        self._strength = math.sqrt((matrix**2).sum() / 3)
        # Grey by construction: whatever is drawn, the three channels move together.
        self.grey = bool(np.ptp(matrix, axis=0).max() <= 1e-6 * self._strength)

    def shift(self, alpha: Triple) -> Triple:
        """The shift for one draw, in 8-bit levels."""
        a, b, c = alpha
        red, green, blue = [255 * (x * a + y * b + z * c) for x, y, z in self._rows]
        return red, green, blue

    def typical_shift(self, alpha_scale: float) -> float:
        """The root-mean-square shift of a channel, in 8-bit levels."""
        return 255 * alpha_scale * self._strength


def nearest_step(shift: Triple, dtype: np.dtype[Any]) -> Triple:
    """The shift, in 8-bit levels, that integer pixels of this type can take."""
    steps = full_scale(dtype) // 255
    red, green, blue = [round(level * steps) / steps for level in shift]
    return red, green, blue


def with_colour(pixels: Pixels) -> Pixels:
    """Give grey pixels three channels."""
    channels = pixels.shape[2]
    return pixels if channels > 2 else np.repeat(pixels, [3, 1][:channels], axis=2)


def add_shift(pixels: Pixels, shift: Sequence[float]) -> Pixels:
    """Return `clip(pixels + shift)` as a new array, with alpha as it was.

    `shift` is in 8-bit levels; integer pixels take its nearest step, and grey ones its first value.
    """
    height, width, channels = pixels.shape
    white = full_scale(pixels.dtype)
    colours = 3 if channels > 2 else 1
    steps = [level * (white / 255) for level in shift[:colours]] + [0] * (channels - colours)

    # NumPy broadcasts slowly over a last axis of 3, so operands are laid out as whole rows.
    rows = pixels.reshape(height, width * channels)
    if pixels.dtype.kind == "f":
        result: Pixels = rows + np.array([steps], pixels.dtype).repeat(width, axis=0).ravel()
        result = result.clip(0, 1, out=result).reshape(pixels.shape)
        if channels > colours:
            result[..., colours] = pixels[..., colours]
        return result

    low, high, addend = _saturating_rows(tuple(map(round, steps)), width, pixels.dtype)
    result = np.empty(rows.shape, rows.dtype)
    band_height = _BAND_BYTES // (low.nbytes + 1) + 1
    for top in range(0, height, band_height):
        band = result[top : top + band_height]
        np.maximum(rows[top : top + band_height], low, out=band)
        np.minimum(band, high, out=band)
        band += addend
    return result.reshape(pixels.shape)


@lru_cache(maxsize=256)  # small shifts repeat, and for a tiny image this is half of the work
def _saturating_rows(steps: tuple[int, ...], width: int, dtype: np.dtype[Any]) -> list[Pixels]:
    """Clipping first means that the sum never leaves the type's range, so it needs no wider one."""
    white = full_scale(dtype)
    low = [min(max(-step, 0), white) for step in steps]
    high = [min(max(white - step, 0), white) for step in steps]
    addend = [min(max(step, -white), white) & white for step in steps]
    return list(np.array([low, high, addend], dtype).repeat(width, axis=0).reshape(3, -1))
