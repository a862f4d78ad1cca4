"""The container that AVIF and HEIC share, for what their encoders get wrong."""

import struct

_COLOUR_SPACE = b"colrnclx"  # then two bytes each for the primaries and the transfer curve
_LEAD_TO_TIMES = (b"moov", b"trak", b"mdia")
_HOLD_TIMES = (b"mvhd", b"tkhd", b"mdhd")


def with_colour_space(copy: bytes, source: bytes) -> bytes:
    """The encoders call everything sRGB, though the pixels are still in the source's space."""
    space = source.partition(_COLOUR_SPACE)[2][:4]
    start, box, rest = copy.partition(_COLOUR_SPACE)
    return start + box + space + rest[4:] if space and box else copy


def without_times(copy: bytes) -> bytes:
    """An animation is stamped with the time at which it was made, and so would never repeat."""
    data, position = bytearray(copy), 0
    while position + 12 <= len(data):
        size, kind, version = struct.unpack_from(">I4sB", data, position)
        if kind in _HOLD_TIMES:  # of creation and of change, after the version and the flags
            length = 16 if version else 8
            data[position + 12 : position + 12 + length] = bytes(length)
        if size < 8:
            break
        position += 8 if kind in _LEAD_TO_TIMES else size
    return bytes(data)
