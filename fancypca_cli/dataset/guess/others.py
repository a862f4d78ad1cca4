"""The files that are no pictures: which may be labels, and what becomes of the rest."""

import io
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ...errors import BadFile
from ...options import Options
from ...own_files import LAYOUT_FILE, is_stats_file
from ..doubts import Choice, Doubt
from ..layout.edits import overrules
from ..rewrite.readers import IndexReader
from ..tree.listing import Listing, listing_of
from ..tree.paths import (
    folder_of,
    may_be_data,
    name_of,
    spread,
    stem_of,
    suffix_of,
)
from ..tree.source import Source
from .indexes import IndexGuesser
from .listed import LONG_SERIES, Listed
from .looks import Looks
from .pairing import Pairing
from .splits import Held
from .strays import EXCLUDE, HOLD_OUT, Facts, Stray, is_a_by_product
from .twins import Pictures
from .words import CACHES, has_digit, is_generic, is_held_out, is_named_as_labels, split_of

_PAIR_THEM = Choice("", "give them a pattern under labels, beside that of their photos")


class Labels(NamedTuple):
    files: list[str]
    may_vote: Callable[[str], bool]
    left: set[str]
    doubts: list[Doubt]


class Others(NamedTuple):
    carried: dict[str, str]
    doubts: list[Doubt]


def may_be_labels(
    files: list[str], reader: IndexReader, pictures: Pictures, looks: Looks
) -> Labels:
    facts = Facts(reader.source, IndexGuesser(reader, pictures, (), ()).mentioned)
    labels, left, doubts = [], set[str](), []
    for _, _, group in listing_of(files).groups:
        if not may_be_data(group[0]):
            continue
        if group[0].endswith(".json") and any(
            Stray(p, facts).is_a_companion() for p in spread(group, 3)
        ):
            left.update(path for path in group if pictures.twins(path))
        elif suffix_of(group[0]) in CACHES:
            arrays = [path for path in group if not is_named_as_labels(path)]
            beside = [(p, photo) for p in spread(arrays) if (photo := _photo_beside(p, pictures))]
            left.update(arrays if beside else ())
            if not all(_holds_pixels(reader.source, *pair, looks) for pair in beside):
                cause = (
                    "may be a label, or a cache that a trainer reads in place of the shifted copy"
                )
                doubts.append(Doubt(arrays, cause, False, [_PAIR_THEM, EXCLUDE]))
        labels += [path for path in group if path not in left]

    def may_vote(path: str) -> bool:
        """`labels.csv` is a table before it is the label of a chart called `labels.png`."""
        if has_digit(stem_of(path)):
            return True
        is_a_table = is_generic(stem_of(path)) and len(Stray(path, facts).photos_named) > 1
        return not (is_a_table or is_a_by_product(path))

    return Labels(labels, may_vote, left, doubts)


def _photo_beside(path: str, pictures: Pictures) -> str | None:
    beside = (t for t in pictures.twins(path) or () if folder_of(t.path) == folder_of(path))
    return next((twin.path for twin in beside if not twin.by_folder), None)


def _holds_pixels(source: Source, path: str, photo: str, looks: Looks) -> bool:
    """Ultralytics reads such an `a.npy` in place of `a.jpg`, so a copy would undo the shift."""
    try:
        start = io.BytesIO(source.read_start(path, 4096))
        np.lib.format.read_magic(start)
        (height, width, channels), _, _ = np.lib.format.read_array_header_1_0(start)
    except BadFile, ValueError:
        return False
    look, aspect = looks(photo), max(height, width) / max(min(height, width), 1)
    return channels <= 4 and (look is None or abs(aspect / look.aspect - 1) < 0.02)


