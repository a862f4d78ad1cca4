"""What a folder's or a file's name says about its contents."""

import re
from functools import lru_cache

TRAIN = "train"
HELD_OUT = ("val", "test")

_SPLITS = {"train": TRAIN, "training": TRAIN, "test": "test", "testing": "test"}
_SPLITS |= dict.fromkeys(["val", "valid", "validation", "minival"], "val")
_MIXED_SPLITS = ("trainval", "trainvaltest", "trainaug")

PHOTOS, LABELS = "photos", "labels"
_PHOTO_NAMES = "images image imgs img imgdir photos jpegimages pngimages leftimgbit rightimgbit"
_LABEL_NAMES = "masks mask labels label annotations annotation ann anndir labeltxt trimaps pedmasks"
_LABEL_NAMES += " gt gts gtfine gtcoarse groundtruth"
_KINDS = dict.fromkeys(_PHOTO_NAMES.split(), PHOTOS) | dict.fromkeys(_LABEL_NAMES.split(), LABELS)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+")


@lru_cache(maxsize=4096)
def words_of(name: str) -> tuple[str, ...]:
    """`seg_test`, `SegTest` and `segTest2017` all give ("seg", "test")."""
    return tuple(word.lower() for word in _WORD.findall(name))


def split_of(name: str) -> str | None:
    """Return "train", "val" or "test"; a name that mixes training with another says nothing."""
    splits = {_SPLITS[word] for word in words_of(name) if word in _SPLITS}
    return None if not splits or (TRAIN in splits and len(splits) > 1) else min(splits)


def names_a_split(name: str) -> bool:
    return len(other_words(name)) < len(words_of(name))


@lru_cache(maxsize=4096)
def split_of_path(path: str) -> str | None:
    """The innermost name decides."""
    return next(filter(None, map(split_of, reversed(path.split("/")))), None)


def other_words(name: str) -> tuple[str, ...]:
    return tuple(w for w in words_of(name) if w not in _SPLITS and w not in _MIXED_SPLITS)


@lru_cache(maxsize=4096)
def kind_of(name: str) -> str | None:
    """Is this a folder for photos, for their labels and masks, or for neither?"""
    core = "".join(other_words(name))
    return LABELS if core.startswith("segmentation") else _KINDS.get(core)


@lru_cache(maxsize=4096)
def kind_of_path(folder: str) -> str | None:
    return next(filter(None, map(kind_of, reversed(folder.split("/")))), None)


@lru_cache(maxsize=4096)
def place_of(folder: str) -> tuple[str, ...]:
    """What `images/train`, `labels/train` and `train_masks` have in common."""
    parts = []
    for name in folder.split("/"):
        if kind_of(name):
            splits = [word for word in words_of(name) if word in _SPLITS]
            name = "".join(splits) + name[len(name.rstrip("0123456789")) :]
        parts.append(name.lower())
    return tuple(filter(None, parts))
