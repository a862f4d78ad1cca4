"""One page, as it is stored.

tifffile reads any arrangement of bands, but without an optional package it knows few codecs.
Pillow knows libtiff's codecs, but only the arrangements of ordinary pictures.
"""

import struct
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from PIL.ExifTags import Base as Tag
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, SAMPLEFORMAT

from ....errors import BadFile
from ....pca.shift import Pixels
from ...decode import deep_colour, stored_pixels
from ...opening import EncodedImage
from ...picture import UNSUPPORTED_SAMPLES, Frame, colours_of, to_pixels
from ..base import Declared, ImageFormat
from . import tags

_GREYS = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_BUILT_IN = (COMPRESSION.NONE, COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE, COMPRESSION.LZMA)
_IN_PILLOW = {COMPRESSION.LZW, COMPRESSION.PACKBITS, COMPRESSION.ZSTD}
_IN_PILLOW |= {COMPRESSION.JPEG, COMPRESSION.OJPEG}
_HAS_CODECS = find_spec("imagecodecs") is not None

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


class Layout(NamedTuple):
    """What a copy of the page repeats."""

    is_compressed: bool
    is_planar: bool
    has_plain_bands: bool  # several that are tagged as grey, and not as RGB
    options: dict[str, Any]  # its profile, resolution and tags, for tifffile's writer


def is_converted(page: Any) -> bool:
    """CMYK and Lab become RGB."""
    return page.photometric in (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB)


def declared(page: Any) -> Declared:
    bands = page.samplesperpixel - (page.photometric == PHOTOMETRIC.SEPARATED)
    return Declared(bands, int(np.max(page.bitspersample)))


def read_page(source: ImageFormat, page: Any, mask: Any) -> Frame:
    _check_samples(page)
    bands, has_extra_band = page.samplesperpixel, _has_extra_band(page)
    if _suits_tifffile(page):
        pixels = _by_tifffile(page)
    else:
        try:
            pixels = _by_pillow(source, page, has_extra_band)
        except (OSError, TypeError) as error:  # sparse tiles, for one
            if _HAS_CODECS:
                raise
            kind = getattr(page.compression, "name", page.compression)
            advice = f"if this {kind} TIFF is sound, pip install imagecodecs"
            raise OSError(f"{error}; {advice}") from error

    palette = extra_band = None
    if page.photometric == PHOTOMETRIC.PALETTE:
        palette = _palette(page)
        if bands > 1:  # tifffile writes no palette with alpha
            pixels, palette = Frame(pixels, palette=palette).without_palette().pixels, None
    elif has_extra_band and pixels.shape[2] == bands:
        pixels, extra_band = pixels[..., :-1], pixels[..., -1]
    no_data = _no_data(page)
    options = tags.resolution_of(page) | {"extratags": tags.copied_tags(page, no_data)}
    if page.iccprofile and not is_converted(page):
        options["iccprofile"] = page.iccprofile
    has_plain_bands = bands > 2 and page.photometric in _GREYS
    is_compressed = page.compression != COMPRESSION.NONE
    layout = Layout(is_compressed, _is_planar(page), has_plain_bands, options)
    return Frame(
        pixels,
        palette=palette,
        extra_band=extra_band,
        no_data=no_data,
        mask=None if mask is None else mask.asarray() != 0,
        layout=layout,
        is_negative=page.photometric == PHOTOMETRIC.MINISWHITE and not _is_inverted(page),
    )


def _is_planar(page: Any) -> bool:
    return bool(page.samplesperpixel > 1 and page.planarconfig == PLANARCONFIG.SEPARATE)


def _is_inverted(page: Any) -> bool:
    """On reading, as Pillow does up to 8 bits. Deeper pixels stay as they are stored."""
    return page.photometric == PHOTOMETRIC.MINISWHITE and declared(page).bits <= 8


def _has_extra_band(page: Any) -> bool:
    """OpenCV writes RGBA with no word on its fourth band, and readers take that for alpha."""
    if page.samplesperpixel not in (2, 4) or is_converted(page):
        return False
    if not page.extrasamples:
        return page.photometric in _GREYS
    return bool(page.extrasamples[-1] == EXTRASAMPLE.UNSPECIFIED)


