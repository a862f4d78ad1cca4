"""WebP. Pillow does not say whether a file is lossy."""

import struct
from typing import Any

from PIL import WebPImagePlugin

from ..metadata import EXIF_PREFIX, Metadata, as_chunk
from ..picture import Frame
from .base import HIGH_QUALITY, Declared, ImageFormat, Writer, save_with_pillow


class Format(ImageFormat):
    plugin = WebPImagePlugin.WebPImageFile

    def open_again(self) -> Any:
        """The decoder takes its memory on opening, so the size is checked before that."""
        self.encoded.check_pixels(self._canvas_pixels())
        return super().open_again()

    def _canvas_pixels(self) -> int:
        kind, body = self.data[12:16], self.data[20:30]
        if kind == b"VP8X":
            width, height = (1 + int.from_bytes(body[at : at + 3], "little") for at in (4, 7))
        elif kind == b"VP8L":
            bits = int.from_bytes(body[1:5], "little")
            width, height = 1 + (bits & 0x3FFF), 1 + (bits >> 14 & 0x3FFF)
        elif kind == b"VP8 ":
            width, height = (side & 0x3FFF for side in struct.unpack("<6xHH", body))
        else:
            return 0
        return width * height

    def declared(self) -> Declared:
        has_alpha = self.data[12:16] == b"VP8X" and self.data[30:34] == b"ALPH"
        return Declared(3 + has_alpha, 8)

    @property
    def is_lossy(self) -> bool:
        position = 12
        while position + 8 <= len(self.data):
            kind, length = struct.unpack_from("<4sI", self.data, position)
            if kind == b"VP8 ":
                return True
            # An animation's frame holds its chunks after a header of 16 bytes.
            position += 8 + (16 if kind == b"ANMF" else length + length % 2)
        return False

    @classmethod
    def writer(cls, source: ImageFormat, metadata: Metadata, quality: int | None) -> Writer:
        """`method`, and a lossless `quality`, are effort: more gains little size for much time."""
        options: dict[str, Any] = {"lossless": True, "exact": True, "quality": 20, "method": 1}
        if quality or source.is_lossy:
            options = {"quality": quality or HIGH_QUALITY, "method": 2}
        own_exif = source.image.info.get("exif", b"") if isinstance(source, Format) else b""
        exif = as_chunk(metadata.exif, like=own_exif)

        def write(frames: list[Frame]) -> list[bytes]:
            is_still = len(frames) == 1  # and then Pillow takes one prefix off
            kept = metadata._replace(exif=EXIF_PREFIX + exif if exif and is_still else exif)
            if frames[0].is_grey:  # WebP stores it in three channels
                kept = kept._replace(profile=b"")
            return [save_with_pillow(frames, "WEBP", kept, **options)]

        return write
