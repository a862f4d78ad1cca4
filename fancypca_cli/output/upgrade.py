"""The folders of earlier releases, as they are read. No other module knows about them.

0.1.0 recorded no checksums. It and 0.2.0 wrote a row only after its file: before that, a journal
claimed the name, and 0.2.0 noted the checksum in a file of receipts. Both wrote grey photos as RGB.
"""

import re
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from typing import Any

from ..dataset.layout.fields import Fields, Photo, photos_in
from ..dataset.tree.paths import folder_of, with_parents
from ..errors import BadFile
from ..files import TEMPORARY_PREFIX
from ..images.formats import open_image
from ..system import open_own
from ..workers.batches import report_progress
from .folder import OutputFolder
from .found import FILE, Found
from .rows import Checksum, Line, Row, check_row, line

_RECEIPT = struct.Struct("8sQ")
_NOTHING_MADE_TODAY = "none"


def without_claims(
    lines: Iterable[tuple[bytes, Line]], out: OutputFolder
) -> Iterator[tuple[bytes, Line]]:
    """A claim that no row has followed becomes a row without the source's hash."""
    claims: dict[tuple[str, Any], int] = {}
    version = 0
    for text, content in lines:
        version = content.get("version", version)
        if "source" in content and "output" not in content:
            names = content.get("writing", content.get("removed"))
            for name in names if isinstance(names, list) else [0]:
                check_row({"source": content["source"], "output": name})
                claims[content["source"], name] = version
                if "removed" in content:
                    del claims[content["source"], name]
            continue
        if content.pop("in_flight", None):
            content["outdated"] = True if "route" in content else None
            text = line(content := {k: v for k, v in content.items() if v is not None})
        if claims:
            claims.pop((str(content.get("source")), str(content.get("output"))), None)
        yield text, content

    receipts = _receipts(out) if claims else set()
    out.check_folders(with_parents({folder_of(name) for _, name in claims}))
    for (source, name), version in claims.items():
        if (found := out.look(name)) and found.kind == FILE:
            size, crc32 = found.size, f"{found.checksum.crc32:08x}"
            if version == 1 or _RECEIPT.pack(crc32.encode(), size) in receipts:
                copy = int(["0", *re.findall(r"_pca(\d{1,9})", name)][-1])
                content = {"output": name, "source": source, "copy": copy}
                content |= {"size": size, "crc32": crc32}
                yield line(content), content


def _receipts(out: OutputFolder) -> set[bytes]:
    receipts: set[bytes] = set()
    for name in out.top_names():
        if name.startswith(TEMPORARY_PREFIX) and name.endswith(".receipts"):
            with suppress(OSError), open(f"{out.path}/{name}", "rb", opener=open_own) as file:
                receipts.update(iter(lambda: file.read(_RECEIPT.size), b""))
    return receipts


def with_checksum(
    row: Row, found: Found, remade: Callable[[Row], Checksum | None], *, is_an_index: bool
) -> Row:
    """A file without one is taken as it stands, unless it can be shown to be cut or edited."""
    if row.content is not None or row.sha256 is None or found.kind != FILE or not found.size:
        return row
    if row.is_shifted:
        return row.with_checksum(found.checksum) if found.is_whole else row

    with open(found.path, "rb") as file:
        data = file.read()
    as_in_source = data, data.replace(b"_pca%d" % (row.copy or 0), b"")  # a label names its photo
    if row.sha256 in (sha256(each).hexdigest() for each in as_in_source):
        return row.with_checksum(found.checksum)
    today = remade(row)
    if is_an_index and today != found.checksum:  # it may only be worded otherwise
        stands_for = f"{today.crc32:08x}" if today else _NOTHING_MADE_TODAY
        return row.with_checksum(found.checksum)._replace(stands_for=stands_for)
    return row.with_checksum(today) if today else row


def unlike_new_copies(
    out: OutputFolder, source: str, fields: Fields | None, copies: list[str]
) -> dict[str, str]:
    """Those that must not lie beside the copies that this release writes, each with the reason."""
    with suppress(BadFile):
        if _any_grey(photos_in(out.source, source, fields, report_progress)):
            fields = fields and fields._replace(is_plain=True)  # --format renames them
            return {
                name: "was copied so that it holds grey as RGB, and new copies stay grey"
                for name in copies
                if not _any_grey(photos_in(out.as_source, name, fields))
            }
    return {}


def _any_grey(photos: Iterable[Photo]) -> bool:
    for _, image, _ in photos:
        with suppress(BadFile), image.decoding():
            file = open_image(image)
            frames = file.stored_frames()  # which show a palette of greys
            if file.is_grey or (file.declared().bands < 3 and all(f.has_no_colour for f in frames)):
                return True
    return False
