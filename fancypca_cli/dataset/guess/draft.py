"""The guess, step by step: masks, pairs, indexes, splits and strays. It gives only a layout."""

from collections.abc import Iterator, Mapping
from itertools import chain

from ...options import Options
from ..doubts import Choice, Doubt
from ..layout.edits import given_roles
from ..layout.model import CARRY, LABELS, MASKS, PHOTOS, Layout
from ..rewrite.readers import IndexReader
from ..tree.listing import Listing
from ..tree.paths import is_a_picture, may_be_data
from .globs import lines_for, with_globs
from .listed import find_indexes
from .looks import Verdict, looks_in
from .others import doubts_about_source, may_be_labels, sort_others
from .pairing import Pairing
from .patterns import sample_rules
from .shards import draft_of_shards, find_shards
from .splits import Held, held_out_by_name, held_out_lines
from .twins import Pictures
from .voting import find_masks, unpaired_masks

_AS_PHOTOS = Choice("--photos", "to shift them")
_UNSURE_OF_MASKS = Choice("--masks", "if they are masks"), _AS_PHOTOS
_UNPAIRED = (
    Choice("", "give them a pattern under masks, beside that of their photos"),
    Choice("--masks", "to copy them once, unshifted; the copies of photos then have none"),
    _AS_PHOTOS,
)
_UNSURE_OF_SPLIT = Choice("--hold-out", "if they are a split"), _AS_PHOTOS


def draft_layout(reader: IndexReader, options: Options, with_indexes: bool) -> Layout:
    source, listing = reader.source, reader.listing
    if shards := find_shards(source, listing, options):
        return draft_of_shards(reader, shards, options)
    given = given_roles(options, listing)
    carried = {path for path, (role, _) in given.items() if role == CARRY}
    pictures, looks = Pictures(listing), looks_in(source.read_photo)

    verdicts = {} if options.plain else find_masks(pictures, looks, given)
    unsure = {path for path, verdict in verdicts.items() if verdict is Verdict.UNSURE}
    masks = {path: verdict.value for path, verdict in verdicts.items() if path not in unsure}
    masks |= {path: line.why for path, (role, line) in given.items() if role == MASKS}
    files = listing.others if with_indexes and listing.pictures and not options.plain else []
    guesses = may_be_labels(
        [path for path in files if path not in carried], reader, pictures, looks
    )

    def pair(endings: dict[str, int]) -> Pairing:
        while True:
            pairing = Pairing(pictures, {*masks, *unsure, *carried}, endings)
            if not options.plain:
                pairing.link_scenes(looks)
            pairing.attach(MASKS, sorted(masks), lambda path: True)
            pairing.attach(LABELS, guesses.labels, guesses.may_vote)
            if not pairing.is_dated:
                return pairing

    pairing = pair({})
    listed = find_indexes(files, reader, pictures, pairing, masks, looks, options)
    if any(ending > pairing.endings.get(path, 0) for path, ending in listed.endings.items()):
        pairing = pair(pairing.endings | listed.endings)
    masks = {path: why for path, why in listed.masks.items() if path not in given} | masks
    unsure -= masks.keys()
    no_photos = {*masks, *unsure, *carried}
    photos = [path for path in listing.pictures if path not in no_photos]

    held = {} if options.plain else held_out_by_name(listing, listing.pictures)
    held = {path: why for path, why in held.items() if path not in listed.trained_on}
    paired = pairing.paired | listed.paired
    if not options.plain:
        lone = unpaired_masks([path for path in photos if path not in given], paired, looks)
        masks |= dict.fromkeys(lone, "like masks, but with no photos")
        photos = [path for path in photos if path not in masks]
    settled = listed.paired, pairing.series, given, held
    unpaired = [path for path in masks if not any(path in each for each in settled)]
    others = sort_others(files, guesses, listed, pairing, photos, held, reader, options)

    doubts = [
        *listed.doubts,
        *others.doubts,
        *_doubts(unsure, unpaired, held, given, listing, options),
    ]
    if files is listing.others:
        doubts += doubts_about_source(source, listing, photos)
    roles = dict.fromkeys(photos, PHOTOS) | dict.fromkeys(masks.keys() - unpaired, MASKS)
    roles |= dict.fromkeys(chain(carried, others.carried, listed.paths), CARRY)
    roles |= {
        path: LABELS for path in pairing.paired if not is_a_picture(path) and path not in roles
    }
    taken = {*roles, *paired, *pairing.series, *(path for d in doubts for path in d.paths)}
    left = {path: "not a part of the dataset" for path in listing.others if path not in taken}
    held_out, validation = held_out_lines(
        {p: held[p] for p in photos if p in held}, photos, listing
    )
    return Layout(
        sample_rules(pairing.links, roles, masks, pairing.endings, listing),
        listed.rules,
        held_out,
        validation,
        lines_for(others.carried, listing),
        lines_for(
            {p: why for p, why in left.items() if may_be_data(p)}, listing, left.__contains__
        ),
        undecided=with_globs(doubts, listing),
    )


def _doubts(
    unsure: set[str],
    unpaired: list[str],
    held: dict[str, Held],
    given: Mapping[str, object],
    listing: Listing,
    options: Options,
) -> Iterator[Doubt]:
    """Pictures that are held out leave none, since they keep their bytes whatever they are."""
    if unsure:
        yield Doubt(sorted(unsure), Verdict.UNSURE.value, True, _UNSURE_OF_MASKS)
    if unpaired:
        cause = "like masks in look and name, but no photo has the same name"
        yield Doubt(sorted(unpaired), cause, True, _UNPAIRED)
    settled = {path for text in options.hold_out for path in listing.matching(text)}
    maybe = [path for path, why in held.items() if not why.is_sure and is_a_picture(path)]
    if maybe := sorted(set(maybe) - settled - given.keys()):
        yield Doubt(maybe, held[maybe[0]].reason, True, _UNSURE_OF_SPLIT)
