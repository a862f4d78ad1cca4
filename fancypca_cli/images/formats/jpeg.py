"""JPEG. Its own copies are spliced, by `images/jpeg`. Only the main picture of a file counts."""

from collections.abc import Callable, Iterator
from functools import cached_property

from PIL import Image, JpegImagePlugin

from ...pca.shift import Pixels
from ..decode import stored_pixels
from ..jpeg import segments, strict
from ..jpeg.routes import Routes
from ..metadata import Metadata
from ..picture import Frame, on_white, to_image
from .base import HIGH_QUALITY, Copier, Declared, ImageFormat, Wanted, Writer, save_with_pillow

_HALF_SIZE_COLOUR = 2  # Pillow's number for 4:2:0


class Format(ImageFormat):
    plugin = JpegImagePlugin.JpegImageFile
    holds_alpha = holds_frames = False
    is_lossy = True

    @cached_property
    def segments(self) -> list[segments.Segment]:
        return segments.read_segments(self.data)[0]

    @property
    def is_cmyk(self) -> bool:
        return bool(self.image.layers == 4)

    def declared(self) -> Declared:
        return Declared(min(self.image.layers, 3), self.image.bits)

    def metadata(self) -> Metadata:
        has_dpi = self.image.info.get("jfif_unit") in (1, 2)  # else EXIF has it, or nothing does
        dpi = self.image.info["dpi"] if has_dpi else None
        return segments.read_metadata(self.segments)._replace(dpi=dpi)

    def frames(self) -> Iterator[Frame]:
        yield Frame(self.current_pixels())

    def current_pixels(self) -> Pixels:
        pixels = self._decode_strictly("RGB", shrink=1)
        return stored_pixels(self.image) if pixels is None else pixels

    def _decode_strictly(self, colours: str, shrink: int) -> Pixels | None:
        if self.is_cmyk:  # Pillow knows Adobe's inverted inks
            strict.check(self.encoded, self.image)
            return None
        colours = "GRAY" if self.image.layers == 1 else colours
        return strict.decode(self.encoded, self.image, colours, shrink)

    def first_picture(self, shrink: Callable[[int], int]) -> tuple[Image.Image | Frame, int]:
        """A JPEG decodes faster at 1/2, 1/4 or 1/8."""
        image, allowed = self.image, shrink(min(self.image.size))
        factor = max(each for each in (1, 2, 4, 8) if each <= allowed)
        # At 1/2, colour that is stored at half size would miss the smoothing that it usually gets.
        if factor == 2 and JpegImagePlugin.get_sampling(image) == _HALF_SIZE_COLOUR:
            factor = 1
        pixels = self._decode_strictly("RGBX", factor)
        if pixels is None:
            return to_image(stored_pixels(image)), 1
        height, width, channels = pixels.shape
        mode = "RGBX" if channels == 4 else "L"  # Pillow's own layout, so nothing is copied
        picture = Image.frombuffer(mode, (width, height), pixels, "raw", mode, 0, 1)
        return picture, round(image.width / width)

    def shortcut(self, wanted: Wanted) -> Copier | None:
        return None if wanted.quality else Routes(self, wanted.grey_shifts).copy

    @classmethod
    def writer(cls, source: ImageFormat, metadata: Metadata, quality: int | None) -> Writer:
        options = {"quality": quality or HIGH_QUALITY, "dpi": metadata.dpi or (0, 0)}

        def write(frames: list[Frame]) -> list[bytes]:
            frame = Frame(on_white(frames[0].pixels)) if frames[0].has_alpha else frames[0]
            return [save_with_pillow([frame], "JPEG", metadata, subsampling=0, **options)]

        return write
