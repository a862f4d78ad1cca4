"""Images that a caller hands to a job, in place of a folder."""

import os
from collections.abc import Mapping
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..dataset.tree.source import Source
from ..errors import FancyPCAError
from ..files import StrPath
from ..images.in_memory import check_shape, frame_of_array, pixels_of_image
from ..images.opening import EncodedImage
from ..images.picture import Frame
from ..options import Options
from ..pca.stats import check_scale

Encoded = StrPath | bytes
Decoded = Image.Image | NDArray[Any]

_SELECT_FILES = "layout exclude files_from masks photos carry hold_out val_fraction".split()


def is_a_path(source: object) -> TypeGuard[StrPath]:
    return isinstance(source, str | os.PathLike)


def is_decoded(image: object) -> bool:
    return isinstance(image, Image.Image | np.ndarray)


def check_selects_nothing(options: Options) -> None:
    for name in (*_SELECT_FILES, "shard", "scheduler"):
        if getattr(options, name):
            raise FancyPCAError(f"{name} needs a folder; with an iterable, choose what it yields")


def checked_image(image: Any) -> Encoded | Decoded:
    if isinstance(image, Mapping) and image.keys() == {"bytes", "path"}:  # as Hugging Face's
        image = image["bytes"] or image["path"]
    if image is None:  # an empty cell fails as an empty file does
        return b""
    if isinstance(image, np.ndarray):
        check_shape(image)
        check_scale(image)
        return image
    if isinstance(image, bytearray | memoryview):
        return bytes(image)
    if isinstance(image, Image.Image | bytes | str | os.PathLike):
        return image
    raise TypeError(
        f"expected PIL images, channels-last arrays, bytes or paths, not a "
        f"{type(image).__name__}; yield each sample's image alone, and a tensor as "
        "image.movedim(-3, -1).numpy()"
    )


def picture_of(source: Source, image: Encoded | Decoded) -> Frame | EncodedImage:
    """Held to the limits of `source`, whose root is where paths start."""
    if isinstance(image, np.ndarray):
        source.as_image(b"").check_pixels(image.shape[0] * image.shape[1])
        return frame_of_array(image)
    if isinstance(image, Image.Image):
        limits = source.as_image(b"")
        limits.check_pixels(image.width * image.height)
        with limits.decoding():  # it may not have been loaded yet
            return Frame(pixels_of_image(image))
    if isinstance(image, bytes):
        return source.as_image(image)
    path = os.path.join(source.root, image)
    return source._replace(root=os.path.dirname(path)).read_photo(os.path.basename(path))
