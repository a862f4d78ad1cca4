"""PPM, PGM and PBM. Pillow does not read 16-bit colour."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from PIL import PpmImagePlugin

from ...pca.shift import Pixels
from ..metadata import Metadata
from ..picture import Frame
from .base import Declared, ImageFormat, Writer


class Format(ImageFormat):
    plugin = PpmImagePlugin.PpmImageFile
    holds_16_bits = True

    @cached_property
    def _white(self) -> int:
        arguments = self.image.tile[0].args
        if isinstance(arguments, tuple):
            return int(arguments[1])
        return 65535 if self.image.mode == "I" else 255

    def declared(self) -> Declared:
        bands = 3 if self.data[:2] in (b"P3", b"P6") else 1
        return Declared(bands, 16 if self._white > 255 else 8)

    def frames(self) -> Iterator[Frame]:
        """A maximum under 65535 is the file's own word on its white, and is scaled to that."""
        white = 65535 if self._white < 65535 else None
        return (frame._replace(white=white) for frame in super().frames())

    def current_pixels(self) -> Pixels:
        image, white = self.image, self._white
        if white <= 255:
            return super().current_pixels()
        shape = image.height, image.width, len(image.getbands())
        count, start = int(np.prod(shape)), image.tile[0].offset
        if self.data[:2] in (b"P2", b"P3"):
            values = np.array(self.data[start:].split()[:count], np.uint32)
        else:
            values = np.frombuffer(self.data, ">u2", count, start).astype(np.uint32)
        scaled: Pixels = (values.clip(0, white) * 65535 + white // 2) // white
        return scaled.astype(np.uint16).reshape(shape)

    @classmethod
    def writer(cls, source: ImageFormat, metadata: Metadata, quality: int | None) -> Writer:
        return _encode


def _encode(frames: list[Frame]) -> list[bytes]:
    pixels = frames[0].pixels
    height, width, channels = pixels.shape
    header = f"P{5 if channels == 1 else 6}\n{width} {height}\n{256**pixels.itemsize - 1}\n"
    return [header.encode(), pixels.astype(pixels.dtype.newbyteorder(">")).tobytes()]
