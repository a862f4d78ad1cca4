"""What both kinds of shard provide."""

import hashlib
import io
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

from ..errors import BadFile, Failure, cause_of
from ..files import read_file

PIECE_BYTES = 1 << 18
_POINTER_BYTES, _LFS_POINTER = 200, re.compile(rb"version \S+\s+oid sha256:")


class Limits(NamedTuple):
    """The most bytes that one member may have."""

    picture: int
    label: int


class Picture(NamedTuple):
    field: str  # `seg.png` for the member `0001.seg.png`, or the name of a column
    data: bytes


class Record(NamedTuple):
    """One sample as a shard stores it."""

    key: str  # what the names of its members start with, or the number of its row
    pictures: list[Picture]
    has_labels: bool
    split: str  # its cell in the split column, if one was asked for
    stored: Any  # what its format needs to write it again
    fault: Failure | None = None  # a field that cannot be read


class RecordCopy(NamedTuple):
    sample: Record
    photos: Mapping[int, Sequence[bytes | memoryview]]  # new bytes, by place in `sample.pictures`


class Writer(ABC):
    """Makes one copy of a shard. Each call returns the next bytes of the file."""

    warning = ""  # about a loader that reads the shard, and not this copy

    @abstractmethod
    def add(self, batch: list[RecordCopy]) -> list[bytes]: ...

    @abstractmethod
    def finish(self) -> list[bytes]: ...


class HashedFile(io.RawIOBase):
    """A file that is hashed as it is read, so that one pass does for both."""

    def __init__(self, path: str) -> None:
        try:
            self._file = io.FileIO(path)
        except OSError as error:
            super().close()
            raise BadFile(cause_of(error)) from error
        self._hash = hashlib.sha256()
        self.size = os.fstat(self._file.fileno()).st_size
        self.bytes_read = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count = self._file.readinto(buffer)
        except OSError as error:  # or it would pass for a fault of the disk that is written to
            raise BadFile(cause_of(error)) from error
        self._hash.update(memoryview(buffer)[:count])
        self.bytes_read += count
        return count

    def close(self) -> None:
        if not self.closed:
            self._file.close()
        super().close()

    @property
    def fraction_read(self) -> float:
        return self.bytes_read / max(self.size, 1)

    def pieces(self) -> Iterator[bytes]:
        while piece := self.read(PIECE_BYTES):
            yield piece

    def sha256(self) -> str:
        """Of the whole file, so this reads what is left of it."""
        for _ in self.pieces():
            pass
        return self._hash.hexdigest()


class Shard(ABC):
    """One open shard, for one pass over its samples."""

    keys_are_paths: ClassVar[bool]

    def __init__(self, path: str, limits: Limits) -> None:
        self.path, self.limits = path, limits
        self.file = HashedFile(path)
        if self.file.size < _POINTER_BYTES and _LFS_POINTER.match(read_file(path, _POINTER_BYTES)):
            self.file.close()
            raise BadFile("it is only a Git LFS pointer; run `git lfs pull`")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.file.close()

    @property
    def fraction_read(self) -> float:
        return self.file.fraction_read

    def declared_fields(self) -> list[str]:
        """Those that may hold pictures, where the file says so before its samples."""
        return []

    def first_cells(self) -> dict[str, list[str]]:
        """The first rows of its plain columns."""
        return {}

    @abstractmethod
    def batches(self, split_column: str | None = None) -> Iterator[list[Record]]:
        """All samples in order. Where batches end depends on nothing but the shard's bytes."""

    @abstractmethod
    def check_is_whole(self, *, strictly: bool = False) -> None:
        """Without reading its samples. Unless `strictly`, padding may be missing at its end."""

    @abstractmethod
    def writer(self, copy: int, suffix: str | None) -> Writer:
        """`suffix` is the photos' new one, if their format changes."""
