"""A BMP writer. Pillow's own drops alpha and the colour profile."""

import struct

import numpy as np

from ..picture import Frame

_FILE_HEADER, _CLASSIC_HEADER, _V5_HEADER = 14, 40, 124
_EMBEDDED_PROFILE, _SRGB = b"DEBM", b"BGRs"  # 'MBED' and 'sRGB', little-endian
_BIT_FIELDS = 3


def encode(frame: Frame, source: bytes) -> list[bytes]:
    """Write RGB or RGBA, with the profile that the source BMP embeds."""
    height, width, channels = frame.pixels.shape
    rows = np.zeros((height, (width * channels + 3) // 4 * 4), np.uint8)
    stored = rows[::-1, : width * channels].reshape(height, width, channels)
    for channel, origin in enumerate([2, 1, 0, 3][:channels]):
        stored[..., channel] = frame.pixels[..., origin]

    profile = _profile_of(source)
    size = _V5_HEADER if profile or frame.has_alpha else _CLASSIC_HEADER
    compression = _BIT_FIELDS if frame.has_alpha else 0
    per_metre = [round(dots / 0.0254) for dots in frame.info.get("dpi", (0, 0))]
    layout = size, width, height, 1, 8 * channels, compression, rows.size, *per_metre
    header = struct.pack("<IiiHHIIII8x", *layout)
    if size == _V5_HEADER:
        header += struct.pack("<4I", 0xFF0000, 0xFF00, 0xFF, 0xFF000000 * frame.has_alpha)
        space = _EMBEDDED_PROFILE if profile else _SRGB
        header += struct.pack("<4s48xIII4x", space, 4, size + rows.size, len(profile))
    start = _FILE_HEADER + size
    signature = struct.pack("<2sI4xI", b"BM", start + rows.size + len(profile), start)
    return [signature, header, rows.tobytes(), profile]


def _profile_of(bmp: bytes) -> bytes:
    if bmp[_FILE_HEADER] != _V5_HEADER or bmp[70:74] != _EMBEDDED_PROFILE:
        return b""
    offset, length = struct.unpack_from("<II", bmp, 126)
    return bmp[_FILE_HEADER + offset :][:length]
