"""A PNG writer for 8 and 16 bits: the "Up" filter in NumPy, then ISA-L's deflate.

Nearly all of a PNG copy's time is the encoder's, and this one is many times as fast as Pillow's.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from isal import isal_zlib

from ...errors import BadFile
from ...pca.shift import Pixels
from ..picture import Frame, row_differences

SIGNATURE = b"\x89PNG\r\n\x1a\n"
DEPTH_OFFSET, COLOUR_TYPE_OFFSET = 24, 25
PALETTE = 3

_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # by number of channels
_UP_FILTER = 2
_LONGEST_CHUNK = 1 << 30
# The fourth letter of other chunks says whether they still hold once the pixels change.
_STILL_TRUE = (b"iCCP", b"sRGB", b"gAMA", b"cHRM", b"cICP", b"mDCV", b"cLLI", b"tIME", b"sCAL")


class Chunk(NamedTuple):
    kind: bytes
    start: int  # of the body, in the file
    body: memoryview


def chunks(data: bytes) -> Iterator[Chunk]:
    position, view = len(SIGNATURE), memoryview(data)
    while position + 12 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, position)
        if kind == b"IEND":
            return
        start, position = position + 8, position + 12 + length
        body = view[start : start + length]
        if (
            isal_zlib.crc32(view[start - 4 : position - 4]).to_bytes(4)
            == view[position - 4 : position]
        ):
            yield Chunk(kind, start, body)
        elif kind[:1].isupper():  # the picture depends on it
            raise BadFile(f"damaged or truncated: its {kind.decode('latin-1')} checksum is wrong")


def colour_key(data: bytes) -> tuple[int, ...]:
    """The one transparent colour, at the file's own depth."""
    body = next(chunk.body for chunk in chunks(data) if chunk.kind == b"tRNS")
    return struct.unpack(f">{len(body) // 2}H", body)


def split_animation(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yield each frame's size, place, timing and blending, and a still PNG of its pixels.

    A first picture that is not part of the animation has none of those.
    """
    frames: list[tuple[bytes, list[bytes]]] = [(b"", [])]
    key = []
    for kind, _, body in chunks(data):
        if kind == b"tRNS":
            key = _chunk(kind, bytes(body))
        elif kind == b"fcTL":  # this and fdAT start with a sequence number
            frames.append((bytes(body[4:]), []))
        elif kind in (b"IDAT", b"fdAT"):
            frames[-1][1].extend(_chunk(b"IDAT", bytes(body[4 * (kind == b"fdAT") :])))
    size, layout = data[16:DEPTH_OFFSET], data[DEPTH_OFFSET:29]
    for control, pixels in frames:
        if pixels:
            header = _chunk(b"IHDR", (control[:8] or size) + layout)
            yield control, b"".join([SIGNATURE, *header, *key, *pixels, *_chunk(b"IEND", b"")])


def metadata_chunks(data: bytes) -> list[tuple[bytes, bytes]]:
    return [
        (kind, bytes(body))
        for kind, _, body in chunks(data)
        if kind in _STILL_TRUE or (kind[:1] + kind[3:]).islower()
    ]


def encode(frames: list[Frame], metadata: list[tuple[bytes, bytes]] | None) -> list[bytes]:
    """Without the chunks of a PNG source, the metadata is taken from the first frame."""
    info = frames[0].info
    pictures = [frame.pixels for frame in frames]
    if len({pixels.shape[2] for pixels in pictures}) > 1:  # a GIF's alpha can start part-way
        pictures = [p if p.shape[2] == 4 else np.insert(p, 3, 255, axis=2) for p in pictures]
    height, width, channels = pictures[0].shape
    depth = 8 * pictures[0].itemsize
    header = struct.pack(">IIBB3x", width, height, depth, _COLOUR_TYPES[channels])

    parts = [SIGNATURE, *_chunk(b"IHDR", header)]
    for kind, body in _metadata_of(frames[0]) if metadata is None else metadata:
        if kind != b"iCCP" or info.get("icc_profile"):
            parts += _chunk(kind, body)
    if len(frames) > 1:
        parts += _animation(frames, pictures)
    else:
        for piece in _compressed(pictures[0]):
            parts += _chunk(b"IDAT", piece)
    return parts + _chunk(b"IEND", b"")


def _animation(frames: list[Frame], pictures: list[Pixels]) -> list[bytes]:
    controls = [frame.info.get("control", _whole_frame(frame)) for frame in frames]
    plays = frames[0].info.get("loop", 1)
    parts = _chunk(b"acTL", struct.pack(">II", sum(map(bool, controls)), plays))
    sequence = 0
    for number, (control, pixels) in enumerate(zip(controls, pictures, strict=True)):
        if control:
            parts += _chunk(b"fcTL", sequence.to_bytes(4) + control)
            sequence += 1
        for piece in _compressed(pixels):
            if number == 0:
                parts += _chunk(b"IDAT", piece)
            else:
                parts += _chunk(b"fdAT", sequence.to_bytes(4) + piece)
                sequence += 1
    return parts


def _whole_frame(frame: Frame) -> bytes:
    """A frame from another format replaces the one before. Its delay is a 16-bit fraction."""
    height, width, _ = frame.pixels.shape
    milliseconds = round(frame.info.get("duration", 0))
    delay = (milliseconds, 1000) if milliseconds <= 0xFFFF else (milliseconds // 1000, 1)
    return struct.pack(">II8xHH2x", width, height, *delay)


def _compressed(pixels: Pixels) -> list[bytes]:
    big_endian = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">"))
    rows = big_endian.reshape(len(pixels), -1).view(np.uint8)
    filtered = np.empty((len(rows), 1 + rows.shape[1]), np.uint8)
    filtered[:, 0] = _UP_FILTER
    row_differences(rows, out=filtered[:, 1:])
    stream = isal_zlib.compress(filtered.data, 1)
    return [stream[at : at + _LONGEST_CHUNK] for at in range(0, len(stream), _LONGEST_CHUNK)]


def _metadata_of(frame: Frame) -> Iterator[tuple[bytes, bytes]]:
    info = frame.info
    if profile := info.get("icc_profile"):
        yield b"iCCP", b"ICC profile\0\0" + isal_zlib.compress(profile)
    if exif := info.get("exif"):
        yield b"eXIf", exif.removeprefix(b"Exif\0\0")
    if xmp := info.get("xmp"):
        yield b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + xmp
    if dpi := info.get("dpi"):
        yield b"pHYs", struct.pack(">IIB", *(round(dots / 0.0254) for dots in dpi), 1)


def _chunk(kind: bytes, body: bytes) -> list[bytes]:
    checksum = isal_zlib.crc32(body, isal_zlib.crc32(kind))
    return [len(body).to_bytes(4) + kind, body, checksum.to_bytes(4)]
