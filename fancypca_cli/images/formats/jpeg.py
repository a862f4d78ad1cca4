"""JPEG. Its own copies are spliced, by `images/jpeg`. Only the main picture of a file counts."""

from collections.abc import Callable, Iterator

from PIL import Image, JpegImagePlugin

from ..jpeg import segments, strict
from ..jpeg.encoding import HALF_SIZE, Encoding
from ..jpeg.original import FromJpeg
from ..jpeg.routes import FromPixels
from ..metadata import Metadata
from ..picture import Frame, as_opaque_image, on_white
from .base import HIGH_QUALITY, Copier, Declared, ImageFormat, Wanted, Writer


class Format(ImageFormat):
    plugin = JpegImagePlugin.JpegImageFile
    holds_alpha = holds_frames = False
    is_lossy = True

    @property
    def is_cmyk(self) -> bool:
        return bool(self.image.layers == 4)

    def declared(self) -> Declared:
        return Declared(min(self.image.layers, 3), self.image.bits)

    def metadata(self) -> Metadata:
        has_dpi = self.image.info.get("jfif_unit") in (1, 2)  # else EXIF has it, or nothing does
        dpi = self.image.info["dpi"] if has_dpi else None
        found, _ = segments.read_segments(self.data)
        return segments.read_metadata(found)._replace(dpi=dpi)

    def frames(self) -> Iterator[Frame]:
        yield Frame(strict.decode(self.encoded, self.image, "RGB"))

    def first_picture(self, shrink: Callable[[int], int]) -> tuple[Image.Image | Frame, int]:
        """A JPEG decodes faster at 1/2, 1/4 or 1/8."""
        image, allowed = self.image, shrink(min(self.image.size))
        factor = max(each for each in (1, 2, 4, 8) if each <= allowed)
        # At 1/2, colour that is stored at half size would miss the smoothing that it usually gets.
        if factor == 2 and JpegImagePlugin.get_sampling(image) == HALF_SIZE:
            factor = 1
        pixels = strict.decode(self.encoded, image, "RGBX", factor)
        return as_opaque_image(pixels), round(image.width / pixels.shape[1])

    def shortcut(self, wanted: Wanted) -> Copier | None:
        return FromJpeg(self, wanted.quality).copy

    @classmethod
    def shortcut_from(cls, frame: Frame, metadata: Metadata, quality: int | None) -> Copier | None:
        """A splice moves every pixel, so none may be transparent or no-data."""
        pixels = frame.pixels
        if frame.no_data is not None or (frame.has_alpha and pixels[..., -1].min() < 255):
            return None
        colours = pixels[..., :-1] if frame.has_alpha else pixels
        return FromPixels(colours, _encoding(metadata, quality)).copy

    @classmethod
    def writer(cls, source: ImageFormat, metadata: Metadata, quality: int | None) -> Writer:
        encoding = _encoding(metadata, quality)

        def write(frames: list[Frame]) -> list[bytes | memoryview]:
            [frame] = frames
            pixels = on_white(frame.pixels) if frame.has_alpha else frame.pixels
            return encoding.write(pixels)

        return write


def _encoding(metadata: Metadata, quality: int | None) -> Encoding:
    opening = segments.opening(segments.new_jfif_segment(metadata.dpi), metadata)
    return Encoding.at_quality(quality or HIGH_QUALITY, opening)