def _palette(page: Any) -> Pixels:
    colours = page.colormap.T
    if colours.max() > 255:  # some writers store 8 bits in these 16, and libtiff allows for it
        colours = colours >> 8
    return np.pad(colours.astype(np.uint8), ((0, 256 - len(colours)), (0, 0)))[None]


def _no_data(page: Any) -> int | None:
    """As the decoded pixels have it."""
    value, stored_white = tags.no_data_of(page), (1 << declared(page).bits) - 1
    if value is None or value not in range(stored_white + 1):
        return None  # no pixel can have it
    is_palette = page.photometric == PHOTOMETRIC.PALETTE
    if is_converted(page) or (is_palette and page.samplesperpixel > 1):
        raise BadFile("its no-data value would not survive the change to RGB")
    if _is_inverted(page):
        value = stored_white - value
    return int(value) if is_palette else int(value) * max(255 // stored_white, 1)


def _check_samples(page: Any) -> None:
    bits = declared(page).bits
    if page.samplesperpixel > 4:
        raise BadFile("more than 4 channels are not supported")
    if page.sampleformat != SAMPLEFORMAT.UINT or bits > 16:
        raise BadFile(UNSUPPORTED_SAMPLES)
    if 8 < bits < 16 or (bits > 8 and page.photometric == PHOTOMETRIC.PALETTE):
        raise BadFile(f"{bits}-bit TIFF of this kind cannot be written back at its depth")
    if page.imagedepth > 1:
        raise BadFile("a volume in one page is not supported")
    if page.samplesperpixel == 3 and any(page.extrasamples):
        raise BadFile("two bands and alpha are not supported")


def _suits_tifffile(page: Any) -> bool:
    is_plain = page.photometric in (*_GREYS, PHOTOMETRIC.RGB) and page.bitspersample in (8, 16)
    if not is_plain or EXTRASAMPLE.ASSOCALPHA in page.extrasamples:
        return False
    if page.compression in _BUILT_IN or _HAS_CODECS:
        return bool(page.compression != COMPRESSION.OJPEG)
    has_plain_bands = page.samplesperpixel > 1 and page.photometric in _GREYS
    is_grey_and_alpha = page.extrasamples == (EXTRASAMPLE.UNASSALPHA,) and not _is_planar(page)
    if page.bitspersample == 8:
        suits_pillow = is_grey_and_alpha or not has_plain_bands
    else:
        suits_pillow = not (_is_planar(page) or has_plain_bands)
    if suits_pillow and page.compression in _IN_PILLOW:
        return False
    if page.compression != COMPRESSION.PACKBITS:  # which tifffile has too, but slowly
        name = getattr(page.compression, "name", page.compression)
        raise BadFile(f"{name} pixels of this kind need another package: pip install imagecodecs")
    return True


def _by_tifffile(page: Any) -> Pixels:
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # plane, row, column, band
    pixels: Pixels = planes[0] if len(planes) == 1 else np.dstack([*planes])
    if _is_inverted(page):
        colours_of(pixels)[...] = ~colours_of(pixels)
    return pixels


def _by_pillow(source: ImageFormat, page: Any, has_extra_band: bool) -> Pixels:
    if has_extra_band:
        relabelled = _band_as_alpha(source.data, page)
        source = type(source)(EncodedImage(relabelled, source.encoded.max_pixels))
    image = source.image or source.open_again()  # which then says why not
    image.seek(page.index)
    orientation = image.getexif().get(Tag.Orientation)  # loading applies it, and removes it
    is_deep = declared(page).bits > 8
    if image.mode in ("P", "PA"):
        pixels = to_pixels(image)
    elif is_deep and not image.mode.startswith("I;16"):
        (again := source.open_again()).seek(page.index)
        pixels = deep_colour(image, again)
    else:
        pixels = stored_pixels(image)
    if undo := _UNDO_ORIENTATION.get(orientation):
        pixels = np.ascontiguousarray(undo(pixels))
    return pixels


def _band_as_alpha(data: bytes, page: Any) -> bytes:
    """Pillow drops a fourth band, such as infrared, unless the file calls it alpha."""
    if (tag := page.tags.get(Tag.ExtraSamples)) is None:
        return data
    entry = partial(struct.pack, f"{page.parent.byteorder}H")
    return data[: tag.valueoffset] + entry(EXTRASAMPLE.UNASSALPHA) + data[tag.valueoffset + 2 :]
