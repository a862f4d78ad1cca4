"""TIFF pages as they are stored, and a writer for what Pillow's cannot hold.

Pillow writes no 16-bit colour, and no EXIF beside compressed pixels. It does lay out the tags.
"""

import ctypes
import re
import struct
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from io import BytesIO
from typing import Any

import numpy as np
from isal import isal_zlib
from PIL import ExifTags, Image, TiffImagePlugin, TiffTags, _imaging
from PIL.ExifTags import Base as Tag

from ...errors import BadFile
from ...pca.shift import Pixels
from ..picture import UNSUPPORTED_SAMPLES, Frame, row_differences, to_pixels

_HEADER = b"II*\0\x08\0\0\0"
_NO_COMPRESSION, _DEFLATE = 1, 8
_UNSPECIFIED, _UNSIGNED = 0, 1
_WHITE_IS_ZERO, _GREY, _RGB, _PALETTE = range(4)
_SEPARATE_PLANES = _HORIZONTAL_PREDICTOR = _STRAIGHT_ALPHA = 2
_EXIF_GROUPS = (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo)

# These describe how the source's pixels were stored, or point into the source.
_STORAGE_TAGS = {*range(256, 260), *range(262, 267), 273, *range(277, 282), 284, *range(288, 294)}
_STORAGE_TAGS |= {301, 317, *range(320, 343), 347, 351, *range(512, 533)}
_STORAGE_TAGS |= {Tag.InterColorProfile, *_EXIF_GROUPS}
# Descriptions from ImageJ, tifffile and OME that would mislead a reader of the new layout.
_CONTIGUOUS_STACK = re.compile(r"ImageJ=.*\nimages=(?!1\n)")
_LAYOUT_NOTE = re.compile(r'^\{"shape":|<OME\b')

# libtiff prints its errors itself, without the file's name; Pillow raises for them as well.
with suppress(OSError, AttributeError):
    ctypes.CDLL(_imaging.__file__).TIFFSetErrorHandler(None)

# From how Pillow shows each orientation back to how the file stores it.
_UNDO_ORIENTATION: dict[int, Callable[[Pixels], Pixels]] = {
    2: np.fliplr,
    3: lambda shown: np.rot90(shown, 2),
    4: np.flipud,
    5: lambda shown: shown.swapaxes(0, 1),
    6: np.rot90,
    7: lambda shown: np.rot90(shown, 2).swapaxes(0, 1),
    8: lambda shown: np.rot90(shown, -1),
}


def read_page(image: Any, data: bytes, read_frame: Callable[[Any, bytes], Frame]) -> Frame:
    """Read the current page. Its tags come first, because loading removes the orientation."""
    tags = image.tag_v2
    _check_samples(tags)
    info, orientation = _info(image), image.getexif().get(Tag.Orientation)
    is_deep = max(tags.get(Tag.BitsPerSample, (1,))) > 8
    has_extra_band = image.mode == "RGB" and tags.get(Tag.ExtraSamples) == (_UNSPECIFIED,)

    palette = None
    if is_deep and tags.get(Tag.PlanarConfiguration) == _SEPARATE_PLANES and image.mode[0] == "R":
        import tifffile  # Pillow cannot be asked for the low bytes of separate planes

        pixels, orientation = np.dstack([*tifffile.imread(BytesIO(data), key=image.tell())]), None
    elif image.mode in ("P", "PA"):
        colours = np.array(tags[Tag.ColorMap], np.uint16).reshape(3, -1).T >> 8
        palette = np.pad(colours.astype(np.uint8), ((0, 256 - len(colours)), (0, 0)))[None]
        pixels = to_pixels(image)
    else:
        pixels = read_frame(
            *(_band_as_alpha(image, data) if has_extra_band else (image, data))
        ).pixels
    if is_deep and tags.get(Tag.PhotometricInterpretation) == _WHITE_IS_ZERO:
        pixels = ~pixels  # Pillow does this only for 8 bits
    if undo := _UNDO_ORIENTATION.get(orientation):
        pixels = np.ascontiguousarray(undo(pixels))
    if has_extra_band:
        pixels, info["extra_band"] = pixels[..., :3], pixels[..., 3]
    return Frame(pixels, info, palette)


def _info(image: Any) -> dict[str, Any]:
    """Pillow's own `info` holds on to what earlier pages said, and makes up a resolution."""
    tags, exif = image.tag_v2, image.getexif()
    kept = {tag: (tags.tagtype[tag], tags[tag]) for tag in tags if tag not in _STORAGE_TAGS}
    kept |= {tag: (TiffTags.LONG, _exif_group(exif, tag)) for tag in _EXIF_GROUPS if tag in tags}
    is_interleaved = tags.get(Tag.PlanarConfiguration) != _SEPARATE_PLANES
    return {
        "tags": kept,
        "compression": image.info["compression"],
        "interleaved_channels": tags.get(Tag.SamplesPerPixel, 1) if is_interleaved else None,
        "icc_profile": None if image.mode in ("CMYK", "LAB") else tags.get(Tag.InterColorProfile),
        "xmp": image.info.get("xmp"),
        "dpi": image.info.get("dpi") if Tag.XResolution in tags else None,
        "exif": _exif_block(kept),
    }


