"""The allow-list: what a copy keeps besides its pixels, in every format.

That is what is needed to read it (orientation, colour space, resolution and timing), and who made
it. Each block is built afresh from those few values, so nothing else can ride along: no position,
serial number, thumbnail or signature. TIFF adds georeferencing, no-data and a stack's axes.
"""

import html
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from PIL import ExifTags, Image
from PIL.ExifTags import Base as Tag

EXIF_PREFIX = b"Exif\0\0"
CREDITS = (Tag.Artist, Tag.Copyright)
RESOLUTION = (Tag.XResolution, Tag.YResolution, Tag.ResolutionUnit)
COLOUR_SPACE = (Tag.WhitePoint, Tag.PrimaryChromaticities)

_LONGEST_CREDIT = 2000  # characters; all of them must fit into one JPEG segment
_ADOBE_RGB = "R03"  # how cameras say so, in place of a profile
_XMP_ORIENTATION = re.compile(rb"""tiff:Orientation\s*(?:=\s*["']|>)\s*([1-8])""")
_XMP_ITEM = re.compile(rb"<rdf:li\b[^<>]*>([^<]*)<")
_IPTC_ARTIST, _IPTC_COPYRIGHT = b"\x1c\x02\x50", b"\x1c\x02\x74"
_XMP_FRAME = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
    '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/"'
    ' xmlns:tiff="http://ns.adobe.com/tiff/1.0/">{}</rdf:Description></rdf:RDF></x:xmpmeta>'
)


class Metadata(NamedTuple):
    exif: bytes = b""  # with its prefix
    xmp: bytes = b""
    profile: bytes = b""
    dpi: tuple[float, float] | None = None
    plays: int = 1  # of an animation; 0 is for ever

    @classmethod
    def of_pillow(cls, info: Mapping[Any, Any]) -> Metadata:
        return cls(
            exif=allowed_exif(info.get("exif") or b""),
            xmp=allowed_xmp(info.get("xmp") or b""),
            profile=info.get("icc_profile") or b"",
            dpi=info.get("dpi"),
            plays=info.get("loop", 1),
        )


def allowed_exif(block: bytes) -> bytes:
    """A block that Pillow cannot read tells a loader nothing either, so it goes whole."""
    if not block:
        return b""
    source = Image.Exif()
    with suppress(Exception):
        source.load(block)
        return exif_of(source)
    return b""


def as_chunk(exif: bytes, like: bytes) -> bytes:
    """For PNG and WebP. Some loaders ignore a chunk with the prefix, and must do so in a copy."""
    return exif if like.startswith(EXIF_PREFIX) else exif.removeprefix(EXIF_PREFIX)


def exif_of(source: Image.Exif) -> bytes:
    kept = Image.Exif()
    if source.get(Tag.Orientation) in range(1, 9):
        kept[Tag.Orientation] = int(source[Tag.Orientation])
    for tag in CREDITS:
        if credit := _credit(source.get(tag)):
            kept[tag] = credit
    for tag in *RESOLUTION, *COLOUR_SPACE:
        if tag in source and _can_be_written(tag, source[tag]):
            kept[tag] = source[tag]
    with suppress(Exception):  # editors often leave the inner directories broken
        if colour_space := _colour_space(source):
            kept[ExifTags.IFD.Exif] = colour_space
    return kept.tobytes() if kept else b""


def _credit(value: object) -> bytes:
    """Pillow reads these as Latin-1, and would write anything but ASCII as question marks."""
    if isinstance(value, str):
        value = value.encode("latin-1", "replace")
    if isinstance(value, bytes) and value.strip(b" \0"):
        return value.rstrip(b"\0")[:_LONGEST_CREDIT]
    return b""


def _can_be_written(tag: int, value: Any) -> bool:
    if isinstance(value, str | bytes) or (isinstance(value, tuple) and len(value) > 6):
        return False
    with suppress(Exception):
        (trial := Image.Exif())[tag] = value
        return bool(trial.tobytes())
    return False


def _colour_space(source: Image.Exif) -> dict[int, Any]:
    """Only where it is not sRGB, which every reader assumes."""
    details = source.get_ifd(ExifTags.IFD.Exif)
    space = details.get(Tag.ColorSpace)
    if space == 2:
        return {Tag.ColorSpace: space}
    if space == 0xFFFF and source.get_ifd(ExifTags.IFD.Interop).get(1) == _ADOBE_RGB:
        return {Tag.ColorSpace: space, ExifTags.IFD.Interop: {1: _ADOBE_RGB}}
    return {}


def allowed_xmp(xmp: bytes, artists: Sequence[str] = (), rights: Sequence[str] = ()) -> bytes:
    """`artists` and `rights` are what the file says elsewhere, in a form that is not kept.

    An orientation stays in XMP: some loaders obey it there and some do not, as with the source.
    """
    body = ""
    if orientation := _XMP_ORIENTATION.search(xmp):
        body += f"<tiff:Orientation>{int(orientation[1])}</tiff:Orientation>"
    if names := _xmp_values(xmp, b"dc:creator") or artists:
        items = "".join(f"<rdf:li>{_as_xml(name)}</rdf:li>" for name in names[:4])
        body += f"<dc:creator><rdf:Seq>{items}</rdf:Seq></dc:creator>"
    if notices := _xmp_values(xmp, b"dc:rights") or rights:
        item = f'<rdf:li xml:lang="x-default">{_as_xml(notices[0])}</rdf:li>'
        body += f"<dc:rights><rdf:Alt>{item}</rdf:Alt></dc:rights>"
    return _XMP_FRAME.format(body).encode() if body else b""


def _xmp_values(xmp: bytes, name: bytes) -> list[str]:
    """A property is a list of items, plain text, or an attribute."""
    if name not in xmp:
        return []
    start = re.search(rb"<%b(?:\s[^<>]*)?(?<!/)>" % name, xmp)
    if start:
        element = xmp[start.end() :].partition(b"</%b" % name)[0]
        values = _XMP_ITEM.findall(element) or [element.partition(b"<")[0]]
    else:
        values = re.findall(rb'\s%b="([^"]*)"' % name, xmp)
    texts = (html.unescape(value.decode(errors="replace")).strip() for value in values)
    return list(filter(None, texts))


def _as_xml(text: str) -> str:
    return html.escape("".join(filter(str.isprintable, text[:_LONGEST_CREDIT])))


def iptc_credits(iptc: bytes) -> tuple[list[str], list[str]]:
    """The artists and the copyright. Each record is a marker, a length and the text."""

    def texts(marker: bytes) -> list[str]:
        records = (rest[2 : 2 + int.from_bytes(rest[:2])] for rest in iptc.split(marker)[1:])
        encoding = "utf-8" if b"\x1b%G" in iptc else "latin-1"
        return [text.decode(encoding, "replace") for text in records if text.strip()]

    return texts(_IPTC_ARTIST), texts(_IPTC_COPYRIGHT)
