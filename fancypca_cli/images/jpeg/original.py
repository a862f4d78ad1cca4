"""A source that is a JPEG itself, and so may need no decode or encode at all."""

from contextlib import suppress
from functools import cached_property

from ...pca.shift import Pixels
from ..formats.base import ImageFormat
from . import segments, strict
from .clipping import Probe
from .encoding import FULL_SIZE, Encoding
from .header import read_header
from .huffman import Declined
from .routes import Routes
from .splice import Splicer


class FromJpeg(Routes):
    def __init__(self, source: ImageFormat, quality: int | None) -> None:
        self._source, self._quality = source, quality
        found = segments.read_segments(source.data)[0]
        self._jfif, self._metadata = segments.jfif_segment(found), segments.read_metadata(found)
        if not quality:
            with suppress(Declined):
                self.header, _ = self._read = read_header(source.data)
                source.encoded.check_pixels(self.header.pixels)
        self.is_grey = len(self.header.components) == 1 if self.header else source.is_grey

    @cached_property
    def splicer(self) -> Splicer | None:
        opening = segments.opening(self._jfif, self._metadata)
        with suppress(Declined):
            return Splicer(self._source.data, opening, self._read)
        return None

    @cached_property
    def glance(self) -> Probe:
        """Coarse tables leave ripples, which only the whole picture shows."""
        if self.header and self.header.has_fine_steps and self.splicer:
            return Probe(self._decode(smooth=True, shrink=8))
        return self.probe

    @cached_property
    def probe(self) -> Probe:
        return Probe(self._pixels)

    @cached_property
    def to_encode(self) -> tuple[Pixels, Encoding]:
        encoding = self._encoding
        if self._quality or not self.probe.is_harsh:
            return self._pixels, encoding
        if encoding.subsampling == FULL_SIZE:
            return self._pixels, encoding.finer()
        return self._decode(smooth=True), encoding.finer()

    @cached_property
    def _encoding(self) -> Encoding:
        header, metadata = self._source.image, self._metadata
        if header.layers == 4:
            metadata = metadata._replace(profile=b"")  # one for inks does not describe RGB
        return Encoding.like(header, self._quality, segments.opening(self._jfif, metadata))

    @cached_property
    def _pixels(self) -> Pixels:
        """An encoder averages repeated colour back to what it was, but would blur smoothed one."""
        return self._decode(smooth=self._encoding.subsampling == FULL_SIZE)

    def _decode(self, smooth: bool, shrink: int = 1) -> Pixels:
        source = self._source
        return strict.decode(source.encoded, source.image, "RGBX", shrink, smooth=smooth)
