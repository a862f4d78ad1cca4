"""Add up the photos in shards. With --sample, a first pass that decodes nothing chooses them."""

import heapq
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from ...dataset.dataset import Dataset
from ...dataset.layout.fields import Fields, photos_in
from ...dataset.selection import rank
from ...dataset.tree.source import Source
from ...errors import BadFile, Failure, cause_of
from ...options import FitOptions
from ...workers.batches import Workers, report_progress
from .sums import Sums


class _Item(NamedTuple):
    shard: str
    fields: Fields


class _Sample(NamedTuple):
    """The photos whose rank is at most `last_rank`."""

    seed: int
    last_rank: int


def sums_of_shards(
    dataset: Dataset, shards: list[str], options: FitOptions, workers: Workers
) -> Iterator[tuple[str, Sums | BadFile]]:
    sample = None
    if options.sample:
        sample, without_any = _choose(dataset, options.sample, options.seed, workers)
        shards = [shard for shard in shards if shard not in without_any]
    task = partial(_sums_of_shard, dataset.source, options.size, options.white, sample)
    items = [_Item(shard, dataset.shards[shard]) for shard in shards]
    for item, sums in workers.map(task, items, stage="fitting", total=len(items)):
        yield item.shard, sums


def _choose(dataset: Dataset, count: int, seed: int, workers: Workers) -> tuple[_Sample, set[str]]:
    """Return the sample, and the shards that have no part in it."""
    task = partial(_lowest_ranks, dataset.source, count, seed)
    items = [_Item(shard, dataset.shards[shard]) for shard in dataset.shards]
    lowest: list[tuple[int, str]] = []
    readable = set()  # the others fail by name in the second pass
    for item, ranks in workers.map(task, items, stage="sampling", total=len(items)):
        if not isinstance(ranks, BadFile):
            readable.add(item.shard)
            lowest = sorted(lowest + [(each, item.shard) for each in ranks])[:count]
    last_rank = lowest[-1][0] if lowest else 0
    return _Sample(seed, last_rank), readable - {shard for _, shard in lowest}


def _lowest_ranks(source: Source, count: int, seed: int, item: _Item) -> list[int]:
    photos = photos_in(source, item.shard, item.fields, report_progress)
    return heapq.nsmallest(count, (rank(photo.name, seed) for photo in photos))


def _sums_of_shard(
    source: Source, size: int, white: int | None, sample: _Sample | None, item: _Item
) -> Sums:
    sums = Sums()
    for name, image, fault in photos_in(source, item.shard, item.fields, report_progress):
        if sample and rank(name, sample.seed) > sample.last_rank:
            continue
        try:
            if fault:
                raise BadFile(fault)
            sums.add(Sums.of(name, image, size, white))
        except (BadFile, MemoryError) as error:
            sums.failures.append(Failure(name, cause_of(error)))
    return sums
