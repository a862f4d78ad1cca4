"""The roles of the fields in shards. Their first samples are judged as loose files would be."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from ...errors import BadFile, FancyPCAError
from ...files import MEGABYTE
from ...options import Options
from ...shards.base import Record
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

_FIRST_SAMPLES, _FEW_SAMPLES, _HEAD_BYTES = 32, 4, 4 * MEGABYTE
_DIGITS = re.compile(r"\d+")


Role = tuple[str, str]  # with its reason


class _Member(NamedTuple):
    name: str  # as messages and globs give it
    as_a_file: str  # the name that it would have among loose files
    data: bytes
    is_alone: bool


class _Family:
    """Shards that have the same fields, and the first samples of a few of them."""

    def __init__(self, source: Source, name: str, shards: list[str], is_plain: bool) -> None:
        self.name, self.shards = name.strip("/"), shards
        self.fields: dict[str, list[_Member]] = {}
        self.roles: dict[str, Role] = {}
        self.samples: list[Record] = []
        self.split_column = None
        with suppress(BadFile), source.open_shard(shards[0]) as shard:
            self.fields = {field: [] for field in shard.declared_fields()}
            self.split_column = None if is_plain else split_column(shard.first_cells())
        for number, path in enumerate(spread(shards)):
            for sample in first_samples(source, path, self.split_column, is_plain):
                self._add(number, path, sample)

    def _add(self, number: int, shard: str, sample: Record) -> None:
        """Of a list of pictures, the first and the last."""
        key = f"{number}{sample.key:0>3}" if shard.lower().endswith(".parquet") else sample.key
        key = "/".join(part for part in key.split("/") if part.strip("."))
        members: dict[tuple[str, str], bytes] = {}
        for field, data in sample.pictures:
            members[field, "-last" if (field, "") in members else ""] = data
        for (field, last), data in members.items():
            suffix = "" if is_a_picture(f"_.{field}") else ".png"
            names = member_name(shard, sample, field), f"{self.name}/{key}{last}.{field}{suffix}"
            self.fields.setdefault(field, []).append(_Member(*names, data, len(members) == 1))
        self.samples.append(sample._replace(pictures=sample.pictures[:2]))

    def named_by(self, text: str) -> set[str]:
        """A glob that matches one picture names its whole field, and so does a later one's name."""
        if "*" not in text and any(text.startswith(f"{shard}/") for shard in self.shards):
            return {field_in(text)}
        matches = glob_matcher(text)
        return {
            field
            for field, members in self.fields.items()
            if matches(field) or any(matches(member.name) for member in members)
        }

    def lines(self, role: str) -> list[Line]:
        return [Line(field, why) for field, (own, why) in sorted(self.roles.items()) if own == role]


def first_samples(
    source: Source, path: str, column: SplitColumn | None = None, is_plain: bool = False
) -> list[Record]:
    """None of a shard that cannot be read, which fails by name when its turn comes."""
    samples, size = [], 0
    try:
        with source.open_shard(path) as shard:
            packing = Packing(source, path, shard.keys_are_paths, column)
            for sample in chain.from_iterable(shard.batches(column and column.name)):
                if not is_plain:
                    packing.add(sample)
                samples.append(sample._replace(stored=None))
                size += sum(len(picture.data) for picture in sample.pictures)
                if len(samples) >= (_FEW_SAMPLES if size > _HEAD_BYTES else _FIRST_SAMPLES):
                    break
            packing.check()
    except NotAShard as error:
        raise FancyPCAError(f"{path}: {error}") from error
    except BadFile, MemoryError:
        pass
    return samples


