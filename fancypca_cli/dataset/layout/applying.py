"""Give every file the role that a layout says. Whatever does not fit is a mistake."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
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
from .samples import Members, endings_of, groups_of, members_of, pairs, scenes


class _Claims:
    """Which line has given each file which role. A file that is excluded may have any."""

    def __init__(self, layout: Layout, excluded: Iterable[str]) -> None:
        self.of = dict(layout.given)
        self.labels: dict[str, list[str]] = {}
        self.orphans: set[str] = set()  # labels whose photos are not there
        self._may_have_two = {*layout.given, *excluded}

    def add(self, role: str, line: Line, paths: Iterable[str]) -> None:
        claim = role, line
        for path in paths:
            earlier_role, earlier = self.of.setdefault(path, claim)
            if earlier_role != role and path not in self._may_have_two:
                where = f"{earlier.text} ({earlier.why})"
                raise line.mistake(f"gives {path} a second role, besides that of {where}")

    def with_role(self, role: str) -> dict[str, str]:
        return {path: line.why for path, (own, line) in self.of.items() if own == role}

    def attach(self, path: str, photos: list[str]) -> None:
        known = self.labels.get(path)
        self.labels[path] = list(dict.fromkeys(known + photos)) if known else photos


def apply_layout(layout: Layout, reader: IndexReader, excluded: Iterable[str]) -> Dataset:
    """Excluded files get roles too, so that leaving them out never changes those of the rest."""
    listing, claims = reader.listing, _Claims(layout, excluded)
    shards: dict[str, Fields] = {}
    for rule in (rule for rule in layout.samples if rule.shards):
        shards |= _claim_shards(rule, listing, claims)
    samples = [members_of(rule, listing) for rule in layout.samples if not rule.shards]
    joined = [pair for members in samples for pair in _claim_sample(members, claims)]
    carried = _files_of(layout.carry, listing)
    for path, line in carried.items():
        claims.add(CARRY, line, [path])
    indexes, broken = _read_indexes(layout, reader, claims, carried)
    joined += [pair for index in indexes for pair in _claim_rows(index, claims)]

    others = [path for path in chain(listing.pictures, listing.others) if path not in claims.of]
    photos = claims.with_role(PHOTOS)
    endings = endings_of(samples, {p: n for index in indexes for p, n in index.endings.items()})
    if layout.file:
        covered = claims.orphans.union(excluded, *(doubt.paths for doubt in broken))
        _check_covers([path for path in others if path not in covered], layout, listing)
        _check_masks_found_their_photos(layout, claims, photos, endings)
    if photos and shards:
        raise FancyPCAError(f"{layout.file}: a layout has either loose photos or shards")
    draws = groups_of(pair for pair in joined if pair[0] in photos and pair[1] in photos)
    held_out, validation = _held_out(layout, listing, indexes, photos or shards)
    held_out |= _rest_of_held_scenes(layout, held_out, draws)
    return Dataset(
        reader.source,
        listing,
        layout,
        photos=[path for path in listing.pictures if path in photos and path not in held_out],
        shards={path: shards[path] for path in sorted(shards) if path not in held_out},
        held_out=held_out,
        masks=claims.with_role(MASKS),
        labels=_as_given(layout, claims.labels, photos, endings) if layout.given else claims.labels,
        indexes=[index for index in indexes if index.path not in carried],
        carried=claims.with_role(CARRY),
        others=others,
        unselected=set(),
        failures=listing.failures,
        validation=validation,
        draws=draws,
        endings=endings,
        unread=set(),
        doubts=[*layout.undecided, *broken],
    )


def _files_of(
    lines: Sequence[Line], listing: Listing, photos: Container[str] | None = None
) -> dict[str, Line]:
    files: dict[str, Line] = {}
    for line in lines:
        if not (found := listing.matching(line.text)):
            raise line.mistake("matches no file; it is relative to SOURCE")
        if photos is not None and not (found := [path for path in found if path in photos]):
            raise line.mistake("matches no photo; a list of photos goes under indexes")
        files |= dict.fromkeys(found, line)
    return files


def _claim_shards(rule: SampleRule, listing: Listing, claims: _Claims) -> dict[str, Fields]:
    excepted = {path for line in rule.excepted for path in listing.matching(line.text)}
    paths = [p for p in _files_of(rule.shards, listing) if shard_suffix(p) and p not in excepted]
    if not paths:
        raise rule.shards[0].mistake("matches no tar or Parquet file")
    fields = Fields.of(rule)
    claims.add(f"shards {fields}", rule.shards[0], paths)
    return dict.fromkeys(paths, fields)


def _claim_sample(members: list[Members], claims: _Claims) -> Iterator[tuple[str, str]]:
    """Return the photos that share a draw. A label without a photo gets no role."""
    photos = [each for each in members if each.role == PHOTOS]
    for each in members:
        if not each.paths:
            raise each.line.mistake("matches no file; it is relative to SOURCE")
        paired = [pairs(each, own) for own in photos if each.role != PHOTOS]
        if paired and not any(paired):
            raise each.line.mistake(f"matches {each.paths[0]}, but nothing that has a photo")
        for path, found in chain.from_iterable(own.items() for own in paired):
            claims.attach(path, found)
        orphans = set(each.paths).difference(*paired) if each.role == LABELS else set()
        claims.orphans |= orphans
        claims.add(each.role, each.line, each.without(orphans).paths)
    return scenes(photos)


def _read_indexes(
    layout: Layout, reader: IndexReader, claims: _Claims, carried: Container[str]
) -> tuple[list[Index], list[Doubt]]:
    """One that is carried as it is still gives its splits."""
    rules = {}
    for rule in layout.indexes:
        for path, line in _files_of(rule.files, reader.listing).items():
            if path in rules:
                raise line.mistake(f"names {path}, which is an index already")
            rules[path] = rule._replace(files=[line])
            if path not in carried:
                claims.add("indexes", line, [path])
    return reader.read_all(rules)


def _claim_rows(index: Index, claims: _Claims) -> Iterator[tuple[str, str]]:
    """The other files of a row belong to its photos. Yield the photos that share a draw."""
    line = index.rule.files[0]
    claims.add(CARRY, line, [path for path in index.other_files if path not in claims.of])
    for row in index.rows:
        roles = {path: claims.of.get(path, (LABELS,))[0] for path in row}
        photos = [path for path in row if roles[path] == PHOTOS]
        for path in row if photos else ():
            if roles[path] in (MASKS, LABELS):
                claims.attach(path, photos)
            if path not in claims.of and not is_a_picture(path):
                claims.add(LABELS, line, [path])
        if index.rule.shares_draws:
            yield from ((photos[0], other) for other in photos[1:])


def _check_covers(others: list[str], layout: Layout, listing: Listing) -> None:
    """A file that may matter needs a line, or the layout is out of date."""
    is_sharded = any(rule.shards for rule in layout.samples)
    uncovered = [
        path
        for path in others
        if may_be_data(path) or (is_sharded and shard_suffix(path))
        if not is_stats_file(f"{listing.root}/{path}")
    ]
    if uncovered:
        more = f", nor {len(uncovered) - 1:,} more" if uncovered[1:] else ""
        raise FancyPCAError(
            f"{layout.file}: no line covers {uncovered[0]}{more}; "
            "give it a role, or list it under exclude"
        )


def _check_masks_found_their_photos(
    layout: Layout, claims: _Claims, photos: Iterable[str], endings: dict[str, int]
) -> None:
    """One dash too many in a layout file makes a sample of the masks alone."""

    def id_of(path: str) -> str:
        return name_of(split_for_number(path, endings.get(path, 0))[0])

    if lone := {line for rule in layout.samples if not rule.photos for line in rule.masks}:
        ids = set(map(id_of, photos))
        for path, (_, line) in claims.of.items():
            if line in lone and path not in claims.labels and id_of(path) in ids:
                raise line.mistake(f"has {path} in a sample without its photo; join the two")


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


def _held_out(
    layout: Layout, listing: Listing, indexes: list[Index], photos: Container[str]
) -> tuple[dict[str, str], set[str]]:
    """Held out wins. Return the reasons, and the validation part."""
    reasons = {p: line.why for p, line in _files_of(layout.held_out, listing, photos).items()}
    validation, test = set[str](), set[str]()
    for path, line in _files_of(layout.validation, listing, photos).items():
        if path not in reasons:
            raise line.mistake(f"matches {path}, which is not under held_out")
        if TEST not in splits_in(folder_of(path)) - splits_in(line.text):
            validation.add(path)
    for index in indexes:
        for place, split in index.splits.items():
            for path in listing.under(place) if split in (VAL, TEST) else ():
                reasons[path] = f"named in {index.path}"
                (validation if split == VAL else test).add(path)
    held_out = {path: reasons[path] for path in sorted(reasons) if path in photos}
    return held_out, (validation - test) & held_out.keys()


def _rest_of_held_scenes(
    layout: Layout, held_out: dict[str, str], draws: dict[str, str]
) -> dict[str, str]:
    held = {draws[photo]: photo for photo in held_out if photo in draws}
    rest = {p: held[first] for p, first in draws.items() if first in held and p not in held_out}
    for photo, other in rest.items() if layout.file else ():
        if TRAIN in splits_in(photo) and splits_in(other) - {TRAIN}:
            raise FancyPCAError(
                f"{layout.file}: {photo} and {other} would be one scene, since "
                "they are photos of one sample; give each split a sample of its own"
            )
    return dict.fromkeys(rest, "the same scene as a held-out photo")
