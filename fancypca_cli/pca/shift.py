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
from .statsfile import Floats

Pixels = NDArray[Any]  # (height, width, channels): grey, grey and alpha, RGB or RGBA

NO_SHIFT = (0.0, 0.0, 0.0)

_FLOOR = 0.01  # the least variance that pca-broad gives an axis
_BAND_BYTES = 1 << 18  # rows are shifted in bands that stay in the cache between passes


def axis_lengths(stats: Stats, method: str) -> Floats:
    """How far a draw of 1 moves along each principal axis."""
    if method == "pca":
        return stats.eigenvalues
    if method == "pca-sqrt":
        return np.sqrt(stats.eigenvalues)
    return np.sqrt(stats.eigenvalues + floors(stats))


def floors(stats: Stats) -> list[float]:
    """One source hardly varies along its minor axes, which is just where another differs."""
    if stats.is_grey:  # X-rays must not be tinted
        return [_FLOOR, 0, 0]
    return [_FLOOR] * 3


class Basis:
    """The matrix that takes three draws to a colour shift."""

    def __init__(self, stats: Stats, method: str) -> None:
        if method == "channel":
            matrix = np.eye(3) * math.sqrt((stats.eigenvalues**2).sum() / 3)
        else:
            matrix = stats.eigenvectors * axis_lengths(stats, method)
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


def nearest_step(shift: Triple, white: int = 255) -> Triple:
    """The shift, in 8-bit levels, that integer pixels from 0 to `white` can take."""
    steps = white / 255
    red, green, blue = [round(level * steps) / steps for level in shift]
    return red, green, blue


def brightness(shift: Sequence[float] | Pixels) -> float:
    """What is left of a shift in grey, by the weights of JPEG and of PIL."""
    red, green, blue = shift
    return 0.299 * red + 0.587 * green + 0.114 * blue


def in_grey(shift: Triple) -> Triple:
    """What a grey picture takes of a shift."""
    return (brightness(shift),) * 3


def with_colour(pixels: Pixels) -> Pixels:
    """Give grey pixels three channels."""
    channels = pixels.shape[-1]
    return pixels if channels > 2 else np.repeat(pixels, [3, 1][:channels], axis=-1)


def add_shift(pixels: Pixels, shift: Sequence[float], white: int | None = None) -> Pixels:
    """Return `clip(pixels + shift)` as a new array, with alpha as it was.

    `shift` is in 8-bit levels, and integer pixels take its nearest step. `pixels` may be a batch.
    `white` is by default that of their type. Integers above it stay as they are.
    """
    *leading, width, channels = pixels.shape
    white = white or full_scale(pixels.dtype)
    steps = channel_steps(shift, channels, white)

    # NumPy broadcasts slowly over a last axis of 3, so operands are laid out as whole rows.
    rows = pixels.reshape(math.prod(leading), width * channels)
    if pixels.dtype.kind == "f":
        result: Pixels = rows + np.array([steps], pixels.dtype).repeat(width, axis=0).ravel()
        result = result.clip(0, white, out=result).reshape(pixels.shape)
        if channels in (2, 4):
            result[..., -1] = pixels[..., -1]
        return result

    low, high, addend = _saturating_rows(tuple(map(round, steps)), width, rows.dtype, white)
    result = np.empty(rows.shape, rows.dtype)
    lightens = max(steps) > 0
    darkens = min(steps) < 0 or not lightens  # most shifts need only one of the two limits
    may_be_above = white < full_scale(rows.dtype)
    band_height = _BAND_BYTES // (low.nbytes + 1) + 1
    for top in range(0, len(rows), band_height):
        source, band = rows[top : top + band_height], result[top : top + band_height]
        raised = np.maximum(source, low, out=band) if darkens else source
        if lightens:
            np.minimum(raised, high, out=band)
        band += addend
        if may_be_above and source.max(initial=0) > white:
            np.copyto(band, source, where=source > white)
    return result.reshape(pixels.shape)


def channel_steps(shift: Sequence[float], channels: int, white: int) -> list[float]:
    """What each channel gains, on a scale from 0 to `white`. Alpha gains nothing."""
    levels = shift if channels > 2 else [brightness(shift)]
    return [level * (white / 255) for level in levels] + [0] * (channels - len(levels))


def saturation(steps: Sequence[float], white: int) -> list[list[int]]:
    """Return a low, a high and an addend per channel, for unsigned integers that wrap around.

    `clip(pixels, low, high) + addend` is `clip(pixels + steps)`, and needs no wider type.
    """
    whole = [min(max(round(step), -white), white) for step in steps]
    low = [max(-step, 0) for step in whole]
    high = [min(white - step, white) for step in whole]
    return [low, high, whole]


@lru_cache(maxsize=256)  # small shifts repeat, and for a tiny image this is half of the work
def _saturating_rows(
    steps: tuple[int, ...], width: int, dtype: np.dtype[Any], white: int
) -> list[Pixels]:
    operands = np.array(saturation(steps, white)).astype(dtype)
    return list(operands.repeat(width, axis=0).reshape(3, -1))
