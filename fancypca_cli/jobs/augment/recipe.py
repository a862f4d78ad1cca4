"""How a photo becomes its copies: draw, shift and encode."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from ...images.copier import make_copies
from ...images.formats.base import Wanted
from ...images.opening import EncodedImage
from ...images.picture import Copy
from ...options import AugmentOptions
from ...output.rows import Settings
from ...pca.draws import Triple, digest, draw_alpha
from ...pca.shift import NO_SHIFT, Basis
from ...pca.stats import Stats
from ...pca.white import FULL_SCALE, White
from ...statistics import PER_IMAGE, stats_of_image
from .report import Report


class Recipe(NamedTuple):
    basis: Basis | None  # None for each image's own
    options: AugmentOptions
    white: White

    @classmethod
    def of(cls, stats: Stats | None, options: AugmentOptions) -> Recipe:
        basis = Basis(stats, options.method) if stats else None
        white = stats.white_level(options.white) if stats else White(options.white or FULL_SCALE)
        return cls(basis, replace(options, files_from=None), white)  # that list can be long

    def alpha(self, key: str, copy: int) -> Triple:
        return draw_alpha(digest(self.options.seed, key, copy), self.options.alpha_scale)

    def copies(
        self, name: str, image: EncodedImage, alphas: Iterable[Triple], report: Report
    ) -> Iterator[Copy]:
        """The report hears of the photo after its last copy."""
        options = self.options
        basis = self.basis or Basis(stats_of_image(image, self.white.level), options.method)
        wanted = Wanted(options.format, options.quality, self.white)
        shifts, routes = {NO_SHIFT}, []
        for copy in make_copies(image, map(basis.shift, alphas), wanted):
            shifts.add(copy.shift)
            routes.append(copy.route)
            yield copy
        report.repeats += len(routes) + 1 - len(shifts)
        report.add_photo(name, image, basis.typical_shift(options.alpha_scale), routes, copy.losses)


def settings_of(stats: Stats | None, options: AugmentOptions) -> Settings:
    settings: Settings = {"stats": stats.axes() if stats else PER_IMAGE}
    settings["alpha_scale"] = float(options.alpha_scale)
    for name in "method", "seed", "format", "quality", "copies", "keep_originals", "balance":
        settings[name] = getattr(options, name)
    if white := options.white or (stats and stats.white):
        settings["white"] = white
    if options.val_fraction:
        settings["val_fraction"] = float(options.val_fraction)
    return settings
