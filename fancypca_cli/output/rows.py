"""The lines of the manifest and the journal.

The manifest is a line of settings and then a row per file. The journal is the same, but only
ever appended to, so it has more kinds of line, and later ones overrule earlier ones:

    {"format": ..., "settings": {...}}      the settings of the rows that follow
    {"source": ..., "writing": [names]}     about to be written, so ours, but not yet trusted
    {"source": ..., "removed": [names]}     ours no longer
    {"ended": true}                         a shard has come to its end
"""

import json
import re
from collections.abc import Iterable
from typing import Any

from ..errors import BadFile
from ..files import parse_json
from ..own_files import NEW_YAML

FORMAT = "fancypca-manifest"
VERSION = 1

Row = dict[str, Any]
Block = tuple[bytes, bool]  # one source's lines, and whether they have this run's settings

_LEAVES_THE_FOLDER = re.compile(r"(^|/)\.{0,2}(/|$)|\0")
_encode = json.JSONEncoder(check_circular=False).encode


def line(row: Row) -> bytes:
    return f"{_encode(row)}\n".encode()


def header(settings: Row) -> Row:
    return {"format": FORMAT, "version": VERSION, "settings": settings}


def parse(text: bytes) -> Row:
    """Read a line that anyone may have edited. No name in it can lead out of OUT."""
    row = parse_json(text)
    if not isinstance(row, dict):
        raise BadFile("not a JSON object")
    if "source" in row:
        source, kinds = row["source"], [row[key] for key in ("writing", "removed") if key in row]
        kinds += [[row["output"]]] if "output" in row else []
        names = kinds[0] if len(kinds) == 1 and text.lstrip()[:1] == b"{" else None
        if not (isinstance(source, str) and isinstance(names, list)):
            raise BadFile("not a row that fancypca wrote")
        folder = source[: source.rfind("/") + 1]
        for name in names:
            if not (isinstance(name, str) and _may_come_from(name, folder)):
                raise BadFile(f"{name!r} is not a name that fancypca would write")
        if (
            type(row.get("copy", 0)) is not int
            or not _is_a_draw(row.get("alpha", [0]))
            or _LEAVES_THE_FOLDER.search(source)
        ):
            raise BadFile("not a row that fancypca wrote")
    elif row != {"ended": True}:
        if row.get("format") != FORMAT or not isinstance(row.get("settings"), dict):
            raise BadFile("not a line that fancypca wrote")
        if row.get("version") != VERSION:
            raise BadFile(f"has version {row.get('version')!r}, and this release reads {VERSION}")
    return row


def _may_come_from(name: str, folder: str) -> bool:
    """A file lies where its source does in SOURCE, on either side of a split, or else on top."""
    places = (folder, f"train/{folder}", f"val/{folder}")
    is_in_place = name[: name.rfind("/") + 1] in places or name == NEW_YAML
    return is_in_place and not _LEAVES_THE_FOLDER.search(name)


def _is_a_draw(alpha: object) -> bool:
    return isinstance(alpha, list) and bool(alpha) and isinstance(alpha[0], int | float)


def names_in(row: Row) -> list[str]:
    return [row["output"]] if "output" in row else row.get("writing", [])


def replay(blocks: Iterable[Block]) -> dict[str, Row]:
    """What is known of each of one source's files, by name. Only whole ones have a `sha256`."""
    known: dict[str, Row] = {}
    for text, is_current in blocks:
        for row in json.loads(
            b"[%b]" % b",".join(filter(None, map(bytes.strip, text.split(b"\n"))))
        ):
            if "output" in row:
                known[row["output"]] = row
                if "alpha" in row and not is_current:
                    row["outdated"] = True
            for name in row.get("writing", ()):
                unknown = {"output": name, "source": row["source"]}
                known[name] = known[name] | {"outdated": True} if name in known else unknown
            for name in row.get("removed", ()):
                known.pop(name, None)
    return known


def in_order(known: dict[str, Row]) -> list[Row]:
    return sorted(known.values(), key=lambda row: (row.get("copy", 0), row["output"]))
