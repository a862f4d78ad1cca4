"""Bring an image to the size at which its colours are counted."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile, get_sampling

from ..pca.shift import Pixels, with_colour
from .decode import current_frame, is_plain
from .opening import EncodedImage
from .picture import Frame, to_image, to_pixels

_HALF_SIZE_COLOUR = 2  # Pillow's number for 4:2:0


def sample_colours(encoded: EncodedImage, size: int) -> NDArray[Any]:
    """Return the visible pixels of the first frame at size x size, as a (3, count) array."""
    with encoded.decoding():
        image, shrunk = _open_reduced(encoded, size)
        if isinstance(image, Frame):
            pixels = with_colour(_resize_pixels(image.pixels, size))
            rows = pixels.reshape(-1, pixels.shape[2])
            return (rows[rows[:, 3] > 0, :3] if image.has_alpha else rows).T
        resized = _resize(image, size, shrunk)
        bands = resized.mode if resized.mode == "RGB" else "LLL"
        planes = b"".join([resized.tobytes("raw", band) for band in bands])
    return np.frombuffer(planes, np.uint8).reshape(3, -1)


def rough_pixels(encoded: EncodedImage, size: int) -> Frame:
    """Return the first frame, at no less than about `size` but as cheaply as can be."""
    with encoded.decoding():
        image, _ = _open_reduced(encoded, size)
        return image if isinstance(image, Frame) else Frame(to_pixels(image), image.info)


def _open_reduced(encoded: EncodedImage, size: int) -> tuple[Image.Image | Frame, int]:
    """Return the first frame, and the factor by which the decoder has already shrunk it."""
    image, data = encoded.open(), encoded.data
    width, height = image.size
    # A JPEG decodes faster at 1/2, 1/4 or 1/8, unless it is lossless and so has no tables.
    if size and min(image.size) > size and isinstance(image, JpegImageFile) and image.quantization:
        block = min(round(_block(min(image.size), size)), 8)
        # At 1/2, colour that is stored at half size would miss the smoothing that it usually gets.
        if block >= 4 or get_sampling(image) != _HALF_SIZE_COLOUR:
            image.draft(None, (max(width // block, 1), max(height // block, 1)))
    frame = image if is_plain(image, data) else current_frame(image, data).without_palette()
    return frame, round(width / image.width)


def _block(side: int, size: int) -> float:
    """The width of a plain average that blurs as much as scikit-image's resize does.

    That is a Gaussian of deviation (factor - 1) / 2, then a bilinear step of variance 1/6.
    """
    return math.sqrt(3 * (side / size - 1) ** 2 + 3) if side > size else 1


def _resize(image: Image.Image, size: int, shrunk: int = 1) -> Image.Image:
    """Averaging whole blocks, then picking pixels, keeps the colours of a proper resize."""
    if size == 0 or (image.size == (size, size) and shrunk == 1):
        return image
    if max(image.size) * shrunk <= size:
        return image.resize((size, size), Image.Resampling.BILINEAR)
    across, down = (max(round(_block(side * shrunk, size) / shrunk), 1) for side in image.size)
    if (across, down) != (1, 1):
        image = image.reduce((across, down))
    return image.resize((size, size), Image.Resampling.NEAREST)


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
