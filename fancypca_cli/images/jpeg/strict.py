"""Decode a JPEG so that damage in its scan is noticed. Pillow paints the rest grey, silently."""

import re
from typing import Any

import simplejpeg

from ...errors import BadFile
from ...pca.shift import Pixels
from ..decode import stored_pixels
from ..opening import EncodedImage
from . import segments

_DAMAGE = ("premature end", "bad huffman code", "bad arithmetic code", "instead of rst")
_NOT_ITS_KIND = ("subsampling level", "Unsupported", "not implemented", "memory")
_ALL_COEFFICIENTS = b"\x00\x3f\x00"
_MARKER = re.compile(rb"\xff[^\x00\xff]")


def decode(
    encoded: EncodedImage, image: Any, colours: str, shrink: int = 1, *, smooth: bool = True
) -> Pixels:
    """`image` is Pillow's reading of the header. Kinds that only Pillow reads are not shrunk.

    `colours` is simplejpeg's name for RGB's channels, and `shrink` is 1, 2, 4 or 8. Without
    `smooth`, colour that is stored at half size is repeated and not interpolated.
    """
    if not image.quantization:  # lossless, and simplejpeg would overrun its buffer
        return stored_pixels(image)
    if image.layers == 4:  # Pillow knows Adobe's inverted inks, so this is only the check
        _decode_with(encoded, image, {"colorspace": "CMYK", **_size(image, 8)})
        return stored_pixels(image)
    options = {"colorspace": "GRAY" if image.layers == 1 else colours, "fastupsample": not smooth}
    pixels = _decode_with(encoded, image, options | _size(image, shrink))
    return stored_pixels(image) if pixels is None else pixels


def _size(image: Any, shrink: int) -> dict[str, int]:
    width, height = (-(-side // shrink) for side in image.size)
    if shrink == 1 or min(width, height) < 8:  # several factors would give a size that small
        return {}
    return {"min_width": width, "min_height": height}


def _decode_with(encoded: EncodedImage, image: Any, options: dict[str, Any]) -> Pixels | None:
    try:
        return _decode(encoded.data, options)
    except ValueError:
        pass

    # Only the first complaint is reported, and one about the header would hide the scan's.
    found, scan = segments.read_segments(encoded.data)
    if not image.info.get("progressive"):  # cameras leave these at 0, and decoders ignore them
        found[-1] = found[-1][0], found[-1][1][:-3] + _ALL_COEFFICIENTS
    header = [segments.jfif_segment(found), segments.adobe_segment(found)]
    parts = [segments.START_OF_IMAGE, *header, segments.coding_segments(found)]
    try:
        return _decode(b"".join([*parts, encoded.data[scan:]]), options)
    except ValueError as error:
        complaint = str(error).removeprefix("Corrupt JPEG data: ")
    if any(sign in complaint.lower() for sign in _DAMAGE):
        raise BadFile(f"damaged or truncated: {complaint}")
    if not any(sign in complaint for sign in _NOT_ITS_KIND):
        if _lacks_a_restart(encoded.data, scan):
            raise BadFile("damaged: a restart marker is missing from its scan")
        encoded.suspicion = complaint
    return None


def _lacks_a_restart(data: bytes, scan: int) -> bool:
    """Restart markers count from 0 to 7 and round again, up to the next other marker."""
    for count, marker in enumerate(_MARKER.finditer(data, scan)):
        number = marker[0][1] - segments.FIRST_RESTART
        if number not in range(8):
            break
        if number != count % 8:
            return True
    return False


def _decode(data: bytes, options: dict[str, Any]) -> Pixels:
    pixels: Pixels = simplejpeg.decode_jpeg(data, strict=True, **options)
    return pixels
