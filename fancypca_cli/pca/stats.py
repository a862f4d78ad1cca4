"""The principal components of a set's colours."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import BadFile, FancyPCAError
from ..files import StrPath, save
from ..options import check_white
from . import statsfile
from .moments import Moments
from .statsfile import Fitted, Floats
from .white import FULL_SCALE, White, level_that_holds

_OVERSHOOT = 0.45  # a bicubic resize goes up to this far past white and black
_BITS_OF_ONE = {np.dtype(f"f{n}"): np.ones(1, f"f{n}").view(f"u{n}")[0] for n in (4, 8)}
_largest = np.maximum.reduce


def principal_axes(covariance: Floats) -> tuple[Floats, Floats]:
    """Return eigenvalues, descending, and eigenvectors as columns, largest component positive."""
    values, vectors = np.linalg.eigh(covariance)
    values, vectors = values[::-1], vectors[:, ::-1]
    largest = vectors[np.abs(vectors).argmax(axis=0), range(3)]
    # What is left of a flat direction is rounding error, which a square root would magnify.
    return np.where(values > values[0] * 1e-14, values, 0.0), vectors * np.sign(largest) + 0.0


@dataclass(frozen=True, eq=False)
class Stats:
    """Colour statistics on the 0-1 scale, in RGB order.

    Column i of `eigenvectors` belongs to `eigenvalues[i]`. Hand-written statistics may lack
    `mean`, and only fitted ones have `fitted`, which holds the counts and the exact sums.
    `white` is the value that counts as 1 in 16-bit pixels; without it, that is 65535.
    """

    eigenvalues: Floats
    eigenvectors: Floats
    mean: Floats | None = None
    fitted: Fitted | None = None
    white: int | None = None
    white_is_inferred: bool = False

    def __post_init__(self) -> None:
        values, vectors = np.array(self.eigenvalues, float), np.array(self.eigenvectors, float)
        mean = None if self.mean is None else np.array(self.mean, float)
        _check(values, vectors, mean)
        object.__setattr__(self, "white", check_white(self.white))
        descending = np.argsort(-values, kind="stable")
        object.__setattr__(self, "eigenvalues", values[descending].clip(0))
        object.__setattr__(self, "eigenvectors", vectors[:, descending])
        object.__setattr__(self, "mean", mean)

    @classmethod
    def of(cls, moments: Moments, fitted: Fitted | None = None, white: int | None = None) -> Stats:
        """Without a `white`, 16-bit photos get the level that holds them."""
        level = white or level_that_holds(moments.peak)
        axes, mean = principal_axes(moments.covariance(level)), moments.mean(level)
        if not moments.needs_a_white:
            return cls(*axes, mean, fitted)
        return cls(*axes, mean, fitted, level, white_is_inferred=not white)

    @classmethod
    def imagenet(cls) -> Stats:
        """The values published with fb.resnet.torch."""
        eigenvectors = [
            [-0.5675, 0.7192, 0.4009],
            [-0.5808, -0.0045, -0.8140],
            [-0.5836, -0.6948, 0.4203],
        ]
        eigenvalues, mean = [0.2175, 0.0188, 0.0045], [0.485, 0.456, 0.406]
        return cls(np.array(eigenvalues), np.array(eigenvectors), np.array(mean))

    @classmethod
    def load(cls, path: StrPath) -> Stats:
        """Read a stats file; `-` is stdin."""
        try:
            return cls(*statsfile.parse(statsfile.read(path)))
        except (BadFile, FancyPCAError) as error:
            raise FancyPCAError(f"{'stdin' if path == '-' else path}: {error}") from error

    def save(self, path: StrPath) -> None:
        """Write a stats file. Only an empty file or another stats file is ever replaced."""
        statsfile.check_replaceable(path)
        save(path, self.to_json().encode())

    def to_json(self) -> str:
        names = ("eigenvalues", "eigenvectors", "mean", "std", "covariance")
        arrays = {name: getattr(self, name) for name in names}
        return statsfile.render(arrays, self.fitted, self.white, self.white_is_inferred)

    def axes(self) -> dict[str, Any]:
        """All that a draw depends on, as plain lists. `Stats(**axes)` takes them back."""
        return {
            "eigenvalues": self.eigenvalues.tolist(),
            "eigenvectors": self.eigenvectors.tolist(),
        }

    def white_level(self, given: int | None = None) -> White:
        """For 16-bit pixels. One that is `given` comes first."""
        if given or not self.white:
            return White(given or FULL_SCALE)
        return White(self.white, "inferred" if self.white_is_inferred else "given")

    @property
    def covariance(self) -> Floats:
        if self.fitted:
            return self.fitted.moments.covariance(self.white or FULL_SCALE)
        covariance: Floats = self.eigenvectors * self.eigenvalues @ self.eigenvectors.T
        return covariance

    @property
    def std(self) -> Floats:
        """Each channel's deviation over all pixels."""
        return np.sqrt(self.covariance.diagonal())

    @property
    def shares(self) -> Floats:
        """The part of the variance that lies along each axis."""
        return self.eigenvalues / float(self.eigenvalues.sum() or 1)

    @property
    def is_grey(self) -> bool:
        """The first axis is brightness, and along the others the set varies by under a level."""
        return bool(np.ptp(self.eigenvectors[:, 0]) < 0.01 and self.eigenvalues[1] < 255**-2)

    def project(self, pixels: ArrayLike) -> Floats:
        """Centre (..., 3) pixels and express them in the principal axes.

        Pixels are uint8, uint16 or floats on 0-1. The result is on the 0-1 scale.
        """
        array = np.asarray(pixels)
        if array.shape[-1:] != (3,):
            raise ValueError(f"expected pixels of shape (..., 3), not {array.shape}")
        if self.mean is None:
            raise ValueError("these statistics have no mean to centre the pixels on")
        check_scale(array)
        white = full_scale(array.dtype, self.white)
        projected: Floats = (array / white - self.mean) @ self.eigenvectors
        return projected


