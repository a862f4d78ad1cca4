"""Add up the colours of photos, loose or in shards, and note what went wrong with the others."""

import heapq
from dataclasses import dataclass, field, replace
from functools import partial

from ...dataset.dataset import Dataset
from ...dataset.layout.fields import Fields, photos_in
from ...dataset.selection import in_share, rank
from ...dataset.tree.source import Source
from ...errors import BadFile, Failure, cause_of, may_be_damaged
from ...images.counting import moments_of
from ...options import FitOptions
from ...pca.moments import Moments
from ...workers import start_workers
from ...workers.batches import Workers, report_progress

_File = tuple[str, Fields | None]  # a path, and the fields if it is a shard


@dataclass(slots=True)
class Sums:
    moments: Moments = field(default_factory=Moments)
    images: int = 0
    failures: list[Failure] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add(self, other: Sums) -> None:
        self.moments += other.moments
        self.images += other.images
        self.failures += other.failures
        self.warnings += other.warnings


def add_up(dataset: Dataset, chosen: list[str], options: FitOptions) -> Sums:
    paths = [path for path in chosen if in_share(path, options.shard)]
    total = Sums(failures=[f for f in dataset.failures if in_share(f.path, options.shard)])
    with start_workers(options, dataset.source.root, paths) as workers:
        last_rank = None
        if options.sample and dataset.is_sharded:
            last_rank, without_any = _choose(dataset, options.sample, options.seed, workers)
            paths = [path for path in paths if path not in without_any]
        task = partial(_sums_of, dataset.source, replace(options, files_from=None), last_rank)
        files = ((path, dataset.shards.get(path)) for path in paths)
        for (path, _), sums in workers.map(task, files, stage="fitting", total=len(paths)):
            if isinstance(sums, BadFile):
                total.failures.append(Failure(path, str(sums)))
            else:
                total.add(sums)
    return total


def _sums_of(source: Source, options: FitOptions, last_rank: int | None, file: _File) -> Sums:
    sums = Sums()
    for name, image, fault in photos_in(source, *file, report_progress):
        if last_rank is not None and rank(name, options.seed) > last_rank:
            continue
        try:
            if fault:
                raise BadFile(fault)
            sums.moments += moments_of(image, options.size, options.white)
        except (BadFile, MemoryError) as error:
            sums.failures.append(Failure(name, cause_of(error)))
            continue
        sums.images += 1
        if image.suspicion:
            sums.warnings.append(may_be_damaged(name, image.suspicion))
    return sums


def _choose(dataset: Dataset, count: int, seed: int, workers: Workers) -> tuple[int, set[str]]:
    """Without decoding, find the last rank that --sample takes, and the shards that have none."""
    task, shards = partial(_lowest_ranks, dataset.source, count, seed), dataset.shards
    lowest: list[tuple[int, str]] = []
    readable = set()  # the others fail by name in the second pass
    for (path, _), ranks in workers.map(task, shards.items(), stage="sampling", total=len(shards)):
        if not isinstance(ranks, BadFile):
            readable.add(path)
            lowest = sorted(lowest + [(each, path) for each in ranks])[:count]
    last_rank = lowest[-1][0] if lowest else 0
    return last_rank, readable - {path for _, path in lowest}


def _lowest_ranks(source: Source, count: int, seed: int, file: _File) -> list[int]:
    photos = photos_in(source, *file, report_progress)
    return heapq.nsmallest(count, (rank(photo.name, seed) for photo in photos))
