"""Fancy PCA as a step in a training pipeline: a new draw each time that an image is used."""

import operator
import os
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..images.in_memory import Whites, check_shape, shift_array, shift_image
from ..options import PAPER_SCALE, check_strength
from ..pca.draws import ENTROPY_BYTES, Triple, digest, draw_alpha, draw_chance
from ..pca.shift import NO_SHIFT, Basis
from ..statistics import StatsSource, stats_of_a_set

_KERAS_RECIPE = 'see "Keras and tf.data" in docs/python.md'


class FancyPCA:
    """Add one random colour shift to every pixel of an image, and clip.

    It keeps no random state, so it pickles, and the workers of a loader never repeat each other.

    Args:
        stats: a `Stats`, the path of a stats file, or "imagenet".
        alpha_scale: the strength; 0.1 is the paper's.
        method: "pca", "pca-sqrt", "pca-broad" or "channel".
        seed: matters only to calls with a `key`.
        p: the share of images that are shifted.
        bgr: arrays are in OpenCV's order. PIL images are always RGB.
        white: the value of white in uint16 and float pixels. By default it is the statistics'
            level for uint16, and 1 for floats.
    """

    __module__ = "fancypca_cli"  # pickles name it, and must outlive a move
    _whites = Whites()  # for a pickle that has none

    def __init__(
        self,
        stats: StatsSource,
        alpha_scale: float = PAPER_SCALE,
        method: str = "pca",
        seed: int = 0,
        *,
        p: float = 1.0,
        bgr: bool = False,
        white: int | None = None,
    ) -> None:
        check_strength(method, alpha_scale, p)
        resolved = stats_of_a_set(stats)
        self._basis, self._whites = Basis(resolved, method), Whites.of(resolved, white)
        self._alpha_scale, self._method, self._seed = alpha_scale, method, operator.index(seed)
        self._p, self._bgr = p, bgr

    def __repr__(self) -> str:
        return (
            f"FancyPCA(alpha_scale={self._alpha_scale}, method={self._method!r}, "
            f"seed={self._seed}, p={self._p}, bgr={self._bgr})"
        )

    def __call__[Picture: (Image.Image, NDArray[Any])](
        self, image: Picture, *, key: object = None
    ) -> Picture:
        """Draw a shift and apply it. Each image of a batch gets its own."""
        if isinstance(image, np.ndarray) and image.ndim == 4 and len(image):
            check_shape(image)
            keys = [None if key is None else (key, index) for index in range(len(image))]
            return np.stack([self(one, key=own) for one, own in zip(image, keys, strict=True)])
        return self.apply(image, self.draw(key=key))

    def draw(self, *, key: object = None) -> Triple:
        """Return a shift of red, green and blue, in levels of 255. It is zero if `p` says so.

        A `key` of integers and strings, such as (epoch, index), makes the draw repeatable.
        """
        if key is None and "tensorflow" in sys.modules:
            _refuse_tracing()
        entropy = os.urandom(ENTROPY_BYTES) if key is None else digest(self._seed, *_flatten(key))
        if self._p < 1 and draw_chance(entropy) >= self._p:
            return NO_SHIFT
        return self._basis.shift(draw_alpha(entropy, self._alpha_scale))

    def apply[Picture: (Image.Image, NDArray[Any])](self, image: Picture, shift: Triple) -> Picture:
        """Return `clip(image + shift)`, for a PIL image or a channels-last array.

        Arrays are uint8, uint16, or floats, with shape (H, W), (H, W, C) or (N, H, W, C).
        Alpha is left alone. Grey becomes RGB, unless the statistics are grey too.
        """
        if len(shift) != 3:
            raise ValueError(f"expected a shift of red, green and blue, not {shift}")
        if isinstance(image, Image.Image):
            return shift_image(image, shift, self._whites, keep_grey=self._basis.grey)
        if isinstance(image, np.ndarray):
            return shift_array(
                image, shift, self._whites, keep_grey=self._basis.grey, bgr=self._bgr
            )
        advice = "for torch tensors and labelled samples, use fancypca_cli.torch.FancyPCA"
        if type(image).__module__.startswith(("tensorflow", "jax", "keras")):
            advice = f"for TensorFlow, JAX and Keras, {_KERAS_RECIPE}"
        raise TypeError(
            f"expected a PIL image or a NumPy array, not {type(image).__name__}; {advice}"
        )


def _refuse_tracing() -> None:
    if sys.modules["tensorflow"].inside_function():
        raise TypeError(
            "TensorFlow runs this function only once, to trace it, so every image would get the "
            f"same shift; {_KERAS_RECIPE}"
        )


def _flatten(key: Any) -> Iterator[int | str]:
    """NumPy's and PyTorch's integers must give the same draw as Python's."""
    if isinstance(key, tuple | list):
        for part in key:
            yield from _flatten(part)
    elif isinstance(key, str | os.PathLike):
        yield os.fspath(key)
    else:
        yield operator.index(key)
