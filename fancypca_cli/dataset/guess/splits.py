"""Which photos are held out, by the names of folders, of tables and of the photos themselves."""

import re
from collections.abc import Collection, Container, Iterable
from typing import NamedTuple

from ..layout.model import Line
from ..tree.listing import Group, Listing
from ..tree.paths import by_folder, join, name_of, stem_of, with_parents
from ..tree.splits import NO_SPLIT, TEST, TRAIN, VAL
from . import words
from .globs import lines_for
from .words import (
    has_word,
    is_generic,
    is_held_out,
    own_words,
    split_of,
    splits_named,
    splits_of_path,
    words_of,
)

_MAY_NAME_A_SPLIT = re.compile(r"val|test|dev|hold|held|query|gallery|t[es](?![a-z])")
_ONLY_SPLITS = {"val", "validation", "eval", "evaluation", "holdout", "heldout"}  # and no things
_ENOUGH_ALONE = words.PLAIN_SPLITS | _ONLY_SPLITS
_NUMBER = re.compile(r"\d+")


class Held(NamedTuple):
    split: str
    reason: str
    is_sure: bool = True


def held_out_by_name(
    listing: Listing, groups: list[Group], trained_on: Container[str]
) -> dict[str, Held]:
    """A held-out folder that is itself SOURCE has been asked for, so lone names count less."""
    is_asked_for = is_held_out(name_of(listing.root))
    children = by_folder(with_parents([*(g.folder for g in groups), *listing.links]) - {""})
    held: dict[str, Held] = {}
    for parent, family in sorted(children.items(), reverse=True):  # so that the outermost wins
        names_here = "\n".join(map(name_of, family)).lower()
        if _MAY_NAME_A_SPLIT.search(names_here) or TRAIN in names_here:
            below = {name_of(f): frozenset(map(name_of, children.get(f, []))) for f in family}
            for name, why in _among_folders(below, is_asked_for).items():
                inside = listing.under(join(parent, name))
                held |= {path: why for path in inside if why.is_sure or path not in held}

    # Where folders give the splits, a photo in `train` was put there, whatever its name.
    are_split = bool(held)
    for folder, _, pictures in groups:
        listed = "\n".join(pictures).replace(f"{folder}/", "").lower()
        if _MAY_NAME_A_SPLIT.search(listed) and not (are_split and splits_of_path(folder)):
            shapes = {picture: _NUMBER.sub("#", stem_of(picture)) for picture in pictures}
            names = {shape for shape in shapes.values() if "#" in shape}
            found = _beside_training(names, any(map(_may_be_a_thing, names)))
            if len(names) > 1 and not is_asked_for:
                found = {n: Held(VAL, "named as validation") for n in names if _says_val(n)} | found
            held = {p: found[shape] for p, shape in shapes.items() if shape in found} | held
    return {path: why for path, why in held.items() if path not in trained_on}


def held_out_lines(
    held: dict[str, Held], photos: list[str], listing: Listing
) -> tuple[list[Line], list[Line]]:
    """The globs of what is held out, and of its validation part."""
    held = {path: held[path] for path in photos if path in held and held[path].is_sure}
    val, test = ({p: h.reason for p, h in held.items() if h.split == s} for s in (VAL, TEST))
    others = set(photos) if held else set()
    validation = lines_for(val, listing, others)
    return [*validation, *lines_for(test, listing, others)], validation


def _among_folders(below: dict[str, frozenset[str]], is_asked_for: bool) -> dict[str, Held]:
    """For folders side by side, each with the names of its own subfolders."""
    training = [name for name in sorted(below) if TRAIN in splits_named(name)]
    # `train` may be a class if another folder is built like it, and is named like a thing.
    in_things = {below[name] for name in below if _may_be_a_thing(name)}
    may_be_classes = all(
        below[n] in in_things and not has_word(n, words.PHOTOS | words.LABELS) for n in training
    )
    found = _beside_training(below, may_be_classes)
    for name in below.keys() - found.keys() if not is_asked_for else ():
        split = split_of(name)
        if not is_held_out(name):
            continue
        if training and not in_things and below[name] & below[training[0]]:
            found[name] = Held(split, f"{name} has the classes of {training[0]}")
        elif has_word(name, _ENOUGH_ALONE) and "invalid" not in map(str.lower, below):
            is_like_a_class = below[name] in in_things and not has_word(name, words.PHOTOS)
            has_a_namesake = own_words(name) in {own_words(n) for n in below if not split_of(n)}
            if _says_val(name) or (is_generic(name) and not is_like_a_class):
                found[name] = Held(split, f"{name} is named as held out")
            elif is_generic(name) or has_a_namesake or has_word(name, {"val", "validation"}):
                found[name] = Held(split, "named as held out, but may be a class", is_sure=False)
    return found | _of_no_known_split(below, training, found)


