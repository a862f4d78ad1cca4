"""Fit the colour statistics of a folder."""

import os
from dataclasses import dataclass, replace
from functools import partial

from ...dataset import selection
from ...dataset.dataset import Dataset
from ...dataset.doubts import stop_for
from ...dataset.find import find_dataset
from ...dataset.overview import Overview, check_has_photos, overview
from ...dataset.tree.source import Source
from ...errors import BadFile, Failure, NoUsableImage
from ...files import StrPath
from ...options import PAPER_SCALE, FitOptions
from ...pca.draws import digest
from ...pca.stats import Stats
from ...pca.statsfile import Fitted
from ...statistics import shift_as_in_the_paper, weakness
from ...workers import start_workers
from .shards import sums_of_shards
from .sums import Sums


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
        chosen = selection.sample(chosen, options.sample, options.seed)

    sums = _add_up(dataset, chosen, options)
    sums.failures += [f for f in dataset.failures if selection.in_share(f.path, share)]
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


def _add_up(dataset: Dataset, chosen: list[str], options: FitOptions) -> Sums:
    source, total = dataset.source, Sums()
    paths = [path for path in chosen if selection.in_share(path, options.shard)]
    with start_workers(options, source.root, paths) as workers:
        if dataset.is_sharded:
            results = sums_of_shards(dataset, paths, options, workers)
        else:
            task = partial(_sums_of_photo, source, options.size, options.white)
            results = workers.map(task, paths, stage="fitting", total=len(paths))
        for path, sums in results:
            if isinstance(sums, BadFile):
                total.failures.append(Failure(path, str(sums)))
            else:
                total.add(sums)
    return total


def _sums_of_photo(source: Source, size: int, white: int | None, photo: str) -> Sums:
    return Sums.of(photo, source.read_photo(photo), size, white)


def _fingerprint(dataset: Dataset, chosen: list[str], options: FitOptions) -> str:
    """What the shares of one fit have in common. Sizes tell apart folders with the same names."""
    paths = [f"{dataset.source.root}/{photo}" for photo in chosen[:100]]
    facts = [*chosen, *map(os.path.getsize, filter(os.path.exists, paths))]
    if options.white:
        facts.append(options.white)
    if dataset.is_sharded and options.sample:
        facts += [options.sample, options.seed]
    return digest(*facts).hex()[:16]
