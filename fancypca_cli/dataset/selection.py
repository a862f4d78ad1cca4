"""Which pictures a run takes: --files-from, --sample and --shard."""

import heapq
import os
from collections.abc import Iterable
from functools import cache
from typing import BinaryIO

from ..errors import Failure, FancyPCAError
from ..files import MEGABYTE, StrPath, check_size, decode_text
from ..options import Shard
from ..pca.draws import digest
from .listing import Listing
from .paths import is_within, join

FILE_LIST_LIMIT = 256 * MEGABYTE


def read_file_list(file: BinaryIO) -> list[str]:
    """Paths are separated by NULs if there are any, else by line ends."""
    data = bytearray()
    while len(data) <= FILE_LIST_LIMIT and (piece := file.read(MEGABYTE)):
        data += piece
    check_size(len(data), FILE_LIST_LIMIT)
    text = decode_text(bytes(data))
    lines = text.split("\0") if "\0" in text else text.replace("\r", "\n").split("\n")
    return [line for line in lines if line.strip()]


def listed_files(listing: Listing, paths: Iterable[StrPath]) -> tuple[set[str], list[Failure]]:
    """Turn paths from the working directory into paths in SOURCE."""

    @cache
    def in_source(folder: str) -> str | None:
        real = os.path.realpath(folder)
        spelled = os.path.abspath(folder)
        if is_within(spelled, listing.root) and not is_within(real, listing.trees[""]):
            return spelled[len(listing.root) :].lstrip("/")
        trees = {"": os.path.realpath(listing.root)} | listing.trees
        inside = (
            join(link, real[len(t) :].lstrip("/"))
            for link, t in trees.items()
            if is_within(real, t)
        )
        return next(inside, None)

    found, failures = set(), []
    for given in (os.fspath(path) for path in paths):
        # A list typed by hand or on Windows has stray spaces, quotes and backslashes.
        path = given if os.path.lexists(given) else given.strip().strip('"').replace("\\", "/")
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
    return found, failures


def sample(paths: list[str], count: int, seed: int) -> list[str]:
    """A random subset that depends on nothing but the seed and the paths."""
    return heapq.nsmallest(count, paths, key=lambda path: digest(seed, "sample", path))


def in_shard(path: str, shard: Shard | None) -> bool:
    return not shard or int.from_bytes(digest("shard", path)) % shard.total == shard.number - 1
