"""TIFF. tifffile reads its structure and writes it; `read` chooses the decoder of each page."""

import ctypes
import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from io import BytesIO
from typing import Any

import tifffile
from PIL import Image, TiffImagePlugin, _imaging

from ....errors import BadFile
from ...metadata import Metadata
from ...picture import Frame
from ..base import Declared, ImageFormat, Writer, check_frames, check_nothing_is_lost
from . import read, tags, write

# Both libraries print their complaints, without the file's name. What matters is raised as well.
logging.getLogger("tifffile").addHandler(logging.NullHandler())
with suppress(OSError, AttributeError):
    ctypes.CDLL(_imaging.__file__).TIFFSetErrorHandler(None)


class Format(ImageFormat):
    plugin = TiffImagePlugin.TiffImageFile
    holds_16_bits = has_pages = True

    @cached_property
    def _file(self) -> Any:
        """An OME description may name other files, which are never opened."""
        return tifffile.TiffFile(BytesIO(self.data), _multifile=False, _useframes=False)

    @cached_property
    def _pages(self) -> list[Any]:
        """Without thumbnails and overviews, which would be second pictures."""
        check_frames(len(self._file.pages))
        pages = [page.aspage() for page in self._file.pages]
        if not pages or self._lacks_a_page():
            raise BadFile("damaged or truncated: a page is missing")
        if any(not (p.is_reduced or p.is_mask) for page in pages for p in page.pages or ()):
            raise BadFile("a picture inside another page, as in camera raw, is not supported")
        pages = [page for page in pages if not page.is_reduced] or pages
        is_truncated = any(each.get("truncated") for each in self._file.shaped_metadata or ())
        if is_truncated or (self._file.imagej_metadata or {}).get("images", 1) > len(pages):
            raise BadFile("a stack with one header for all its frames is not supported")
        self.encoded.check_pixels(sum(page.imagelength * page.imagewidth for page in pages))
        return pages

    def _lacks_a_page(self) -> bool:
        """tifffile ends its list at a page that it cannot find, and only logs that."""
        start, size = self._file.pages.next_page_offset, self._file.tiff.offsetsize
        return any(self.data[start : start + size])

    @cached_property
    def image(self) -> Any:
        """None if Pillow has no mode for the first page."""
        with suppress(BadFile):
            return self.open_again()
        return None

    def declared(self) -> Declared:
        bands, _ = read.declared(self._pages[0])
        return Declared(bands, max(read.declared(page).bits for page in self._pages))

    @property
    def is_cmyk(self) -> bool:
        return read.is_converted(self._pages[0])

    def metadata(self) -> Metadata:
        return tags.metadata_of(self._pages[0])

    def frames(self) -> Iterator[Frame]:
        """A mask page is no frame, but says which pixels of the page before it are valid."""
        pages = self._pages
        for page, following in zip(pages, [*pages[1:], None], strict=True):
            if page.is_mask and page is not pages[0]:
                continue
            mask = following if following is not None and following.is_mask else None
            frame = read.read_page(self, page, mask)
            bands = frame.pixels.shape[2] + (frame.extra_band is not None)
            check_nothing_is_lost(read.declared(page), bands, 8 * frame.pixels.itemsize)
            yield frame

    def first_picture(self, shrink: Callable[[int], int]) -> tuple[Image.Image | Frame, int]:
        return next(self.frames()), 1

    @classmethod
    def writer(cls, source: ImageFormat, metadata: Metadata, quality: int | None) -> Writer:
        assert isinstance(source, Format)  # no other format is converted to this one
        return partial(write.encode, tags.stack_of(source._file, source._pages))
