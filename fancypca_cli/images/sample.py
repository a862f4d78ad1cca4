"""Bring an image to the size at which its colours are counted."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..pca.shift import Pixels, with_colour
from .decode import current_frame, is_plain
from .opening import decoding, open_image
from .picture import Frame, to_image, to_pixels

# Enlarging blends neighbours, which narrows the colours; below this factor it hardly does.
_BLENDING_FACTOR = 1.25


def sample_colours(data: bytes, size: int, max_pixels: int) -> NDArray[Any]:
    """Return the visible pixels of the first frame at size x size, as a (3, count) array."""
    with decoding(max_pixels):
        image = _open_reduced(data, size, max_pixels)
        if isinstance(image, Frame):
            pixels = with_colour(_resize_pixels(image.pixels, size))
            rows = pixels.reshape(-1, pixels.shape[2])
            return (rows[rows[:, 3] > 0, :3] if image.has_alpha else rows).T
        resized = _resize(image, size)
        bands = resized.mode if resized.mode == "RGB" else "LLL"
        planes = b"".join([resized.tobytes("raw", band) for band in bands])
    return np.frombuffer(planes, np.uint8).reshape(3, -1)


def rough_pixels(data: bytes, size: int, max_pixels: int) -> Frame:
    """Return the first frame, at no less than about `size` but as cheaply as can be."""
    with decoding(max_pixels):
        image = _open_reduced(data, size, max_pixels)
        return image if isinstance(image, Frame) else Frame(to_pixels(image), image.info)


def _open_reduced(data: bytes, size: int, max_pixels: int) -> Image.Image | Frame:
    image = open_image(data, max_pixels)
    # A JPEG decodes faster at 1/2, 1/4 or 1/8, unless it is lossless and so has no tables.
    if size and getattr(image, "quantization", None):
        image.draft(None, (size, size))
    return image if is_plain(image, data) else current_frame(image, data).without_palette()


def _resize(image: Image.Image, size: int) -> Image.Image:
    """Averaging whole blocks, then picking pixels, keeps the colours of a proper resize."""
    if size == 0 or image.size == (size, size):
        return image
    factors = max(round(image.width / size), 1), max(round(image.height / size), 1)
    if factors != (1, 1):
        image = image.reduce(factors)
    blends = min(image.size) * _BLENDING_FACTOR < size
    resample = Image.Resampling.BILINEAR if blends else Image.Resampling.NEAREST
    return image.resize((size, size), resample)


def _resize_pixels(pixels: Pixels, size: int) -> Pixels:
    """Channel by channel, since Pillow has no 16-bit colour and would round under alpha."""
    if size == 0:
        return pixels
    height, width, channels = pixels.shape
    if channels in (2, 4):
        if not pixels[..., -1].all():  # averaging would let hidden colours leak into visible ones
            rows, columns = ((np.arange(size) + 0.5) * side / size for side in (height, width))
            picked: Pixels = pixels[rows.astype(int)][:, columns.astype(int)]
            return picked
        return np.dstack([_resize_pixels(pixels[..., :-1], size), np.ones((size, size), "u1")])
    if pixels.dtype == np.uint8:
        return to_pixels(_resize(to_image(pixels), size))
    planes = [Image.fromarray(pixels[..., index].astype(np.int32)) for index in range(channels)]
    return np.dstack([to_pixels(_resize(plane, size)) for plane in planes]).astype(np.uint16)
