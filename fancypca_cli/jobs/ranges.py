"""Where statistics have no white level, a few photos tell whether they need one."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from ..dataset.dataset import Dataset
from ..dataset.layout.fields import photos_in
from ..dataset.tree.paths import spread, suffix_of
from ..errors import BadFile
from ..images.formats import DEEP_SUFFIXES
from ..images.sample import peak_of_file
from ..pca.white import FULL_SCALE, level_that_holds

_FILES_OPENED, _SHARDS_OPENED, _PHOTOS_OF_A_SHARD = 32, 2, 16


def sampled_level(dataset: Dataset) -> int | None:
    peak = highest_value(dataset, dataset.to_shift)
    return None if peak is None else level_that_holds(peak)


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
