"""Which of a JPEG's metadata segments a copy keeps."""

import re

APP0, APP1, APP2, APP14, COMMENT = 0xE0, 0xE1, 0xE2, 0xEE, 0xFE
MARKERS = frozenset([*range(APP0, APP0 + 16), COMMENT])

ICC = b"ICC_PROFILE\0"
XMP = b"http://ns.adobe.com/xap/1.0/\0"

# A copy ends with its main picture, so these would point past its end.
_MORE_PICTURES = (b"MPF\0", b"urn:iso:std:iso:ts:21496:-1")
_XMP_NAMES = rb"G?Container:Directory|hdrgm:\w+|G?Camera:(?:MotionPhoto|MicroVideo)\w*"
_XMP_POINTERS = re.compile(
    rb"""<(%b)[\s>].*?(?:</\1>|\Z)|\s(?:%b)\s*=\s*(?:"[^"]*"|'[^']*')""" % (_XMP_NAMES, _XMP_NAMES),
    re.DOTALL,
)
_SHORTEST = {(APP0, b"JFIF"): 14, (APP2, ICC[:4]): 14, (APP14, b"Adob"): 12}


def segment(marker: int, payload: bytes) -> bytes:
    return bytes([0xFF, marker]) + (len(payload) + 2).to_bytes(2) + payload


def carry(marker: int, payload: bytes) -> bytes:
    """Return the segment as a copy holds it, which may be nothing."""
    if marker == APP2 and payload.startswith(_MORE_PICTURES):
        return b""
    if marker == APP1 and payload.startswith(XMP):
        payload = without_pointers(payload)
    return segment(marker, payload)


def without_pointers(xmp: bytes) -> bytes:
    """Remove what announces a gain map or a motion photo's video."""
    if b"Container:" in xmp or b"hdrgm:" in xmp or b"Camera:M" in xmp:
        return _XMP_POINTERS.sub(b"", xmp)
    return xmp


def is_adobe(marker: int, payload: bytes) -> bool:
    return marker == APP14 and payload.startswith(b"Adobe")


def says_rgb(marker: int, payload: bytes) -> bool:
    """Adobe's segment names the colour transform, and only 1 is YCbCr."""
    return is_adobe(marker, payload) and payload[11:12] != b"\x01"


def is_malformed(marker: int, payload: bytes) -> bool:
    return len(payload) < _SHORTEST.get((marker, payload[:4]), 0)
