"""Tell masks from photos. A shifted mask is corrupt, and a class called `masks` is not one."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator

from .listing import Listing
from .pairing import Partners
from .paths import folder_of, name_of, stem_of, suffix_of, upwards, with_parents
from .words import LABELS, PHOTOS, kind_of, kind_of_path

_MASK_ENDING = re.compile(
    r"[_.-](?:masks?|seg|segmentation|gt|parts)(?:_\d+)?\.\w+$", re.IGNORECASE
)
_LOSSY_SUFFIXES = (".jpg", ".jpeg")

Found = tuple[str, list[str], str]  # a mask, its photos, and the reason


def masks_beside(pictures: list[str], partners: Callable[[], Partners]) -> Iterator[Found]:
    """`a_mask.png` beside `a.jpg`. A JPEG of that name is more likely someone wearing one."""
    for picture in pictures:
        if suffix_of(picture) not in _LOSSY_SUFFIXES and (ending := _MASK_ENDING.search(picture)):
            folder, stem = folder_of(picture), name_of(picture[: ending.start()])
            endings = ("", "_image", "_img", "_rgb", "_sat")
            if photos := [p for end in endings for p in partners().beside(folder, stem + end)]:
                yield picture, photos, "named after a photo beside it"


def masks_in_folders(
    listing: Listing, indexed: set[str], partners: Callable[[], Partners]
) -> Iterator[Found]:
    """Pictures under a mask-like folder, where something else shows that it is not a class."""
    by_folder = defaultdict(list)
    for picture in listing.pictures:
        by_folder[folder_of(picture)].append(picture)
    everywhere = with_parents(name for folder in by_folder for name in listing.spellings(folder))
    have_photo_folder = {folder_of(up) for up in everywhere if kind_of(name_of(up)) == PHOTOS}

    for folder, pictures in by_folder.items():
        if kind_of_path(folder) != LABELS:
            continue
        mask_like = [up for up in upwards(folder) if kind_of(name_of(up)) == LABELS]
        if any(folder_of(up) in have_photo_folder for up in mask_like):
            reason = "a mask-like folder beside a photo-like one"
        elif indexed and indexed.isdisjoint(pictures):
            reason = "a mask-like folder that no index takes photos from"
        elif 2 * sum(bool(partners().of_mask(p, anywhere=False)) for p in pictures) > len(pictures):
            reason = "a mask-like folder whose names match photos"
        else:
            continue
        for picture in pictures:
            yield picture, partners().of_mask(picture), reason


def masks_by_option(masks: list[str], listing: Listing) -> Iterator[Found]:
    """The folder can be called anything, so a mask pairs with the nearest photo of its stem."""
    chosen, by_stem = set(masks), defaultdict(list)
    for picture in listing.pictures:
        if picture not in chosen:
            by_stem[stem_of(picture)].append(picture)
    partners = Partners((p for p in listing.pictures if p not in chosen), listing)
    for mask in masks:
        parts = set(folder_of(mask).split("/"))
        namesakes = by_stem.get(stem_of(mask), [])
        nearest = sorted(namesakes, key=lambda photo: len(parts ^ set(folder_of(photo).split("/"))))
        yield mask, partners.of_mask(mask) or nearest[:1], "--masks"
