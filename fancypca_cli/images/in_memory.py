"""PIL images and NumPy arrays that a caller hands over, in place of files."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..errors import BadFile
from ..options import check_white
from ..pca.draws import Triple
from ..pca.shift import Pixels, add_shift, with_colour
from ..pca.stats import Stats, check_scale, full_scale
from ..pca.white import ALL_16_BITS, FULL_SCALE, White
from .picture import Frame, colours_of, to_image, to_pixels

_HEADROOM = 1.25  # a resize takes pixels a little past white


class Whites(NamedTuple):
    """What a transform takes for white, in each type of pixel."""

    deep: White = ALL_16_BITS
    floats: int | None = 1  # None where it cannot be known

    @classmethod
    def of(cls, stats: Stats, given: int | None) -> Whites:
        given = check_white(given)
        deep = stats.white_level(given)
        return cls(deep, given or (1 if deep.level == FULL_SCALE else None))

    def of_floats(self) -> int:
        if self.floats is None:
            raise ValueError(
                f"these statistics have a white level of {self.deep.level}, so floats that were "
                f"divided by {FULL_SCALE} would be shifted too far; put the transform before "
                "ToDtype or ToFloat, or pass white=1 if white is 1"
            )
        return self.floats

    def checked(self, pixels: NDArray[Any]) -> int:
        if pixels.dtype.kind == "f":
            check_scale(pixels, self.of_floats())
            return self.of_floats()
        white = full_scale(pixels.dtype, self.deep.level)
        if pixels.itemsize > 1 and self.needs_the_peak:
            self.check_peak(int(colours_of(pixels).max(initial=0)))
        return white

    @property
    def needs_the_peak(self) -> bool:
        return self.deep.origin == "inferred" and self.deep.level < FULL_SCALE

    def check_peak(self, peak: int) -> None:
        if peak > _HEADROOM * self.deep.level:
            raise ValueError(
                f"these pixels reach {peak}, above the white level of {self.deep.level} that "
                "`fit` found; fit again with such photos, or pass white="
            )


def shift_image(
    image: Image.Image, shift: Triple, whites: Whites, *, keep_grey: bool
) -> Image.Image:
    pixels = pixels_of_image(image)
    if not keep_grey:
        if pixels.dtype != np.uint8:
            raise ValueError(f"PIL has no colour mode as deep as {image.mode}; pass an array")
        pixels = with_colour(pixels)
    result = to_image(add_shift(pixels, shift, whites.checked(pixels)))
    result.info = image.info.copy()
    result.info.pop("transparency", None)  # it has become alpha
    if result.mode != image.mode and image.mode not in ("P", "RGB"):
        result.info.pop("icc_profile", None)  # it describes other channels
    return result


def shift_array(
    array: NDArray[Any], shift: Triple, whites: Whites, *, keep_grey: bool, bgr: bool
) -> NDArray[Any]:
    """All images of a batch get the same shift."""
    check_shape(array)
    pixels = with_channels(array)
    white = whites.checked(pixels)
    if not keep_grey:
        pixels = with_colour(pixels)
    if bgr and pixels.shape[-1] > 2:
        shift = shift[::-1]
    result = add_shift(pixels, shift, white)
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
    """One image whose shape and scale have been checked. Floats become 16-bit."""
    if not array.size:
        raise BadFile("it has no pixels")
    if array.dtype.kind == "f":
        scaled = np.rint(array.clip(0, 1) * np.float32(FULL_SCALE))
        return Frame(with_channels(scaled).astype(np.uint16), white=FULL_SCALE)
    is_8_bit = full_scale(array.dtype) == 255
    return Frame(with_channels(array).astype(np.uint8 if is_8_bit else np.uint16, copy=False))


def with_channels(array: NDArray[Any]) -> Pixels:
    return array[..., None] if array.ndim == 2 else array


def check_shape(array: NDArray[Any]) -> None:
    if array.ndim not in (2, 3, 4):
        raise ValueError(f"expected shape (H, W), (H, W, C) or (N, H, W, C), not {array.shape}")
    if array.ndim > 2 and not 1 <= array.shape[-1] <= 4:
        raise ValueError(
            f"expected 1 to 4 channels in the last axis of {array.shape}; if it is "
            "channels-first, pass numpy.moveaxis(image, -3, -1)"
        )
