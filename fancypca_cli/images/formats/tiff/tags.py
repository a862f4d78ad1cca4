"""The allow-list as TIFF has it: the usual tags, georeferencing, no-data and a stack's axes."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from PIL import Image
from PIL.ExifTags import Base as Tag

from ....errors import BadFile
from ...metadata import COLOUR_SPACE, CREDITS, Metadata, allowed_xmp, exif_of, iptc_credits

_GDAL_NOTES, _NO_DATA = 42112, 42113
_XMP, _IPTC = 700, 33723
# Pixel scale, two kinds of matrix, tie points, the three tags of keys, and polynomial coefficients.
_GEOREFERENCING = (33550, 33920, 34264, 33922, 34735, 34736, 34737, 50844)
_COPIED = (Tag.Orientation, *CREDITS, *COLOUR_SPACE, *_GEOREFERENCING)
_ASCII, _BYTE = 2, 1
_INCH, _CENTIMETRE = 2, 3
_IMAGEJ_SCALES = ("spacing", "unit", "yunit", "zunit", "finterval", "tunit", "fps")
_OME_SCALE = re.compile(r'\b((?:PhysicalSize[XYZ]|TimeIncrement)(?:Unit)?)="([^"<&]*)"')
_GDAL_ITEM = re.compile(r"<Item ([^<>]*)>([-+.\w ]{1,100})</Item>", re.ASCII)
_GDAL_ROLES = ("scale", "offset", "unittype", "colorinterp")
_NO_DATA_VALUES = "NODATA_VALUES"

ExtraTag = tuple[int, int, int, Any, bool]  # as tifffile takes it: code, type, count, value, once


class Stack(NamedTuple):
    """How the pages of a file make up one array, and in whose terms that is written."""

    kind: str  # "imagej", "ome" or "shaped"
    axes: str  # of the pages, such as "TZ"
    shape: tuple[int, ...]
    scales: dict[str, Any]


def _bytes_of(tag: Any) -> bytes:
    """As stored, since tifffile's reading of text is not reversible."""
    handle = tag.parent.filehandle
    handle.seek(tag.valueoffset)
    return bytes(handle.read(tag.valuebytecount))


def _xmp_of(page: Any) -> bytes:
    xmp, iptc = (_bytes_of(page.tags[code]) if code in page.tags else b"" for code in (_XMP, _IPTC))
    return allowed_xmp(xmp, *iptc_credits(iptc))


def copied_tags(page: Any, no_data: int | None) -> list[ExtraTag]:
    kept: list[ExtraTag] = []
    for tag in filter(None, map(page.tags.get, _COPIED)):
        if tag.dtype == _ASCII:
            kept.append((tag.code, _ASCII, 0, _bytes_of(tag), False))
        else:
            kept.append((tag.code, tag.dtype, tag.count, tag.value, False))
    if xmp := _xmp_of(page):
        kept.append((_XMP, _BYTE, len(xmp), xmp, False))
    if notes := _gdal_notes(page):
        kept.append((_GDAL_NOTES, _ASCII, 0, f"<GDALMetadata>{notes}</GDALMetadata>", False))
    if no_data is not None and _NO_DATA in page.tags:
        kept.append((_NO_DATA, _ASCII, 0, str(no_data), False))
    return kept


def _gdal_items(page: Any) -> Iterator[tuple[dict[str, str], str]]:
    for attributes, value in _GDAL_ITEM.findall(str(page.tags.valueof(_GDAL_NOTES, ""))):
        yield dict(re.findall(r'(\w+)="(\w*)"', attributes)), value


def _gdal_notes(page: Any) -> str:
    """What GDAL needs to read the values. Its statistics and descriptions are left out."""
    notes = ""
    for item, value in _gdal_items(page):
        role, band = item.get("role"), item.get("sample", "")
        if role in _GDAL_ROLES and band.isdigit():
            attributes = f'name="{role.upper()}" sample="{int(band)}" role="{role}"'
            notes += f"<Item {attributes}>{value}</Item>"
        elif item.get("name") == _NO_DATA_VALUES:
            notes += f'<Item name="{_NO_DATA_VALUES}">{value}</Item>'
    return notes


def no_data_of(page: Any) -> float | None:
    """GDAL has a tag for it, and also a note that gives it band by band."""
    values = [str(page.tags[_NO_DATA].value)] if _NO_DATA in page.tags else []
    for item, value in _gdal_items(page):
        if item.get("name") == _NO_DATA_VALUES:
            values += value.split()
    try:
        numbers = {float(value.replace(",", ".")) for value in values}
    except ValueError:
        return None
    if len(numbers) > 1:
        raise BadFile("a no-data value that differs between bands is not supported")
    return next(iter(numbers), None)


def resolution_of(page: Any) -> dict[str, Any]:
    """As keywords for tifffile's writer."""
    across, down = (page.tags.valueof(code) for code in (Tag.XResolution, Tag.YResolution))
    if not (isinstance(across, tuple) and isinstance(down, tuple) and all(across + down)):
        return {}
    unit = page.tags.valueof(Tag.ResolutionUnit, _INCH)
    return {
        "resolution": (across[:2], down[:2]),
        "resolutionunit": unit if unit in (1, 3) else _INCH,
    }


def metadata_of(page: Any) -> Metadata:
    """For a copy in another format."""
    exif = Image.Exif()
    exif[Tag.Orientation] = int(page.tags.valueof(Tag.Orientation, 0))
    for tag in filter(None, map(page.tags.get, CREDITS)):
        exif[tag.code] = _bytes_of(tag)
    dpi, resolution = None, resolution_of(page)
    if resolution.get("resolutionunit") in (_INCH, _CENTIMETRE):
        factor = 2.54 if resolution["resolutionunit"] == _CENTIMETRE else 1
        across, down = (factor * top / bottom for top, bottom in resolution["resolution"])
        dpi = across, down
    return Metadata(exif_of(exif), _xmp_of(page), page.iccprofile or b"", dpi)


def stack_of(file: Any, pages: list[Any]) -> Stack | None:
    """None unless a description says how all the pages make one array."""
    kind = next((kind for kind in ("ome", "imagej", "shaped") if getattr(file, f"is_{kind}")), None)
    if kind is None or len({(page.shape, page.dtype, page.photometric) for page in pages}) > 1:
        return None
    with suppress(Exception):  # a description that does not fit its pages says nothing
        [series] = file.series
        outer = len(series.shape) - len(pages[0].shape)
        shape = series.shape[:outer]
        if series.kind == kind and math.prod(shape) == len(pages):
            scales = dict(_OME_SCALE.findall(pages[0].description))
            if kind == "imagej":
                scales = {k: v for k, v in file.imagej_metadata.items() if k in _IMAGEJ_SCALES}
            return Stack(kind, series.axes[:outer], shape, scales)
    return None
