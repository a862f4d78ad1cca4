"""Encode a JPEG that can be spliced: one plain scan, with fine DC quantisers."""

from collections.abc import Sequence
from functools import cache
from io import BytesIO
from typing import NamedTuple

from PIL import Image, JpegImagePlugin

from ...pca.shift import Pixels
from ..picture import as_opaque_image
from . import segments
from .header import COARSEST_QUANTISER

FULL_SIZE, HALF_SIZE = 0, 2  # Pillow's numbers for colour at 4:4:4 and 4:2:0
_FINE_QUALITY = 98
_FINEST_TABLE = [1] * 64

Header = JpegImagePlugin.JpegImageFile


class Encoding(NamedTuple):
    opening: bytes  # what a file holds before its tables
    tables: Sequence[Sequence[int]]
    subsampling: int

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
        tables = [[1, *table[1:]] if max(table) < 256 else _FINEST_TABLE for table in tables]
        if tables[1:2] == tables[2:]:
            del tables[2:]
        return cls(opening, tables, _subsampling_of(source))

    def finer(self) -> Encoding:
        """Fine enough for any pixels, and nowhere coarser than this."""
        own = [self.tables[0], self.tables[-1]]
        pairs = zip(own, _standard_tables(_FINE_QUALITY), strict=True)
        return Encoding(
            self.opening, [list(map(min, *pair, strict=True)) for pair in pairs], FULL_SIZE
        )

    def write(self, pixels: Pixels) -> list[bytes | memoryview]:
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


@cache
def _standard_tables(quality: int) -> list[list[int]]:
    """As libjpeg scales them, but for DC quantisers that are fine enough for a splice."""
    buffer = BytesIO()
    Image.new("RGB", (1, 1)).save(buffer, "JPEG", quality=quality)
    buffer.seek(0)
    tables = Header(buffer).quantization.values()
    return [[min(dc, COARSEST_QUANTISER), *ac] for dc, *ac in tables]
