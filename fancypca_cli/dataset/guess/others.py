"""The files that are no pictures: which may be labels, and what becomes of the rest."""

import io
import os
from collections import Counter
from collections.abc import Iterator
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
from .listed import Listed
from .looks import Looks
from .pairing import Labels, Pairing
from .splits import Held
from .strays import EXCLUDE, Facts, Stray, is_a_by_product
from .twins import Pictures
from .words import ARRAYS, has_digit, is_generic, is_held_out, is_named_as_labels, split_of

_LONG_SERIES = 100
_PAIR_THEM = Choice("", "give them a pattern under labels, beside that of their photos")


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
        elif suffix_of(group[0]) in ARRAYS:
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
        is_a_table = is_generic(stem_of(path)) and Stray(path, facts).photos_named > 1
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
    rest = (
        path
        for path in files
        if path not in pairing.paired and path not in taken and not overrules(options, path)
    )
    for _, _, group in listing_of(rest).groups:
        numbered = [path for path in group if has_digit(stem_of(path))]
        is_a_series = len(numbered) >= _LONG_SERIES
        unpaired = []
        for path in [p for p in group if not has_digit(stem_of(p))] + numbered[
            : 1 if is_a_series else None
        ]:
            is_an_orphan = path in pairing.series and (has_digit(stem_of(path)) or have_words)
            stray = Stray(path, facts._replace(is_labelled=is_labelled and not is_an_orphan))
            own = numbered if is_a_series and path in numbered[:1] else [path]
            if stray.is_a_document():
                carried |= dict.fromkeys(own, "class names, constants, licence or README")
            elif is_stats_file(f"{reader.source.root}/{path}") or (
                is_an_orphan and has_digit(stem_of(path))
            ):
                continue
            elif are_all_placed and is_held_out(stem_of(path)) and not stray.photos_named:
                carried[path] = "lists held-out photos that are not in SOURCE"
            elif (
                not is_an_orphan and _is_like_a_label(path, pairing) and not stray.photos_named > 1
            ):
                unpaired += own
            elif doubt := stray.doubt():
                doubts.append(doubt._replace(paths=own))
        if unpaired:
            cause = "named like labels, but no photo has the same name"
            if not set(unpaired).isdisjoint(pairing.ambiguous):
                cause = "named after photos, but after those of many folders alike"
            doubts.append(Doubt(unpaired, cause, False, [_PAIR_THEM, EXCLUDE]))

    for index in listed.indexes:
        is_harmless = are_all_placed or bool(held) if is_held_out(index.rule.split) else is_labelled
        if index.absent and not (index.splits or is_harmless):
            doubts.append(Stray(index.path, facts).in_doubt("names no photo in SOURCE"))
    return Others(carried, doubts)


def _is_like_a_label(path: str, pairing: Pairing) -> bool:
    if not may_be_data(path) or is_a_by_product(path):
        return False
    is_among_labels = is_named_as_labels(folder_of(path)) and has_digit(stem_of(path))
    return (is_among_labels and not split_of(stem_of(path))) or path in pairing.ambiguous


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
