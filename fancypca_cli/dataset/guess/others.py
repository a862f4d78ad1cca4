"""The files that are no pictures: which may be labels or tables, and what becomes of the rest."""

import io
from collections import Counter
from collections.abc import Collection, Iterable

import numpy as np

from ...errors import BadFile
from ...images.looks import Look
from ...options import Options
from ...own_files import is_stats_file
from ..doubts import Choice, Doubt
from ..tree.listing import listing_of
from ..tree.paths import folder_of, is_a_picture, may_be_data, name_of, spread, stem_of
from ..tree.source import Source
from . import words
from .listed import Listed
from .looks import Looks
from .pairing import Pairing
from .strays import EXCLUDE, HOLD_OUT, Facts, Stray
from .twins import HANDFUL, Pictures
from .words import (
    has_digit,
    is_a_by_product,
    is_generic,
    is_held_out,
    is_named_as_labels,
    splits_named,
)

_LONG_RUN = 100
_PAIR_OR_EXCLUDE = (
    Choice("", "give them a pattern under labels, beside that of their photos"),
    EXCLUDE,
)


def possible_labels(
    pictures: Pictures, facts: Facts, looks: Looks
) -> tuple[dict[str, str], set[str], list[Doubt]]:
    """With their reason; and the files that are named after photos, but must not follow copies."""
    labels, left, doubts = dict[str, str](), set[str](), []
    for folder, suffix, paths in pictures.listing.groups:
        if is_a_picture(paths[0]) or not may_be_data(paths[0]):
            continue
        if suffix == ".json" and any(Stray(p, facts).is_a_companion() for p in spread(paths, 3)):
            left.update(paths)
        arrays = [path for path in paths if suffix in words.CACHES and not is_named_as_labels(path)]
        twins = ((path, twin) for path in spread(arrays) for twin in pictures.twins(path))
        beside = {p: t.path for p, t in twins if folder_of(t.path) == folder and not t.by_folder}
        left.update(arrays if beside else ())
        if not all(_holds_pixels(facts.source, path, looks(beside[path])) for path in beside):
            cause = "may be a label, or a cache that a trainer reads in place of the shifted copy"
            doubts.append(Doubt(arrays, cause, False, _PAIR_OR_EXCLUDE))
        labels |= {path: "named after photos" for path in paths if path not in left}
    return labels, left, doubts


def _holds_pixels(source: Source, path: str, photo: Look | None) -> bool:
    """Ultralytics reads such an `a.npy` in place of `a.jpg`, so a copy would undo the shift."""
    try:
        start = io.BytesIO(source.read_start(path, 4096))
        np.lib.format.read_magic(start)
        (height, width, channels), _, _ = np.lib.format.read_array_header_1_0(start)
    except BadFile, ValueError:
        return False
    aspect = max(height, width) / max(min(height, width), 1)
    return channels <= 4 and (photo is None or abs(aspect / photo.aspect - 1) < 0.02)


def may_be_a_label(path: str, facts: Facts) -> bool:
    """`labels.csv` is a table before it is the label of a chart called `labels.png`."""
    is_a_table = is_generic(stem_of(path)) and len(Stray(path, facts).photos_named) > 1
    return has_digit(stem_of(path)) or not (is_a_table or is_a_by_product(name_of(path)))


def representatives(files: Iterable[str], facts: Facts) -> dict[str, list[str]]:
    """Each file for itself. But in a long run of numbered ones that name no photos, one for all."""
    alike = {}
    for _, _, paths in listing_of(files).groups:
        run = [p for p in paths if has_digit(stem_of(p)) and not splits_named(stem_of(p))]
        if len(run) >= _LONG_RUN and not any(Stray(p, facts).photos_named for p in spread(run)):
            alike[run[0]], paths = run, sorted(set(paths).difference(run))
        alike |= {path: [path] for path in paths}
    return alike


def sort_others(
    files: list[str],
    facts: Facts,
    pairing: Pairing,
    listed: Listed,
    photos: list[str],
    held: Collection[str],
    options: Options,
) -> tuple[dict[str, str], list[Doubt]]:
    """The files to carry, with the reason, and those in doubt. The rest are left behind."""
    folders = Counter(map(folder_of, photos))
    facts = facts._replace(
        counts={len(photos), *folders.values()},
        folders=set(map(name_of, folders)),
        paths=" ".join(spread(photos, 1000)),
        held_out=held,
        is_labelled=bool(pairing.series or any(index.splits for index in listed.indexes)),
    )
    placed = {path for index in listed.indexes for path, split in index.splits.items() if split}
    are_all_placed = all(path in placed or path in held for path in photos)
    have_words = not all(has_digit(stem_of(photo)) for photo in spread(photos, 100))

    carried, doubts = dict[str, str](), []
    for path, paths in representatives(files, facts).items():
        stem = stem_of(path)
        has_lost_its_photo = path in pairing.series and (has_digit(stem) or have_words)
        stray = Stray(path, facts._replace(is_labelled=False) if has_lost_its_photo else facts)
        is_idle = path in listed.idle and (bool(held) if is_held_out(stem) else facts.is_labelled)
        is_idle |= is_held_out(stem) and are_all_placed and not stray.photos_named
        if is_stats_file(f"{facts.source.root}/{path}"):
            continue
        if reason := stray.why_carried():
            carried |= dict.fromkeys(paths, reason)
        elif not may_be_data(path) or (has_lost_its_photo and has_digit(stem)):
            continue
        elif is_idle:
            carried[path] = "about photos that are not in SOURCE"
        elif path in listed.idle:
            doubts.append(stray.in_doubt("names no photo in SOURCE"))
        elif cause := _why_unpaired(path, pairing.pictures):
            doubts.append(Doubt(paths, cause, False, _PAIR_OR_EXCLUDE))
        elif (doubt := stray.doubt()) and options.hold_out and doubt.choices[0] is HOLD_OUT:
            carried[path] = "a split, whose photos --hold-out names"
        elif doubt:
            doubts.append(doubt._replace(paths=paths))
    return carried, doubts


def _why_unpaired(path: str, pictures: Pictures) -> str:
    stem = stem_of(path)
    if not has_digit(stem) or splits_named(stem) or is_a_by_product(path):
        return ""
    if len(pictures.with_id(stem)) > HANDFUL:
        return "named after photos, but after those of many folders alike"
    return "named like labels, but no photo has the same name" * is_named_as_labels(folder_of(path))
