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

_LEAVES_THE_FOLDER = re.compile(r"/\.{0,2}/|\0")
_IS_HEX = re.compile("[0-9a-f]+").fullmatch
_TYPES: dict[str, type] = dict.fromkeys(
    "output source sha256 crc32 route link stands_for".split(), str
)
_TYPES |= dict.fromkeys("copy size photos left_out".split(), int) | {"outdated": bool}
_TYPES |= dict.fromkeys("alpha shift photo_fields mask_fields".split(), list)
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


_KEYS = Row._fields


def line(content: Line) -> bytes:
    return f"{_encode(content)}\n".encode()


def header(settings: Settings) -> bytes:
    return line({"format": FORMAT, "version": VERSION, "settings": settings})


def in_order(rows: Iterable[Row]) -> list[Row]:
    """One source's, as the manifest has them."""
    return sorted(rows, key=lambda row: (row.copy or 0, row.output))


def lines_of(rows: Iterable[Row]) -> bytes:
    """The encoder is slow to start, so it takes all at once. In a string, a quote is escaped."""
    given = [
        {k: v for k, v in zip(_KEYS, row, strict=True) if v is not None} for row in in_order(rows)
    ]
    text = _encode(given)[1:-1].replace('}, {"output"', '}\n{"output"')
    return f"{text}\n".encode() if text else b""


def rows_in(lines: bytes) -> list[Row]:
    """For lines that have been checked."""
    if not lines:
        return []
    contents = json.loads(b"[%b]" % lines[:-1].replace(b"\n", b","))
    return [Row._make(map(content.get, _KEYS)) for content in contents]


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
    if not _has_its_types(content):
        raise BadFile("not a row that fancypca wrote")
    source, name = content["source"], content["output"]
    # A file lies where its source does in SOURCE, on either side of a split, or else on top.
    folder = source[: source.rfind("/") + 1]
    place = name[: name.rfind("/") + 1]
    is_in_place = (
        place == folder or place in (f"train/{folder}", f"val/{folder}") or name == NEW_YAML
    )
    if not is_in_place or _LEAVES_THE_FOLDER.search(f"/{source}/{name}/"):
        raise BadFile(f"{name!r} is not a name that fancypca would write")


def _has_its_types(content: Line) -> bool:
    if list(map(type, content.values())) != list(map(_TYPES.get, content)):
        return False
    for field in content.get("photo_fields", []) + content.get("mask_fields", []):
        if not isinstance(field, str):
            return False
    if "alpha" in content and list(map(type, content["alpha"])) != [float, float, float]:
        return False
    return "output" in content and bool(_IS_HEX(content.get("crc32", "0")))
