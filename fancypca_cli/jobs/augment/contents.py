"""The bytes of each file that one source gives. Nothing here touches OUT."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...dataset.rewrite import labels
from ...images.copier import make_copies
from ...images.formats.base import Wanted
from ...images.opening import EncodedImage
from ...images.picture import Copy
from ...options import AugmentOptions
from ...output.history import COLOUR_SETTINGS
from ...output.rows import Settings
from ...pca.draws import Triple, digest, draw_alpha
from ...pca.shift import Basis
from ...pca.stats import Stats
from ...pca.white import FULL_SCALE, White
from ...statistics import PER_IMAGE, stats_of_image
from .plan import Job, Kind


class Shifted(NamedTuple):
    alpha: Triple
    copy: Copy
    typical_shift: float

    def without_bytes(self) -> Shifted:
        _, shift, route, losses = self.copy
        return Shifted(self.alpha, Copy((), shift, route, losses), self.typical_shift)


class Content(NamedTuple):
    name: str
    chunks: Sequence[bytes | memoryview]
    shifted: Shifted | None = None


class Recipe(NamedTuple):
    basis: Basis | None  # None for each image's own
    options: AugmentOptions
    white: White

    @classmethod
    def of(cls, stats: Stats | None, options: AugmentOptions) -> Recipe:
        basis = Basis(stats, options.method) if stats else None
        white = stats.white_level(options.white) if stats else White(options.white or FULL_SCALE)
        return cls(basis, replace(options, files_from=None), white)  # that list can be long

    def with_settings(self, settings: Settings) -> Recipe:
        """The recipe of an earlier run."""
        chosen: Settings = {key: settings.get(key) for key in COLOUR_SETTINGS if key != "stats"}
        stats = None
        if settings["stats"] != PER_IMAGE:
            stats = Stats(**settings["stats"])
        return Recipe.of(stats, replace(self.options, **chosen))

    def contents(self, job: Job, source: EncodedImage) -> Iterator[Content]:
        yield from _carried(job, source.data)
        if names := job.shifted:
            copies = self.shifted(source, job.draw_key, names.values())
            for name, shifted in zip(names, copies, strict=True):
                yield Content(name, shifted.copy.chunks, shifted)

    def shifted(self, image: EncodedImage, key: str, numbers: Iterable[int]) -> Iterator[Shifted]:
        """Draw, shift and encode each of a photo's copies in turn."""
        options = self.options
        basis = self.basis or Basis(stats_of_image(image, self.white.level), options.method)
        typical_shift = basis.typical_shift(options.alpha_scale)
        alphas = [self.alpha(key, number) for number in numbers]
        wanted = Wanted(options.format, options.quality, self.white)
        copies = make_copies(image, map(basis.shift, alphas), wanted)
        for alpha, copy in zip(alphas, copies, strict=True):
            yield Shifted(alpha, copy, typical_shift)

    def alpha(self, key: str, copy: int) -> Triple:
        return draw_alpha(digest(self.options.seed, key, copy), self.options.alpha_scale)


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


def _carried(job: Job, data: bytes) -> Iterator[Content]:
    """The files that are not shifted: originals, masks and labels."""
    template = None
    if job.kind is Kind.TEXT and any(job.outputs.values()):
        template = labels.label_template(job.source, data)
    for name, copy in job.outputs.items():
        if copy and template:
            yield Content(name, [template(job.names_in(copy))])
        elif not copy or job.kind is Kind.UNSHIFTED:
            yield Content(name, [data])
