"""Where a shift in YCbCr is not a shift in RGB.

The method clips R, G and B, adds the shift, and clips again. A splice differs from that in two
ways. A decoder clips the brightness Y before it adds the colour, which shows where the shift takes
a pixel past white or black. And a saturated colour may be stored beyond the limits of RGB, where
it hides a part of the shift.
"""

import math
from functools import cached_property

import numpy as np

from ...pca.draws import Triple
from ...pca.shift import Pixels, brightness, with_colour

_VISIBLE_ERROR = 1.5  # root mean square, in levels
_SMALL_BRIGHTNESS = 10  # over 99% of the default's draws; on flat navy blue, an error of up to 5
_SMALL_COLOUR = 3.5  # in one channel; on pure white or black, that is an error of about 2
_USUAL_BRIGHTNESS = 4
_PIXELS_COUNTED = 1000
_COLOURFUL = 32  # levels between a pixel's highest channel and its lowest
_MANY_SATURATED = 0.04  # as a share of the pixels
_HIDDEN = 1.5  # a saturated pixel's squared error per level of the shift, as measured


def is_small(shift: Triple) -> bool:
    """Such a shift is spliced unseen, since looking costs most of a decode."""
    luma = brightness(shift)
    if abs(luma) <= _VISIBLE_ERROR:
        return True
    colour = luma - min(shift) if luma > 0 else max(shift) - luma
    return abs(luma) <= _SMALL_BRIGHTNESS and colour <= _SMALL_COLOUR


class Sample:
    """Some pixels from all over a picture."""

    def __init__(self, pixels: Pixels) -> None:
        height, width, _ = pixels.shape
        stride = math.isqrt(height * width // _PIXELS_COUNTED) | 1  # odd, to miss the blocks' grid
        picked = with_colour(pixels[::stride, ::stride])[..., :3]
        self._planes = picked.transpose(2, 0, 1).astype(np.float32, order="C").reshape(3, -1)

    def clipping_would_show(self, shift: Triple) -> bool:
        wanted = self._planes + np.array(shift, np.float32)[:, None]
        luma = np.asarray(brightness(wanted))
        lost = luma - luma.clip(0, 255)
        errors = (wanted - lost).clip(0, 255) - wanted.clip(0, 255)
        return _mean_square(errors) + self._hidden(brightness(shift)) > _VISIBLE_ERROR**2

    def differs_visibly(self, master: Sample) -> bool:
        """Would a splice of the master, by a usual shift, be visibly wrong for this picture?"""
        errors = master._planes - self._planes
        return _mean_square(errors) + self._hidden(_USUAL_BRIGHTNESS) > _VISIBLE_ERROR**2

    @property
    def has_many_saturated(self) -> bool:
        return self._saturated_share > _MANY_SATURATED

    def _hidden(self, luma: float) -> float:
        """The mean square of what saturated colours hide of a shift."""
        return _HIDDEN * self._saturated_share * abs(luma)

    @cached_property
    def _saturated_share(self) -> float:
        low, high = self._planes.min(axis=0), self._planes.max(axis=0)
        saturated = ((low == 0) | (high == 255)) & (high - low > _COLOURFUL)
        return int(np.count_nonzero(saturated)) / len(saturated)


def _mean_square(errors: Pixels) -> float:
    return float(np.vdot(errors, errors)) / errors.size
