"""PIL images and NumPy arrays that a caller hands over, in place of files."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..errors import BadFile
from ..pca.draws import Triple
from ..pca.shift import Pixels, add_shift, with_colour
from ..pca.stats import check_scale, full_scale
from .picture import Frame, to_image, to_pixels


def shift_image(image: Image.Image, shift: Triple, *, keep_grey: bool) -> Image.Image:
    pixels = pixels_of_image(image)
    if not keep_grey:
        if pixels.dtype != np.uint8:
            raise ValueError(f"PIL has no colour mode as deep as {image.mode}; pass an array")
        pixels = with_colour(pixels)
    result = to_image(add_shift(pixels, shift))
    result.info = image.info.copy()
    result.info.pop("transparency", None)  # it has become alpha
    if result.mode != image.mode and image.mode not in ("P", "RGB"):
        result.info.pop("icc_profile", None)  # it describes other channels
    return result


def shift_array(array: NDArray[Any], shift: Triple, *, keep_grey: bool, bgr: bool) -> NDArray[Any]:
    """All images of a batch get the same shift."""
    check_array(array)
    pixels = with_channels(array)
    if not keep_grey:
        pixels = with_colour(pixels)
    if bgr and pixels.shape[-1] > 2:
        shift = shift[::-1]
    result = add_shift(pixels, shift)
    if array.ndim == 2 and result.shape[2] == 1:
        return result[..., 0]
    return result


def pixels_of_image(image: Image.Image) -> Pixels:
    """Grey or RGB, with alpha if there is any."""
    if image.mode.startswith("I;16"):
        return to_pixels(image).astype(np.uint16)
    if image.mode in ("I", "F"):
        raise ValueError(f"mode {image.mode} has no known white; pass an array on 0-1")
    if image.mode not in ("RGB", "RGBA", "L", "LA") or "transparency" in image.info:
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return to_pixels(image)


def frame_of_array(array: NDArray[Any]) -> Frame:
    """One image that `check_array` has passed. Floats become 16-bit."""
    if not array.size:
        raise BadFile("it has no pixels")
    if array.dtype.kind == "f":
        array = np.rint(array.clip(0, 1) * np.float32(65535))
    is_8_bit = full_scale(array.dtype) == 255
    return Frame(with_channels(array).astype(np.uint8 if is_8_bit else np.uint16, copy=False))


def with_channels(array: NDArray[Any]) -> Pixels:
    return array[..., None] if array.ndim == 2 else array


def check_array(array: NDArray[Any]) -> None:
    if array.ndim not in (2, 3, 4):
        raise ValueError(f"expected shape (H, W), (H, W, C) or (N, H, W, C), not {array.shape}")
    if array.ndim > 2 and not 1 <= array.shape[-1] <= 4:
        raise ValueError(
            f"expected 1 to 4 channels in the last axis of {array.shape}; if it is "
            "channels-first, pass numpy.moveaxis(image, -3, -1)"
        )
    check_scale(array)
