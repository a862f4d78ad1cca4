"""Encode a JPEG that can be spliced: one plain scan, with fine DC quantisers."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cache
from io import BytesIO
from typing import NamedTuple

import simplejpeg
from PIL import Image, JpegImagePlugin

from ...pca.shift import Pixels
from ..picture import as_opaque_image
from . import segments
from .header import FINE_QUANTISER

FULL_SIZE, HALF_SIZE = 0, 2  # Pillow's numbers for colour at 4:4:4 and 4:2:0
_SAMPLINGS = ("444", "422", "420")
_FINE_QUALITY = 98
_FINEST_TABLE = [1] * 64

Header = JpegImagePlugin.JpegImageFile


class Encoding(NamedTuple):
    opening: bytes  # what a file holds before its tables
    tables: Sequence[Sequence[int]]
    subsampling: int
    quality: int | None = None  # at which libjpeg has these tables, but for their DC quantisers

    @classmethod
    def at_quality(cls, quality: int, opening: bytes) -> Encoding:
        return cls(opening, _standard_tables(quality), FULL_SIZE)

    @classmethod
    def like(cls, source: Header, quality: int | None, opening: bytes) -> Encoding:
        """With the source's own tables, most coefficients round back to what they were."""
        if quality:
            return cls(opening, _standard_tables(quality), _subsampling_of(source))
        if source.layers > 1 and not _is_ycbcr(source):  # nothing rounds back from RGB or CMYK
            return cls(opening, [_FINEST_TABLE], FULL_SIZE)
        tables = [source.quantization.get(layer[3], _FINEST_TABLE) for layer in source.layer]
        quality = _quality_of(tables)
        tables = [[1, *table[1:]] if max(table) < 256 else _FINEST_TABLE for table in tables]
        if tables[1:2] == tables[2:]:
            del tables[2:]
        return cls(opening, tables, _subsampling_of(source), quality)

    def finer(self) -> Encoding:
        """Fine enough for any pixels, and nowhere coarser than this."""
        own = [self.tables[0], self.tables[-1]]
        pairs = zip(own, _standard_tables(_FINE_QUALITY), strict=True)
        luma, chroma = (list(map(min, *pair, strict=True)) for pair in pairs)
        is_standard = [luma, chroma] == _libjpegs(_FINE_QUALITY)
        return Encoding(
            self.opening, [luma, chroma], FULL_SIZE, _FINE_QUALITY if is_standard else None
        )

    def write(self, pixels: Pixels) -> list[bytes | memoryview]:
        """For a file that will not be spliced. simplejpeg is faster, but takes no tables."""
        if self.quality and pixels.shape[2] == 4:
            sampling = _SAMPLINGS[self.subsampling]
            encoded = simplejpeg.encode_jpeg(pixels, self.quality, "RGBX", sampling, fastdct=False)
        else:
            encoded = self.encode(pixels)
        found, scan = segments.read_segments(encoded)
        return [self.opening, segments.coding_segments(found), memoryview(encoded)[scan:]]

    def encode(self, pixels: Pixels) -> bytes:
        """With Pillow's opening. A fourth channel is ignored."""
        image, buffer = as_opaque_image(pixels), BytesIO()
        image.readonly = 0  # or else `save` copies it
        image.save(buffer, "JPEG", qtables=self.tables, subsampling=self.subsampling)
        return buffer.getvalue()


def _subsampling_of(source: Header) -> int:
    if not _is_ycbcr(source):
        return FULL_SIZE
    return max(JpegImagePlugin.get_sampling(source), FULL_SIZE)


def _is_ycbcr(source: Header) -> bool:
    """Follow libjpeg's order of evidence. Lossless JPEGs, which have no tables, hold RGB."""
    if source.layers != 3 or not source.quantization:
        return False
    if "jfif" in source.info:
        return True
    if "adobe_transform" in source.info:
        return bool(source.info["adobe_transform"] != 0)
    return bytes(layer[0] for layer in source.layer) != b"RGB"


def _quality_of(tables: list[list[int]]) -> int | None:
    """libjpeg's tables get finer as the quality rises."""
    quality = 1 + bisect_left(range(1, 100), -sum(tables[0]), key=lambda q: -sum(_libjpegs(q)[0]))
    luma, chroma = _libjpegs(quality)
    return quality if tables == [luma, chroma, chroma] else None


def _standard_tables(quality: int) -> list[list[int]]:
    """With DC quantisers that are fine enough for a splice."""
    return [[min(dc, FINE_QUANTISER), *ac] for dc, *ac in _libjpegs(quality)]


@cache
def _libjpegs(quality: int) -> list[list[int]]:
    buffer = BytesIO()
    Image.new("RGB", (1, 1)).save(buffer, "JPEG", quality=quality)
    buffer.seek(0)
    return list(map(list, Header(buffer).quantization.values()))
