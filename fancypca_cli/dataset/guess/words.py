"""The vocabulary: what the words in a name, and a file's suffix, say about the contents."""

import re
from collections.abc import Set
from functools import lru_cache

from ..tree.paths import folder_of, name_of, stem_of, suffix_of
from ..tree.splits import SPLITS, TRAIN


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These mean a split even in a name that stands alone. `gallery.json` does not.
PLAIN_SPLITS = _set("train training val valid validation minival test testing")
SPLITTING = _set("split partition setid")

PHOTOS = _set("image img im photo picture pic rgb color colour sat input left right lr hr")
# What a model should produce. That is a mask or a label, but in restoration it is a photo.
TARGETS = _set("label gt truth target")
MASKS = _set("mask seg segmentation trimap parts depth disp disparity flow")
ANNOTATIONS = _set("annotation annot anno ann bbox boxes")
LABELS = TARGETS | MASKS | ANNOTATIONS

CLASSES = _set("class classes category categories synset wnids words meta supercategory")
MAPS = _set("map mapping name color colour dict")
NAMES = _set("id name file filename fname path code")  # headers of a column of file names
NOTES = _set("readme notes todo changelog requirements log urls package pyproject setup desktop")
LEGENDS = _set("dict legend palette info vocab charset camera cam calib calibration intrinsics")
# What a training run reads besides the data, or leaves behind. `test_results` is no split.
BY_PRODUCTS = _set("config settings args encoder counts stats history results output model log")
BY_PRODUCTS |= _set("pred preds prediction predictions metrics loss urls hyp best last")
RUNS = _set("runs logs checkpoints wandb mlruns weights outputs")  # folders of such files

_FORMATS = _set("jpg jpeg png tif tiff bmp webp txt xml json")
_FILLERS = _FORMATS | _set("set list data dataset metadata dir fold aug ground fine coarse bit ped")
KNOWN = frozenset(SPLITS).union(SPLITTING, PHOTOS, LABELS, CLASSES, MAPS, NAMES, _FILLERS)

CACHES = _set(".npy .npz .pt")
ARRAYS = _set(".npy .npz .mat .h5 .hdf5")
BINARY_DATA = ARRAYS | _set(".pt .pkl .pickle .parquet .arrow .xls .xlsx .ods")
TEXT_DATA = _set(".txt .csv .tsv .json .jsonl .xml .yaml .yml .toml .ini .cfg .pbtxt")
DATA = BINARY_DATA | TEXT_DATA

_SORTED_LABELS = sorted(LABELS)
_WORD = re.compile(r"[A-Z]{2,}(?=train|val|test)|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_]+")
_JOINABLE = sorted((word for word in KNOWN if len(word) > 2 or word == "gt"), key=len, reverse=True)
_KNOWN_WORD = re.compile("|".join(_JOINABLE))
_KNOWN_WORDS = re.compile(rf"(?:{_KNOWN_WORD.pattern})+s?")


@lru_cache(maxsize=4096)
def words_of(name: str) -> tuple[str, ...]:
    """`seg_test`, `SegTest` and `segtest` all give ("seg", "test"). Known words lose a plural s."""
    words = []
    for word in map(str.lower, _WORD.findall(name)):
        if word in KNOWN:
            words.append(word)
        elif word.removesuffix("s") in KNOWN and word[:-1] not in SPLITS:
            words.append(word[:-1])
        elif _KNOWN_WORDS.fullmatch(word) and len(parts := _KNOWN_WORD.findall(word)) > 1:
            words += parts
        else:
            words.append(word)
    return tuple(words)


def has_word(name: str, words: Set[str]) -> bool:
    return not words.isdisjoint(words_of(name))


def label_words_in(text: str) -> tuple[str, ...]:
    """Even inside other words. It is far cheaper than `has_word`, and so goes first."""
    return tuple(filter(text.lower().__contains__, _SORTED_LABELS))


def has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def is_telling(text: str) -> bool:
    """Is it like an id, as against a word, a count or a coordinate?"""
    if text.isdigit():
        return len(text) > (2 if text[0] == "0" else 4)
    return has_digit(text) and any(map(str.isalpha, text))


def own_words(name: str) -> tuple[str, ...]:
    """What is left of a name without the vocabulary: ("seq", "7") of `seq7_train_masks`."""
    return tuple(word for word in words_of(name) if word not in KNOWN)


def is_generic(name: str) -> bool:
    """Does the name say only what a file is, as `train_labels2` does, and not which?"""
    own = own_words(name)
    return len(own) < len(words_of(name)) and all(map(str.isdigit, own))


def splits_named(name: str) -> set[str]:
    return {SPLITS[word] for word in words_of(name) if word in SPLITS}


def split_of(name: str) -> str:
    """A name that mixes training with another split, as `trainval` does, says nothing."""
    splits = splits_named(name)
    if not splits or (TRAIN in splits and len(splits) > 1):
        return ""
    return min(splits)


def are_several_splits(names: list[str]) -> bool:
    splits = {split_of(name) for name in set(names) if is_generic(name)} - {""}
    return TRAIN in splits and len(splits) > 1


def is_held_out(name: str) -> bool:
    return split_of(name) not in ("", TRAIN)


@lru_cache(maxsize=4096)
def splits_of_path(path: str) -> frozenset[str]:
    return frozenset(filter(None, map(split_of, path.split("/"))))


def are_in_other_splits(one: str, other: str) -> bool:
    own, theirs = splits_of_path(one), splits_of_path(other)
    return bool(own and theirs and own.isdisjoint(theirs))


@lru_cache(maxsize=4096)
def is_named_as_labels(path: str) -> bool:
    """By the innermost name that has a word for labels or for photos."""
    for name in reversed(path.split("/")):
        if has_word(name, LABELS | PHOTOS):
            return has_word(name, LABELS)
    return False


def is_a_note(path: str) -> bool:
    return suffix_of(path) not in (".csv", ".tsv") and has_word(stem_of(path), NOTES)


def is_a_by_product(path: str) -> bool:
    """By its name: a note, or what a training run reads or leaves."""
    is_of_a_run = has_word(folder_of(path), RUNS)
    ends_as_labels = not ANNOTATIONS.union(["label"]).isdisjoint(words_of(stem_of(path))[-1:])
    is_named_so = has_word(name_of(path), BY_PRODUCTS) and not ends_as_labels  # `car_model_labels`
    return is_of_a_run or is_named_so or is_a_note(path)


def is_most(count: int, total: int) -> bool:
    return 2 * count > total
