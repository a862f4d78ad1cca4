"""The roles of the fields in shards. Their first samples are judged as loose files would be."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from ...errors import BadFile, FancyPCAError
from ...files import MEGABYTE
from ...options import Options
from ...shards.base import Sample
from ..doubts import Choice, Doubt
from ..layout.fields import field_in, member_name
from ..layout.model import MASKS, PHOTOS, Line, SampleRule
from ..layout.packing import NotAShard, Packing, holds_a_tree
from ..tree.listing import Listing, listing_of
from ..tree.paths import folder_of, glob_matcher, is_a_picture, name_of, spread
from ..tree.source import Source
from ..tree.splits import SplitColumn
from .columns import split_column
from .globs import lines_for
from .looks import Verdict, is_like_a_mask, looks_in
from .masks import find_masks
from .twins import HANDFUL, Pictures
from .voting import votes_of_pictures
from .words import is_named_as_labels

_FIRST_SAMPLES, _HEAD_BYTES = 32, 4 * MEGABYTE
_DIGITS = re.compile(r"\d+")


class _Member(NamedTuple):
    name: str  # as messages and globs give it
    shard: str
    family: str
    field: str
    data: bytes
    is_alone: bool


def first_samples(
    source: Source, path: str, column: SplitColumn | None = None, is_plain: bool = False
) -> list[Sample]:
    """None of a shard that cannot be read, which fails by name when its turn comes."""
    samples, size = [], 0
    try:
        with source.open_shard(path) as shard:
            packing = Packing(source, path, shard.keys_are_paths, column)
            for sample in islice(
                chain.from_iterable(shard.batches(column and column.name)), _FIRST_SAMPLES
            ):
                if not is_plain:
                    packing.add(sample)
                samples.append(sample._replace(stored=None))
                size += sum(len(picture.data) for picture in sample.pictures)
                if size > _HEAD_BYTES and len(samples) > 3:
                    break
            packing.check()
    except NotAShard as error:
        raise FancyPCAError(f"{path}: {error}") from error
    except BadFile, MemoryError:
        pass
    return samples


def judge_fields(
    source: Source, listing: Listing, shards: list[str], seen: list[str], options: Options
) -> tuple[list[SampleRule], list[Sample], list[Doubt]]:
    """`seen` are the shards that are to be augmented. Return a few of their samples too."""
    families = _families(seen)
    columns = {name: _about(source, own[0], options.plain) for name, own in families.items()}
    members: dict[str, _Member] = {}  # under the names that loose files would have
    heads = []
    for family, own in families.items():
        for number, path in enumerate(spread(own)):
            samples = first_samples(source, path, columns[family][1], options.plain)
            members |= {
                as_file: each
                for s in samples
                for as_file, each in _members(family, number, path, s)
            }
            heads += [sample._replace(pictures=sample.pictures[:2]) for sample in samples]

    fields: dict[str, dict[str, tuple[str, str]]] = {}
    for family, (declared, _) in columns.items():
        found = {each.field for each in members.values() if each.family == family}
        empty = {name for name in declared if name not in found and is_named_as_labels(name)}
        fields[family] = dict.fromkeys(sorted(found), (PHOTOS, "the other pictures"))
        fields[family] |= dict.fromkeys(sorted(empty), (MASKS, "named like masks"))
    given = _given(
        options, families, members, {name for own, _ in columns.values() for name in own}
    )
    doubts = [] if options.plain else list(_judge(source, members, fields, given))
    for (family, field), role in given.items():
        fields[family][field] = role
    roles = {field: role for own in fields.values() for field, (role, _) in own.items()}
    if roles and not any(role == PHOTOS for own in fields.values() for role, _ in own.values()):
        raise FancyPCAError(
            f"the shards' pictures ({', '.join(sorted(roles))}) are all masks; "
            "photos must be encoded images, such as JPEGs"
        )

    alike: dict[str, tuple[SampleRule, list[str]]] = {}
    for family, own in families.items():
        photos, masks = (
            [
                Line(field, why)
                for field, (own_role, why) in fields[family].items()
                if own_role == role
            ]
            for role in (PHOTOS, MASKS)
        )
        rule = SampleRule(photos, masks, split_column=columns[family][1], plain=options.plain)
        alike.setdefault(repr(rule), (rule, []))[1].extend(own)
    groups = list(alike.values()) or [(SampleRule(), [])]
    groups[0][1].extend(set(shards) - set(seen))
    rules = [
        r._replace(shards=lines_for(dict.fromkeys(own, "shards"), listing)) for r, own in groups
    ]
    return rules, heads, doubts


def _families(shards: list[str]) -> dict[str, list[str]]:
    """Shards whose names differ only in numbers; or in a shard for each class, in anything."""
    names = {_DIGITS.sub("", name_of(path)) for path in shards}
    families = defaultdict(list)
    for path in shards:
        is_telling = len(names) <= HANDFUL or is_named_as_labels(name_of(path))
        families[_DIGITS.sub("", path if is_telling else f"{folder_of(path)}/all")].append(path)
    return families


def _about(source: Source, path: str, is_plain: bool) -> tuple[list[str], SplitColumn | None]:
    """The fields that a shard declares, and its split column."""
    with suppress(BadFile), source.open_shard(path) as shard:
        cells, class_names = shard.first_cells()
        for title, names in class_names.items():
            cells[title] = [names.get(cell, cell) for cell in cells.get(title, ())]
        column = None if is_plain else split_column({t: own for t, own in cells.items() if own})
        if column and column.name in class_names:
            splits = {
                cell: column.split_of(name) for cell, name in class_names[column.name].items()
            }
            column = SplitColumn(column.name, {cell: own for cell, own in splits.items() if own})
        return shard.declared_fields(), column
    return [], None


def _members(family: str, number: int, shard: str, sample: Sample) -> Iterator[tuple[str, _Member]]:
    """Of a list of pictures, the first and the last."""
    key = f"{number}{sample.key:0>3}" if shard.lower().endswith(".parquet") else sample.key
    key = "/".join(part for part in key.split("/") if part.strip("."))
    is_alone, seen = len(sample.pictures) == 1, set()
    for field, data in sample.pictures:
        suffix = "" if is_a_picture(f"_.{field}") else ".png"
        as_file = f"{family.strip('/')}/{key}{'-last' * (field in seen)}.{field}{suffix}"
        seen.add(field)
        yield (
            as_file,
            _Member(member_name(shard, sample, field), shard, family, field, data, is_alone),
        )


def _given(
    options: Options,
    families: dict[str, list[str]],
    members: dict[str, _Member],
    declared: set[str],
) -> dict[tuple[str, str], tuple[str, str]]:
    """A glob that matches one picture names its whole field, and so does a later member's name."""
    given: dict[tuple[str, str], tuple[str, str]] = {}
    for role in MASKS, PHOTOS:
        for text in getattr(options, role):
            matches = glob_matcher(text)
            named = {
                (m.family, m.field) for m in members.values() if matches(m.field) or matches(m.name)
            }
            for family, shards in families.items():
                if text in declared or any(text.startswith(f"{shard}/") for shard in shards):
                    named |= {(family, field_in(text))} if "*" not in text else set()
            if families and not named:
                fields = ", ".join(sorted({member.field for member in members.values()}))
                raise FancyPCAError(
                    f"--{role} {text} matches no picture in the shards' first samples, "
                    f"whose fields are: {fields}"
                )
            given |= dict.fromkeys(named, (role, f"--{role}"))
    return given