def _of_no_known_split(
    below: dict[str, frozenset[str]], training: list[str], held: dict[str, Held]
) -> dict[str, Held]:
    """Such as `seg_pred` beside `seg_train` and `seg_test`, or `unseen` with `train`'s classes."""
    things = [name for name in below if _may_be_a_thing(name) and name not in held]
    are_splits = any(each.is_sure for each in held.values())
    is_alone = len(things) == 1 and not any(map(is_held_out, below))
    is_a_twin = is_alone and any(below[things[0]] & below[name] for name in training)
    if not (training and (are_splits or is_a_twin)):
        return {}
    cause = f"beside {training[0]}, so it may be a split too, or no training photos"
    return dict.fromkeys(things, Held(TEST, cause, is_sure=False))


def _says_val(name: str) -> bool:
    return is_generic(name) and is_held_out(name) and has_word(name, _ONLY_SPLITS)


def _beside_training(names: Collection[str], may_be_classes: bool = False) -> dict[str, Held]:
    """`test_public` belongs with `train`, unless they may be two classes among others."""
    training = {_telling_words(n): n for n in sorted(names) if TRAIN in splits_named(n)}
    candidates = {name: _telling_words(name) for name in names if is_held_out(name)}
    beside = {}
    for name, own in candidates.items():
        if may_be_classes and has_word(name, {"gallery", "query"}):
            continue  # things, among classes
        alike = [own[:length] for length in range(len(own) + 1)] if own else list(training)
        if match := next(filter(None, map(training.get, [own] if may_be_classes else alike)), None):
            beside[name] = match
    if beside:  # these are splits, then, and so is `query` beside `box_train` and `box_test`
        beside = dict.fromkeys(candidates, min(beside.values())) | beside

    # Two letters turn up in random names, so for `TE` beside `TR` all the others must agree.
    by_letters = {words_of(_NUMBER.sub(" ", name)): name for name in sorted(names)}
    for name in names:
        letters = words_of(_NUMBER.sub(" ", name))
        as_training = tuple("tr" if word in ("te", "ts") else word for word in letters)
        if as_training != letters and as_training in by_letters:
            beside[name] = by_letters[as_training]
    return {n: Held(split_of(n) or TEST, f"{n} beside {other}") for n, other in beside.items()}


def _telling_words(name: str) -> tuple[str, ...]:
    """Without numbers and single letters: `a. Training Set` goes with `b. Testing Set`."""
    return tuple(word for word in own_words(name) if len(word) > 1 and not word.isdigit())


def _may_be_a_thing(name: str) -> bool:
    is_no_split = has_word(name, NO_SPLIT | {"sample", "samples"})
    return not (splits_named(name) or is_generic(name) or is_no_split)


def splits_of_files(paths: Iterable[str]) -> dict[str, str]:
    """The split that each table's name gives. `gallery.json` needs a training one beside it."""
    splits = {}
    for family in by_folder(paths).values():
        beside = _beside_training({stem_of(path) for path in family})
        stems = (stem_of(path) for path in family)
        of_training = {own_words(stem) for stem in stems if split_of(stem) == TRAIN}
        for path in family:
            stem = stem_of(path)
            is_paired = stem in beside and own_words(stem) in of_training
            if has_word(stem, words.BY_PRODUCTS | {"partition"}) and not is_paired:
                continue
            if has_word(stem, {"submission"}):  # a competition's form, for its test photos
                splits[path] = TEST
            elif stem in beside:
                splits[path] = beside[stem].split
            elif has_word(stem, words.PLAIN_SPLITS):
                splits[path] = split_of(stem)
    return splits


def held_out_shards(shards: list[str]) -> dict[str, Held]:
    """`val-000.tar` says enough by itself, but `dev-000.tar` needs a training one beside it."""
    has_training = any(TRAIN in splits_of_path(shard) for shard in shards)
    stems = {shard: name_of(shard).partition(".")[0] for shard in shards}
    wordy = {stem for stem in stems.values() if not _NUMBER.search(stem) and not is_generic(stem)}
    classes = set()  # one shard for each, where `test_tube.tar` is one among others
    if sum(map(_may_be_a_thing, wordy)) > 1:
        classes = wordy - _beside_training(wordy, may_be_classes=True).keys()
    held = {}
    for shard, stem in stems.items():
        name = name_of(shard)
        says_enough = has_training or has_word(name, words.PLAIN_SPLITS)
        if is_held_out(name) and stem not in classes and says_enough:
            held[shard] = Held(split_of(name), f"named like a {split_of(name)} shard")
    return held
