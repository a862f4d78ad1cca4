"""What lies under a name in OUT. Its bytes are read only when a question needs them."""

import os
import stat
from functools import cached_property

from .. import system
from ..dataset.tree.source import Source
from ..errors import BadFile
from ..files import Chunks
from ..images.formats import check_is_whole, name_of_format
from ..shards import shard_suffix
from .rows import Checksum, Content

FILE, LINK, OTHER = "file", "link", "folder or device"


class Found:
    def __init__(self, out: Source, name: str, status: os.stat_result) -> None:
        self._out, self._name, self.path = out, name, f"{out.root}/{name}"
        self.size = status.st_size
        self.kind = OTHER
        if stat.S_ISREG(status.st_mode):
            self.kind = FILE
        elif system.is_a_link(status):
            self.kind = LINK

    @cached_property
    def checksum(self) -> Checksum:
        with open(self.path, "rb", buffering=0) as file:
            return Checksum.of(iter(lambda: file.read(1 << 18), b""))

    @property
    def content(self) -> Content:
        if self.kind == LINK:
            return system.with_slashes(os.readlink(self.path))
        return self.checksum if self.kind == FILE else ""

    def is_start_of(self, chunks: Chunks) -> bool:
        with open(self.path, "rb") as file:
            for chunk in chunks:
                start = file.read(len(chunk))
                if start != bytes(chunk):
                    return len(start) < len(chunk) and bytes(chunk).startswith(start)
        return False

    @property
    def is_whole(self) -> bool:
        """Does it decode to its end, as a picture or a shard?"""
        try:
            if shard_suffix(self._name):
                with self._out.open_shard(self._name) as shard:
                    shard.check_is_whole(strictly=True)
            else:
                check_is_whole(self._out.read_photo(self._name))
        except BadFile:
            return False
        return True

    @property
    def is_cut(self) -> bool:
        """Does it start as a picture or a shard, but not end as one?"""
        is_one = shard_suffix(self._name) or name_of_format(self._out.read_start(self._name, 64))
        return bool(is_one) and not self.is_whole