def _judge(
    source: Source,
    members: dict[str, _Member],
    fields: dict[str, dict[str, tuple[str, str]]],
    given: dict[tuple[str, str], tuple[str, str]],
) -> Iterator[Doubt]:
    looks = looks_in(lambda name: source.as_image(members[name].data))
    settled = {name for name, each in members.items() if (each.family, each.field) in given}
    listing = listing_of(members)
    verdicts = find_masks(votes_of_pictures(Pictures(listing)), listing, looks, settled)
    by_field = defaultdict(list)
    for name, member in members.items():
        if name not in settled:
            by_field[member.family, member.field].append(name)

    for (family, field), names in by_field.items():
        masks = [name for name in names if name in verdicts]
        first = members[(masks or names)[0]]
        shard = first.shard
        is_unpaired = is_named_as_labels(f"{family}/{field}" if len(fields) > 1 else field)
        if masks and any("-last." in name for name in names) and len(masks) < len(names):
            raise FancyPCAError(
                f"{shard}: its lists in {field} seem to hold both photos and masks; give the "
                f"masks a column of their own, or pass --photos {field} to shift them all"
            )
        if (
            masks
            and first.is_alone
            and any(members[m].family == family and m not in verdicts for m in members)
        ):
            raise FancyPCAError(
                f"{shard}: {holds_a_tree(f'{first.name} is the mask of another key')}"
            )
        if masks and not first.is_alone and verdicts[masks[0]] is not Verdict.UNSURE:
            fields[family][field] = MASKS, verdicts[masks[0]].value
        elif masks:
            cause = verdicts[masks[0]].value + " in another shard" * first.is_alone
            is_safe = verdicts[masks[0]] is not Verdict.UNSURE
            yield _doubt(first, cause, is_safe)
        elif is_unpaired and (look := looks(names[0])) and is_like_a_mask(look):
            yield _doubt(first, "like a mask in look and name, but its sample has no photo", False)


def _doubt(member: _Member, cause: str, is_safe: bool) -> Doubt:
    choices = [
        Choice("--masks", "to keep their bytes", is_safe),
        Choice("--photos", "to shift them"),
    ]
    return Doubt([member.name], cause, True, choices, [member.name])
