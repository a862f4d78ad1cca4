"""The registry of formats. Each is a module with a `Format` class, loaded on first use."""

import re
from importlib import import_module
from typing import NamedTuple

from ...errors import BadFile
from ..opening import EncodedImage
from .base import ImageFormat


class _Entry(NamedTuple):
    title: str
    suffixes: str
    signature: re.Pattern[bytes]


def _entry(title: str, suffixes: str, signature: bytes) -> _Entry:
    return _Entry(title, suffixes, re.compile(signature, re.DOTALL))


_REGISTRY = {
    "jpeg": _entry("JPEG", ".jpg .jpeg .jpe .jfif .mpo", rb"\xff\xd8\xff"),
    "png": _entry("PNG", ".png .apng", rb"\x89PNG"),
    "webp": _entry("WebP", ".webp", rb"RIFF.{4}WEBP"),
    "tiff": _entry("TIFF", ".tif .tiff", rb"II[*+]\0|MM\0[*+]"),
    "bmp": _entry("BMP", ".bmp", rb"BM.{13}\0\0\0"),
    "gif": _entry("GIF", ".gif", rb"GIF8"),
    "ppm": _entry("PPM", ".ppm .pgm .pbm .pnm", rb"P[1-6f][\s#]"),
    "avif": _entry("AVIF", ".avif .avifs", rb".{4}ftyp(?:.{4}){0,12}avi[fs]"),
    "heic": _entry("HEIC", ".heic .heif .hif", rb".{4}ftyp(?:.{4}){0,12}(?:hei|mif1)"),
}

# Raw files are TIFFs by content, and a decoder would take their thumbnail for the picture.
_RAW = ".3fr .arw .cr2 .cr3 .crw .dng .erf .iiq .mrw .nef .nrw .orf .pef .raf .rw2 .sr2 .srw .x3f"
_SLIDES = ".bif .mrxs .ndpi .scn .svs .svslide"  # likewise, with pictures of their labels
# These cannot be read. They are listed so that they fail by name, and do not go unnoticed.
_UNREADABLE = ".dcm .dds .exr .ico .j2k .jp2 .jxl .pcx .pfm .psd .qoi .tga"
RAW_SUFFIXES = frozenset(f"{_RAW} {_SLIDES}".split())
SUFFIXES = RAW_SUFFIXES.union(
    _UNREADABLE.split(), *(e.suffixes.split() for e in _REGISTRY.values())
)
DEEP_SUFFIXES = {s for name in ("png", "tiff", "ppm") for s in _REGISTRY[name].suffixes.split()}


def format_named(name: str) -> type[ImageFormat]:
    format: type[ImageFormat] = import_module(f"{__name__}.{name}").Format
    return format


def name_of_format(data: bytes) -> str | None:
    for name, entry in _REGISTRY.items():
        if entry.signature.match(data):
            return name
    return None


def open_image(encoded: EncodedImage) -> ImageFormat:
    """By its content. Use the result inside `encoded.decoding()`."""
    if name := name_of_format(encoded.data):
        return format_named(name)(encoded)
    if not encoded.data:
        raise BadFile("the file is empty")
    if encoded.data[:64].lstrip().startswith(b"<"):
        raise BadFile("not an image: it holds HTML or XML")
    *most, last = (entry.title for entry in _REGISTRY.values())
    raise BadFile(f"not a {', '.join(most)} or {last} image")


def check_is_whole(encoded: EncodedImage) -> None:
    with encoded.decoding():
        file = open_image(encoded)
        for _ in file.stored_frames():
            pass
        if not encoded.data.endswith(file.ending):
            raise BadFile("its end is missing")
