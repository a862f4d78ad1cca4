"""What a picture looks like: flat as a mask or busy as a photo, and of which scene."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .counting import rough_pixels
from .formats import open_image
from .opening import EncodedImage

_DECODED_SIZE = 512
_ROWS_COUNTED = 128
_THUMBNAIL = (16, 16)
_FEW_LEVELS, _FEW_COLOURS = 16, 256
_GREY_SPREAD = 2  # a grey JPEG that is stored in colour is off by a level or two


class Look(NamedTuple):
    aspect: float  # the longer side over the shorter, so that EXIF rotation changes nothing
    changes: float  # the share of pixels that differ from their left neighbour
    is_grey: bool
    is_lossy: bool
    is_deep: bool
    has_few_levels: bool
    has_few_colours: bool
    thumbnail: NDArray[np.float64]  # of mean 0 and length 1, so that exposure changes nothing

    def likeness(self, other: Look) -> float:
        """The correlation of the two thumbnails: near 1 for one scene, and near 0 for two."""
        return float(self.thumbnail @ other.thumbnail)


def look_of(image: EncodedImage) -> Look:
    with image.decoding():
        file = open_image(image)
        pixels = rough_pixels(file, _DECODED_SIZE).pixels
    height, width, channels = pixels.shape
    rows = pixels[:: height // _ROWS_COUNTED + 1]
    colours = rows[..., : 3 if channels > 2 else 1].astype(np.int32)
    is_deep = pixels.itemsize > 1

    differs = np.zeros((len(rows), width - 1), bool)
    for channel in range(channels):
        differs |= rows[:, 1:, channel] != rows[:, :-1, channel]
    spread = np.abs(colours - colours[..., :1]).max()
    return Look(
        aspect=max(height, width) / min(height, width),
        changes=differs.sum() / max(differs.size, 1),
        is_grey=bool(spread <= _GREY_SPREAD),
        is_lossy=file.is_lossy,
        is_deep=is_deep,
        has_few_levels=bool(np.count_nonzero(np.bincount(colours.ravel())) <= _FEW_LEVELS),
        has_few_colours=_count_colours(colours) <= min(_FEW_COLOURS, colours[..., 0].size // 16),
        thumbnail=_thumbnail(colours),
    )


def _count_colours(colours: NDArray[np.int32]) -> int:
    codes = np.sort(colours @ (1 << 16 * np.arange(colours.shape[2])), axis=None)
    return int(np.count_nonzero(np.diff(codes))) + 1


def _thumbnail(colours: NDArray[np.int32]) -> NDArray[np.float64]:
    brightness = Image.fromarray(colours @ np.ones(colours.shape[2], np.int32))
    small = np.asarray(brightness.resize(_THUMBNAIL, Image.Resampling.BOX), np.float64).ravel()
    centred: NDArray[np.float64] = small - small.mean()
    return centred / max(float(np.linalg.norm(centred)), 1e-9)
