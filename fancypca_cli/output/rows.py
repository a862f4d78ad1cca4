"""The lines of every record: one of settings, and then a row for each file."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from isal import isal_zlib

from ..errors import BadFile
from ..files import Chunks, parse_json
from ..own_files import NEW_YAML

FORMAT = "fancypca-manifest"
VERSION = 2
SHARD_ROUTE = "shard"  # each of its photos has a route of its own
ENDED = {"ended": True}  # the last line of a share that has come to its end

Line = dict[str, Any]
Settings = dict[str, Any]

_LEAVES_THE_FOLDER = re.compile(r"(^|/)\.{0,2}(/|$)|\0")
_TYPES = {"sha256": str, "copy": int, "size": int, "crc32": str, "alpha": list, "stands_for": str}
_TYPES |= {"photos": int, "photo_fields": list, "mask_fields": list, "left_out": int, "link": str}
_encode = json.JSONEncoder(check_circular=False).encode


class Checksum(NamedTuple):
    size: int
    crc32: int

    @classmethod
    def of(cls, chunks: Chunks, size: int = 0, crc32: int = 0) -> Checksum:
        """The chunks may follow bytes whose checksum is given."""
        for chunk in chunks:
            size, crc32 = size + len(chunk), isal_zlib.crc32(chunk, crc32)
        return cls(size, crc32)


Content = Checksum | str  # what tells files apart; for a link, its target


class Row(NamedTuple):
    """What is known of one file in OUT. The fields are the manifest's keys, in order."""

    output: str
    source: str
    sha256: str | None = None  # of the source
    copy: int | None = None
    size: int | None = None
    crc32: str | None = None
    alpha: Sequence[float] | None = None
    shift: Sequence[float] | None = None
    route: str | None = None
    photos: int | None = None  # these four are for a shard
    photo_fields: Sequence[str] | None = None
    mask_fields: Sequence[str] | None = None
    left_out: int | None = None  # samples with a bad image
    link: str | None = None
    stands_for: str | None = None  # the CRC-32 of the same index as it is worded today
    outdated: bool | None = None

    @property
    def is_shifted(self) -> bool:
        return self.route is not None

    @property
    def content(self) -> Content | None:
        if self.size is None or self.crc32 is None:
            return self.link
        return Checksum(self.size, int(self.crc32, 16))

    def with_checksum(self, checksum: Checksum) -> Row:
        return self._replace(size=checksum.size, crc32=f"{checksum.crc32:08x}")

    def line(self) -> bytes:
        pairs = zip(_KEYS, self, strict=True)
        return line({key: value for key, value in pairs if value is not None})


_KEYS = Row._fields


def line(content: Line) -> bytes:
    return f"{_encode(content)}\n".encode()


def header(settings: Settings) -> bytes:
    return line({"format": FORMAT, "version": VERSION, "settings": settings})


def in_order(rows: Iterable[Row]) -> list[Row]:
    """One source's, as the manifest has them."""
    return sorted(rows, key=lambda row: (row.copy or 0, row.output))


def lines_of(rows: Iterable[Row]) -> bytes:
    return b"".join([row.line() for row in in_order(rows)])


def rows_in(lines: bytes) -> list[Row]:
    """For lines that have been checked."""
    return [Row(**content) for content in json.loads(b"[%b]" % lines[:-1].replace(b"\n", b","))]


def parse(text: bytes) -> Line:
    content = parse_json(text)
    if not isinstance(content, dict) or ("source" in content and text.lstrip()[:1] != b"{"):
        raise BadFile("not a JSON object")
    if "source" not in content and content != ENDED:
        if content.get("format") != FORMAT or not isinstance(content.get("settings"), dict):
            raise BadFile("not a line that fancypca wrote")
        if (version := content.get("version")) not in range(1, VERSION + 1):
            raise BadFile(f"has version {version!r}, and this release reads up to {VERSION}")
    return content


def check_row(content: Line) -> None:
    """Anyone may have edited it. No name in it may lead out of OUT."""
    source, name = content.get("source"), content.get("output")
    if not (isinstance(source, str) and isinstance(name, str) and _has_its_types(content)):
        raise BadFile("not a row that fancypca wrote")
    # A file lies where its source does in SOURCE, on either side of a split, or else on top.
    folder = source[: source.rfind("/") + 1]
    places = (folder, f"train/{folder}", f"val/{folder}")
    is_in_place = name[: name.rfind("/") + 1] in places or name == NEW_YAML
    if not is_in_place or _LEAVES_THE_FOLDER.search(f"{source}/{name}"):
        raise BadFile(f"{name!r} is not a name that fancypca would write")


def _has_its_types(content: Line) -> bool:
    for key, value in content.items():
        if key not in _KEYS or type(value) is not _TYPES.get(key, type(value)):
            return False
    fields = [*content.get("photo_fields", []), *content.get("mask_fields", [])]
    if not all(isinstance(field, str) for field in fields):
        return False
    if not re.fullmatch("[0-9a-f]+", content.get("crc32", "0")):
        return False
    return "alpha" not in content or [type(draw) for draw in content["alpha"]] == [float] * 3
