"""Fancy PCA as a transform of Albumentations or AlbumentationsX."""

from typing import Any

from numpy.random import Generator
from numpy.typing import NDArray

from ..errors import needs_package
from ..images.in_memory import Whites, shift_array
from ..options import PAPER_SCALE, check_strength, check_white
from ..pca.draws import Triple
from ..pca.shift import Basis
from ..pca.stats import Stats
from ..statistics import StatsSource, stats_of_a_set

with needs_package("albumentations", "fancypca_cli.albumentations"):
    import albumentations

_SAVED = ("eigenvalues", "eigenvectors", "white", "white_is_inferred")


class FancyPCA(albumentations.ImageOnlyTransform):
    """Add one random colour shift to every pixel of a sample's images, and clip.

    Images are uint8, uint16, or floats, and keep their shape.

    Args:
        stats: a `Stats`, the path of a stats file, or "imagenet". `to_dict` holds the numbers.
        alpha_scale: the strength; 0.1 is the paper's.
        method: "pca", "pca-sqrt", "pca-broad" or "channel".
        bgr: images are in OpenCV's order, as those of Ultralytics are.
        p: the share of samples that are shifted.
        white: the value of white in uint16 and float pixels. By default it is the statistics'
            level for uint16, and 1 for floats.
    """

    __module__ = "fancypca_cli.albumentations"  # saved pipelines name it, and must outlive a move
    white: int | None = None  # these two for a pickle that has none
    _whites = Whites()

    def __init__(
        self,
        stats: StatsSource | dict[str, Any],
        alpha_scale: float = PAPER_SCALE,
        method: str = "pca",
        *,
        bgr: bool = False,
        p: float = 1.0,
        white: int | None = None,
    ) -> None:
        check_strength(method, alpha_scale, p)
        super().__init__(p=float(p))
        if isinstance(stats, dict):
            stats = Stats(**{key: stats[key] for key in _SAVED if key in stats})
        resolved = stats_of_a_set(stats)
        self._basis, self._whites = Basis(resolved, method), Whites.of(resolved, white)
        # `to_dict` saves the attributes that are named like arguments, so they must be plain.
        self.stats = resolved.axes()
        if resolved.white:
            self.stats |= {"white": resolved.white, "white_is_inferred": resolved.white_is_inferred}
        self.white = check_white(white)
        self.alpha_scale, self.bgr, self._method = float(alpha_scale), bool(bgr), method

    @property
    def method(self) -> str:
        return self._method

    if hasattr(albumentations, "SampledParams"):  # AlbumentationsX, which refuses `get_params`

        def sample_parameters(self, params: Any, data: Any, targets: Any, sampling: Any) -> Any:
            return albumentations.SampledParams(self._draw(sampling.random_generator))

    else:

        def get_params(self) -> dict[str, Triple]:
            return self._draw(self.random_generator)

    def _draw(self, generator: Generator) -> dict[str, Triple]:
        a, b, c = generator.normal(0, self.alpha_scale, 3).tolist()
        return {"shift": self._basis.shift((a, b, c))}

    def apply(self, img: NDArray[Any], shift: Triple, **params: Any) -> NDArray[Any]:
        return shift_array(img, shift, self._whites, keep_grey=True, bgr=self.bgr)
