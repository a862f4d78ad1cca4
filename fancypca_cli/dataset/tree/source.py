"""SOURCE on the disk: what lists it, reads its files, and holds them to the limits."""

import os
from pathlib import Path
from typing import NamedTuple

from ...errors import BadFile, FancyPCAError, cause_of
from ...files import MEGABYTE, StrPath, read_file, refuse_url
from ...images.formats import RAW_SUFFIXES
from ...images.opening import EncodedImage
from ...progress import Advance
from ...shards import open_shard
from ...shards.base import HashedFile, Limits, Shard
from ...system import absolute_path, can_store, mode_of_a_copy, real_path
from .listing import Listing, list_one, list_tree
from .paths import suffix_of

LABEL_LIMIT = 256 * MEGABYTE
INDEX_LIMIT = 4000 * MEGABYTE


class Source(NamedTuple):
    """Paths are relative to `root`. This is small, since it goes to workers with every batch."""

    root: str
    max_pixels: int
    only: str = ""  # the file's name, where SOURCE is one image or shard

    @classmethod
    def at(cls, given: StrPath, max_pixels: int) -> Source:
        refuse_url(given)
        path = absolute_path(given)
        if ".." in Path(given).parts:  # only the disk knows where `link/..` leads
            path = real_path(given)
        if os.path.isfile(path):
            return cls(os.path.dirname(path), max_pixels, os.path.basename(path))
        if not os.path.isdir(given):
            raise FancyPCAError(f"{given or 'SOURCE'}: no such folder or image")
        return cls(path, max_pixels)

    def list(self, advance: Advance, passed_over: set[str]) -> Listing:
        if self.only:
            return list_one(self.root, self.only)
        return list_tree(self.root, advance, passed_over)

    def read_photo(self, path: str) -> EncodedImage:
        if suffix_of(path) in RAW_SUFFIXES:
            raise BadFile(
                "camera raw and slides are not supported; convert them, or --exclude them"
            )
        return self.as_image(self.read_picture(path))

    def as_image(self, data: bytes) -> EncodedImage:
        return EncodedImage(data, self.max_pixels)

    def read_picture(self, path: str) -> bytes:
        return read_file(self._on_disk(path), self._picture_limit)

    @property
    def _picture_limit(self) -> int:
        """No picture within the limit needs more than 16-bit RGBA and some metadata."""
        return 8 * self.max_pixels + 100 * MEGABYTE

    def open_shard(self, path: str) -> Shard:
        return open_shard(self._on_disk(path), Limits(self._picture_limit, LABEL_LIMIT))

    def open_hashed(self, path: str) -> HashedFile:
        return HashedFile(self._on_disk(path))

    def read_label(self, path: str) -> bytes:
        return read_file(self._on_disk(path), LABEL_LIMIT)

    def read_index(self, path: str) -> bytes:
        return read_file(self._on_disk(path), INDEX_LIMIT)

    def read_start(self, path: str, size: int) -> bytes:
        """Enough to tell what a file is, however large."""
        try:
            with open(self._on_disk(path), "rb") as file:
                return file.read(size)
        except OSError as error:
            raise BadFile(cause_of(error)) from error

    def size(self, path: str) -> int:
        """0 for a file that is out of reach; reading it gives the cause."""
        try:
            return os.path.getsize(self._on_disk(path))
        except OSError, BadFile:
            return 0

    def mode(self, path: str) -> int:
        """A copy is no more readable than its source."""
        try:
            return mode_of_a_copy(os.stat(self._on_disk(path)))
        except OSError as error:
            raise BadFile(cause_of(error)) from error

    def is_gone(self, path: str) -> bool:
        """Behind a dead link or an unreadable folder, a file may well still exist."""
        place = f"{self.root}/{path}"
        while not os.path.lexists(place):
            place, below = os.path.dirname(place), place
            if place == below:  # a drive that is gone
                return False
            if os.path.exists(place):
                return os.path.isfile(place) or os.access(place, os.R_OK | os.X_OK)
        return False

    def _on_disk(self, path: str) -> str:
        if not can_store(path):  # `aux.png` would open a device
            raise BadFile("Windows does not allow its name; rename it")
        return f"{self.root}/{path}"
