"""Tell masks from photos. A shifted mask is corrupt, and a class called `masks` is not one."""

import re
from collections.abc import Callable, Iterator

from ..errors import BadFile
from ..images.flatness import flatness
from .listing import Listing
from .pairing import Namesakes, Partners
from .paths import by_folder, folder_of, name_of, suffix_of, upwards, with_parents
from .source import Source
from .words import LABELS, PHOTOS, kind_of, kind_of_path

_MASK_ENDING = re.compile(r"[_.-](?:masks?|seg|segmentation|gt|parts)(?:_\d+)?\.\w+$", re.I)
_PAIRS_LOOKED_AT = 3

Found = tuple[str, list[str], str]  # a mask, its photos, and the reason


def is_jpeg(path: str) -> bool:
    return suffix_of(path) in (".jpg", ".jpeg")


def masks_beside(pictures: list[str], partners: Callable[[], Partners]) -> Iterator[Found]:
    """`a_mask.png` beside `a.jpg`. A JPEG of that name is more likely someone wearing one."""
    for picture in pictures:
        if (ending := _MASK_ENDING.search(picture)) and not is_jpeg(picture):
            folder, stem = folder_of(picture), name_of(picture[: ending.start()])
            endings = ("", "_image", "_img", "_rgb", "_sat")
            if photos := [p for end in endings for p in partners().beside(folder, stem + end)]:
                yield picture, photos, "named after a photo beside it"


def masks_in_folders(
    listing: Listing, indexed: set[str], partners: Callable[[], Partners]
) -> Iterator[Found]:
    """Pictures under a mask-like folder, where something else shows that it is not a class."""
    folders = by_folder(listing.pictures)
    everywhere = with_parents(name for folder in folders for name in listing.spellings(folder))
    have_photo_folder = {folder_of(up) for up in everywhere if kind_of(name_of(up)) == PHOTOS}

    for folder, pictures in folders.items():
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


def masks_by_look(source: Source, pictures: list[str]) -> Iterator[Found]:
    """A folder of any name, whose pictures are flat regions and are named after photos."""

    def look_like_masks(pairs: list[tuple[str, str]]) -> bool:
        paths = pairs[:_PAIRS_LOOKED_AT]
        try:
            # Sizes on the disk rule out nearly every folder before anything is decoded.
            if any(2 * source.size(mask) > source.size(photo) for mask, photo in paths):
                return False
            looks = [[flatness(source.read_photo(p)) for p in two] for two in paths]
        except (OSError, BadFile):
            return False
        return any(mask.share < 1 for mask, _ in looks) and all(
            mask.shape == photo.shape and mask.share > 0.85 and photo.share < 0.5
            for mask, photo in looks
        )

    folders = by_folder(pictures)
    lossless = [inside for inside in folders.values() if not any(map(is_jpeg, inside))]
    if lossless and len(folders) > 1:
        namesakes = Namesakes(pictures)
        for inside in lossless:
            if photos := namesakes.pair(inside, look_like_masks):
                yield from ((m, photos[m], "flat regions, named after photos") for m in inside)


def masks_by_option(masks: list[str], listing: Listing) -> Iterator[Found]:
    photos = sorted(set(listing.pictures).difference(masks))
    partners, namesakes = Partners(photos, listing), Namesakes(photos)
    for inside in by_folder(masks).values():
        paired = namesakes.pair(inside, lambda pairs: True)
        for mask in inside:
            yield mask, paired.get(mask) or partners.of_mask(mask), "--masks"
