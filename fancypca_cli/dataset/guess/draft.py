"""The guess, step by step: masks, pairs, indexes, splits and strays. It gives only a layout."""

import os
from collections.abc import Container, Iterator, Sequence
from itertools import chain

from ...options import Options
from ...own_files import LAYOUT_FILE
from ..doubts import Choice, Doubt
from ..layout.edits import given_roles, overrules
from ..layout.model import CARRY, LABELS, MASKS, Layout
from ..rewrite.readers import IndexReader, is_a_card
from ..tree.listing import Listing
from ..tree.paths import folder_of, is_a_picture, may_be_data, name_of, spread
from ..tree.splits import TEST
from .cells import Names
from .globs import lines_for, with_globs
from .listed import find_indexes, judge_columns
from .looks import Verdict, looks_in
from .masks import find_masks, unpaired_masks
from .others import may_be_a_label, possible_labels, representatives, sort_others
from .pairing import Pairing
from .shards import draft_of_shards, find_shards
from .splits import Held, held_out_by_name, held_out_lines
from .strays import EXCLUDE, Facts
from .twins import Pictures
from .voting import votes_of_pictures
from .words import RUNS, has_word, is_a_note, split_of

_AS_PHOTOS = Choice("--photos", "to shift them")
_RENAME_OR_SHIFT = (
    Choice("", "give each pair one name, so that it shares a draw"),
    Choice("--photos", "to shift each by a draw of its own"),
)


def draft_layout(reader: IndexReader, options: Options, with_indexes: bool) -> Layout:
    source, listing = reader.source, reader.listing
    if shards := find_shards(source, listing, options):
        return draft_of_shards(reader, shards, options)
    given = given_roles(options, listing)
    carried = {path for path, (role, _) in given.items() if role == CARRY}
    pictures, looks = Pictures(listing), looks_in(source.read_photo)
    votes = {} if options.plain else votes_of_pictures(pictures)

    verdicts = find_masks(votes, listing, looks, given)
    masks = {path: why.value for path, why in verdicts.items() if why is not Verdict.UNSURE}
    masks |= {path: line.why for path, (role, line) in given.items() if role == MASKS}
    unsure = verdicts.keys() - masks.keys()
    del verdicts

    pairing = Pairing(pictures, {*masks, *unsure, *carried})
    pairing.link_scenes(votes, looks)
    pairing.attach(MASKS, masks, lambda path: True)
    facts = Facts(source, Names(pictures, masks, pairing.paired))
    files = listing.others if with_indexes and listing.pictures and not options.plain else []
    labels, left, doubts = possible_labels(pictures, facts, looks) if files else ({}, set(), [])
    for path in carried:
        labels.pop(path, None)
    pairing.attach(LABELS, labels, lambda path: may_be_a_label(path, facts))
    del labels

    files = [p for p in files if not (p in pairing.paired or p in left or overrules(options, p))]
    tables = (p for p in files if is_a_card(p) or (may_be_data(p) and not is_a_note(p)))
    listed = find_indexes(representatives(tables, facts), reader, facts.names, options)
    doubts += [doubt for doubt in listed.doubts if not carried.issuperset(doubt.paths)]
    for index in listed.indexes:
        masks |= {p: why for p, why in judge_columns(index, masks, looks).items() if p not in given}
    unsure -= masks.keys()
    in_rows = {path for index in listed.indexes for row in index.rows for path in row}

    held: dict[str, Held] = {}
    of_runs: set[str] = set()  # such as the charts that a trainer leaves beside the splits
    if not options.plain:
        held = held_out_by_name(listing, listing.groups_of_pictures, {*listed.trained_on(listing)})
        like_held = listed.like_held_out(listing.pictures, pairing.paired)
        held = dict.fromkeys(like_held, Held(TEST, "named like held-out photos", False)) | held
        if not all(why.is_sure for why in held.values()):
            places = chain(listing.links.values(), *(index.splits for index in listed.indexes))
            known = {*masks, *unsure, *chain.from_iterable(map(listing.under, places))}
            held = {path: why for path, why in held.items() if why.is_sure or path not in known}
        of_runs = {p for p, why in held.items() if not why.is_sure and has_word(folder_of(p), RUNS)}
        of_runs -= given.keys()
        held = {path: why for path, why in held.items() if path not in of_runs}
        lone = unpaired_masks(listing, {*masks, *unsure, *given}, pairing.paired, looks)
        masks |= dict.fromkeys(lone, "like masks, but with no photos")
    # Pictures that are held out keep their bytes, whatever they are.
    unpaired = set(masks).difference(pairing.series, in_rows, given, held)
    no_photos = {*masks, *unsure, *carried, *of_runs}
    photos = [path for path in listing.pictures if path not in no_photos]

    apart = {*carried, *of_runs, *unsure, *unpaired, *(index.path for index in listed.indexes)}
    taken = apart.union(in_rows, *(index.other_files for index in listed.indexes))
    taken.update(*(doubt.paths for doubt in doubts))
    to_carry: dict[str, str] = {}
    if files := [path for path in files if path not in taken]:
        to_carry, more = sort_others(files, facts, pairing, listed, photos, held, options)
        doubts += more
    strays = set(listing.others).difference(taken, to_carry, pairing.series)
    strays.difference_update(*(doubt.paths for doubt in doubts))
    strays |= of_runs

    doubts += _doubts_about_pictures(unsure, unpaired, held, given, listing, options)
    if with_indexes and not options.plain:
        for paths in pairing.paired_by_order(looks):
            if not (paths[0] in no_photos or paths[0] in given or paths[0] in held):
                cause = "the same scenes as the folder beside theirs, but under other names"
                doubts.append(Doubt(paths, cause, False, _RENAME_OR_SHIFT))
        doubts += _doubts_about_source(listing, spread(photos) if not source.only else [])
    return Layout(
        pairing.samples(masks, apart.union(to_carry)),
        listed.rules(listing),
        *held_out_lines(held, photos, listing),
        lines_for(to_carry, listing),
        lines_for(dict.fromkeys(filter(may_be_data, strays), "not a part of the dataset"), listing),
        undecided=with_globs(doubts, listing),
    )


