"""Give each file a role: photo, label of a photo, index, held out, or other."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache

from ..errors import Failure, FancyPCAError
from ..files import StrPath
from ..options import Options
from ..progress import progress_bar
from . import masks
from .indexes import read_indexes
from .indexes.base import Index
from .listing import SIDECAR_SUFFIXES, Listing
from .pairing import Partners, shared_stem
from .paths import folder_of, glob_matcher, name_of, stem_of, suffix_of, upwards, with_parents
from .selection import listed_files
from .source import Source
from .splits import held_out_folders
from .words import HELD_OUT, LABELS, kind_of_path, split_of, split_of_path

_DOCUMENT = re.compile(
    r"(readme|licen[cs]e|copying)([._-].*)?|.*\.(names|labels)"
    r"|_?(classes|class_names|labels|labelmap|wnids)\.txt|class_dict\.csv",
    re.IGNORECASE | re.DOTALL,
)


@dataclass
class Dataset:
    """Every file of the listing is in one of these, except that a mask may also be a label."""

    source: Source
    listing: Listing
    photos: list[str] = field(default_factory=list)  # to be fitted and augmented
    held_out: dict[str, str] = field(default_factory=dict)  # photo: reason
    masks: dict[str, str] = field(default_factory=dict)  # mask: reason
    labels: dict[str, list[str]] = field(default_factory=dict)  # label or mask: its photos
    indexes: list[Index] = field(default_factory=list)
    documents: list[str] = field(default_factory=list)  # class names, licence and README
    others: list[str] = field(default_factory=list)
    unselected: set[str] = field(default_factory=set)

    failures: list[Failure] = field(default_factory=list)
    short_stems: dict[str, str] = field(default_factory=dict)  # photo: the part that masks share

    @property
    def unpaired_masks(self) -> list[str]:
        return [mask for mask in self.masks if mask not in self.labels]


def find_dataset(given: StrPath, options: Options, *, with_indexes: bool = True) -> Dataset:
    """Roles come from the whole tree, so that leaving files out never changes those of the rest."""
    source = Source.at(given, options.max_pixels)
    with progress_bar(options.progress, "listing") as advance:
        listing = source.list(advance)
    dataset = Dataset(source, listing, failures=list(listing.failures))
    if not options.plain:
        _guess_roles(dataset, options, with_indexes)
    _apply_options(dataset, options)

    for label, photos in list(dataset.labels.items()):
        photos[:] = [photo for photo in photos if photo not in dataset.masks]
        if not photos:
            del dataset.labels[label]
        for photo in photos:
            if (stem := shared_stem(photo, label)) != stem_of(photo):
                dataset.short_stems[photo] = stem
    dataset.held_out = {p: why for p, why in dataset.held_out.items() if p not in dataset.masks}
    taken = dataset.held_out.keys() | dataset.masks.keys()
    dataset.photos = [picture for picture in listing.pictures if picture not in taken]
    taken = {*dataset.labels, *dataset.documents, *(index.path for index in dataset.indexes)}
    taken.update(failure.path for failure in dataset.failures)
    dataset.others = [path for path in listing.others if path not in taken]

    if options.exclude or options.files_from is not None:
        _select(dataset, options)
    return dataset


def _guess_roles(dataset: Dataset, options: Options, with_indexes: bool) -> None:
    listing = dataset.listing
    partners = cache(lambda: Partners(listing.pictures, listing))  # plain folders never need it
    unreadable = _read_texts(dataset, options, partners) if with_indexes else []

    def add_masks(found: Iterable[masks.Found]) -> None:
        for mask, photos, reason in found:
            dataset.masks[mask], dataset.labels[mask] = reason, list(photos)

    indexed = {photo for index in dataset.indexes for photo in index.photos}
    add_masks(masks.masks_in_folders(listing, indexed, partners))
    add_masks(masks.masks_beside(listing.pictures, partners))
    for index in dataset.indexes:
        add_masks((mask, photos, f"named in {index.path}") for mask, photos in index.masks.items())
        dataset.labels |= index.labels
    rest = [picture for picture in listing.pictures if picture not in dataset.masks]
    by_look = masks.masks_by_look(dataset.source, rest)
    add_masks(found for found in by_look if found[0] not in indexed)

    _hold_out(dataset)
    for path, cause in unreadable:
        if split_of(stem_of(path)) in HELD_OUT and not _has_split_folder(dataset, path):
            raise FancyPCAError(
                f"{path}: {cause}. It may name held-out photos, so fix it or pass --exclude {path}"
            )


def _read_texts(
    dataset: Dataset, options: Options, partners: Callable[[], Partners]
) -> list[Failure]:
    """Sort the files that are not pictures, and return the indexes that cannot be read."""
    unpaired = []
    for path in dataset.listing.others:
        suffix, in_label_folder = suffix_of(path), kind_of_path(folder_of(path)) == LABELS
        may_be_label = suffix in SIDECAR_SUFFIXES or (in_label_folder and not suffix)
        if may_be_label and (photos := partners().of_label(path)):
            dataset.labels[path] = list(photos)
        elif _DOCUMENT.fullmatch(name_of(path)):
            dataset.documents.append(path)
        elif path not in options.exclude:  # only by its own name can an index be overruled
            unpaired.append(path)
    dataset.indexes, unreadable = read_indexes(unpaired, dataset.source, dataset.listing)
    dataset.failures += unreadable
    return unreadable


def _has_split_folder(dataset: Dataset, index: str) -> bool:
    split = split_of(stem_of(index))
    return any(split_of_path(folder_of(photo)) == split for photo in dataset.held_out)


def _hold_out(dataset: Dataset) -> None:
    """Indexes decide, and held out wins; folder names decide for photos that no index places."""
    pictures = dataset.listing.pictures
    if folders := held_out_folders({folder_of(picture) for picture in pictures}):
        training = {photo for index in dataset.indexes for photo in index.training}
        reason_for = cache(lambda folder: next(filter(None, map(folders.get, upwards(folder))), ""))
        for picture in pictures:
            if picture not in training and (reason := reason_for(folder_of(picture))):
                dataset.held_out[picture] = reason
    named_as_source = split_of(os.path.basename(dataset.listing.root)) in HELD_OUT
    if not named_as_source or any(index.training for index in dataset.indexes):
        for index in dataset.indexes:
            dataset.held_out |= dict.fromkeys(index.held_out, f"named in {index.path}")


def _apply_options(dataset: Dataset, options: Options) -> None:
    def matching(option: str, glob: str) -> list[str]:
        if not (pictures := list(filter(glob_matcher([glob]), dataset.listing.pictures))):
            raise FancyPCAError(f"{option} {glob} matches no image; it is relative to SOURCE")
        return pictures

    if named := [mask for glob in options.masks for mask in matching("--masks", glob)]:
        for mask, photos, reason in masks.masks_by_option(named, dataset.listing):
            dataset.masks[mask] = reason
            dataset.labels[mask] = dataset.labels.get(mask) or list(photos)
    for glob in options.hold_out:
        dataset.held_out |= dict.fromkeys(matching("--hold-out", glob), "--hold-out")


def _select(dataset: Dataset, options: Options) -> None:
    """--exclude applies to any file, and --files-from to pictures. Labels follow their photos."""
    listing, excluded, left_out = dataset.listing, glob_matcher(options.exclude), dataset.unselected
    left_out.update(filter(excluded, [*listing.pictures, *listing.others, *listing.links]))
    if options.files_from is not None:
        listed, missing = listed_files(listing, options.files_from)
        left_out.update(p for p in listing.pictures if p not in listed and p not in dataset.labels)
        wanted = with_parents(listed) | set(listing.others)
        dataset.failures = [f for f in dataset.failures if f.path in wanted] + missing
    for label, photos in dataset.labels.items():
        photos[:] = [photo for photo in photos if photo not in left_out]
        if not photos:
            left_out.add(label)

    for paths in dataset.photos, dataset.documents, dataset.others:
        paths[:] = [path for path in paths if path not in left_out]
    for path in left_out:
        for roles in dataset.held_out, dataset.masks, dataset.labels:
            roles.pop(path, None)
    dataset.indexes = [index for index in dataset.indexes if index.path not in left_out]
    dataset.failures = [failure for failure in dataset.failures if not excluded(failure.path)]
