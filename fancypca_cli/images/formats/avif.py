"""AVIF, of 8 bits."""

from PIL import AvifImagePlugin

from ...pca.shift import Pixels
from ..metadata import Metadata
from ..picture import Frame
from .base import HIGH_QUALITY, Declared, ImageFormat, Writer, save_with_pillow, with_grey_once
from .boxes import with_colour_space, without_times

# More threads would compete with the other workers, and change the bytes.
_OPTIONS = {"speed": 8, "max_threads": 1}


class Format(ImageFormat):
    plugin = AvifImagePlugin.AvifImageFile
    is_lossy = True

    def declared(self) -> Declared:
        flags = self.data[self.data.index(b"av1C") + 6]
        is_high, is_twelve, is_grey = (bool(flags & bit) for bit in (0x40, 0x20, 0x10))
        return Declared(1 if is_grey else 3, 8 + 2 * is_high + 2 * is_twelve)

    def current_pixels(self) -> Pixels:
        return with_grey_once(self.declared(), super().current_pixels())

    @classmethod
    def writer(cls, source: ImageFormat, metadata: Metadata, quality: int | None) -> Writer:
        options = _OPTIONS | {"quality": quality or HIGH_QUALITY}

        def write(frames: list[Frame]) -> list[bytes]:
            subsampling = "4:0:0" if frames[0].is_grey else "4:4:4"
            copy = save_with_pillow(frames, "AVIF", metadata, subsampling=subsampling, **options)
            return [with_colour_space(without_times(copy), source.data)]

        return write
