"""Choose how each copy of a JPEG is made: `splice`, `master` or `pixels`.

The choice rests on the source's bytes and the copy's own shift, so no copy depends on another.
"""

from contextlib import suppress
from functools import cached_property
from io import BytesIO

from PIL import Image, JpegImagePlugin

from ...pca.draws import Triple
from ...pca.shift import Pixels, add_shift, brightness, nearest_step, with_colour
from ..formats.base import ImageFormat
from ..picture import Copy, to_image
from . import segments, strict
from .huffman import Declined
from .splice import Chunks, Splicer

_FINEST_TABLE = [1] * 64


class Routes:
    def __init__(self, source: ImageFormat, grey_shifts: bool) -> None:
        self._source, self._grey_shifts = source, grey_shifts
        self._segments = segments.read_segments(source.data)[0]
        self._metadata = segments.read_metadata(self._segments)
        self._splicer = self._splicer_for(source.data, self._opening)
        if self._splicer:
            source.encoded.check_pixels(self._splicer.header.pixels)

    def copy(self, shift: Triple) -> Copy:
        if not _clipping_would_show(shift):
            spliced = _splice(self._splicer, shift, "splice")
            if spliced := spliced or _splice(self._master, shift, "master"):
                return spliced
        encoded = _encode(self._source.image, to_image(add_shift(self._pixels, shift)))
        found, scan = segments.read_segments(encoded)
        chunks: Chunks = [self._opening_of_encoded, segments.coding_segments(found)]
        taken = nearest_step(shift, self._pixels.dtype)
        return Copy([*chunks, memoryview(encoded)[scan:]], taken, "pixels")

    @cached_property
    def _opening(self) -> bytes:
        """What a copy holds before its tables."""
        start = segments.START_OF_IMAGE + segments.jfif_segment(self._segments)
        return start + segments.metadata_segments(self._metadata)

    @cached_property
    def _opening_of_encoded(self) -> bytes:
        """A profile for grey or for inks does not describe RGB."""
        layers = self._source.image.layers
        if layers == 3 or (layers == 1 and self._grey_shifts):
            return self._opening
        start = segments.START_OF_IMAGE + segments.jfif_segment(self._segments)
        return start + segments.metadata_segments(self._metadata._replace(profile=b""))

    def _splicer_for(self, data: bytes, opening: bytes) -> Splicer | None:
        with suppress(Declined):
            splicer = Splicer(data, opening)
            if len(splicer.header.components) == 3 or self._grey_shifts:
                return splicer
        return None

    @cached_property
    def _pixels(self) -> Pixels:
        pixels = self._source.current_pixels()
        return pixels if self._grey_shifts else with_colour(pixels)

    @cached_property
    def _master(self) -> Splicer | None:
        """The source, encoded once more in a form that can be spliced."""
        header = self._source.image
        if _is_ycbcr(header):
            strict.check(self._source.encoded, header)
            picture = self._source.open_again()
            picture.draft("YCbCr", None)  # skips two colour conversions and their rounding
        else:
            picture = to_image(self._pixels)
        return self._splicer_for(_encode(header, picture), self._opening_of_encoded)


def _encode(source: JpegImagePlugin.JpegImageFile, image: Image.Image) -> bytes:
    """With the source's own tables, most coefficients round back to what they were."""
    tables = [source.quantization.get(layer[3], _FINEST_TABLE) for layer in source.layer]
    if _is_ycbcr(source):
        subsampling = max(JpegImagePlugin.get_sampling(source), 0)
    elif source.layers == 1:
        tables, subsampling = tables * len(image.getbands()), 0 if image.mode == "L" else 2
    else:  # the coefficients of RGB or CMYK are not those of YCbCr, so nothing rounds back
        tables, subsampling = [_FINEST_TABLE], 0
    tables = [[1, *table[1:]] if max(table) < 256 else _FINEST_TABLE for table in tables]
    if tables[1:2] == tables[2:]:
        del tables[2:]

    buffer = BytesIO()
    image.load()  # or else `save` takes it for read-only, and copies it
    image.save(buffer, "JPEG", qtables=tables, subsampling=subsampling, comment=b"")
    return buffer.getvalue()


def _splice(splicer: Splicer | None, shift: Triple, route: str) -> Copy | None:
    if splicer is None:
        return None
    try:
        chunks, taken = splicer.splice(_to_ycbcr(shift))
    except Declined:
        return None
    return Copy(chunks, _to_rgb(taken), route)


def _is_ycbcr(source: JpegImagePlugin.JpegImageFile) -> bool:
    """Follow libjpeg's order of evidence. Lossless JPEGs, which have no tables, hold RGB."""
    if source.layers != 3 or not source.quantization:
        return False
    if "jfif" in source.info:
        return True
    if "adobe_transform" in source.info:
        return bool(source.info["adobe_transform"] != 0)
    return bytes(layer[0] for layer in source.layer) != b"RGB"


def _clipping_would_show(shift: Triple) -> bool:
    """A decoder clips Y before it adds the colour, where the method clips R, G and B last."""
    luma, lowest, highest = _to_ycbcr(shift)[0], min(shift), max(shift)
    colour = max(highest - luma, luma - lowest)
    return highest > 16 or lowest < -16 or (abs(luma) > 1.5 and colour > 1.5)


def _to_ycbcr(shift: Triple) -> Triple:
    red, _, blue = shift
    luma = brightness(shift)
    return luma, (blue - luma) / 1.772, (red - luma) / 1.402


def _to_rgb(shift: Triple) -> Triple:
    luma, cb, cr = shift
    return luma + 1.402 * cr, luma - 0.344136 * cb - 0.714136 * cr, luma + 1.772 * cb
