"""Fit the colour statistics of a folder."""

import os
from dataclasses import dataclass, replace

from ...dataset import selection
from ...dataset.dataset import Dataset
from ...dataset.doubts import stop_for
from ...dataset.find import find_dataset
from ...dataset.overview import Overview, check_has_photos, overview
from ...errors import Failure, NoUsableImage
from ...files import StrPath
from ...options import PAPER_SCALE, FitOptions
from ...pca.draws import digest
from ...pca.stats import Stats
from ...pca.statsfile import Fitted
from ...statistics import shift_as_in_the_paper, weakness
from .sums import add_up


@dataclass
class FitSummary:
    images: int
    pixels: int
    eigenvalues: list[float]
    typical_shift: float  # in 8-bit levels, at the paper's alpha scale
    white: int | None  # of the 16-bit photos, if there are any
    dataset: Overview
    failures: list[Failure]
    warnings: list[str]


def run_fit(source: StrPath, options: FitOptions) -> tuple[Stats, FitSummary]:
    dataset = find_dataset(source, options)
    stop_for([doubt for doubt in dataset.doubts if doubt.is_about_photos])
    check_has_photos(dataset, source)
    share, chosen = options.shard, dataset.to_shift
    if options.sample and not dataset.is_sharded:
        chosen = selection.random_subset(chosen, options.sample, options.seed)

    sums = add_up(dataset, chosen, options)
    failures, warnings = sorted(sums.failures), sorted(sums.warnings)
    if not (sums.moments.pixels or share):
        why = "every pixel is transparent" if sums.images else "none could be read"
        raise NoUsableImage(f"no usable image in {source}: {why}", failures)

    fitted = Fitted(sums.moments, sums.images, len(failures), options.size)
    if share:
        fitted = replace(fitted, shard=share, selection=_fingerprint(dataset, chosen, options))
    stats = Stats.of(sums.moments, fitted, options.white)
    typical = shift_as_in_the_paper(stats)
    if not share:
        warnings += weakness(typical, PAPER_SCALE, stats)
    eigenvalues = stats.eigenvalues.tolist()
    return stats, FitSummary(
        sums.images,
        sums.moments.pixels,
        eigenvalues,
        typical,
        stats.white,
        overview(dataset),
        failures,
        warnings,
    )


def _fingerprint(dataset: Dataset, chosen: list[str], options: FitOptions) -> str:
    """What the shares of one fit have in common. Sizes tell apart folders with the same names."""
    paths = [f"{dataset.source.root}/{photo}" for photo in chosen[:100]]
    facts = [*chosen, *map(os.path.getsize, filter(os.path.exists, paths))]
    if options.white:
        facts.append(options.white)
    if dataset.is_sharded and options.sample:
        facts += [options.sample, options.seed]
    return digest(*facts).hex()[:16]
