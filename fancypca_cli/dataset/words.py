"""The vocabulary: what the words in a name, and a file's suffix, say about the contents."""

import re
from collections.abc import Set
from functools import lru_cache

from ..images.formats import SUFFIXES
from .paths import stem_of, suffix_of


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


TRAIN, VAL, TEST = "train", "val", "test"
SPLITS = {
    **dict.fromkeys(_set("train training"), TRAIN),
    **dict.fromkeys(_set("val valid validation minival dev eval evaluation holdout heldout"), VAL),
    **dict.fromkeys(_set("test testing query gallery"), TEST),
}
# These mean a split even in a file's name that stands alone. `gallery.json` does not.
PLAIN_SPLITS = _set("train training val valid validation minival test testing")
NO_SPLIT = _set("unlabeled unlabelled extra restval unused none sample samples")
SPLITTING = _set("split partition setid")

PHOTOS = _set("image img im photo picture pic rgb color colour sat input left right lr hr")
# What a model should produce. That is a mask or a label, but in restoration it is a photo.
TARGETS = _set("label gt truth target")
MASKS = _set("mask seg segmentation trimap parts depth disp disparity flow")
ANNOTATIONS = _set("annotation annot anno ann bbox boxes")
LABELS = TARGETS | MASKS | ANNOTATIONS

CLASSES = _set("class classes category categories synset wnids words meta")
MAPS = _set("map mapping name color colour dict")
NAMES = _set("id name file filename fname path code")  # headers of a column of file names
NOTES = _set("readme notes todo changelog requirements log urls")
# What a training run reads besides the data, or leaves behind. `test_results` is no split.
BY_PRODUCTS = _set("config settings args encoder counts stats history results output model log")
BY_PRODUCTS |= _set("pred preds prediction predictions metrics loss urls")
LOGS = _set("epoch step iteration loss")  # headers of a training log

_FORMATS = _set("jpg jpeg png tif tiff bmp webp txt xml json")
_FILLERS = _FORMATS | _set("set list data dataset metadata dir fold aug ground fine coarse bit ped")
KNOWN = frozenset(SPLITS).union(SPLITTING, PHOTOS, LABELS, CLASSES, MAPS, NAMES, _FILLERS)

# Files with these suffixes say nothing about a photo, even when they share its name.
_CODE = ".py .pyc .ipynb .sh .bat .ps1 .js .ts .css .html .htm .c .h .cc .cpp .cu .java .go .rs"
_CODE += " .m .r .lua .toml .cfg .env .lock .so .dll .exe .pth .ckpt .onnx .safetensors .weights"
_DOCUMENTS = ".doc .docx .odt .rtf .pdf .ppt .pptx .odp .pages .xls .xlsx .ods .numbers"
_VIDEOS = ".mp4 .mov .avi .mkv .webm .m4v .mts .mpg .mpeg .wmv .3gp"
_COMPANIONS = ".xmp .aae .thm .lrv .pp3 .dop .on1"
_LEFTOVERS = (
    ".zip .tar .tgz .7z .rar .log .out .err .bak .tmp .cache .db .ini .md5 .sha1 .sha256 .lnk .url"
)
STRAY_SUFFIXES = _set(f"{_CODE} {_DOCUMENTS} {_VIDEOS} {_COMPANIONS} {_LEFTOVERS}")
BINARY_DATA_SUFFIXES = _set(".mat .npy .npz .pkl .pickle .h5 .hdf5 .parquet .arrow .xls .xlsx .ods")
TEXT_DATA_SUFFIXES = _set(".txt .csv .tsv .json .jsonl .xml .yaml .yml .pbtxt .names .labels")

PICTURE_SUFFIXES = SUFFIXES
PICTURE_SUFFIX = re.compile(
    rf"(?:{'|'.join(map(re.escape, sorted(PICTURE_SUFFIXES)))})(?![a-z0-9])", re.IGNORECASE
)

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


def own_words(name: str) -> tuple[str, ...]:
    """What is left of a name without the vocabulary: ("seq", "7") of `seq7_train_masks`."""
    return tuple(word for word in words_of(name) if word not in KNOWN)


def is_generic(name: str) -> bool:
    """Does the name say only what a file is, as `train_labels2` does, and not which?"""
    own = own_words(name)
    return len(own) < len(words_of(name)) and all(map(str.isdigit, own))


def is_a_note(path: str) -> bool:
    return suffix_of(path) in ("", ".txt", ".md", ".rst") and has_word(stem_of(path), NOTES)


def splits_in(name: str) -> set[str]:
    return {SPLITS[word] for word in words_of(name) if word in SPLITS}


def split_of(name: str) -> str | None:
    """A name that mixes training with another split, as `trainval` does, says nothing."""
    splits = splits_in(name)
    if not splits or (TRAIN in splits and len(splits) > 1):
        return None
    return min(splits)


@lru_cache(maxsize=4096)
def splits_of_path(path: str) -> frozenset[str]:
    return frozenset(filter(None, map(split_of, path.split("/"))))


def are_in_other_splits(one: frozenset[str], other: frozenset[str]) -> bool:
    return bool(one and other and one.isdisjoint(other))


@lru_cache(maxsize=4096)
def role_of(path: str) -> frozenset[str] | None:
    """Return LABELS or PHOTOS, by the innermost name that has a word of either."""
    for name in reversed(path.split("/")):
        for role in LABELS, PHOTOS:
            if has_word(name, role):
                return role
    return None


@lru_cache(maxsize=4096)
def places_of(folder: str) -> frozenset[str]:
    """What tells a folder from others of its kind: the class, the video or the city.

    `frames/seq7` and `seq7_pose` have a place in common. `images` and `labels` have none.
    """
    places = set()
    for name in folder.split("/"):
        if own := own_words(name):
            places |= {" ".join(own), f"{name.lower()}/"}
            places.update(" ".join(own[: n + 1]) for n, word in enumerate(own) if word.isdigit())
    return frozenset(places)
