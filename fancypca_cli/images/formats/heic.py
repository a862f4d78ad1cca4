"""HEIC, of 8 bits, with the `heic` extra."""

from bisect import bisect_right

import numpy as np
from PIL import ImageSequence

from ...errors import BadFile
from ...pca.shift import Pixels
from ..metadata import Metadata
from ..picture import Frame
from .base import (
    HIGH_QUALITY,
    Declared,
    ImageFormat,
    Writer,
    check_nothing_is_lost,
    save_with_pillow,
    with_grey_once,
)
from .boxes import with_colour_space

try:
    import pillow_heif
except ImportError:
    raise BadFile('HEIC needs the heic extra: pip install ".[heic]" in the clone') from None

pillow_heif.register_heif_opener()

_QUALITIES = range(35, HIGH_QUALITY + 1, 2)
_GROWTH = 1.7  # of a copy over its source; the estimate from a part may be a little low
_PATCH, _PATCHES_A_SIDE = 64, 8


class Format(ImageFormat):
    plugin = pillow_heif.HeifImageFile
    has_pages = True
    is_lossy = True

    def declared(self) -> Declared:
        is_grey = "chroma" not in self.image.info
        return Declared(1 if is_grey else 3, self.image.info.get("bit_depth", 8))

    def current_pixels(self) -> Pixels:
        """Deep grey is decoded at its depth, but cannot be written so."""
        check_nothing_is_lost(self.declared(), len(self.image.getbands()), 8)
        return with_grey_once(self.declared(), super().current_pixels())

    def metadata(self) -> Metadata:
        return Metadata.of_pillow(self.open_again().info)  # the main picture's, not the last one's

    @classmethod
    def writer(cls, source: ImageFormat, metadata: Metadata, quality: int | None) -> Writer:
        quality = quality or _highest_quality_that_fits(source)

        def write(frames: list[Frame]) -> list[bytes]:
            return [with_colour_space(_encode(frames, metadata, quality, source), source.data)]

        return write


def _encode(frames: list[Frame], metadata: Metadata, quality: int, source: ImageFormat) -> bytes:
    chroma = source.image.info.get("chroma", 444)
    speed = {"preset": "ultrafast"}  # the others take three times as long, for a similar error
    return save_with_pillow(
        frames, "HEIF", metadata, quality=quality, chroma=chroma, enc_params=speed
    )


def _highest_quality_that_fits(source: ImageFormat) -> int:
    """A file does not state its quality, so some are tried on a part of its largest picture."""
    areas = [page.width * page.height for page in ImageSequence.Iterator(source.image)]
    source.image.seek(areas.index(max(areas)))
    part = _patches(source.current_pixels())
    allowed = _GROWTH * len(source.data) * part.shape[0] * part.shape[1] / sum(areas)

    def size_at(quality: int) -> int:
        return len(_encode([Frame(part)], Metadata(), quality, source))

    fitting = bisect_right(_QUALITIES, allowed, key=size_at)
    return _QUALITIES[max(fitting - 1, 0)]


def _patches(pixels: Pixels) -> Pixels:
    """Squares from all over the picture, side by side."""
    for axis in 0, 1:
        count = pixels.shape[axis] // _PATCH
        if count > _PATCHES_A_SIDE:
            starts = _PATCH * ((np.arange(_PATCHES_A_SIDE) + 0.5) * count // _PATCHES_A_SIDE)
            pixels = pixels.take(np.add.outer(starts, range(_PATCH)).ravel().astype(int), axis)
    return pixels
