"""What pixels say: which pictures are masks, and which photos show one scene.

Drawings and X-rays look like masks, and a class may be called `masks`, so a picture is judged
beside its twin, and by the words in which their names differ.
"""

from collections import Counter
from collections.abc import Callable, Sequence, Set
from enum import Enum
from functools import cache
from typing import NamedTuple

from ...errors import BadFile
from ...images.looks import Look, look_of
from ...images.opening import EncodedImage
from ..tree.paths import name_of, spread
from .words import KNOWN, LABELS, MASKS, PHOTOS, TARGETS, has_word, is_most, words_of

_FLAT, _BUSY = 0.15, 0.5  # shares of pixels that differ from their left neighbour
_CLEARLY_BUSIER = 3
_SAME_ASPECT = 0.02
_MAY_BE_ONE_SCENE, _OVERLAY, _ONE_SCENE = 0.3, 0.6, 0.9  # correlations of thumbnails
# By the number of samples: the more there are to be mistaken for, the less a twin must correlate.
_LEAST_LIKENESS = {6: _MAY_BE_ONE_SCENE, 3: _OVERLAY, 0: _ONE_SCENE}
_SURE_WORDS = MASKS | {"label", "gt", "annotation"}

Looks = Callable[[str], Look | None]  # None for a picture that cannot be read
Pair = tuple[str, str]


class Verdict(Enum):
    PHOTOS = "photos"
    NAMED_MASKS = "named like masks, and after photos"
    MASKS = "look like masks, and named after photos"
    UNSURE = "paired with photos, and may be their masks"


def looks_in(read: Callable[[str], EncodedImage]) -> Looks:
    @cache
    def look(path: str) -> Look | None:
        try:
            return look_of(read(path))
        except BadFile, MemoryError:
            return None

    return look


class Difference(NamedTuple):
    """How the names of some pictures differ from those of their twins."""

    words: Set[str]  # that the twins lack, so `masks` beside `no_masks` says nothing
    twin_words: Set[str]
    is_beside: bool  # in one folder, or in one row of a table

    @classmethod
    def of(cls, names: str, twin_names: str, is_beside: bool) -> Difference:
        own, theirs = set(words_of(names)), set(words_of(twin_names))
        return cls(own - theirs, theirs - own, is_beside)

    @property
    def says_labels(self) -> bool:
        return bool(LABELS & self.words)


def judge(pairs: Sequence[Pair], difference: Difference, looks: Looks) -> Verdict:
    """By most of a few pairs. Each decodes a picture, so this stops once the vote is decided."""
    if LABELS & difference.twin_words - {"target"}:  # which may be a photo, drawn from a map
        return Verdict.PHOTOS
    pairs, votes = spread(pairs), Counter[Verdict]()
    of_one = _if_named_as_a_mask if difference.says_labels else _if_not_named
    for path, twin in pairs:
        votes[verdict := of_one(path, twin, difference, looks)] += 1
        if is_most(votes[verdict], len(pairs)):
            return verdict
    return Verdict.PHOTOS if 2 * votes[Verdict.PHOTOS] >= votes.total() else Verdict.UNSURE


def _if_named_as_a_mask(path: str, twin: str, difference: Difference, looks: Looks) -> Verdict:
    """It may yet be the sharp photo of a restoration set, or one of a class of photos."""
    words, twin_words, is_beside = difference
    look = looks(path)
    if look is None or has_regions(look) or (other := looks(twin)) is None:
        return Verdict.NAMED_MASKS
    is_a_map = look.is_grey and not other.is_grey  # such as depth, which follows the light a little
    threshold = _ONE_SCENE if is_a_map else _MAY_BE_ONE_SCENE
    if LABELS & words <= TARGETS and (has_regions(other) or look.likeness(other) > threshold):
        return Verdict.PHOTOS
    if is_a_map or look.is_deep or look.likeness(other) > _OVERLAY:
        return Verdict.NAMED_MASKS
    # A faint overlay, a map in colour such as normals, or a photo after all.
    is_apart = not look.is_lossy if is_beside else bool(PHOTOS & twin_words)
    if is_apart and twin_words <= KNOWN and have_one_shape(look, other) and words & _SURE_WORDS:
        return Verdict.NAMED_MASKS if look.likeness(other) > _MAY_BE_ONE_SCENE else Verdict.UNSURE
    return Verdict.PHOTOS


def _if_not_named(path: str, twin: str, difference: Difference, looks: Looks) -> Verdict:
    look = looks(path)
    if look is None or not (look.is_grey or has_regions(look) or look.changes < _BUSY):
        return Verdict.PHOTOS
    other = looks(twin)
    if other is None or not have_one_shape(look, other):
        return Verdict.PHOTOS
    if not (look.is_grey or has_regions(look)):  # a product on white, or a map that JPEG blurred
        is_a_map = other.changes > 2 * look.changes and look.likeness(other) < _ONE_SCENE
        return Verdict.UNSURE if is_a_map and has_word(twin, PHOTOS) else Verdict.PHOTOS
    if look.is_grey and not other.is_grey and not has_regions(other):
        is_a_map = difference.is_beside and not look.is_lossy and look.likeness(other) < _ONE_SCENE
        return Verdict.MASKS if is_like_a_mask(look) or is_a_map else Verdict.UNSURE
    if not has_regions(look):  # a depth map, then, unless it is the same photo in more bits
        is_depth = look.is_deep and not is_like_a_mask(other) and look.likeness(other) < _ONE_SCENE
        return Verdict.MASKS if is_depth else Verdict.PHOTOS
    # Of two classes of handwritten digits, one may well be just flat enough.
    may_be_a_class = name_of(path) == name_of(twin) and not PHOTOS & difference.twin_words
    least = _BUSY if may_be_a_class and other.is_grey else _CLEARLY_BUSIER * look.changes
    is_as_coarse = has_regions(other) and (other.has_few_levels or not look.has_few_levels)
    if other.changes > least and not is_as_coarse:
        return Verdict.MASKS
    return Verdict.UNSURE if look.is_grey and not other.is_grey else Verdict.PHOTOS


def has_regions(look: Look) -> bool:
    """A product on white is as flat, but has many colours."""
    return look.has_few_levels or (look.changes < _FLAT and (look.is_grey or look.has_few_colours))


def is_like_a_mask(look: Look) -> bool:
    return has_regions(look) or (look.is_deep and look.is_grey)


def have_one_shape(look: Look, other: Look) -> bool:
    return abs(look.aspect / other.aspect - 1) <= _SAME_ASPECT


def show_one_scene(pairs: Sequence[Pair], looks: Looks) -> bool:
    """Faces and X-rays are all alike, so each must also be more like its twin than the others'."""
    both = [(looks(one), looks(other)) for one, other in spread(pairs)]
    readable = [(one, other) for one, other in both if one and other]
    least = next(alike for count, alike in _LEAST_LIKENESS.items() if len(readable) >= count)
    agreeing = 0
    for one, twin in readable:
        most_alike = max(one.likeness(other) for _, other in readable)
        agreeing += one.likeness(twin) >= max(most_alike, least)
    return is_most(agreeing, len(readable))
