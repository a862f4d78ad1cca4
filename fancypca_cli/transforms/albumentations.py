"""Fancy PCA as an Albumentations transform."""

from typing import Any

from numpy.typing import NDArray

from ..errors import needs_package
from ..images.in_memory import shift_array
from ..options import PAPER_SCALE, check_strength
from ..pca.draws import Triple
from ..pca.shift import Basis
from ..pca.stats import Stats
from ..statistics import StatsSource, stats_of_a_set

with needs_package("albumentations", "fancypca_cli.albumentations"):
    from albumentations import ImageOnlyTransform


class FancyPCA(ImageOnlyTransform):
    """Add one random colour shift to every pixel of a sample's images, and clip.

    Images are uint8, uint16, or floats on 0-1, and keep their shape.

    Args:
        stats: a `Stats`, the path of a stats file, or "imagenet". `to_dict` holds the numbers.
        alpha_scale: the strength; 0.1 is the paper's.
        method: "pca", "pca-sqrt", "pca-broad" or "channel".
        bgr: images are in OpenCV's order, as those of Ultralytics are.
        p: the share of samples that are shifted.
    """

    __module__ = "fancypca_cli.albumentations"  # saved pipelines name it, and must outlive a move

    def __init__(
        self,
        stats: StatsSource | dict[str, Any],
        alpha_scale: float = PAPER_SCALE,
        method: str = "pca",
        *,
        bgr: bool = False,
        p: float = 1.0,
    ) -> None:
        check_strength(method, alpha_scale, p)
        super().__init__(p=float(p))
        if isinstance(stats, dict):
            stats = Stats(stats["eigenvalues"], stats["eigenvectors"])
        resolved = stats_of_a_set(stats)
        self._basis = Basis(resolved, method)
        # `to_dict` saves the attributes that are named like arguments, so they must be plain.
        self.stats = resolved.axes()
        self.alpha_scale, self.bgr, self._method = float(alpha_scale), bool(bgr), method

    @property
    def method(self) -> str:
        return self._method

    def get_params(self) -> dict[str, Triple]:
        alpha = self.random_generator.normal(0, self.alpha_scale, 3).tolist()
        return {"shift": self._basis.shift(alpha)}

    def apply(self, img: NDArray[Any], shift: Triple, **params: Any) -> NDArray[Any]:
        return shift_array(img, shift, keep_grey=True, bgr=self.bgr)
