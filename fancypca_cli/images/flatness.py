"""How much of a picture is flat colour: nearly all of a mask, and little of a photo."""

from typing import NamedTuple

from .opening import EncodedImage
from .sample import rough_pixels


class Flatness(NamedTuple):
    shape: tuple[int, ...]
    share: float  # of pixels that equal the one before them


def flatness(image: EncodedImage) -> Flatness:
    pixels = rough_pixels(image, 0).pixels
    line = pixels.reshape(-1, pixels.shape[2])
    changes = int((line[1:] != line[:-1]).any(axis=1).sum())
    return Flatness(pixels.shape[:2], 1 - changes / len(line))
