"""From an image that Pillow has opened to the pixels that it stores, at their full depth."""

from typing import Any

import numpy as np
from PIL import Image

from ..errors import BadFile
from ..pca.shift import Pixels
from .picture import are_all_grey, to_pixels


def stored_pixels(image: Image.Image) -> Pixels:
    """Grey or RGB, with alpha if there is any."""
    if image.mode.startswith("I;16"):
        return to_pixels(image).astype(np.uint16)
    if image.mode in ("L", "LA", "RGB", "RGBA"):
        return to_pixels(image)
    if image.mode in ("P", "PA"):
        is_grey = are_all_grey(np.reshape(image.getpalette() or [], (-1, 3)))
        return to_pixels(
            image.convert(("L" if is_grey else "RGB") + "A" * image.has_transparency_data)
        )
    return to_pixels(image.convert("L" if image.mode == "1" else "RGB"))


def deep_colour(image: Any, again: Any) -> Pixels:
    """Pillow keeps only the high bytes of 16-bit colour, so it is asked `again` for the rest."""
    arguments = image.tile[0].args
    raw_mode = arguments if isinstance(arguments, str) else arguments[0]
    if raw_mode == "LA;16B":  # its four bytes, read as if they were four channels
        return _decode_as(again, "RGBA").view(">u2").astype(np.uint16)
    bands, _, order = raw_mode.partition(";16")
    if bands not in ("RGB", "RGBA", "RGBX", "CMYK") or order not in ("B", "L", "N"):
        raise BadFile(f"16-bit pixels laid out as {bands} are not supported")
    is_big = order == "B" or (order == "N" and not np.little_endian)
    low = _decode_as(again, f"{bands};16{'L' if is_big else 'B'}")
    pixels: Pixels = to_pixels(image).astype(np.uint16) << 8 | low
    if bands == "CMYK":
        light = 65535 - pixels.astype(np.uint32)
        return ((light[..., :3] * light[..., 3:] + 32767) // 65535).astype(np.uint16)
    return pixels


def _decode_as(image: Any, raw_mode: str) -> Pixels:
    image.tile = [
        tile._replace(args=raw_mode if isinstance(tile.args, str) else (raw_mode, *tile.args[1:]))
        for tile in image.tile
    ]
    return to_pixels(image)