def judge_fields(
    source: Source, listing: Listing, shards: list[str], seen: list[str], options: Options
) -> tuple[list[SampleRule], list[Record], list[Doubt]]:
    """`seen` are the shards that are to be augmented. Return a few of their samples too."""
    families = [_Family(source, *each, options.plain) for each in _by_family(seen).items()]
    for role in MASKS, PHOTOS:
        for text in getattr(options, role) if families else ():
            _give(families, text, role)
    doubts = list(_judge(source, families, options.plain))
    masks = sorted({line.text for family in families for line in family.lines(MASKS)})
    if masks and not any(family.lines(PHOTOS) for family in families):
        raise FancyPCAError(
            f"the shards' pictures ({', '.join(masks)}) are all masks; "
            "photos must be encoded images, such as JPEGs"
        )

    alike: dict[str, tuple[SampleRule, list[str]]] = {}
    for each in families:
        rule = SampleRule(each.lines(PHOTOS), each.lines(MASKS), plain=options.plain)
        rule = rule._replace(split_column=each.split_column)
        alike.setdefault(repr(rule), (rule, []))[1].extend(each.shards)
    groups = list(alike.values()) or [(SampleRule(), [])]
    groups[0][1].extend(set(shards) - set(seen))
    rules = [
        r._replace(shards=lines_for(dict.fromkeys(own, "shards"), listing)) for r, own in groups
    ]
    return rules, [sample for family in families for sample in family.samples], doubts


def _by_family(shards: list[str]) -> dict[str, list[str]]:
    """Shards whose names differ only in numbers; or in a shard for each class, in anything."""
    names = {_DIGITS.sub("", name_of(path)) for path in shards}
    families = defaultdict(list)
    for path in shards:
        is_telling = len(names) <= HANDFUL or is_named_as_labels(name_of(path))
        families[_DIGITS.sub("", path if is_telling else f"{folder_of(path)}/all")].append(path)
    return families


def _give(families: list[_Family], text: str, role: str) -> None:
    named = [(family, field) for family in families for field in family.named_by(text)]
    if not named:
        fields = sorted({field for family in families for field in family.fields})
        raise FancyPCAError(
            f"--{role} {text} matches no picture in the shards' first samples, "
            f"whose fields are: {', '.join(fields)}"
        )
    for family, field in named:
        family.roles[field] = role, f"--{role}"


def _judge(source: Source, families: list[_Family], is_plain: bool) -> Iterator[Doubt]:
    """Give a role to each field that the options have left without one."""
    fields = [(family, field, own) for family in families for field, own in family.fields.items()]
    files = {member.as_a_file: member.data for _, _, own in fields for member in own}
    given = {m.as_a_file for family, field, own in fields if field in family.roles for m in own}
    looks = looks_in(lambda name: source.as_image(files[name]))
    listing = listing_of(() if is_plain else files)
    verdicts = find_masks(votes_of_pictures(Pictures(listing)), listing, looks, given)

    for family, field, members in fields:
        if not members and is_named_as_labels(field):
            family.roles.setdefault(field, (MASKS, "named like masks"))
        if not members or field in family.roles:
            continue
        family.roles[field] = PHOTOS, "the other pictures"
        name = f"{family.name}/{field}" if len(families) > 1 else field
        is_named = is_named_as_labels(name) and not is_plain
        masks = [member for member in members if member.as_a_file in verdicts]
        if masks:
            _check_stand_apart(family, field, masks, verdicts)
            verdict = verdicts[masks[0].as_a_file]
            if masks[0].is_alone or verdict is Verdict.UNSURE:
                cause = verdict.value + " in another shard" * masks[0].is_alone
                yield _doubt(masks[0], cause, verdict is not Verdict.UNSURE)
            else:
                family.roles[field] = MASKS, verdict.value
        elif is_named and (look := looks(members[0].as_a_file)) and is_like_a_mask(look):
            cause = "like a mask in look and name, but its sample has no photo"
            yield _doubt(members[0], cause, False)


def _check_stand_apart(
    family: _Family, field: str, masks: list[_Member], all_masks: Container[str]
) -> None:
    """A field can be one of masks only if they lie in the samples of their photos, and alone."""
    name, members = masks[0].name, family.fields[field]
    if len(masks) < len(members) and any("-last." in member.as_a_file for member in members):
        raise FancyPCAError(
            f"{name}: the lists in {field} seem to hold both photos and masks; give the "
            f"masks a column of their own, or pass --photos {field} to shift them all"
        )
    others = (member.as_a_file for own in family.fields.values() for member in own)
    if masks[0].is_alone and any(other not in all_masks for other in others):
        raise FancyPCAError(f"{name}: {holds_a_tree('this is the mask of another key')}")


def _doubt(member: _Member, cause: str, is_safe: bool) -> Doubt:
    keep = Choice("--masks", "to keep their bytes", is_safe)
    return Doubt(
        [member.name], cause, True, [keep, Choice("--photos", "to shift them")], [member.name]
    )
