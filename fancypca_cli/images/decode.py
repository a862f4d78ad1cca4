"""Decode an opened image to the pixels that it stores, at their full depth."""

from collections.abc import Iterator
from io import BytesIO
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageFile

from ..errors import BadFile
from ..pca.shift import Pixels
from .formats import heif, png
from .picture import UNSUPPORTED_SAMPLES, Frame, to_pixels

_PLAIN_MODES = ("L", "LA", "RGB", "RGBA")


def frames_of(image: ImageFile.ImageFile, data: bytes) -> Iterator[Frame]:
    for number in range(getattr(image, "n_frames", 1)):
        image.seek(number)
        yield current_frame(image, data)


def stored_frames(image: ImageFile.ImageFile, data: bytes) -> Iterator[Frame]:
    """An APNG's frames as they are stored, since Pillow blends partial alpha wrongly."""
    for control, still in png.split_animation(data):
        pixels = current_frame(type(image)(BytesIO(still)), still).pixels
        yield Frame(pixels, image.info | {"control": control})


def current_frame(image: ImageFile.ImageFile, data: bytes) -> Frame:
    _check_depth(image, data)
    if image.format == "TIFF":
        from .formats import tiff

        return tiff.read_page(image, data, _read_frame)
    return _read_frame(image, data)


def is_plain(image: ImageFile.ImageFile, data: bytes) -> bool:
    """Is Pillow's own reading of this image the whole truth, in 8-bit grey or RGB?"""
    _check_depth(image, data)
    return (
        image.mode in ("L", "RGB")
        and image.format != "TIFF"
        and "transparency" not in image.info
        and not _is_deep(image, data)
    )


def _check_depth(image: ImageFile.ImageFile, data: bytes) -> None:
    if image.mode == "F" or (image.mode == "I" and image.format != "PPM"):
        raise BadFile(UNSUPPORTED_SAMPLES)
    bits = heif.avif_depth(data) if image.format == "AVIF" else image.info.get("bit_depth", 8)
    if bits > 8:
        raise BadFile(f"{bits}-bit {image.format} is not supported; convert it to 16-bit PNG")


def _is_deep(image: Any, data: bytes) -> bool:
    if image.format == "PNG":
        return data[png.DEPTH_OFFSET] == 16
    if image.format == "TIFF":
        return bool(max(image.tag_v2.get(ExifTags.Base.BitsPerSample, (1,))) > 8)
    return bool(image.format == "PPM" and _ppm_white(image) > 255)


def _read_frame(image: ImageFile.ImageFile, data: bytes) -> Frame:
    if _is_deep(image, data):
        pixels = _deep_pixels(image, data)
    elif image.mode in _PLAIN_MODES:
        pixels = to_pixels(image)
    elif image.mode in ("P", "PA"):
        pixels = to_pixels(image.convert("RGBA" if image.has_transparency_data else "RGB"))
    else:
        pixels = to_pixels(image.convert("L" if image.mode == "1" else "RGB"))

    key = image.info.get("transparency")
    if key is not None and image.format == "PNG" and image.mode != "P":
        pixels = _key_as_alpha(pixels, data)
    elif key is not None and image.mode == "L":
        pixels = to_pixels(image.convert("LA"))
    foreign_profile = image.mode in ("CMYK", "LAB")
    return Frame(pixels, image.info | ({"icc_profile": None} if foreign_profile else {}))


def _key_as_alpha(pixels: Pixels, data: bytes) -> Pixels:
    """A colour key cannot stay one: clipping could push other pixels onto it."""
    white = np.iinfo(pixels.dtype).max
    key = np.array(png.colour_key(data)) * (white // ((1 << data[png.DEPTH_OFFSET]) - 1))
    opaque = (pixels != key).any(axis=2)
    return np.dstack([pixels, opaque * pixels.dtype.type(white)])


def _deep_pixels(image: Any, data: bytes) -> Pixels:
    """Pillow keeps only the high bytes of 16-bit colour, so it is asked for the rest too."""
    if image.format == "PPM":
        return _deep_ppm(image, data)
    if image.format == "PNG" and image.tell():
        raise BadFile("a 16-bit animation can be copied only as a PNG")
    if image.mode.startswith("I;16"):
        return to_pixels(image).astype(np.uint16)

    tile = image.tile[0].args
    raw_mode = tile if isinstance(tile, str) else tile[0]
    if raw_mode == "LA;16B":  # its four bytes, read as if they were four channels
        return _decode_as(image, data, "RGBA").view(">u2").astype(np.uint16)
    bands, _, order = raw_mode.partition(";16")
    if bands not in ("RGB", "RGBA", "RGBX", "CMYK") or order not in ("B", "L", "N"):
        raise BadFile(f"16-bit pixels laid out as {bands} are not supported")
    is_big = order == "B" or (order == "N" and not np.little_endian)
    low = _decode_as(image, data, f"{bands};16{'L' if is_big else 'B'}")
    pixels: Pixels = to_pixels(image).astype(np.uint16) << 8 | low
    if bands == "CMYK":
        light = 65535 - pixels.astype(np.uint32)
        return ((light[..., :3] * light[..., 3:] + 32767) // 65535).astype(np.uint16)
    return pixels


def _decode_as(image: Image.Image, data: bytes, raw_mode: str) -> Pixels:
    again: Any = type(image)(BytesIO(data))  # type: ignore[call-arg]
    again.seek(image.tell())
    again.tile = [
        tile._replace(args=raw_mode if isinstance(tile.args, str) else (raw_mode, *tile.args[1:]))
        for tile in again.tile
    ]
    return to_pixels(again)


def _ppm_white(image: Any) -> int:
    arguments = image.tile[0].args
    return int(arguments[1]) if isinstance(arguments, tuple) else 65535 * (image.mode == "I")


def _deep_ppm(image: Any, data: bytes) -> Pixels:
    shape = image.height, image.width, len(image.getbands())
    count, start, white = int(np.prod(shape)), image.tile[0].offset, _ppm_white(image)
    if data[:2] in (b"P2", b"P3"):
        values = np.array(data[start:].split()[:count], np.uint32)
    else:
        values = np.frombuffer(data, ">u2", count, start).astype(np.uint32)
    scaled: Pixels = (values.clip(0, white) * 65535 + white // 2) // white
    return scaled.astype(np.uint16).reshape(shape)
