"""A decoded picture, and a finished copy of one."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..pca.draws import Triple
from ..pca.shift import Pixels, add_shift, with_colour
from ..pca.stats import full_scale
from ..pca.white import White

UNSUPPORTED_SAMPLES = "float, signed and 32-bit pixels are not supported"


class Copy(NamedTuple):
    chunks: Sequence[bytes | memoryview]
    shift: Triple  # as applied, in 8-bit levels
    route: str
    losses: tuple[str, ...] = ()  # what the format that was asked for could not hold


class Frame(NamedTuple):
    """Stored pixels, uint8 or uint16. With a `palette`, one row of colours, they are indices."""

    pixels: Pixels
    duration: int = 0  # in milliseconds
    palette: Pixels | None = None
    extra_band: Pixels | None = None  # such as infrared, which is neither a colour nor alpha
    no_data: int | None = None  # the value, or the index, of samples that are not there
    mask: Pixels | None = None  # true where the pixels are valid
    layout: object = None  # how its own format stored it, for that format's writer
    white: int | None = None  # of 16-bit colours, once the file or the job has said
    is_negative: bool = False  # 16-bit samples count down from white, and so need its level

    @property
    def has_alpha(self) -> bool:
        return self.pixels.shape[2] in (2, 4)

    @property
    def is_grey(self) -> bool:
        return self.palette is None and self.pixels.shape[2] < 3

    @property
    def has_no_colour(self) -> bool:
        return self.is_grey or (self.palette is not None and are_all_grey(self.palette))

    @property
    def lacks_a_white(self) -> bool:
        return self.pixels.itemsize > 1 and self.white is None

    @property
    def full_scale(self) -> int:
        return full_scale(self.pixels.dtype, self.white)

    @property
    def has_extras(self) -> bool:
        return any(each is not None for each in (self.extra_band, self.no_data, self.mask))

    @property
    def is_plain(self) -> bool:
        """8-bit colours, of which every one counts."""
        is_whole = not (self.has_alpha or self.has_extras)
        return is_whole and self.palette is None and self.pixels.dtype == np.uint8

    def peak(self) -> int:
        """The highest sample of a colour, among the pixels that are data and can be seen."""
        colours, counts = colours_of(self.pixels), self.validity()
        if self.has_alpha:
            counts = (self.pixels[..., -1] > 0) & (True if counts is None else counts)
        return int((colours if counts is None else colours[counts]).max(initial=0))

    def with_white(self, white: White) -> Frame:
        if not self.lacks_a_white:
            return self
        if white.origin != "given":
            white.check(self.peak())
        return self._replace(white=white.level)

    def shifted(self, shift: Triple) -> Frame:
        if self.palette is not None:
            palette = add_shift(self.palette, shift)
            if self.no_data is not None:
                palette[0, self.no_data] = self.palette[0, self.no_data]
            return self._replace(palette=palette)
        stored = [-level for level in shift] if self.is_negative else shift
        pixels = add_shift(self.pixels, stored, self.full_scale)
        if self.no_data is not None:
            _keep_no_data_apart(pixels, self.pixels, self.no_data)
        return self._replace(pixels=pixels)

    def validity(self) -> Pixels | None:
        """Which pixels are data, where a mask or a no-data value says so."""
        valid = None
        if self.no_data is not None:
            valid = (colours_of(self.pixels) != self.no_data).all(axis=2)
        if self.mask is not None and self.mask.shape == self.pixels.shape[:2]:
            valid = self.mask if valid is None else valid & self.mask
        return valid

    def without_palette(self) -> Frame:
        if self.palette is None:
            return self
        colours = self.palette[0, :, : 1 if self.has_no_colour else None][self.pixels[..., 0]]
        return Frame(
            np.dstack([colours, self.pixels[..., 1:]]), self.duration, mask=self.validity()
        )

    def in_colour(self) -> Frame:
        return self._replace(pixels=with_colour(self.pixels)) if self.is_grey else self

    def as_positive(self) -> Frame:
        if not self.is_negative:
            return self
        pixels, white = self.pixels.copy(), self.full_scale
        colours_of(pixels)[...] = white - np.minimum(colours_of(pixels), white)
        return self._replace(pixels=pixels, no_data=None, mask=self.validity(), is_negative=False)

    def in_8_bits(self) -> Frame:
        if self.is_negative:
            return self.as_positive().in_8_bits()
        if self.pixels.dtype == np.uint8:
            return self
        levels = _levels_of_255(self.full_scale)
        pixels = levels[self.pixels]
        if self.has_alpha:
            pixels[..., -1] = _levels_of_255(65535)[self.pixels[..., -1]]
        no_data = None if self.no_data is None else int(levels[self.no_data])
        return self._replace(pixels=pixels, no_data=no_data)


@cache
def _levels_of_255(white: int) -> Pixels:
    levels: Pixels = np.rint(np.arange(65536) * 255 / white).clip(0, 255).astype(np.uint8)
    return levels


def are_all_grey(colours: Pixels) -> bool:
    return bool((colours[..., :3] == colours[..., :1]).all())


def colours_of(pixels: Pixels) -> Pixels:
    return pixels[..., : 3 if pixels.shape[-1] > 2 else 1]


def _keep_no_data_apart(shifted: Pixels, source: Pixels, no_data: int) -> None:
    """Band by band, as GDAL reads it. A sample that lands on the value stops one step short."""
    new, old = colours_of(shifted), colours_of(source)
    landed = new == no_data
    new[landed] = np.where(old[landed] > no_data, no_data + 1, no_data - 1)
    new[old == no_data] = no_data


def is_plain_image(image: Image.Image) -> bool:
    """Its colours can be counted as they stand."""
    return image.mode in ("L", "RGB") and "transparency" not in image.info


def to_pixels(image: Image.Image) -> Pixels:
    return np.asarray(image).reshape(image.height, image.width, len(image.getbands()))


def to_image(pixels: Pixels) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def as_opaque_image(pixels: Pixels) -> Image.Image:
    """A fourth channel is padding. That is Pillow's own layout, so nothing is copied then."""
    height, width, channels = pixels.shape
    if channels == 4:
        return Image.frombuffer("RGBX", (width, height), pixels, "raw", "RGBX", 0, 1)
    return to_image(pixels)


def on_white(pixels: Pixels) -> Pixels:
    """Flatten 8-bit pixels that have alpha."""
    colours, alpha = pixels[..., :-1], pixels[..., -1:].astype(np.uint16)
    flat: Pixels = (colours * alpha + 255 * (255 - alpha) + 127) // 255
    return flat.astype(np.uint8)


def row_differences(rows: Pixels, out: Pixels) -> None:
    """Store each row less the one before it, which is far easier to compress."""
    out[0] = rows[0]
    np.subtract(rows[1:], rows[:-1], out=out[1:])
