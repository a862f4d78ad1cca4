"""Whether a WebP is lossy, which Pillow does not say, and how to write one."""

import struct
from typing import Any


def is_lossy(data: bytes) -> bool:
    position = 12
    while position + 8 <= len(data):
        kind, length = struct.unpack_from("<4sI", data, position)
        if kind == b"VP8 ":
            return True
        # An animation's frame holds its chunks after a header of 16 bytes.
        position += 8 + (16 if kind == b"ANMF" else length + length % 2)
    return False


def options(lossless: bool, quality: int) -> dict[str, Any]:
    """`method`, and a lossless `quality`, are effort: more gains little size for much time."""
    if lossless:
        return {"lossless": True, "exact": True, "quality": 20, "method": 1}
    return {"quality": quality, "method": 2}
