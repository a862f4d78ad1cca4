"""WebDataset: a tar in which neighbouring members that share a key are one sample.

A key is a member's name up to the first dot after the last slash, and the rest is its field.
Nothing is extracted, so no member's name ever reaches the disk.
"""

import io
import os
import tarfile
import zlib
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

from isal import igzip, isal_zlib

from ..errors import BadFile, Failure, cause_of
from ..files import MEGABYTE, check_size, encode_text
from ..images.formats import SUFFIXES, name_of_format
from .base import PIECE_BYTES, Picture, Record, RecordCopy, Shard, Writer

_BLOCK = tarfile.BLOCKSIZE
_END = bytes(2 * _BLOCK)
_HEADER_LIMIT = MEGABYTE
_PADDING_LIMIT = 100 * MEGABYTE
_GZIP_SIGNATURE = b"\x1f\x8b"
_GZIP_WINDOW = 31
_DAMAGE: Any = tarfile.TarError, isal_zlib.error, OSError, ValueError, RecursionError
_CUT_OFF = "it is cut off, or is not a tar file"
_TOO_LONG = (
    "with _pca, names in its copies pass 100 bytes, which wids cuts off, and then misreads the "
    "samples; for that loader, pack it with shorter keys"
)

_NAME_BYTES, _PREFIX_BYTES, _LARGEST_OCTAL_SIZE = 100, 155, 8**11 - 1
_SIZE, _CHECKSUM, _MAGIC, _PREFIX = 124, 148, 257, 345  # where they start in a header
_BLANK = tarfile.TarInfo("").tobuf(tarfile.GNU_FORMAT)


class _Member(NamedTuple):
    name: str
    key: str  # for a name without a dot, which loaders skip, that of the member before it
    field: str
    is_a_picture: bool
    data: bytes | None  # None for a link
    prefix: bytes  # the folders that its header keeps apart from the rest of its name


class _Stream:
    """Reads are exact, because tarfile takes a file that ends early for one that is whole."""

    def __init__(self, file: io.BufferedIOBase) -> None:
        self.file, self._position = file, 0
        self.last_header = b""

    def take(self, size: int) -> bytes:
        data = self.file.read(size)
        if len(data) != size:
            raise BadFile(_CUT_OFF)
        self._position += size
        return data

    def read(self, size: int) -> bytes:
        """tarfile calls this, and only for headers."""
        if not 0 <= size <= _HEADER_LIMIT:
            raise BadFile(f"damaged: it has a header of {size:,} bytes")
        self.last_header = self.take(size)
        return self.last_header

    def tell(self) -> int:
        return self._position


class TarShard(Shard):
    keys_are_paths = True

    @cached_property
    def _buffered(self) -> io.BufferedReader:
        return io.BufferedReader(self.file, PIECE_BYTES)

    @cached_property
    def _is_gzipped(self) -> bool:
        return self._buffered.peek(2).startswith(_GZIP_SIGNATURE)

    def writer(self, copy: int, suffix: str | None) -> Writer:
        return _TarWriter(copy, suffix, self._is_gzipped)

    def check_is_whole(self, *, strictly: bool = False) -> None:
        if not self._is_gzipped and self.file.size % _BLOCK == 0 and self.file.size:
            with open(self.path, "rb") as file:
                file.seek(max(self.file.size - len(_END), 0), os.SEEK_SET)
                if file.read() == _END:
                    return
        if strictly and not self._is_gzipped:
            raise BadFile(_CUT_OFF)
        for _ in self._members():
            pass

    def batches(self, split_column: str | None = None) -> Iterator[list[Record]]:
        if split_column:
            raise BadFile(f"a tar has no column {split_column}; give each split its own shards")
        batch, size = [], 0
        for key, group in groupby(self._members(), key=lambda member: member.key):
            members, sample_size = [], 0
            for member in group:
                members.append(member)
                sample_size += _BLOCK + len(member.data or b"")
                if sample_size > sum(self.limits):
                    raise BadFile(f"its sample {key} is over {sum(self.limits) // MEGABYTE:,} MB")
            batch.append(_sample(key, members))
            size += sample_size
            if size > PIECE_BYTES:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def _members(self) -> Iterator[_Member]:
        file: io.BufferedIOBase = self._buffered
        if self._is_gzipped:
            file = igzip.IGzipFile(fileobj=self._buffered, mode="rb")
        stream, key = _Stream(file), ""
        try:
            for header in _headers(stream):
                member = self._read_member(header, stream, key)
                if not _is_hidden(member.name):
                    key = member.key
                    yield member
            _check_nothing_follows(stream)
        except EOFError:
            raise BadFile(_CUT_OFF) from None
        except _DAMAGE as error:
            raise BadFile(f"damaged, or not a tar file: {cause_of(error)}") from error

    def _read_member(self, header: tarfile.TarInfo, stream: _Stream, last_key: str) -> _Member:
        name, key, field = header.name, last_key, ""
        dot = name.find(".", name.rfind("/") + 1)
        if dot >= 0:
            key, field = name[:dot], name[dot + 1 :]
        is_a_picture = _has_an_image_suffix(field)
        prefix = stream.last_header[_PREFIX : _PREFIX + _PREFIX_BYTES].partition(b"\0")[0]
        if prefix and not encode_text(name).startswith(prefix + b"/"):
            prefix = b""
        if header.islnk() or header.issym():
            return _Member(name, key, field, is_a_picture, None, prefix)

        if not header.isreg() or header.issparse() or header.size < 0:
            raise BadFile(f"its member {name} is not a plain file")
        limit = self.limits.picture if is_a_picture else self.limits.label
        try:
            check_size(header.size, limit)
        except BadFile as error:  # to go on, all of a gzip bomb would have to be inflated
            raise BadFile(f"its member {name} is {error}") from None
        data = stream.take(header.size)
        stream.take(-header.size % _BLOCK)
        if field and not is_a_picture and b"\0" in data[:64]:  # such as a JPEG in `0001.image`
            is_a_picture = name_of_format(data) is not None
        return _Member(name, key, field, is_a_picture, data, prefix)


