"""Fit the colour statistics of images that a caller yields, without holding them."""

import heapq
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, groupby, islice
from operator import length_hint
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ...dataset.selection import rank
from ...dataset.tree.source import Source
from ...errors import BadFile, Failure, NoUsableImage
from ...images.counting import moments_of
from ...options import FitOptions
from ...pca.moments import Moments
from ...pca.stats import Stats
from ...pca.statsfile import Fitted
from ...progress import progress_bar
from ...workers import SMALL_JOB_FILES, start_local_workers
from ..given import (
    Decoded,
    Encoded,
    check_selects_nothing,
    checked_image,
    is_a_path,
    is_decoded,
    picture_of,
)

Images = Iterable[Encoded | Decoded | Mapping[str, Any]] | Decoded | bytes


class _Item(NamedTuple):
    number: int
    image: Encoded | Decoded

    def failed(self, error: BadFile) -> _Result:
        name = os.fspath(self.image) if is_a_path(self.image) else f"image {self.number}"
        return _Result(self.number, Failure(name, str(error)))


class _Result(NamedTuple):
    number: int
    outcome: Moments | Failure


def fit_images(images: Any, options: FitOptions) -> tuple[Stats, list[Failure]]:
    check_selects_nothing(options)
    items: Iterator[_Item] = (_Item(*numbered) for numbered in enumerate(_each_image(images)))
    results: Iterable[_Result]
    if options.sample:
        contenders = _results(_contenders(items, options.sample, options.seed), options, None)
        results = heapq.nsmallest(
            options.sample, contenders, key=lambda result: rank(result.number, options.seed)
        )
    else:
        results = _results(items, options, length_hint(images) or None)

    moments, count, failed = Moments(), 0, []
    for number, outcome in results:
        if isinstance(outcome, Failure):
            failed.append((number, outcome))
        else:
            moments, count = moments + outcome, count + 1
    failures = [failure for _, failure in sorted(failed)]
    if not moments.pixels:
        why = "there are none, or every pixel is transparent"
        if failures and not count:
            why = f"all failed, the first being {failures[0].path}: {failures[0].cause}"
        raise NoUsableImage(f"no usable image among those given: {why}", failures)
    fitted = Fitted(moments, count, len(failures), options.size)
    return Stats.of(moments, fitted, options.white), failures


def _each_image(images: Any) -> Iterator[Encoded | Decoded]:
    """One picture is not a sequence of rows, and a batch is its pictures."""
    if isinstance(images, np.ndarray) and images.dtype != object:
        if images.ndim < 3:
            raise ValueError(f"shape {images.shape} is ambiguous; pass a list of (H, W, C) arrays")
        if images.ndim == 3 and min(images.shape[0], images.shape[2]) <= 4:
            images = [images]
    elif isinstance(images, Image.Image | bytes):
        images = [images]
    for image in map(checked_image, images):
        if isinstance(image, np.ndarray) and image.ndim == 4:
            yield from image
        else:
            yield image


def _contenders(items: Iterator[_Item], count: int, seed: int) -> Iterator[_Item]:
    """The length is unknown, so take each image that is in the sample when its turn comes."""
    negated_ranks: list[int] = []
    for item in items:
        negated = -rank(item.number, seed)
        if len(negated_ranks) < count:
            heapq.heappush(negated_ranks, negated)
        elif heapq.heappushpop(negated_ranks, negated) == negated:
            continue
        yield item


def _results(items: Iterator[_Item], options: FitOptions, total: int | None) -> Iterator[_Result]:
    """Files are worth a worker's while. Pixels are counted at once: their owner may reuse them."""
    task = partial(_result_of, Source(os.getcwd(), options.max_pixels), options.size, options.white)
    for are_decoded, run in groupby(items, key=lambda item: is_decoded(item.image)):
        if are_decoded:
            with progress_bar(options.progress, "fitting", total) as advance:
                for item in run:
                    yield task(item)
                    advance(1)
        else:
            yield from _from_workers(task, run, options, total)


def _from_workers(
    task: Callable[[_Item], _Result], items: Iterator[_Item], options: FitOptions, total: int | None
) -> Iterator[_Result]:
    first = list(islice(items, SMALL_JOB_FILES + 1))
    with start_local_workers(options, is_small=len(first) <= SMALL_JOB_FILES) as workers:
        for item, result in workers.map(task, chain(first, items), stage="fitting", total=total):
            yield item.failed(result) if isinstance(result, BadFile) else result


def _result_of(source: Source, size: int, white: int | None, item: _Item) -> _Result:
    try:
        return _Result(item.number, moments_of(picture_of(source, item.image), size, white))
    except BadFile as error:
        return item.failed(error)
