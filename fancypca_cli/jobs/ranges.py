"""Where statistics have no white level, a few photos tell whether they need one."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from ..dataset.dataset import Dataset
from ..dataset.layout.fields import photos_in
from ..dataset.tree.paths import spread, suffix_of
from ..errors import BadFile
from ..images.counting import peak_of_file
from ..images.formats import DEEP_SUFFIXES
from ..pca.stats import Stats
from ..pca.white import FULL_SCALE, UNLESS_IT_IS_LOW, White, level_that_holds

_FILES_OPENED, _SHARDS_OPENED, _PHOTOS_OF_A_SHARD = 32, 2, 16


def white_for_thumbnails(given: int | None, stats: Stats | None, dataset: Dataset | None) -> White:
    """The option, else the statistics' level, else the one that holds a few of the photos."""
    if level := given or (stats and stats.white):
        return White(level)
    peak = highest_value(dataset, dataset.to_shift) if dataset else None
    return UNLESS_IT_IS_LOW if peak is None else White(level_that_holds(peak))


def highest_value(dataset: Dataset, sources: Sequence[str]) -> int | None:
    """In a few of the 16-bit photos of these files or shards; None if none is found."""
    highest = None
    for peak in _peaks(dataset, sources):
        highest = max(peak, highest or 0)
        if level_that_holds(highest) == FULL_SCALE:  # no other photo can change that
            break
    return highest


def _peaks(dataset: Dataset, sources: Sequence[str]) -> Iterator[int]:
    if dataset.is_sharded:
        paths = spread(sources, _SHARDS_OPENED)
    else:
        paths = spread([p for p in sources if suffix_of(p) in DEEP_SUFFIXES], _FILES_OPENED)
    for path in paths:
        with suppress(BadFile):  # it fails by name when its turn comes
            photos = photos_in(dataset.source, path, dataset.shards.get(path))
            for photo in islice(photos, _PHOTOS_OF_A_SHARD):
                if (peak := peak_of_file(photo.image)) is not None:
                    yield peak
