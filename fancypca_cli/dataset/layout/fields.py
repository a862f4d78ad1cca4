"""The roles of the fields in a shard, applied to each sample as it streams by."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from ...errors import BadFile, Failure
from ...images.opening import EncodedImage
from ...shards.base import Record, Shard
from ..tree.source import Source
from ..tree.splits import SplitColumn
from .model import SampleRule
from .packing import Packing


class Fields(NamedTuple):
    """In lower case, as loaders read them."""

    photos: frozenset[str]
    masks: frozenset[str]
    split_column: SplitColumn | None = None
    is_plain: bool = False

    @classmethod
    def of(cls, rule: SampleRule) -> Fields:
        photos = frozenset(line.text.lower() for line in rule.photos)
        masks = frozenset(line.text.lower() for line in rule.masks)
        return cls(photos, masks - photos, rule.split_column, rule.plain)


def member_name(shard: str, sample: Record, field: str) -> str:
    return f"{shard}/{sample.key}.{field}"


def field_in(text: str) -> str:
    """A field may be given by its name, as `*.seg.png`, or by one member that has it."""
    name = text.rpartition("/")[2]
    return name.partition(".")[2] if name != text or text[0] == "*" else text


class Photo(NamedTuple):
    name: str
    image: EncodedImage
    fault: str = ""  # why it cannot be used


def photos_in(
    source: Source, path: str, fields: Fields | None, report: Callable[[float], None] | None = None
) -> Iterator[Photo]:
    """Each photo of a shard; or without `fields`, the one that the file is."""
    if fields is None:
        yield Photo(path, source.read_photo(path))
        return
    with source.open_shard(path) as shard:
        for batch in SortedRecords(source, path, shard, fields).batches():
            for sample, places in batch:
                if report:
                    report(shard.fraction_read)
                for field, data in (sample.pictures[place] for place in places):
                    fault = sample.fault.cause if sample.fault and not data else ""
                    yield Photo(member_name(path, sample, field), source.as_image(data), fault)


class SortedRecords:
    """One pass over a shard, which gives each sample with the places of its photos."""

    def __init__(self, source: Source, path: str, shard: Shard, fields: Fields) -> None:
        self._path, self._shard, self._fields = path, shard, fields
        self._packing = Packing(source, path, shard.keys_are_paths, fields.split_column)
        self.photo_fields: set[str] = set()
        self.mask_fields: set[str] = set()

    def batches(self) -> Iterator[list[tuple[Record, list[int]]]]:
        column = self._fields.split_column
        is_empty, has_pictures = True, False
        for batch in self._shard.batches(column and column.name):
            for sample in batch if not self._fields.is_plain else ():
                self._packing.add(sample)
            is_empty = False
            has_pictures = has_pictures or any(sample.pictures for sample in batch)
            yield list(map(self._sorted, batch))
        self._packing.check()
        if not (is_empty or has_pictures):
            raise BadFile("it holds no pictures; --exclude it, or --carry it")

    def _sorted(self, sample: Record) -> tuple[Record, list[int]]:
        """A sample's only picture is a photo, unless its field says more than a format."""
        photos, masks, _, is_plain = self._fields
        names, places = [picture.field for picture in sample.pictures], []
        is_alone = len(set(names)) == 1 and "." not in names[0] and bool(photos)
        for place, name in enumerate(names):
            if name.lower() in masks:
                self.mask_fields.add(name)
            elif name.lower() in photos or is_plain or is_alone:
                self.photo_fields.add(name)
                places.append(place)
            else:
                member = member_name(self._path, sample, name)
                raise BadFile(f"no line covers a field of it; give --masks or --photos: {member}")
        if names and photos and not places:  # it may be a photo under a mask's field
            cause = "its field is one of masks, but its sample has no photo"
            sample = sample._replace(fault=Failure(names[0], cause))
        return sample, places
