"""What OUT should hold, as one small job for each source. Nothing here touches OUT."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import replace
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...dataset.dataset import Dataset
from ...dataset.layout.fields import Fields
from ...dataset.layout.validation import classes_of
from ...dataset.rewrite.base import Index
from ...dataset.rewrite.labels import keeps_its_bytes
from ...dataset.selection import in_share
from ...dataset.tree.paths import folded, is_a_picture, join, name_of, split_for_number, suffix_of
from ...dataset.tree.splits import TRAIN, VAL
from ...errors import FancyPCAError
from ...options import FORMAT_SUFFIXES, AugmentOptions
from ...pca.draws import digest
from ...shards import shard_suffix


class Kind(Enum):
    PHOTO = auto()  # shifted
    SHARD = auto()  # its photos are shifted; copy 0 keeps its bytes
    UNSHIFTED = auto()  # a mask or a held-out photo
    TEXT = auto()  # a label, a list of classes or a README
    INDEX = auto()
    LINK = auto()
    LEFT_OUT = auto()  # recorded earlier, and now excluded or out of reach
    GONE = auto()  # recorded earlier, and now deleted
    DROPPED = auto()  # recorded earlier, and now of no use, such as a label with no photo


class Job(NamedTuple):
    """One source, and its files in OUT with their copy numbers. Number 0 keeps its name."""

    source: str
    kind: Kind
    outputs: dict[str, int]
    photo: str = ""  # for a label or a mask: its photo, and the names of that photo's copies
    photo_names: dict[int, str] = {}  # noqa: RUF012
    scene: str = ""  # the photo that gives the draw, where it is not the source itself
    fields: Fields | None = None  # for a shard that is augmented
    # The other pictures that a label may name, and what goes before and after a copy's number.
    others: Sequence[tuple[str, str, str]] = ()

    def names_in(self, copy: int) -> dict[str, str]:
        """For a label: the names of its pictures, the photo first, with those of their copies."""
        names = {name_of(self.photo): self.photo_names[copy]}
        for path, start, end in self.others:
            names.setdefault(name_of(path), name_of(f"{start}_pca{copy}{end}"))
        return names

    @property
    def shifted(self) -> dict[str, int]:
        """The files that get a shift; the others are carried."""
        if self.kind is not Kind.PHOTO and self.kind is not Kind.SHARD:
            return {}
        return {name: copy for name, copy in self.outputs.items() if copy}

    @property
    def draw_key(self) -> str:
        return self.scene or self.source

    def only(self, copies: Container[int]) -> Job:
        return self._replace(outputs={name: n for name, n in self.outputs.items() if n in copies})


class Plan:
    """Jobs are made on demand, since a million names would not fit in memory."""

    def __init__(self, dataset: Dataset, options: AugmentOptions) -> None:
        self.dataset, self.options = dataset, options
        self.classes = _classes(dataset) if options.balance else {}
        self._balanced = _balance(self.classes, options) if options.balance else {}
        self._new_suffix = None  # of a copy's own name; in a shard, its members' change
        if options.format and not dataset.is_sharded:
            self._new_suffix = FORMAT_SUFFIXES[options.format]

        # With --val-fraction, OUT has two sides, and these are what the names in each start with.
        self.sides, self._training, self._held_out = [""], "", ""
        if options.val_fraction:
            self.sides, self._training, self._held_out = [TRAIN, VAL], f"{TRAIN}/", f"{VAL}/"

        share = options.shard
        carried_pictures = [path for path in dataset.carried if self._is_a_picture(path)]
        unshifted = [*dataset.held_out, *dataset.unpaired_masks, *carried_pictures]
        self.to_shift = [path for path in dataset.to_shift if in_share(path, share)]
        self.unshifted = [picture for picture in unshifted if in_share(picture, share)]
        self.labels = [label for label, of in dataset.labels.items() if in_share(of[0], share)]
        self.documents: list[str] = []
        self.indexes: list[Index] = []
        self.links: dict[str, str] = {}
        if not share:  # the run that joins the shares writes these
            self.documents = [path for path in dataset.carried if not self._is_a_picture(path)]
            self.indexes = dataset.indexes
            links = dataset.listing.links.items()
            self.links = {link: to for link, to in links if link not in dataset.unselected}

    def _is_a_picture(self, path: str) -> bool:
        return is_a_picture(path) or self._is_a_shard(path)

    def _is_a_shard(self, path: str) -> bool:
        return self.dataset.is_sharded and bool(shard_suffix(path))

    def sources(self) -> list[str]:
        indexes = [index.path for index in self.indexes]
        return [
            *self.to_shift,
            *self.unshifted,
            *self.labels,
            *self.documents,
            *indexes,
            *self.links,
        ]

    def jobs(self) -> Iterator[Job]:
        yield from self.picture_jobs()
        yield from self.label_jobs()
        yield from map(self.index_job, self.indexes)
        yield from map(self.link_job, self.links)

    def index_job(self, index: Index) -> Job:
        return Job(index.path, Kind.INDEX, dict.fromkeys(index.files(self.sides), 0))

    def link_job(self, link: str) -> Job:
        return Job(link, Kind.LINK, self._on_each_side(link))

    def picture_jobs(self) -> Iterator[Job]:
        dataset = self.dataset
        for photo in self.to_shift:
            if dataset.is_sharded:
                yield Job(photo, Kind.SHARD, self._outputs(photo), fields=dataset.shards[photo])
            else:
                scene = dataset.draws.get(photo, "")
                yield Job(photo, Kind.PHOTO, self._outputs(photo), scene=scene)
        for picture in self.unshifted:
            kind = Kind.SHARD if self._is_a_shard(picture) else Kind.UNSHIFTED
            if picture in dataset.held_out:
                yield Job(picture, kind, self._outputs(picture))
            else:
                yield Job(picture, kind, self._on_each_side(picture))

    def label_jobs(self, failed: Container[str] = ()) -> Iterator[Job]:
        for label in self.labels:
            if photos := [photo for photo in self.dataset.labels[label] if photo not in failed]:
                yield self._label_job(label, photos)
        for document in self.documents:
            yield Job(document, Kind.TEXT, self._on_each_side(document))

    def _label_job(self, label: str, photos: list[str]) -> Job:
        """A label has a copy for each number that any of its photos has."""
        photo_names: dict[int, str] = {}
        for photo in photos:
            for name, copy in self._outputs(photo).items():
                photo_names.setdefault(copy, name_of(name))

        side = self._held_out if photos[0] in self.dataset.held_out else self._training
        start, end = self._split(label)
        photo_suffix = suffix_of(photos[0])
        if self._new_suffix and end.lower().endswith(photo_suffix + suffix_of(label)):
            # `a.jpg.txt` repeats its photo's suffix, which --format changes.
            before, _, after = end.rpartition(".")
            end = f"{before[: -len(photo_suffix)]}{self._new_suffix}.{after}"
        outputs = {}
        for copy in sorted(photo_names):
            name = f"{start}_pca{copy}{end}" if copy else label
            outputs[side + name] = copy

        others = []
        if not keeps_its_bytes(label):
            others += [(photo, *self._split_photo(photo)) for photo in photos[1:]]
            others += [(mask, *self._split(mask)) for mask in self._masks_of.get(photos[0], ())]
        kind = Kind.UNSHIFTED if label in self.dataset.masks else Kind.TEXT
        return Job(label, kind, outputs, photos[0], photo_names, others=others)

    @cached_property
    def _masks_of(self) -> dict[str, list[str]]:
        masks = defaultdict(list)
        for mask in self.dataset.masks:
            for photo in self.dataset.labels.get(mask, ()):
                masks[photo].append(mask)
        return masks

    def leftover_jobs(self, recorded: Iterable[str]) -> Iterator[Job]:
        """Jobs without outputs, for the recorded sources that have no part in this run."""
        dataset, options = self.dataset, self.options
        leftovers = set(recorded).difference(self.sources())
        if not leftovers or options.shard:
            return
        others, planned = set(dataset.others), set(map(folded, self.sources()))
        for source in sorted(leftovers):
            if source in dataset.unread and options.overwrite:  # it may name removed files
                kind = Kind.INDEX
            elif source in dataset.unselected:
                kind = Kind.DROPPED if options.prune else Kind.LEFT_OUT
            elif source in others or folded(source) in planned:  # `a.png` may have become `A.png`
                kind = Kind.DROPPED
            else:
                kind = Kind.GONE if dataset.source.is_gone(source) else Kind.LEFT_OUT
            yield Job(source, kind, {})

    def _outputs(self, photo: str) -> dict[str, int]:
        if photo in self.dataset.held_out:
            return {self._held_out + photo: 0}
        start, end = self._split_photo(photo)
        outputs = {}
        if self.options.keep_originals:
            outputs[self._training + photo] = 0
        for copy in range(1, self._balanced.get(photo, self.options.copies) + 1):
            outputs[f"{self._training}{start}_pca{copy}{end}"] = copy
        return outputs

    def _split_photo(self, photo: str) -> tuple[str, str]:
        start, end = self._split(photo)
        if self._new_suffix:
            end = end[: len(end) - len(suffix_of(photo))] + self._new_suffix
        return start, end

    def _on_each_side(self, path: str) -> dict[str, int]:
        return {join(side, path): 0 for side in self.sides}

    def _split(self, path: str) -> tuple[str, str]:
        """A copy's number goes after the id, which is where loaders split the names."""
        return split_for_number(path, self.dataset.endings.get(path, 0))


