"""HEIC, of 8 bits, with the `heic` extra."""

from ...errors import BadFile
from ..metadata import Metadata
from ..picture import Frame
from .base import HIGH_QUALITY, Declared, ImageFormat, Writer, save_with_pillow
from .boxes import with_colour_space

try:
    import pillow_heif
except ImportError:
    raise BadFile('HEIC needs the heic extra: pip install ".[heic]" in the clone') from None

pillow_heif.register_heif_opener()


class Format(ImageFormat):
    plugin = pillow_heif.HeifImageFile
    has_pages = True
    is_lossy = True

    def declared(self) -> Declared:
        return Declared(len(self.image.getbands()), self.image.info.get("bit_depth", 8))

    def metadata(self) -> Metadata:
        return Metadata.of_pillow(self.open_again().info)  # the main picture's, not the last one's

    @classmethod
    def writer(cls, source: ImageFormat, metadata: Metadata, quality: int | None) -> Writer:
        options = {"chroma": 444, "quality": quality or HIGH_QUALITY}

        def write(frames: list[Frame]) -> list[bytes]:
            copy = save_with_pillow(frames, "HEIF", metadata, **options)
            return [with_colour_space(copy, source.data)]

        return write
