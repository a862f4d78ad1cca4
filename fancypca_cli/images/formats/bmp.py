"""BMP, with a writer of its own: Pillow's drops alpha and the colour profile."""

import struct

import numpy as np
from PIL import BmpImagePlugin

from ..metadata import Metadata
from ..palette import Table, palette_copier
from ..picture import Frame
from .base import Copier, Declared, ImageFormat, Wanted, Writer

_FILE_HEADER, _OS2_HEADER, _CLASSIC_HEADER, _V5_HEADER = 14, 12, 40, 124
_EMBEDDED_PROFILE, _SRGB = b"DEBM", b"BGRs"  # 'MBED' and 'sRGB', little-endian
_BIT_FIELDS = 3
_GREY_RAMP = b"".join(bytes([level] * 3 + [0]) for level in range(256))


class Format(ImageFormat):
    plugin = BmpImagePlugin.BmpImageFile

    @property
    def _header_size(self) -> int:
        return int.from_bytes(self.data[14:18], "little")

    @property
    def _bits_a_pixel(self) -> int:
        return self.data[24 if self._header_size == _OS2_HEADER else 28]

    def declared(self) -> Declared:
        """The fourth byte of a pixel is padding, unless a mask says that it is alpha."""
        if self._bits_a_pixel <= 8:
            return Declared(1, 8)
        has_masks = self._header_size >= 56 and self.data[30] == _BIT_FIELDS
        return Declared(3 + (has_masks and any(self.data[66:70])), 8)

    def metadata(self) -> Metadata:
        profile = b""
        if self._header_size == _V5_HEADER and self.data[70:74] == _EMBEDDED_PROFILE:
            offset, length = struct.unpack_from("<II", self.data, 126)
            profile = self.data[_FILE_HEADER + offset :][:length]
        return Metadata(profile=profile, dpi=self.image.info.get("dpi"))

    def shortcut(self, wanted: Wanted) -> Copier | None:
        """Mode L's palette is an even ramp. If that were shifted, readers would give indices."""
        if self.image.mode == "L" or self._bits_a_pixel > 8:
            return None
        data, bits = self.data, self._bits_a_pixel
        size, pixels_start = struct.unpack_from("<I4xI", data, 2)
        start, colours, entry_size = _FILE_HEADER + self._header_size, 1 << bits, 3
        if self._header_size != _OS2_HEADER:
            colours, entry_size = int.from_bytes(data[46:50], "little") or colours, 4
        if pixels_start > start:
            colours = min(colours, (pixels_start - start) // entry_size)
        end = start + colours * entry_size
        rows_end = pixels_start + (self.image.width * bits + 31) // 32 * 4 * self.image.height
        table = Table(data[start:end], entry_size, bgr=True)
        return palette_copier(self, [data[:start], table, data[end : max(size, rows_end)]])

    @classmethod
    def writer(cls, source: ImageFormat, metadata: Metadata, quality: int | None) -> Writer:
        return lambda frames: _encode(frames[0], metadata)


def _encode(frame: Frame, metadata: Metadata) -> list[bytes]:
    """Write grey, RGB or RGBA."""
    height, width, channels = frame.pixels.shape
    rows = np.zeros((height, (width * channels + 3) // 4 * 4), np.uint8)
    stored = rows[::-1, : width * channels].reshape(height, width, channels)
    for channel, origin in enumerate([0] if frame.is_grey else [2, 1, 0, 3][:channels]):
        stored[..., channel] = frame.pixels[..., origin]

    profile, table = metadata.profile, _GREY_RAMP if frame.is_grey else b""
    size = _V5_HEADER if profile or frame.has_alpha else _CLASSIC_HEADER
    compression = _BIT_FIELDS if frame.has_alpha else 0
    per_metre = [round(dots / 0.0254) for dots in metadata.dpi or (0, 0)]
    layout = size, width, height, 1, 8 * channels, compression, rows.size, *per_metre
    header = struct.pack("<IiiHHIIII8x", *layout)
    if size == _V5_HEADER:
        header += struct.pack("<4I", 0xFF0000, 0xFF00, 0xFF, 0xFF000000 * frame.has_alpha)
        space = _EMBEDDED_PROFILE if profile else _SRGB
        header += struct.pack("<4s48xIII4x", space, 4, size + len(table) + rows.size, len(profile))
    start = _FILE_HEADER + size + len(table)
    signature = struct.pack("<2sI4xI", b"BM", start + rows.size + len(profile), start)
    return [signature, header, table, rows.tobytes(), profile]