def _headers(stream: Any) -> Iterator[tarfile.TarInfo]:
    archive: Any = tarfile.TarFile(fileobj=stream, encoding="utf-8")
    while header := archive.next():
        archive.members.clear()  # or it keeps them all
        if not header.isdir():
            yield header


def _check_nothing_follows(stream: _Stream) -> None:
    """tarfile stops in silence at a damaged header, and at the joint of two tars."""
    if any(stream.last_header):
        raise BadFile(f"damaged: the header at byte {stream.tell() - _BLOCK:,} cannot be read")
    padding = 0
    while piece := stream.file.read(PIECE_BYTES):
        padding += len(piece)
        if piece.strip(b"\0") or padding > _PADDING_LIMIT:
            raise BadFile("more data follows its end, where loaders stop reading")


def _has_an_image_suffix(field: str) -> bool:
    return f".{field.rpartition('.')[2].lower()}" in SUFFIXES


def _is_hidden(name: str) -> bool:
    """macOS adds a `._a.jpg` for each `a.jpg`, with no picture in it."""
    return name.startswith(".", name.rfind("/") + 1) or name.startswith("__MACOSX/")


def _sample(key: str, members: list[_Member]) -> Record:
    pictures, has_labels, fault = [], False, None
    for member in members:
        if member.data is None:
            cause = "a link, which loaders skip; pack it with tar --dereference --hard-dereference"
            fault = Failure(member.field, cause)
        if member.is_a_picture:
            pictures.append(Picture(member.field, member.data or b""))
        elif member.field:
            has_labels = True
    return Record(key, pictures, has_labels, "", members, fault)


class _TarWriter(Writer):
    def __init__(self, copy: int, suffix: str | None, is_gzipped: bool) -> None:
        self._mark, self._suffix = f"_pca{copy}", suffix
        self._gzip = None
        if is_gzipped:
            # zlib, since isal does not always give the same bytes: see `images/deflate.py`.
            # Encoded pictures hold no repeats to search for, so only runs are packed.
            self._gzip = zlib.compressobj(1, wbits=_GZIP_WINDOW, strategy=zlib.Z_RLE)

    def add(self, batch: list[RecordCopy]) -> list[bytes]:
        chunks: list[bytes | memoryview] = []
        for copy in batch:
            for member, name, content in self._files(copy):
                size = sum(map(len, content))
                header = _header(name, member.prefix, size)
                if len(header) > _BLOCK and _short_name(member.name, member.prefix):
                    self.warning = _TOO_LONG
                chunks += [header, *content, bytes(-size % _BLOCK)]
        return self._encoded(b"".join(chunks))

    def finish(self) -> list[bytes]:
        pieces = self._encoded(_END)
        if self._gzip:
            pieces.append(self._gzip.flush())
        return pieces

    def _encoded(self, data: bytes) -> list[bytes]:
        if self._gzip:
            return [self._gzip.compress(data)]
        return [data]

    def _files(self, copy: RecordCopy) -> Iterator[tuple[_Member, str, Any]]:
        sample, place = copy.sample, 0
        fields = [member.field.lower() for member in sample.stored]
        for member in sample.stored:
            field, content = member.field, [member.data]
            if member.is_a_picture and place in copy.photos:
                content = list(copy.photos[place])
                field = self._field_of_a_photo(sample.key, field, fields)
            place += member.is_a_picture
            yield member, f"{member.key}{self._mark}.{field}" if field else member.name, content

    def _field_of_a_photo(self, key: str, field: str, taken: list[str]) -> str:
        if not (self._suffix and _has_an_image_suffix(field)):
            return field
        new = field[: field.rfind(".") + 1] + self._suffix.removeprefix(".")
        if new.lower() == field.lower():
            return field
        if new.lower() in taken:
            raise BadFile(f"with this --format, {key}.{field} would take the name of {key}.{new}")
        taken.append(new.lower())
        return new


def _short_name(name: str, prefix: bytes) -> bytes:
    """What the name's own field of a header holds, and wids reads. Empty if that is too long."""
    short = encode_text(name)[len(prefix) + bool(prefix) :]
    return short if len(short) <= _NAME_BYTES else b""


def _header(name: str, prefix: bytes, size: int) -> bytes:
    """With no time or owner. tarfile would take as long over it as a tiny photo's copy does."""
    if not (short := _short_name(name, prefix)) or size > _LARGEST_OCTAL_SIZE:
        long = tarfile.TarInfo(name)
        long.size = size
        return long.tobuf(tarfile.GNU_FORMAT, "utf-8")
    header = bytearray(_BLANK)
    fields = {0: short, _SIZE: b"%011o" % size, _CHECKSUM: b" " * 8}
    if prefix:
        fields |= {_MAGIC: tarfile.POSIX_MAGIC, _PREFIX: prefix}
    for start, value in fields.items():
        header[start : start + len(value)] = value
    header[_CHECKSUM : _CHECKSUM + 7] = b"%06o\0" % sum(header)
    return bytes(header)
