"""Which files a run takes: --exclude, --files-from, --sample and --shard."""

import heapq
import os
from collections.abc import Iterable
from functools import cache
from typing import BinaryIO

from ..errors import Failure, FancyPCAError
from ..files import MEGABYTE, StrPath, check_size, decode_text
from ..options import Options, Share
from ..pca.draws import digest
from ..system import absolute_path, real_path
from .dataset import Dataset
from .layout.model import Layout, Line
from .tree.listing import Listing
from .tree.paths import (
    folded,
    glob_matcher,
    is_a_picture,
    is_within,
    join,
    matching,
    upwards,
    with_parents,
)

FILE_LIST_LIMIT = 256 * MEGABYTE


def excluded_files(layout: Layout, listing: Listing) -> dict[str, Line]:
    excluded, idle = dict[str, Line](), []
    for line in layout.exclude:
        found = [*listing.matching(line.text), *matching(line.text, list(listing.links))]
        excluded |= dict.fromkeys(found, line)
        if not found:
            idle.append(line)
    for line in idle:  # `drafts` must not pass in silence where the folder is `Drafts`
        matches_in_any_case = glob_matcher(line.text.lower())
        for path in listing.pictures:
            if path not in excluded and matches_in_any_case(path.lower()):
                raise line.mistake(f"matches nothing, since letter case counts; see {path}")
    return excluded


def leave_out(dataset: Dataset, excluded: dict[str, Line], options: Options) -> Dataset:
    """`exclude` applies to any file, and --files-from to pictures. Labels follow their photos."""
    listing, failures = dataset.listing, dataset.failures
    strays = {path for path in dataset.others if not is_a_picture(path)}
    out = {path for path, line in excluded.items() if path not in strays or line.why == "--exclude"}
    if options.files_from is not None:
        listed, missing = listed_files(listing, options.files_from)
        out.update(
            {*listing.pictures, *dataset.shards} - {*listed, *dataset.labels, *dataset.carried}
        )
        wanted = with_parents(listed)
        failures = [failure for failure in failures if failure.path in wanted] + missing
    for line in dataset.layout.exclude if failures else ():
        failures = [failure for failure in failures if not glob_matcher(line.text)(failure.path)]

    labels = dataset.labels
    if out:
        labels = {path: [p for p in own if p not in out] for path, own in labels.items()}
        out.update(path for path, own in labels.items() if not own)

    def kept[Item](roles: dict[str, Item]) -> dict[str, Item]:
        return {path: value for path, value in roles.items() if path not in out} if out else roles

    return dataset._replace(
        photos=[path for path in dataset.photos if path not in out],
        shards=kept(dataset.shards),
        held_out=kept(dataset.held_out),
        validation=dataset.validation - out,
        masks=kept(dataset.masks),
        labels=kept(labels),
        carried=kept(dataset.carried),
        indexes=[index for index in dataset.indexes if index.path not in out],
        others=[path for path in dataset.others if path not in out],
        unselected=out,
        unread=out & {*strays, *(index.path for index in dataset.indexes)},
        failures=failures,
        doubts=[doubt for doubt in dataset.doubts if not out.issuperset(doubt.paths)],
    )


def read_file_list(file: BinaryIO) -> list[str]:
    """Paths are separated by NULs if there are any, else by line ends."""
    data = bytearray()
    while len(data) <= FILE_LIST_LIMIT and (piece := file.read(MEGABYTE)):
        data += piece
    check_size(len(data), FILE_LIST_LIMIT)
    text = decode_text(bytes(data))
    if "\0" not in text:
        text = text.replace("\r", "\0").replace("\n", "\0")
    return [path for path in text.split("\0") if path.strip()]


def listed_files(listing: Listing, paths: Iterable[StrPath]) -> tuple[set[str], list[Failure]]:
    """Turn paths from the working directory into paths in SOURCE."""
    links = {tree: link for link, tree in listing.trees.items() if link}
    links[real_path(listing.root).rstrip("/")] = ""

    @cache
    def in_source(folder: str) -> str | None:
        real, spelled = real_path(folder), absolute_path(folder)
        if is_within(spelled, listing.root) and not is_within(real, listing.trees[""]):
            return spelled[len(listing.root) :].lstrip("/")
        for above in upwards(real):
            if above in links:
                return join(links[above], real[len(above) :].lstrip("/"))
        return None

    found, failures = set(), []
    for given in (os.fspath(path) for path in paths):
        path = given
        if not os.path.lexists(path):
            # A list typed by hand or on Windows has stray spaces, quotes and backslashes.
            path = given.strip().strip('"').replace("\\", "/")
        if os.path.isdir(path):
            continue
        folder, name = os.path.split(path)
        if (inside := in_source(folder)) is None:
            raise FancyPCAError(
                f"--files-from: {given} is not in SOURCE; paths start from the working directory"
            )
        if os.path.lexists(path):
            found.add(join(inside, name))
        else:
            failures.append(Failure(join(inside, name), "listed in --files-from, but not there"))
    return _as_listed(found, listing), failures


def _as_listed(paths: set[str], listing: Listing) -> set[str]:
    """Some disks find a file in any letter case, and Windows with spaces after its name."""
    others = {folded(path).rstrip() for path in paths if not listing.has(path)}
    if not others:
        return paths
    return paths | {path for path in listing.pictures + listing.others if folded(path) in others}


def random_subset(paths: list[str], count: int, seed: int) -> list[str]:
    """It depends on nothing but the seed and the paths."""
    return heapq.nsmallest(count, paths, key=lambda path: rank(path, seed))


def rank(name: str | int, seed: int) -> int:
    """--sample takes the lowest."""
    return int.from_bytes(digest(seed, "sample", name))


def in_share(path: str, share: Share | None) -> bool:
    if not share:
        return True
    return int.from_bytes(digest("shard", path)) % share.total == share.number - 1