def sort_others(
    files: list[str],
    labels: Labels,
    listed: Listed,
    pairing: Pairing,
    photos: list[str],
    held: dict[str, Held],
    reader: IndexReader,
    options: Options,
) -> Others:
    if not files:
        return Others({}, [])
    folders = Counter(map(folder_of, photos))
    is_labelled = bool(pairing.series or any(index.splits for index in listed.indexes))
    facts = Facts(
        reader.source,
        listed.mentioned,
        counts={len(photos), *folders.values()},
        folders=set(map(name_of, folders)),
        paths=" ".join(spread(photos, 1000)),
        held_out=held,
        is_labelled=is_labelled,
        has_accents=not all(map(str.isascii, photos)),
    )
    training = {p for index in listed.indexes for p, own in index.splits.items() if own}
    are_all_placed = all(path in training or path in held for path in photos)
    taken = {*listed.paired, *listed.paths, *labels.left}
    taken.update(path for doubt in listed.doubts for path in doubt.paths)
    taken.update(path for index in listed.indexes for path in index.other_files)
    taken.update(path for text in options.carry for path in reader.listing.matching(text))

    have_words = not all(has_digit(stem_of(photo)) for photo in spread(photos, 100))
    carried, doubts = dict[str, str](), list(labels.doubts)
    rest = (p for p in files if not (p in pairing.paired or p in taken or overrules(options, p)))
    for path, alike in _representatives(rest):
        stem = stem_of(path)
        is_an_orphan = path in pairing.series and (has_digit(stem) or have_words)
        stray = Stray(path, facts._replace(is_labelled=is_labelled and not is_an_orphan))
        is_held = is_held_out(stem)
        is_idle = path in listed.idle and (bool(held) if is_held else is_labelled)
        if reason := stray.why_carried():
            carried |= dict.fromkeys(alike, reason)
        elif is_stats_file(f"{reader.source.root}/{path}") or (is_an_orphan and has_digit(stem)):
            continue
        elif is_idle or (
            is_held and are_all_placed and not stray.photos_named and may_be_data(path)
        ):
            carried[path] = "about photos that are not in SOURCE"
        elif path in listed.idle:
            doubts.append(stray.in_doubt("names no photo in SOURCE"))
        elif not is_an_orphan and (cause := _why_unpaired(path, pairing)):
            doubts.append(Doubt(alike, cause, False, [_PAIR_THEM, EXCLUDE]))
        elif doubt := stray.doubt():
            if options.hold_out and doubt.choices[0] is HOLD_OUT:
                carried[path] = "a split, whose photos --hold-out names"
            else:
                doubts.append(doubt._replace(paths=alike))
    return Others(carried, doubts)


def _representatives(files: Iterable[str]) -> Iterator[tuple[str, list[str]]]:
    """Each file for itself; but of a long run of numbered ones, the first for all."""
    for _, _, group in listing_of(files).groups:
        numbered = [path for path in group if has_digit(stem_of(path))]
        if len(numbered) >= LONG_SERIES:
            yield numbered[0], numbered
            group = sorted(set(group).difference(numbered))
        yield from ((path, [path]) for path in group)


def _why_unpaired(path: str, pairing: Pairing) -> str:
    if len(pairing._pictures.with_id(stem_of(path))) > 8:
        return "named after photos, but after those of many folders alike"
    stem = stem_of(path)
    is_among_labels = is_named_as_labels(folder_of(path)) and has_digit(stem) and not split_of(stem)
    if is_among_labels and may_be_data(path) and not is_a_by_product(path):
        return "named like labels, but no photo has the same name"
    return ""


def doubts_about_source(source: Source, listing: Listing, photos: list[str]) -> Iterator[Doubt]:
    """SOURCE may be a part of a dataset, or hold one."""
    for path in listing.matching(LAYOUT_FILE):
        advice = Choice("", f"give {folder_of(path)} as SOURCE")
        yield Doubt([path], "a layout for its own folder", True, [advice, EXCLUDE])
    top, images, below = f"{source.root}/".rpartition("/images/")
    for photo in spread(photos) if images and not source.only else ():
        label = f"{top}/labels/{below}{photo.rpartition('.')[0]}.txt"
        if os.path.isfile(label):
            whole = os.path.dirname(top) if split_of(name_of(top)) else top
            advice = Choice("", f"give {whole} as SOURCE; or pass --plain to go without labels")
            yield Doubt([photo], f"its label {label} lies outside SOURCE", False, [advice])
            return
