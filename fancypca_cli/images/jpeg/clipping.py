"""Where a shift in YCbCr is not a shift in RGB. Errors are mean squares, in levels.

The method clips R, G and B, adds the shift, and clips again. A splice differs from that in two
ways. A decoder clips the brightness Y before it adds the colour, which shows where the shift takes
a pixel past white or black. And values may be stored beyond the limits of RGB, where they hide a
part of the shift: in saturated colours, and in the ripples beside a hard edge, as of black text.
"""

import math
from functools import cached_property

import numpy as np

from ...pca.draws import Triple
from ...pca.shift import Pixels, brightness

_VISIBLE_ERROR = 1.5  # root mean square
_PART_OF_THE_SHIFT = 0.05
_SMALL_BRIGHTNESS = 10  # over 99% of the default's draws; on flat navy blue, an error of up to 5
_SMALL_COLOUR = 3.5  # in one channel; on pure white or black, that is an error of about 2
_PIXELS_COUNTED, _ROWS_COUNTED = 1000, 64

_COLOURFUL = 32  # levels between a pixel's highest channel and its lowest
_HARD_EDGE, _EDGE_WIDTH = 128, 3  # levels, across this many pixels
# These were measured on test cards, pages of text and photos.
_HIDDEN = 1.5  # a saturated pixel's error per level of the shift
_RIPPLES = 6  # samples with a hidden ripple, for each that is seen at a limit and on an edge
_MANY_SATURATED, _MANY_EDGES, _MANY_RIPPLES = 0.15, 0.08, 0.03  # as shares of the samples


def negligible_error(shift: Triple) -> float:
    return _PART_OF_THE_SHIFT**2 * math.sumprod(shift, shift) / 3


def allowed_error(shift: Triple) -> float:
    return max(_VISIBLE_ERROR**2, negligible_error(shift))


def is_small(shift: Triple) -> bool:
    """Such a shift is spliced unseen, since looking costs a decode."""
    luma = brightness(shift)
    if abs(luma) <= _VISIBLE_ERROR:
        return True
    colour = luma - min(shift) if luma > 0 else max(shift) - luma
    return abs(luma) <= _SMALL_BRIGHTNESS and colour <= _SMALL_COLOUR


class Probe:
    """Some pixels from all over a picture."""

    def __init__(self, pixels: Pixels) -> None:
        height, width, _ = pixels.shape
        stride = math.isqrt(height * width // _PIXELS_COUNTED) | 1  # odd, to miss the blocks' grid
        picked = pixels[::stride, ::stride, :3].transpose(2, 0, 1)
        self._pixels = pixels
        self._planes = picked.astype(np.float32, order="C").reshape(len(picked), -1)

    def clipping_error(self, shift: Triple) -> float:
        if len(self._planes) == 1:
            return 0
        moved = brightness(shift)
        luma = self._luma + moved
        lost = luma - luma.clip(0, 255)
        wanted = self._planes + np.array(shift, np.float32)[:, None]
        errors = (wanted - lost).clip(0, 255) - wanted.clip(0, 255)
        hidden = _HIDDEN * self._saturated * abs(moved)
        return float(np.vdot(errors, errors) / errors.size + hidden)

    def ripple_error(self, shift: Triple, height: float) -> float:
        """Ripples of that `height` show as the shift takes them away from their limit."""
        luma = brightness(shift)
        _, at_black, at_white = self._edges
        return _RIPPLES * (at_black if luma > 0 else at_white) * min(abs(luma), height) ** 2

    @cached_property
    def is_harsh(self) -> bool:
        """Once clipped, such pixels are far from anything that coarse tables can hold."""
        edges, at_black, at_white = self._edges
        has_ripples = _RIPPLES * (at_black + at_white) > _MANY_RIPPLES
        return has_ripples or edges > _MANY_EDGES or self._saturated > _MANY_SATURATED

    @cached_property
    def _luma(self) -> Pixels:
        return np.asarray(brightness(self._planes))

    @cached_property
    def _saturated(self) -> float:
        low, high = self._planes.min(axis=0), self._planes.max(axis=0)
        saturated = ((low == 0) | (high == 255)) & (high - low > _COLOURFUL)
        return int(np.count_nonzero(saturated)) / len(saturated)

    @cached_property
    def _edges(self) -> Triple:
        """The share of samples that lie on a hard edge, and of those that are also 0, or 255."""
        stride, gap = len(self._pixels) // _ROWS_COUNTED | 1, _EDGE_WIDTH
        here, there = self._pixels[:-gap:stride, :-gap], self._pixels[gap::stride, gap:]
        on_edges = here[np.maximum(here, there) - np.minimum(here, there) > _HARD_EDGE]
        samples = max(here[..., :3].size, 1)
        black, white = (int(np.count_nonzero(on_edges == limit)) for limit in (0, 255))
        return on_edges.size / samples, black / samples, white / samples
