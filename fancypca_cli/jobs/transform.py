"""Fancy PCA as a step in a training pipeline: a new draw each time that an image is used."""

import operator
import os
from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..errors import FancyPCAError
from ..images.picture import to_image, to_pixels
from ..options import PAPER_SCALE, check_strength
from ..pca.draws import ENTROPY_BYTES, Triple, digest, draw_alpha
from ..pca.shift import Basis, Pixels, add_shift, with_colour
from ..pca.stats import check_scale
from .statistics import StatsSource, resolve_stats

Picture = TypeVar("Picture", Image.Image, NDArray[Any])


class FancyPCA:
    """Add one random colour shift to every pixel of an image, and clip.

    It keeps no random state, so it pickles, and the workers of a loader never repeat each other.
    `seed` matters only to calls with a `key`.
    """

    def __init__(
        self,
        stats: StatsSource,
        alpha_scale: float = PAPER_SCALE,
        method: str = "pca",
        seed: int = 0,
    ) -> None:
        check_strength(method, alpha_scale)
        resolved = resolve_stats(stats).stats
        if resolved is None:
            raise FancyPCAError("FancyPCA needs the statistics of a set, not per-image")
        self._basis = Basis(resolved, method)
        self._alpha_scale, self._method, self._seed = alpha_scale, method, operator.index(seed)

    def __repr__(self) -> str:
        return (
            f"FancyPCA(alpha_scale={self._alpha_scale}, method={self._method!r}, seed={self._seed})"
        )

    def __call__(self, image: Picture, key: object = None) -> Picture:
        """Return a shifted copy of a PIL image, or of a channels-last array or batch.

        Arrays are uint8, uint16, or floats on 0-1, with shape (H, W), (H, W, C) or (N, H, W, C).
        Alpha is left alone. Grey becomes RGB, unless the statistics are grey too. A `key` of
        integers and strings, such as (epoch, index), makes the draw repeatable.
        """
        if isinstance(image, Image.Image):
            return self._shift_image(image, self._draw(key))
        if not isinstance(image, np.ndarray):
            raise TypeError(
                f"expected a PIL image or a NumPy array, not {type(image).__name__}; "
                "put FancyPCA before the step that makes a tensor"
            )
        _check_array(image)
        if image.ndim == 4:
            keys = (None if key is None else (key, index) for index in range(len(image)))
            shifted = [self(one, own) for one, own in zip(image, keys, strict=True)]
            return np.stack(shifted) if shifted else image.copy()
        result = self._shift(image if image.ndim == 3 else image[..., None], self._draw(key))
        return result[..., 0] if image.ndim == 2 and result.shape[2] == 1 else result

    def _draw(self, key: object) -> Triple:
        entropy = os.urandom(ENTROPY_BYTES) if key is None else digest(self._seed, *_flatten(key))
        return self._basis.shift(draw_alpha(entropy, self._alpha_scale))

    def _shift(self, pixels: Pixels, shift: Triple) -> Pixels:
        return add_shift(pixels if self._basis.grey else with_colour(pixels), shift)

    def _shift_image(self, image: Image.Image, shift: Triple) -> Image.Image:
        if image.mode.startswith("I;16") and self._basis.grey:
            pixels = to_pixels(image).astype(np.uint16)
        elif image.mode[0] in "IF":
            raise ValueError(f"PIL has no colour mode as deep as {image.mode}; pass an array")
        else:
            if image.mode not in ("RGB", "RGBA", "L", "LA") or "transparency" in image.info:
                image = image.convert("RGBA" if image.has_transparency_data else "RGB")
            pixels = to_pixels(image)
        result = to_image(self._shift(pixels, shift))
        result.info = image.info.copy()
        if result.mode != image.mode:
            result.info.pop("icc_profile", None)
        return result


def _flatten(key: Any) -> Iterator[int | str]:
    """NumPy's and PyTorch's integers must give the same draw as Python's."""
    if isinstance(key, tuple | list):
        for part in key:
            yield from _flatten(part)
    else:
        yield os.fspath(key) if isinstance(key, str | os.PathLike) else operator.index(key)


def _check_array(array: NDArray[Any]) -> None:
    if array.ndim not in (2, 3, 4):
        raise ValueError(f"expected shape (H, W), (H, W, C) or (N, H, W, C), not {array.shape}")
    if array.ndim > 2 and not 1 <= array.shape[-1] <= 4:
        raise ValueError(
            f"expected 1 to 4 channels in the last axis of {array.shape}; if it is "
            "channels-first, pass numpy.moveaxis(image, -3, -1)"
        )
    check_scale(array)
