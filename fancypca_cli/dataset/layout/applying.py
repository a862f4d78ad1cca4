"""Give every file the role that a layout says. Whatever does not fit is a mistake."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import chain

from ...errors import FancyPCAError
from ...own_files import is_stats_file
from ...shards import shard_suffix
from ..dataset import Dataset
from ..doubts import Doubt
from ..rewrite.base import Index
from ..rewrite.readers import IndexReader
from ..tree.listing import Listing
from ..tree.paths import folder_of, is_a_picture, may_be_data, name_of, split_for_number, stem_of
from ..tree.splits import TEST, TRAIN, VAL, splits_in
from .fields import Fields
from .model import CARRY, LABELS, MASKS, PHOTOS, Layout, Line, SampleRule
from .samples import Members, groups_of, members_of, mistake, pairs, scenes

_INDEXES, _SHARDS = "indexes", "shards"


class _Claims:
    """Which line has given each file which role. A file that is excluded may have any."""

    def __init__(self, given: Mapping[str, tuple[str, Line]], excluded: Container[str]) -> None:
        self.of = dict(given)
        self.endings: dict[str, int] = {}
        self._given, self._excluded = given, excluded

    def add(self, role: str, line: Line, endings: Iterable[tuple[str, int]]) -> None:
        claim = role, line
        for path, ending in endings:
            is_new = path not in self.of
            earlier_role, earlier = self.of.setdefault(path, claim)
            if is_new or path in self._given:
                if ending:
                    self.endings[path] = ending
            elif path not in self._excluded:
                where = f"{earlier.text} ({earlier.why})"
                if earlier_role != role:
                    raise mistake(line, f"gives {path} a second role, besides that of {where}")
                if ending != self.endings.get(path, 0):
                    raise mistake(line, f"gives {path} another {{id}} than {where} does")

    def add_whole(self, role: str, line: Line, paths: Iterable[str]) -> None:
        self.add(role, line, ((path, 0) for path in paths))

    def with_role(self, role: str) -> dict[str, str]:
        return {path: line.why for path, (own, line) in self.of.items() if own == role}


def apply_layout(layout: Layout, reader: IndexReader, excluded: set[str]) -> Dataset:
    """Excluded files get roles too, so that leaving them out never changes those of the rest."""
    listing, claims = reader.listing, _Claims(layout.given, excluded)
    labels: dict[str, list[str]] = {}
    shards: dict[str, Fields] = {}
    joined: list[tuple[str, str]] = []
    orphans: set[str] = set()  # labels whose photos are not there
    for rule in layout.samples:
        if rule.shards:
            shards |= _claim_shards(rule, listing, claims)
        else:
            members = members_of(rule, listing)
            orphans.update(_claim_files(members, claims, labels))
            joined += scenes([each for each in members if each.role == PHOTOS])

    carried = _files_of(layout.carry, listing)
    for path, line in carried.items():
        claims.add_whole(CARRY, line, [path])
    indexes, broken = _read_indexes(layout, reader, claims, carried)
    for index in indexes:
        joined += _claim_rows(index, claims, labels)
    doubts = [*layout.undecided, *broken]
    others = _others(layout, reader, claims, {*excluded, *orphans}, doubts)

    photos = claims.with_role(PHOTOS)
    if photos and shards:
        raise FancyPCAError(f"{layout.file}: a layout has either loose photos or shards")
    _check_masks_found_their_photos(layout, claims, labels, photos)
    if layout.given:
        labels = _as_given(layout, labels, photos, claims.endings)
    draws = groups_of(pair for pair in joined if pair[0] in photos and pair[1] in photos)
    held_out, validation = _held_out(layout, listing, indexes, photos or shards, draws)
    return Dataset(
        reader.source,
        listing,
        layout,
        photos=[path for path in listing.pictures if path in photos and path not in held_out],
        shards={path: shards[path] for path in sorted(shards) if path not in held_out},
        held_out=held_out,
        masks=claims.with_role(MASKS),
        labels=labels,
        indexes=[index for index in indexes if index.path not in carried],
        carried=claims.with_role(CARRY),
        others=others,
        unselected=set(),
        failures=listing.failures,
        validation=validation,
        draws=draws,
        endings=claims.endings,
        unread=set(),
        doubts=doubts,
    )


def _files_of(
    lines: Sequence[Line], listing: Listing, photos: Container[str] | None = None
) -> dict[str, Line]:
    files: dict[str, Line] = {}
    for line in lines:
        if not (found := listing.matching(line.text)):
            raise mistake(line, "matches no file; it is relative to SOURCE")
        if photos is not None and not (found := [path for path in found if path in photos]):
            raise mistake(line, "matches no photo; a list of photos goes under indexes")
        files |= dict.fromkeys(found, line)
    return files


def _claim_shards(rule: SampleRule, listing: Listing, claims: _Claims) -> dict[str, Fields]:
    excepted = {path for line in rule.excepted for path in listing.matching(line.text)}
    found, fields = {}, Fields.of(rule)
    for path, line in _files_of(rule.shards, listing).items():
        if shard_suffix(path) and path not in excepted:
            claims.add_whole(f"{_SHARDS} {fields}", line, [path])
            found[path] = fields
    if not found:
        raise mistake(rule.shards[0], "matches no tar or Parquet file")
    return found


def _claim_files(
    members: list[Members], claims: _Claims, labels: dict[str, list[str]]
) -> Iterator[str]:
    """Yield the labels that have no photo. Those have no role, so `classes.txt` may be carried."""
    photos = [each for each in members if each.role == PHOTOS]
    for each in members:
        if not each.paths:
            raise mistake(each.line, "matches no file; it is relative to SOURCE")
        paired = [pairs(each, own) for own in photos if each.role != PHOTOS]
        if paired and not any(paired):
            raise mistake(each.line, f"matches {each.paths[0]}, but nothing that has a photo")
        for path, found in chain.from_iterable(map(dict.items, paired)):
            _attach(path, found, labels)
        orphans = set(each.paths).difference(*paired) if each.role == LABELS else set()
        claims.add(each.role, each.line, each.without(orphans).endings())
        yield from orphans


def _attach(path: str, photos: list[str], labels: dict[str, list[str]]) -> None:
    if known := labels.get(path):
        photos = list(dict.fromkeys([*known, *photos]))
    labels[path] = photos


def _check_masks_found_their_photos(
    layout: Layout, claims: _Claims, labels: Container[str], photos: Iterable[str]
) -> None:
    """One dash too many in a layout file makes a sample of the masks alone."""
    lone = {line for rule in layout.samples if not rule.photos for line in rule.masks}
    if lone and layout.file:

        def id_of(path: str) -> str:
            return name_of(split_for_number(path, claims.endings.get(path, 0))[0])

        ids = set(map(id_of, photos))
        for path, (_, line) in claims.of.items():
            if line in lone and path not in labels and id_of(path) in ids:
                raise mistake(line, f"has {path} in a sample without its photo; join the two")


def _as_given(
    layout: Layout, labels: dict[str, list[str]], photos: dict[str, str], endings: dict[str, int]
) -> dict[str, list[str]]:
    """A mask that only an option names belongs to the photos with its stem."""
    by_stem = defaultdict(list)
    for photo in photos:
        by_stem[stem_of(photo)].append(photo)
    for path, (role, _) in layout.given.items():
        if role != MASKS:
            labels.pop(path, None)
        elif path not in labels:
            labels[path] = by_stem[stem_of(path)]
            endings[path] = max((endings.get(photo, 0) for photo in labels[path]), default=0)
    kept = ((path, [photo for photo in own if photo in photos]) for path, own in labels.items())
    return {path: own for path, own in kept if own}


def _read_indexes(
    layout: Layout, reader: IndexReader, claims: _Claims, carried: Container[str]
) -> tuple[list[Index], list[Doubt]]:
    """One that is carried as it is still gives its splits."""
    rules = {}
    for rule in layout.indexes:
        for path, line in _files_of(rule.files, reader.listing).items():
            if path in rules:
                raise mistake(line, f"names {path}, which is an index already")
            rules[path] = rule._replace(files=[line])
            if path not in carried:
                claims.add_whole(_INDEXES, line, [path])
    return reader.read_all(rules)


def _claim_rows(
    index: Index, claims: _Claims, labels: dict[str, list[str]]
) -> Iterator[tuple[str, str]]:
    """The other files of a row belong to its photos. Yield the photos that share a draw."""
    line = index.rule.files[0]
    for path in index.other_files:
        if path not in claims.of:
            claims.add_whole(CARRY, line, [path])
    for row in index.rows:
        roles = {path: claims.of.get(path, (LABELS,))[0] for path in row}
        photos = [path for path in row if roles[path] == PHOTOS]
        for path in row if photos else ():
            if roles[path] in (MASKS, LABELS):
                _attach(path, photos, labels)
            if path not in claims.of and not is_a_picture(path):
                claims.add_whole(LABELS, line, [path])
        if index.rule.shares_draws:
            yield from ((photos[0], other) for other in photos[1:])
    for path, ending in index.endings.items():
        if path in claims.of and claims.endings.get(path, 0) < ending:
            raise mistake(line, f"cannot name the copies of {path}: its {{id}} ends after {{cell}}")


def _others(
    layout: Layout, reader: IndexReader, claims: _Claims, covered: set[str], doubts: list[Doubt]
) -> list[str]:
    """The files without a role. One that may matter needs a line, or the layout is out of date."""
    listing, is_sharded = reader.listing, any(rule.shards for rule in layout.samples)
    others = [path for path in chain(listing.pictures, listing.others) if path not in claims.of]
    covered.update(path for doubt in doubts for path in doubt.paths)
    uncovered = [
        path
        for path in others
        if path not in covered and (may_be_data(path) or (is_sharded and shard_suffix(path)))
        if not is_stats_file(f"{listing.root}/{path}")
    ]
    if uncovered and layout.file:
        more = f", nor {len(uncovered) - 1:,} more" if uncovered[1:] else ""
        raise FancyPCAError(
            f"{layout.file}: no line covers {uncovered[0]}{more}; "
            "give it a role, or list it under exclude"
        )
    return others


def _held_out(
    layout: Layout,
    listing: Listing,
    indexes: list[Index],
    photos: Container[str],
    draws: dict[str, str],
) -> tuple[dict[str, str], set[str]]:
    """Held out wins, and a scene is held out whole. Return the reasons, and the validation part."""
    reasons = {p: line.why for p, line in _files_of(layout.held_out, listing, photos).items()}
    validation, test = set[str](), set[str]()
    for path, line in _files_of(layout.validation, listing, photos).items():
        if path not in reasons:
            raise mistake(line, f"matches {path}, which is not under held_out")
        if TEST not in splits_in(folder_of(path)) - splits_in(line.text):
            validation.add(path)
    for index in indexes:
        for place, split in index.splits.items():
            for path in listing.under(place) if split not in ("", TRAIN) else ():
                reasons[path] = f"named in {index.path}"
                (validation if split == VAL else test).add(path)

    held_out = {path: reasons[path] for path in sorted(reasons) if path in photos}
    held_scenes = {draws[photo]: photo for photo in held_out if photo in draws}
    for photo, first in draws.items():
        if first in held_scenes and photo not in held_out:
            if (
                layout.file
                and TRAIN in splits_in(photo)
                and splits_in(held_scenes[first]) - {TRAIN}
            ):
                raise FancyPCAError(
                    f"{layout.file}: {photo} and {held_scenes[first]} would be one scene, since "
                    "they are photos of one sample; give each split a sample of its own"
                )
            held_out[photo] = "the same scene as a held-out photo"
    return held_out, (validation - test) & held_out.keys()