def _check(values: Floats, vectors: Floats, mean: Floats | None) -> None:
    if (values.shape, vectors.shape) != ((3,), (3, 3)):
        raise FancyPCAError("expected 3 eigenvalues, and 3 rows of 3 for the eigenvectors")
    if not values.min() >= -1e-12:
        raise FancyPCAError(f"eigenvalues cannot be negative, and one is {values.min():g}")
    # One black and one white pixel give 1.5, the most that the 0-1 scale allows.
    if values.sum() > 1.501:
        raise FancyPCAError(
            f"the eigenvalue {values.max():g} is too large for pixels on 0-1; if they come "
            "from the covariance of pixels on the 0-255 scale, divide them by 255 squared"
        )
    if mean is not None and not 0 <= mean.min() <= mean.max() <= 1:
        raise FancyPCAError("the mean is not on 0-1; if it is on the 0-255 scale, divide it by 255")
    if not (np.abs(vectors).max() < 2 and np.abs(vectors.T @ vectors - np.eye(3)).max() <= 0.02):
        raise FancyPCAError("the eigenvectors are not orthonormal to two places; look for a typo")


def check_scale(pixels: NDArray[Any], white: int = 1) -> None:
    if pixels.dtype.kind == "f" and pixels.size:
        # Read as unsigned integers, negative floats lie above 1 too, so one pass usually does.
        one = _BITS_OF_ONE.get(pixels.dtype) if white == 1 else None
        if not (one and _largest(pixels.view(one.dtype), None) <= one):
            check_float_range(pixels.min(), pixels.max(), white)


def check_float_range(low: float, high: float, white: int) -> None:
    """Normalised floats, and those on another scale, are far outside."""
    if not (low >= -_OVERSHOOT * white and high <= (1 + _OVERSHOOT) * white):
        raise ValueError(
            f"float pixels must be on 0-{white}, and these run from {low:g} to {high:g}; "
            "divide by 255 or give a transform white=255, and leave any normalisation until "
            "afterwards"
        )


def full_scale(dtype: np.dtype[np.generic], level: int | None = None) -> int:
    """The value of white. A `level` holds only for 16-bit pixels."""
    if dtype.kind == "f":
        return 1
    if dtype.kind == "u" and dtype.itemsize <= 2:
        return 255 if dtype.itemsize == 1 else level or FULL_SCALE
    raise ValueError(f"expected uint8, uint16 or float pixels, not {dtype}")
