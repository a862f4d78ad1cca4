"""Is SOURCE a set of shards? Then draft its layout."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import yaml

from ... import system
from ...errors import BadFile, FancyPCAError
from ...options import Options
from ...shards import shard_suffix
from ...shards.base import Record
from ..doubts import Doubt
from ..layout.edits import given_roles, overrules
from ..layout.model import IndexRule, Layout
from ..rewrite.base import Index
from ..rewrite.readers import IndexReader, is_a_card
from ..rewrite.timm import TIMM_FILES
from ..rewrite.yaml_nodes import as_list, compose, text_of, value_of
from ..selection import listed_files
from ..tree.listing import Listing, listing_of
from ..tree.paths import may_be_data, name_of, spread, suffix_of
from ..tree.source import Source
from ..tree.splits import TRAIN
from .cells import Names
from .fields import first_samples, judge_fields
from .globs import lines_for, with_globs
from .indexes import card_or_yaml
from .splits import Held, held_out_by_name, held_out_lines, held_out_shards
from .strays import CARRY, EXCLUDE, Facts, Stray
from .twins import Pictures
from .words import is_held_out, split_of

_ENERGON = ".nv-meta/split.yaml"
_FAR_HEAVIER = 10
_TAR_OVERHEAD = 2000  # bytes for each photo, in a tar of just the loose ones


def find_shards(source: Source, listing: Listing, options: Options) -> list[str]:
    """Return all the shards, the ones that are left out too; or none, for loose photos."""
    named = list(filter(shard_suffix, listing.others))
    if not named:
        return []
    loose, chosen = _chosen(listing.pictures, listing, options), _chosen(named, listing, options)
    if loose and not _outweigh(source, chosen, loose):
        return []

    # img2dataset lists the URLs of `00000.tar` in `00000.parquet`.
    of_tars = {_stem(path) for path in named if shard_suffix(path) != ".parquet"}
    tables = {p for p in named if shard_suffix(p) == ".parquet" and _stem(p) in of_tars}
    tables.update(p for p in chosen if p not in tables and not _may_hold_pictures(source, p))
    is_all_left_out = not listing.pictures and not chosen
    chosen = [path for path in chosen if path not in tables]
    if (chosen and not loose) or is_all_left_out:
        return [path for path in named if path not in tables]
    if _outweigh(source, chosen, loose) and any(_has_samples(source, p) for p in spread(chosen)):
        raise FancyPCAError(
            f"SOURCE holds both shards, such as {chosen[0]}, and loose pictures, such as "
            f"{loose[0]}. To take the shards, add {_excluding(loose)}; "
            f"to take the loose pictures, add {_excluding(chosen)}"
        )
    return []


def _chosen(paths: list[str], listing: Listing, options: Options) -> list[str]:
    passed = {
        path for text in [*options.exclude, *options.carry] for path in listing.matching(text)
    }
    if options.files_from is not None:
        passed.update(set(paths) - listed_files(listing, options.files_from)[0])
    return [path for path in paths if path not in passed]


def _stem(shard: str) -> str:
    return shard[: -len(shard_suffix(shard))]


def _outweigh(source: Source, shards: list[str], loose: list[str]) -> bool:
    def size(paths: list[str]) -> float:
        weighed = spread(paths, 100)
        return sum(map(source.size, weighed)) * len(paths) / max(len(weighed), 1)

    return size(shards) > _FAR_HEAVIER * (size(loose) + _TAR_OVERHEAD * len(loose))


def _may_hold_pictures(source: Source, path: str) -> bool:
    """One that cannot be read counts, so that it fails by name."""
    if shard_suffix(path) == ".parquet":
        with suppress(BadFile), source.open_shard(path) as shard:
            return bool(shard.declared_fields())
    return True


def _has_samples(source: Source, path: str) -> bool:
    with suppress(FancyPCAError):
        return any(data for s in first_samples(source, path) for _, data in s.pictures)
    return False


def _excluding(paths: list[str]) -> str:
    suffixes = {path[-len(shard_suffix(path) or suffix_of(path)) :] for path in paths}
    return " ".join(f"--exclude {system.quoted(f'*{suffix}')}" for suffix in sorted(suffixes))


def draft_of_shards(reader: IndexReader, shards: list[str], options: Options) -> Layout:
    source, listing = reader.source, reader.listing
    given = given_roles(replace(options, masks=(), photos=()), listing)
    shards = [path for path in shards if path not in given]
    others = sorted({*listing.others} - {*shards, *given})
    cards = [] if options.plain else list(_cards(reader, options))
    held = {} if options.plain or source.only else _held_out(reader, shards)
    in_cards = {path: split for card in cards for path, split in card.splits.items()}
    held = {path: why for path, why in held.items() if in_cards.get(path) != TRAIN}
    unseen = {*held, *(path for path, split in in_cards.items() if split not in ("", TRAIN))}
    unseen.update(path for text in options.hold_out for path in listing.matching(text))
    seen = [path for path in _chosen(shards, listing, options) if path not in unseen]
    rules, heads, doubts = judge_fields(source, listing, shards, seen, options)

    taken = {path for card in cards for path in (card.path, *card.other_files)}
    others = [path for path in others if path not in taken]
    carried, more = _sort_others(reader, others, shards, heads) if not options.plain else ({}, [])
    taken.update(carried, (path for doubt in more for path in doubt.paths))
    left = [
        path for path in [*listing.pictures, *others] if path not in taken and path not in given
    ]
    reasons = {p: "would not fit the copies" for p in left if may_be_data(p) or shard_suffix(p)}
    return Layout(
        rules,
        [IndexRule(lines_for({card.path: card.kind}, listing)) for card in cards],
        *held_out_lines(held, shards, listing),
        lines_for(carried, listing),
        lines_for(reasons, listing),
        undecided=[*doubts, *with_globs(more, listing)],
    )


def _held_out(reader: IndexReader, shards: list[str]) -> dict[str, Held]:
    listing = reader.listing
    held = held_out_by_name(listing, listing_of(shards).groups, ())
    if not is_held_out(name_of(listing.root)):
        held |= held_out_shards(shards)
    for split, names in _splits_of_energon(reader.source):
        matches = re.compile("|".join(map(_with_ranges, names))).fullmatch
        why = Held(split_of(split), f"named in {_ENERGON}")
        held |= dict.fromkeys(filter(matches, shards) if is_held_out(split) else (), why)
    return {path: held[path] for path in shards if path in held and held[path].is_sure}


def _cards(reader: IndexReader, options: Options) -> Iterator[Index]:
    """The files in which Hugging Face and timm look up the shards of each split."""
    for path in (path for path in reader.listing.others if not overrules(options, path)):
        try:
            if is_a_card(path):
                yield from filter(None, [card_or_yaml(path, reader)])
            elif name_of(path) in TIMM_FILES and b'"filenames"' in reader.source.read_index(path):
                yield reader.read(path, IndexRule(()))
        except BadFile as error:
            raise FancyPCAError(f"{path}: {error}") from error


def _splits_of_energon(source: Source) -> Iterator[tuple[str, list[str]]]:
    if not os.path.exists(f"{source.root}/{_ENERGON}"):
        return
    try:
        splits = value_of(compose(source.read_index(_ENERGON)), "split_parts")
    except BadFile as error:
        raise FancyPCAError(f"{_ENERGON}: {error}") from error
    for name, entry in splits.value if isinstance(splits, yaml.MappingNode) else ():
        yield text_of(name), list(map(text_of, as_list(entry)))


def _with_ranges(name: str) -> str:
    """An expression for a name such as `a-{08..11}.tar`."""
    start, *ranges = re.split(r"\{(\d{1,6})\.\.(\d{1,6})\}", name, maxsplit=1)
    if not ranges:
        return re.escape(name)
    first, last, end = ranges
    numbers = (str(n).zfill(len(first)) for n in range(int(first), int(last) + 1))
    return f"{re.escape(start)}(?:{'|'.join(numbers)}){re.escape(end)}"


def _sort_others(
    reader: IndexReader, others: list[str], shards: list[str], heads: list[Record]
) -> tuple[dict[str, str], list[Doubt]]:
    """Lists of shards, offsets and URLs would not fit the copies, so they are left behind."""
    members = listing_of(f"{name_of(each.key)}.jpg" for each in heads if len(each.key) > 3)
    facts = Facts(reader.source, Names(Pictures(members)))
    have_labels = any(len(each.pictures) + each.has_labels > 1 for each in heads)
    stems, carried, doubts = set(map(_stem, shards)), {}, []
    for path in others:
        stray = Stray(path, facts)
        if reason := stray.why_carried():
            carried[path] = reason
        elif heads and not have_labels and stray.may_label_shards():
            cause = "may hold the labels that the shards lack, and cannot follow their copies"
            doubts.append(Doubt([path], cause, False, [CARRY, EXCLUDE]))
        elif path.removesuffix(suffix_of(path)).removesuffix("_stats") not in stems:
            doubts += filter(None, [stray.doubt()])
    return carried, doubts
