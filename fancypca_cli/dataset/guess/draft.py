"""The guess, step by step: masks, pairs, indexes, splits and strays. It gives only a layout."""

from collections.abc import Container, Iterator

from ...options import Options
from ..doubts import Choice, Doubt
from ..layout.edits import given_roles
from ..layout.model import CARRY, LABELS, MASKS, Layout
from ..rewrite.readers import IndexReader
from ..tree.listing import Listing
from ..tree.paths import is_a_picture, may_be_data
from .globs import lines_for, with_globs
from .listed import find_indexes
from .looks import Verdict, looks_in
from .masks import find_masks, unpaired_masks
from .others import doubts_about_source, may_be_labels, sort_others
from .pairing import Pairing
from .shards import draft_of_shards, find_shards
from .splits import Held, held_out_by_name, held_out_lines
from .twins import Pictures
from .voting import votes_of_pictures

_AS_PHOTOS = Choice("--photos", "to shift them")
_UNPAIRED = (
    Choice("", "give them a pattern under masks, beside that of their photos"),
    Choice("--masks", "to copy them once, unshifted; the copies of photos then have none"),
    _AS_PHOTOS,
)


def draft_layout(reader: IndexReader, options: Options, with_indexes: bool) -> Layout:
    source, listing = reader.source, reader.listing
    if shards := find_shards(source, listing, options):
        return draft_of_shards(reader, shards, options)
    given = given_roles(options, listing)
    carried = {path for path, (role, _) in given.items() if role == CARRY}
    pictures, looks = Pictures(listing), looks_in(source.read_photo)
    votes = {} if options.plain else votes_of_pictures(pictures)
    files = listing.others if with_indexes and listing.pictures and not options.plain else []

    verdicts = find_masks(votes, listing, looks, given)
    unsure = {path for path, verdict in verdicts.items() if verdict is Verdict.UNSURE}
    masks = {path: verdict.value for path, verdict in verdicts.items() if path not in unsure}
    masks |= {path: line.why for path, (role, line) in given.items() if role == MASKS}
    del verdicts

    labels = may_be_labels([p for p in files if p not in carried], reader, pictures, looks)
    pairing = Pairing(pictures, {*masks, *unsure, *carried})
    pairing.link_scenes(votes, looks)
    pairing.attach(MASKS, masks, lambda path: True)
    pairing.attach(LABELS, dict.fromkeys(labels.files, "named after photos"), labels.may_vote)
    listed = find_indexes(files, reader, pictures, pairing, masks, looks, options)

    masks |= {p: why for p, why in listed.masks.items() if p not in given and p not in masks}
    unsure -= masks.keys()
    held: dict[str, Held] = {}
    if not options.plain:
        held = held_out_by_name(listing, listing.groups_of_pictures, listed.trained_on)
        lone = unpaired_masks(listing, {*masks, *unsure, *given}, pairing.paired, looks)
        masks |= dict.fromkeys(lone, "like masks, but with no photos")
    # Pictures that are held out keep their bytes, whatever they are.
    settled = pairing.series, listed.paired, given, held
    unpaired = set(masks).difference(*settled)
    no_photos = {*masks, *unsure, *carried}
    photos = [path for path in listing.pictures if path not in no_photos]

    others = sort_others(files, labels, listed, pairing, photos, held, reader, options)
    doubts = [*listed.doubts, *others.doubts, *_doubts_about_masks(unsure, unpaired)]
    doubts += _doubts_about_splits(held, given, listing, options)
    if files is listing.others:
        doubts += doubts_about_source(source, listing, photos)

    apart = {*carried, *others.carried, *listed.paths, *unsure, *unpaired}
    taken = apart, listed.paired, pairing.series, *(doubt.paths for doubt in doubts)
    strays = set(filter(may_be_data, set(listing.others).difference(*taken)))
    return Layout(
        pairing.samples(masks, apart),
        listed.rules,
        *held_out_lines(held, photos, listing),
        carry=lines_for(others.carried, listing),
        exclude=lines_for(dict.fromkeys(strays, "not a part of the dataset"), listing),
        undecided=with_globs(doubts, listing),
    )


def _doubts_about_masks(unsure: set[str], unpaired: set[str]) -> Iterator[Doubt]:
    if unsure:
        choices = Choice("--masks", "if they are masks"), _AS_PHOTOS
        yield Doubt(sorted(unsure), Verdict.UNSURE.value, True, choices)
    if unpaired:
        cause = "like masks in look and name, but no photo has the same name"
        yield Doubt(sorted(unpaired), cause, True, _UNPAIRED)


def _doubts_about_splits(
    held: dict[str, Held], given: Container[str], listing: Listing, options: Options
) -> Iterator[Doubt]:
    maybe = {path for path, why in held.items() if not why.is_sure and path not in given}
    maybe = maybe.difference(*map(listing.matching, options.hold_out))
    if paths := sorted(filter(is_a_picture, maybe)):
        choices = Choice("--hold-out", "if they are a split"), _AS_PHOTOS
        yield Doubt(paths, held[paths[0]].reason, True, choices)
