"""A decoded picture, and a finished copy of one."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ..pca.draws import Triple
from ..pca.shift import Pixels, add_shift, with_colour

UNSUPPORTED_SAMPLES = "float, signed and 32-bit pixels are not supported"


class Copy(NamedTuple):
    chunks: Sequence[bytes | memoryview]
    shift: Triple  # as applied, in 8-bit levels
    route: str
    losses: tuple[str, ...] = ()  # what the format that was asked for could not hold


@dataclass(frozen=True)
class Frame:
    """Stored pixels, uint8 or uint16, and Pillow's `info` about them.

    With a `palette`, which is one row of colours, the pixels are indices into it.
    """

    pixels: Pixels
    info: dict[Any, Any] = field(default_factory=dict)
    palette: Pixels | None = None

    @property
    def has_alpha(self) -> bool:
        return self.pixels.shape[2] in (2, 4)

    def shifted(self, shift: Triple) -> "Frame":
        if self.palette is None:
            return Frame(add_shift(self.pixels, shift), self.info)
        return Frame(self.pixels, self.info, add_shift(self.palette, shift))

    def without_palette(self) -> "Frame":
        if self.palette is None:
            return self
        colours = self.palette[0][self.pixels[..., 0]]
        return Frame(np.dstack([colours, self.pixels[..., 1:]]), self.info)

    def in_colour(self) -> "Frame":
        """A grey colour profile does not describe RGB, so it goes."""
        if self.palette is not None or self.pixels.shape[2] > 2:
            return self
        return Frame(with_colour(self.pixels), self.info | {"icc_profile": None})

    def in_8_bits(self) -> "Frame":
        if self.pixels.dtype == np.uint8:
            return self
        return replace(self, pixels=((self.pixels + np.uint32(128)) // 257).astype(np.uint8))


def to_pixels(image: Image.Image) -> Pixels:
    return np.asarray(image).reshape(image.height, image.width, len(image.getbands()))


def to_image(pixels: Pixels) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def on_white(pixels: Pixels) -> Pixels:
    """Flatten 8-bit pixels that have alpha."""
    colours, alpha = pixels[..., :-1], pixels[..., -1:].astype(np.uint16)
    flat: Pixels = (colours * alpha + 255 * (255 - alpha) + 127) // 255
    return flat.astype(np.uint8)


def row_differences(rows: Pixels, out: Pixels) -> None:
    """Store each row less the one before it, which is far easier to compress."""
    out[0] = rows[0]
    np.subtract(rows[1:], rows[:-1], out=out[1:])
