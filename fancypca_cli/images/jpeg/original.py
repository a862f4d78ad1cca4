"""A source that is a JPEG itself, and so may need no decode or encode at all."""

from contextlib import suppress
from functools import cached_property

import simplejpeg

from ...pca.shift import Pixels
from ..decode import stored_pixels
from ..formats.base import ImageFormat, Wanted
from . import segments, strict
from .clipping import Sample
from .encoding import FULL_SIZE, Encoding
from .huffman import Declined
from .splice import Splicer


class JpegOriginal:
    def __init__(self, source: ImageFormat, wanted: Wanted) -> None:
        self._source, self._wanted = source, wanted
        found = segments.read_segments(source.data)[0]
        self._jfif, self._metadata = segments.jfif_segment(found), segments.read_metadata(found)
        self._decoded: dict[bool, Pixels] = {}  # with and without smoothing
        self.splicer: Splicer | None = None
        if not wanted.quality:
            with suppress(Declined):
                splicer = Splicer(source.data, segments.opening(self._jfif, self._metadata))
                source.encoded.check_pixels(splicer.header.pixels)
                self.splicer = splicer

    def sample(self) -> Sample:
        if self.splicer:
            return Sample(self._decode(shrink=8, smooth=True))
        return Sample(self._pixels_for(self._encoding))  # its master needs them anyway

    def master(self) -> Splicer:
        encoding = self._encoding
        pixels = self._pixels_for(encoding)
        master = encoding.encode(pixels)
        if not self._wanted.quality and _has_lost_colour(master, pixels):
            encoding = encoding.finer()
            master = encoding.encode(self._pixels_for(encoding))
        return Splicer(master, encoding.opening)

    def for_shifting(self) -> tuple[Pixels, Encoding]:
        """Clipped pixels no longer round back to the source's coefficients."""
        encoding = self._encoding if self._wanted.quality else self._encoding.finer()
        return self._pixels_for(encoding), encoding

    @cached_property
    def _encoding(self) -> Encoding:
        header, metadata = self._source.image, self._metadata
        if header.layers == 4:
            metadata = metadata._replace(profile=b"")  # one for inks does not describe RGB
        return Encoding.like(header, self._wanted.quality, segments.opening(self._jfif, metadata))

    def _pixels_for(self, encoding: Encoding) -> Pixels:
        """An encoder averages repeated colour back to what it was, but would blur smoothed one."""
        smooth = encoding.subsampling == FULL_SIZE
        if smooth not in self._decoded:
            self._decoded[smooth] = self._decode(shrink=1, smooth=smooth)
        return self._decoded[smooth]

    def _decode(self, shrink: int, smooth: bool) -> Pixels:
        header = self._source.image
        pixels = strict.decode(self._source.encoded, header, "RGBX", shrink, smooth=smooth)
        return stored_pixels(header) if pixels is None else pixels


def _has_lost_colour(master: bytes, pixels: Pixels) -> bool:
    """Saturated colours are cut off in RGB, and then may not round back to their coefficients."""
    sample = Sample(pixels)
    if not sample.has_many_saturated:
        return False
    return sample.differs_visibly(Sample(simplejpeg.decode_jpeg(master, fastupsample=True)))
