"""Bring an image to the size at which its colours are counted."""

import math
from collections.abc import Iterable

import numpy as np
from PIL import Image

from ..pca import enlarging
from ..pca.moments import Moments, Totals
from ..pca.shift import Pixels, with_colour
from .formats import open_image
from .formats.base import ImageFormat
from .opening import EncodedImage
from .picture import Frame, to_image, to_pixels


def moments_of(picture: EncodedImage | Frame, size: int, white: int | None = None) -> Moments:
    """Sum the visible pixels of the first frame, at size x size."""
    if isinstance(picture, Frame):
        return _moments_of_frame(picture, size, white)
    with picture.decoding():
        file = open_image(picture)
        if file.has_pages and file.declared().bits > 8:  # a stack's first page may be its darkest
            pages = file.frames()
            first = _moments_of_frame(next(pages), size, white)
            return first + Moments(peak=_peak_of(pages) or 0)
        image, shrunk = _first_picture(file, size)
        if isinstance(image, Frame):
            return _moments_of_frame(image, size, white)
        return _moments_of_image(image, size, shrunk)


def peak_of_file(encoded: EncodedImage) -> int | None:
    """None for a picture that needs no white level."""
    with encoded.decoding():
        file = open_image(encoded)
        return _peak_of(file.stored_frames()) if file.declared().bits > 8 else None


def _peak_of(frames: Iterable[Frame]) -> int | None:
    return max((frame.peak() for frame in frames if frame.lacks_a_white), default=None)


def _moments_of_frame(frame: Frame, size: int, white: int | None) -> Moments:
    frame = frame.without_palette()
    if frame.is_plain:
        return _moments_of_image(to_image(frame.pixels), size)
    pixels = _hiding_no_data(frame)
    if not frame.lacks_a_white:
        return Moments(_visible_totals(pixels, size))
    if white:  # a few hot pixels would outweigh the whole picture
        pixels = np.minimum(pixels, white)
    return Moments(raw=_visible_totals(pixels, size), peak=frame.peak())


def _moments_of_image(picture: Image.Image, size: int, shrunk: int = 1) -> Moments:
    """It is grey or RGB, and may have been `shrunk` by its decoder."""
    if max(picture.size) * shrunk <= min(size, enlarging.LARGEST_SIDE):
        return Moments(enlarging.totals(with_colour(to_pixels(picture))[..., :3], size))
    resized = _resize(picture, size, shrunk)
    bands = "LLL" if resized.mode == "L" else "RGB"
    planes = b"".join([resized.tobytes("raw", band) for band in bands])
    return Moments.of(np.frombuffer(planes, np.uint8).reshape(3, -1))


def _visible_totals(pixels: Pixels, size: int) -> Totals:
    pixels = with_colour(_resize_pixels(pixels, size))
    rows = pixels.reshape(-1, pixels.shape[2])
    if pixels.shape[2] == 4:
        rows = rows[rows[:, 3] > 0, :3]
    return Totals.of(rows.T)


def rough_pixels(file: ImageFormat, size: int) -> Frame:
    """Return the first frame, at no less than about `size` but as cheaply as can be."""
    image, _ = _first_picture(file, size)
    if isinstance(image, Frame):
        return image.without_palette()
    return Frame(to_pixels(image.convert("RGB") if image.mode == "RGBX" else image))


def _first_picture(file: ImageFormat, size: int) -> tuple[Image.Image | Frame, int]:
    return file.first_picture(lambda side: round(_block(side, size)) if size else 1)


def _hiding_no_data(frame: Frame) -> Pixels:
    """Pixels that are not data count as transparent."""
    valid = frame.validity()
    if valid is None:
        return frame.pixels
    if frame.has_alpha:
        return np.dstack([frame.pixels[..., :-1], frame.pixels[..., -1] * valid])
    return np.dstack([frame.pixels, valid.astype(frame.pixels.dtype)])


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
