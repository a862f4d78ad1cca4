"""The bytes of an image file, its limit, and what turns a decoder's errors into causes."""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image, ImageFile

from ..errors import BadFile, cause_of

_DECODERS_BYTES_A_PIXEL = 8

logging.getLogger("PIL").addHandler(logging.NullHandler())  # its errors reach us as exceptions


class EncodedImage:
    def __init__(self, data: bytes, max_pixels: int) -> None:
        self.data, self.max_pixels = data, max_pixels
        self.suspicion = ""  # what a decoder saw that may or may not be damage
        self._pixels = 0

    def check_pixels(self, pixels: int) -> None:
        self._pixels = pixels
        if pixels > self.max_pixels:
            raise BadFile(
                f"{pixels / 1e6:,.6g} megapixels is over the limit of {self.max_pixels / 1e6:g}; "
                "raise --max-megapixels if it is real"
            )

    @contextmanager
    def decoding(self) -> Iterator[None]:
        """Decoders raise almost anything on a damaged file; inside this, it all becomes BadFile."""
        _settings.apply(self.max_pixels)
        try:
            yield
        except Image.DecompressionBombError as error:
            limit = f"the limit of {self.max_pixels / 1e6:g} megapixels"
            raise BadFile(f"over {limit}; raise --max-megapixels if it is real") from error
        except BadFile:
            raise
        except Exception as error:
            if isinstance(error, MemoryError) or not self._fits_in_memory():
                raise BadFile("out of memory; allow more, or use fewer workers") from error
            raise BadFile(f"damaged or unsupported: {cause_of(error)}") from error
        finally:
            _settings.release(self.max_pixels)

    def _fits_in_memory(self) -> bool:
        """Several codecs report a failed allocation as a broken stream."""
        try:
            np.empty(self._pixels * _DECODERS_BYTES_A_PIXEL, np.uint8)
        except MemoryError:
            return False
        return True


class _PillowSettings:
    """Pillow's settings are global, so ours hold only while some thread is decoding."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._limits: list[int] = []  # one for each such thread

    def apply(self, max_pixels: int) -> None:
        with self._lock:
            if not self._limits:
                self._theirs = Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES
                self._silence = warnings.catch_warnings(action="ignore")
                self._silence.__enter__()
                ImageFile.LOAD_TRUNCATED_IMAGES = False
            self._limits.append(max_pixels)
            # Pillow refuses at twice its limit, and before it allocates a canvas.
            Image.MAX_IMAGE_PIXELS = (max(self._limits) + 1) // 2

    def release(self, max_pixels: int) -> None:
        with self._lock:
            self._limits.remove(max_pixels)
            if not self._limits:
                self._silence.__exit__(None, None, None)
                Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = self._theirs


_settings = _PillowSettings()