def _classes(dataset: Dataset) -> dict[str, list[str]]:
    if dataset.is_sharded:
        raise FancyPCAError("--balance does not work on shards: each copy has all of their samples")
    classes = classes_of(dataset.photos)
    if len(classes) < 2:
        raise FancyPCAError("--balance needs two or more class folders in SOURCE")
    return classes


def _balance(classes: dict[str, list[str]], options: AugmentOptions) -> dict[str, int]:
    """Return copies per photo."""
    originals = int(options.keep_originals)
    images = max(map(len, classes.values())) * (options.copies + originals)
    copies: dict[str, int] = {}
    for members in classes.values():
        each, extra = divmod(images, len(members))
        members.sort(key=lambda photo: digest("balance", photo))
        for rank, photo in enumerate(members):
            copies[photo] = each - originals + (rank < extra)
    return copies


def check_names(plan: Plan, disk_ignores_case: Callable[[], bool]) -> None:
    """Refuse two sources with one output name."""
    if plan.options.shard:  # the two may fall to different shares
        plan = Plan(plan.dataset, replace(plan.options, shard=None))
    suspects = _repeated_hashes(plan)
    if not suspects:
        return
    ignores_case = disk_ignores_case()
    owners: dict[str, str] = {}
    for job in plan.jobs():
        for name in job.outputs:
            if hash(folded(name)) not in suspects:
                continue
            on_the_disk = folded(name) if ignores_case else name
            owner = owners.setdefault(on_the_disk, job.source)
            if owner != job.source:
                raise FancyPCAError(
                    f"{owner} and {job.source} would both be written as {name}; "
                    "rename one, or --exclude it"
                )


def _repeated_hashes(plan: Plan) -> set[int]:
    """A million names do not fit in memory, but their hashes do."""
    names = (name for job in plan.jobs() for name in job.outputs)
    hashes = np.fromiter((hash(folded(name)) for name in names), np.int64)
    hashes.sort()
    is_repeated = hashes[1:] == hashes[:-1]
    return set(hashes[1:][is_repeated].tolist())