def _band_as_alpha(image: Any, data: bytes) -> tuple[Any, bytes]:
    """Pillow drops a fourth band, such as infrared, unless the file calls it alpha."""
    layout = "<>"[data[:2] == b"MM"] + ("HHQH" if b"+" in data[2:4] else "HHIH")
    entry = partial(struct.pack, layout, Tag.ExtraSamples, TiffTags.SHORT, 1)
    start = image.tag_v2.offset
    data = data[:start] + data[start:].replace(entry(_UNSPECIFIED), entry(_STRAIGHT_ALPHA), 1)
    relabelled = TiffImagePlugin.TiffImageFile(BytesIO(data))
    relabelled.seek(image.tell())
    return relabelled, data


def explain_refusal(data: bytes) -> None:
    """Raise the reason, if it is the kind of samples; Pillow says only "unknown pixel mode"."""
    file = BytesIO(data)
    tags = TiffImagePlugin.ImageFileDirectory_v2(file.read(16 if data[2:3] == b"+" else 8))
    file.seek(tags.next)
    tags.load(file)
    _check_samples(tags)


def _check_samples(tags: TiffImagePlugin.ImageFileDirectory_v2) -> None:
    bits = max(tags.get(Tag.BitsPerSample, (1,)))
    if tags.get(Tag.SamplesPerPixel, 1) > 4:
        raise BadFile("more than 4 channels are not supported")
    if max(tags.get(Tag.SampleFormat, (_UNSIGNED,))) != _UNSIGNED or bits > 16:
        raise BadFile(UNSUPPORTED_SAMPLES)
    if 8 < bits < 16:
        raise BadFile(f"{bits}-bit TIFF cannot be written back at its depth")


def _exif_group(exif: Image.Exif, tag: int) -> dict[int, Any]:
    group = dict(exif.get_ifd(tag))
    if ExifTags.IFD.Interop in group:
        group[ExifTags.IFD.Interop] = exif.get_ifd(ExifTags.IFD.Interop)
    return group


def _exif_block(kept: dict[int, tuple[int, Any]]) -> bytes | None:
    """EXIF as other formats hold it."""
    exif = Image.Exif()
    wanted = (Tag.Orientation, Tag.Make, Tag.Model, Tag.DateTime, Tag.Artist, Tag.Copyright)
    exif.update({tag: kept[tag][1] for tag in (*wanted, *_EXIF_GROUPS) if tag in kept})
    return exif.tobytes() if exif else None


def encode(frames: list[Frame]) -> list[bytes | memoryview]:
    """Each page is its tags, then its pixels: uncompressed if the source's were, else deflated."""
    parts: list[bytes | memoryview] = [_HEADER]
    position = len(_HEADER)
    for frame in frames:
        compressed = frame.info["compression"] != "raw"
        band = frame.info.get("extra_band")
        pixels = frame.pixels if band is None else np.dstack([frame.pixels, band])
        strip = _strip(pixels, compressed)
        tags = _tags(replace(frame, pixels=pixels), compressed, len(strip))
        directory = bytearray(tags.tobytes(position))
        position += len(directory) + len(strip) + len(strip) % 2
        if frame is not frames[-1]:
            next_page = 2 + 12 * len(tags)
            directory[next_page : next_page + 4] = position.to_bytes(4, "little")
        parts += [memoryview(directory), strip, bytes(len(strip) % 2)]
    return parts


def _strip(pixels: Pixels, compressed: bool) -> bytes:
    stored = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("<"))
    if not compressed:
        return stored.tobytes()
    differences = np.empty_like(stored)
    row_differences(stored.swapaxes(0, 1), out=differences.swapaxes(0, 1))
    return isal_zlib.compress(differences.data, 1)


def _tags(frame: Frame, compressed: bool, size: int) -> TiffImagePlugin.ImageFileDirectory_v2:
    tags = TiffImagePlugin.ImageFileDirectory_v2(_HEADER)
    for tag, (kind, value) in frame.info["tags"].items():
        tags.tagtype[tag] = kind
        tags[tag] = value
    height, width, channels = frame.pixels.shape
    tags[Tag.ImageWidth], tags[Tag.ImageLength], tags[Tag.RowsPerStrip] = width, height, height
    tags[Tag.SamplesPerPixel] = channels
    tags[Tag.BitsPerSample] = (8 * frame.pixels.itemsize,) * channels
    tags[Tag.PhotometricInterpretation] = _RGB if channels > 2 else _GREY
    tags[Tag.Compression] = _DEFLATE if compressed else _NO_COMPRESSION
    tags[Tag.StripOffsets], tags[Tag.StripByteCounts] = 0, size  # Pillow adds the tags' length
    if compressed:
        tags[Tag.Predictor] = _HORIZONTAL_PREDICTOR
    if frame.has_alpha:
        tags[Tag.ExtraSamples] = _UNSPECIFIED if "extra_band" in frame.info else _STRAIGHT_ALPHA
    description = str(tags.get(Tag.ImageDescription))
    if _CONTIGUOUS_STACK.match(description) or (
        channels != frame.info["interleaved_channels"] and _LAYOUT_NOTE.search(description)
    ):
        del tags[Tag.ImageDescription]
    if frame.palette is not None:
        tags[Tag.PhotometricInterpretation] = _PALETTE
        tags[Tag.ColorMap] = tuple(257 * level for level in frame.palette[0].T.ravel().tolist())
    if profile := frame.info["icc_profile"]:
        tags[Tag.InterColorProfile] = profile
    return tags
