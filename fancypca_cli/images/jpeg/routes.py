"""Choose how each copy of a JPEG is made: `splice`, `master` or `pixels`.

The choice rests on the source's bytes and the copy's own shift, so no copy depends on another.
"""

from contextlib import suppress
from functools import cached_property
from io import BytesIO

from PIL import Image, JpegImagePlugin

from ...pca.draws import Triple
from ...pca.shift import Pixels, add_shift, nearest_step
from ..opening import EncodedImage
from ..picture import Copy, to_image, to_pixels
from . import metadata
from .header import START_OF_IMAGE
from .huffman import Declined
from .splice import Splicer

_JFIF_SEGMENT_LENGTH = 18
_FINEST_TABLE = [1] * 64


class JpegSource:
    def __init__(self, encoded: EncodedImage, grey_shifts: bool) -> None:
        self._encoded, self._grey_shifts = encoded, grey_shifts
        self._splicer = self._splicer_for(encoded.data)
        if self._splicer:
            encoded.check_pixels(self._splicer.header.pixels)

    def copy(self, shift: Triple) -> Copy:
        if not _clipping_would_show(shift):
            spliced = _splice(self._splicer, shift, "splice")
            if spliced := spliced or _splice(self._master, shift, "master"):
                return spliced
        shifted = to_image(add_shift(self._pixels, shift))
        taken = nearest_step(shift, self._pixels.dtype)
        return Copy([self._encode(self._open(), shifted)], taken, "pixels")

    def _splicer_for(self, data: bytes) -> Splicer | None:
        with suppress(Declined):
            splicer = Splicer(data)
            if len(splicer.header.components) == 3 or self._grey_shifts:
                return splicer
        return None

    def _open(self) -> JpegImagePlugin.JpegImageFile:
        source = self._encoded.open()
        assert isinstance(source, JpegImagePlugin.JpegImageFile)
        return source

    def _as_copied(self, source: Image.Image) -> Image.Image:
        stays_grey = source.mode == "L" and self._grey_shifts
        return source if stays_grey or source.mode in ("RGB", "YCbCr") else source.convert("RGB")

    @cached_property
    def _pixels(self) -> Pixels:
        return to_pixels(self._as_copied(self._open()))

    @cached_property
    def _master(self) -> Splicer | None:
        """The source, encoded once more in a form that can be spliced."""
        source = self._open()
        if _is_ycbcr(source):
            source.draft("YCbCr", None)  # skips two colour conversions and their rounding
        return self._splicer_for(self._encode(source, self._as_copied(source)))

    @staticmethod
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
        coded = buffer.getbuffer()[len(START_OF_IMAGE) + _JFIF_SEGMENT_LENGTH :]
        keep_profile = source.layers == len(image.getbands())
        return b"".join([START_OF_IMAGE, *_segments(source, keep_profile), coded])


def _splice(splicer: Splicer | None, shift: Triple, route: str) -> Copy | None:
    if splicer is None:
        return None
    try:
        chunks, taken = splicer.splice(_to_ycbcr(shift))
    except Declined:
        return None
    return Copy(chunks, _to_rgb(taken), route)


def _segments(source: JpegImagePlugin.JpegImageFile, keep_profile: bool) -> list[bytes]:
    """The source's metadata, less what described its colour space if that has changed."""
    segments = []
    for name, payload in source.applist:
        marker = metadata.COMMENT if name == "COM" else metadata.APP0 + int(name[3:])
        is_profile = marker == metadata.APP2 and payload.startswith(metadata.ICC)
        outdated = metadata.is_adobe(marker, payload) or (is_profile and not keep_profile)
        if not (outdated or metadata.is_malformed(marker, payload)):
            segments.append(metadata.carry(marker, payload))
    return segments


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
    red, green, blue = shift
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    return luma, (blue - luma) / 1.772, (red - luma) / 1.402


def _to_rgb(shift: Triple) -> Triple:
    luma, cb, cr = shift
    return luma + 1.402 * cr, luma - 0.344136 * cb - 0.714136 * cr, luma + 1.772 * cb