def _doubts_about_pictures(
    unsure: set[str],
    unpaired: set[str],
    held: dict[str, Held],
    given: Container[str],
    listing: Listing,
    options: Options,
) -> Iterator[Doubt]:
    if unsure:
        as_masks = Choice("--masks", "if they are masks")
        yield Doubt(sorted(unsure), Verdict.UNSURE.value, True, [as_masks, _AS_PHOTOS])
    if unpaired:
        cause = "like masks in look and name, but no photo has the same name"
        pair = Choice("", "give them a pattern under masks, beside that of their photos")
        once = Choice(
            "--masks", "to copy them once, unshifted; the copies of photos then have none"
        )
        yield Doubt(sorted(unpaired), cause, True, [pair, once, _AS_PHOTOS])
    maybe = {path for path, why in held.items() if not why.is_sure and path not in given}
    maybe = maybe.difference(*map(listing.matching, options.hold_out))
    if paths := sorted(filter(is_a_picture, maybe)):
        as_a_split = Choice("--hold-out", "if they are a split")
        yield Doubt(paths, held[paths[0]].reason, True, [as_a_split, _AS_PHOTOS, EXCLUDE])


def _doubts_about_source(listing: Listing, photos: Sequence[str]) -> Iterator[Doubt]:
    """SOURCE may be a part of a dataset, or hold one."""
    for path in listing.matching(LAYOUT_FILE):
        advice = Choice("", f"give {folder_of(path)} as SOURCE")
        yield Doubt([path], "a layout for its own folder", True, [advice, EXCLUDE])
    top, images, below = f"{listing.root}/".rpartition("/images/")
    for photo in photos if images else ():
        label = f"{top}/labels/{below}{photo.rpartition('.')[0]}.txt"
        if os.path.isfile(label):
            whole = os.path.dirname(top) if split_of(name_of(top)) else top
            advice = Choice("", f"give {whole} as SOURCE; or pass --plain to go without labels")
            yield Doubt([photo], f"its label {label} lies outside SOURCE", False, [advice])
            return
