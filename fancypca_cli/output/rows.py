"""The lines of the manifest and the journal.

The manifest is a line of settings and then a row per file. The journal is the same, but only
ever appended to, so it has more kinds of line, and later ones overrule earlier ones:

    {"format": ..., "settings": {...}}      the settings of the rows that follow
    {"source": ..., "writing": [names]}     about to be written, so perhaps ours
    {"source": ..., "removed": [names]}     ours no longer
    {"ended": true}                         a share has come to its end
"""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from isal import isal_zlib

from ..errors import BadFile
from ..files import parse_json
from ..own_files import NEW_YAML, names_in

FORMAT = "fancypca-manifest"
VERSION = 2
SHARD_ROUTE = "shard"  # each of its photos has a route of its own

Line = dict[str, Any]
Settings = dict[str, Any]

_LEAVES_THE_FOLDER = re.compile(r"(^|/)\.{0,2}(/|$)|\0")
_TYPES = {"sha256": str, "copy": int, "size": int, "crc32": str, "alpha": list, "stands_for": str}
_TYPES |= {"photos": int, "photo_fields": list, "mask_fields": list, "left_out": int}
_encode = json.JSONEncoder(check_circular=False).encode


class Checksum(NamedTuple):
    size: int
    crc32: str

    @classmethod
    def of(cls, chunks: Iterable[bytes | memoryview]) -> Checksum:
        size = crc = 0
        for chunk in chunks:
            size, crc = size + len(chunk), isal_zlib.crc32(chunk, crc)
        return cls(size, f"{crc:08x}")

    def followed_by(self, chunk: bytes | memoryview) -> Checksum:
        crc = isal_zlib.crc32(chunk, int(self.crc32, 16))
        return Checksum(self.size + len(chunk), f"{crc:08x}")


EMPTY = Checksum.of([])


class Row(NamedTuple):
    """What is known of one file in OUT. The fields are the manifest's keys, in order."""

    output: str
    source: str
    sha256: str | None = None  # of the source
    copy: int | None = None
    size: int | None = None  # version 1 has neither this nor the next
    crc32: str | None = None
    alpha: Sequence[float] | None = None
    shift: Sequence[float] | None = None
    route: str | None = None
    photos: int | None = None  # these four are for a shard
    photo_fields: Sequence[str] | None = None
    mask_fields: Sequence[str] | None = None
    left_out: int | None = None  # samples with a bad image
    link: str | None = None
    stands_for: str | None = None  # for an index of version 1: the checksum of today's form of it
    outdated: bool | None = None
    in_flight: bool | None = None  # the file may be this one, or the one that was to replace it

    @property
    def is_finished(self) -> bool:
        return self.sha256 is not None

    @property
    def is_shifted(self) -> bool:
        return self.route is not None

    @property
    def checksum(self) -> Checksum | None:
        if self.size is None or self.crc32 is None:
            return None
        return Checksum(self.size, self.crc32)

    def with_checksum(self, checksum: Checksum) -> Row:
        return self._replace(size=checksum.size, crc32=checksum.crc32, in_flight=None)

    def line(self) -> bytes:
        pairs = zip(_KEYS, self, strict=True)
        return line({key: value for key, value in pairs if value is not None})


_KEYS = Row._fields


class Block(NamedTuple):
    """Some of one source's lines."""

    text: bytes
    other_settings: Settings | None  # None if they have this run's


def line(content: Line) -> bytes:
    return f"{_encode(content)}\n".encode()


def header(settings: Settings) -> bytes:
    return line({"format": FORMAT, "version": VERSION, "settings": settings})


def parse(text: bytes) -> Line:
    """Read a line that anyone may have edited. No name in it can lead out of OUT."""
    content = parse_json(text)
    if not isinstance(content, dict):
        raise BadFile("not a JSON object")
    if "source" in content:
        if text.lstrip()[:1] != b"{" or not _is_about_a_source(content):
            raise BadFile("not a row that fancypca wrote")
        folder = content["source"][: content["source"].rfind("/") + 1]
        for name in names_in(content) or content.get("removed", []):
            if not (isinstance(name, str) and _may_come_from(name, folder)):
                raise BadFile(f"{name!r} is not a name that fancypca would write")
    elif content != {"ended": True}:
        if content.get("format") != FORMAT or not isinstance(content.get("settings"), dict):
            raise BadFile("not a line that fancypca wrote")
        if (version := content.get("version")) not in (1, VERSION):
            raise BadFile(f"has version {version!r}, and this release reads up to {VERSION}")
    return content


def _is_about_a_source(content: Line) -> bool:
    source = content["source"]
    if not isinstance(source, str) or _LEAVES_THE_FOLDER.search(source):
        return False
    if "output" not in content:
        names = content.get("writing", content.get("removed"))
        return len(content) == 2 and isinstance(names, list)
    for key, value in content.items():
        if key not in _KEYS or type(value) is not _TYPES.get(key, type(value)):
            return False
    fields = [*content.get("photo_fields", []), *content.get("mask_fields", [])]
    if not all(isinstance(field, str) for field in fields):
        return False
    return "alpha" not in content or [type(draw) for draw in content["alpha"]] == [float] * 3


def _may_come_from(name: str, folder: str) -> bool:
    """A file lies where its source does in SOURCE, on either side of a split, or else on top."""
    places = (folder, f"train/{folder}", f"val/{folder}")
    is_in_place = name[: name.rfind("/") + 1] in places or name == NEW_YAML
    return is_in_place and not _LEAVES_THE_FOLDER.search(name)


def replay(blocks: Iterable[Block]) -> dict[str, Row]:
    """What is known of each of one source's files, by name."""
    known: dict[str, Row] = {}
    for text, other_settings in blocks:
        lines = filter(None, map(bytes.strip, text.split(b"\n")))
        for content in json.loads(b"[%b]" % b",".join(lines)):
            if "output" in content:
                if "route" in content and other_settings is not None:
                    content["outdated"] = True
                known[content["output"]] = Row(**content)
            for name in content.get("writing", ()):
                known[name] = known.get(name, Row(name, content["source"]))._replace(in_flight=True)
            for name in content.get("removed", ()):
                known.pop(name, None)
    return known


def in_order(known: dict[str, Row]) -> list[Row]:
    return sorted(known.values(), key=lambda row: (row.copy or 0, row.output))
