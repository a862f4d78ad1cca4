"""The segments at the start of a JPEG, and those that a copy gets in place of its metadata."""

import re
import struct
from collections.abc import Iterator, Sequence

from ..metadata import EXIF_PREFIX, Metadata, allowed_exif, allowed_xmp, iptc_credits

START_OF_IMAGE = b"\xff\xd8"
FIRST_RESTART, END_OF_IMAGE, START_OF_SCAN = 0xD0, 0xD9, 0xDA
APP0, APP1, APP2, APP13, APP14, COMMENT = 0xE0, 0xE1, 0xE2, 0xED, 0xEE, 0xFE
METADATA_MARKERS = frozenset([*range(APP0, APP0 + 16), COMMENT])

_JFIF, _ADOBE, _ICC = b"JFIF\0", b"Adobe", b"ICC_PROFILE\0"
_XMP = b"http://ns.adobe.com/xap/1.0/\0"
_MARKER = re.compile(rb"\xff([^\x00\x01\xd0-\xd8\xff])")  # of those that have a length

Segment = tuple[int, bytes]


def read_segments(data: bytes) -> tuple[list[Segment], int]:
    """Return the segments up to the first scan's own, and where its data starts."""
    segments, position = [], len(START_OF_IMAGE)
    while found := _MARKER.search(data, position):  # decoders pass over stray bytes
        start = found.end()
        position = start + max(int.from_bytes(data[start : start + 2]), 2)
        segments.append((found[1][0], data[start + 2 : position]))
        if found[1][0] == START_OF_SCAN:
            break
    return segments, position


def segment(marker: int, payload: bytes) -> bytes:
    return bytes([0xFF, marker]) + (len(payload) + 2).to_bytes(2) + payload


def _payloads(segments: Sequence[Segment], marker: int, prefix: bytes) -> Iterator[bytes]:
    return (payload for each, payload in segments if each == marker and payload.startswith(prefix))


def read_metadata(segments: Sequence[Segment]) -> Metadata:
    exif = next(_payloads(segments, APP1, EXIF_PREFIX), b"")
    xmp = next(_payloads(segments, APP1, _XMP), b"")
    iptc = b"".join(_payloads(segments, APP13, b"Photoshop"))
    pieces = sorted(_payloads(segments, APP2, _ICC))  # each has its number and their count
    return Metadata(
        exif=allowed_exif(exif),
        xmp=allowed_xmp(xmp, *iptc_credits(iptc)) if xmp or iptc else b"",
        profile=b"".join(piece[len(_ICC) + 2 :] for piece in pieces),
    )


def jfif_segment(segments: Sequence[Segment]) -> bytes:
    """The source's resolution, without its thumbnail, in a version that every decoder knows."""
    for jfif in _payloads(segments, APP0, _JFIF):
        if len(jfif) >= 14:
            return segment(APP0, _JFIF + b"\1\1" + jfif[7:12] + b"\0\0")
    return b""


def new_jfif_segment(dpi: Sequence[float] | None) -> bytes:
    density = [round(dots) for dots in dpi or (0, 0)]
    if not all(0 < dots <= 0xFFFF for dots in density):
        return segment(APP0, _JFIF + b"\1\1\0\0\1\0\1\0\0")  # square pixels of no stated size
    return segment(APP0, _JFIF + b"\1\1\1" + struct.pack(">HH2x", *density))


def adobe_transform(segments: Sequence[Segment]) -> int | None:
    """Adobe's segment names the colour transform, and only 1 is YCbCr."""
    return next((adobe[11] for adobe in _payloads(segments, APP14, _ADOBE) if adobe[11:]), None)


def adobe_segment(segments: Sequence[Segment]) -> bytes:
    if (transform := adobe_transform(segments)) is None:
        return b""
    return segment(APP14, _ADOBE + b"\0\x64\0\0\0\0" + bytes([transform]))


def opening(jfif: bytes, metadata: Metadata) -> bytes:
    """What a copy holds before its tables."""
    parts = [START_OF_IMAGE, jfif]
    if metadata.exif:
        parts.append(segment(APP1, metadata.exif))
    if metadata.xmp:
        parts.append(segment(APP1, _XMP + metadata.xmp))
    room, profile = 0xFFFF - 4 - len(_ICC), metadata.profile
    pieces = [profile[start : start + room] for start in range(0, len(profile), room)]
    for number, piece in enumerate(pieces, 1):
        parts.append(segment(APP2, _ICC + bytes([number, len(pieces)]) + piece))
    return b"".join(parts)


def coding_segments(segments: Sequence[Segment]) -> bytes:
    return b"".join(segment(*each) for each in segments if each[0] not in METADATA_MARKERS)
