"""Palette GIFs, PNGs and BMPs: shift the colour tables, and keep every other byte.

That keeps indices, depth, frames, timing and transparency exactly, and encodes nothing.
"""

import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..pca.draws import Triple
from ..pca.shift import add_shift, nearest_step
from .formats import png
from .picture import Copy

_GIF_EXTENSION, _GIF_FRAME = 0x21, 0x2C


class Table(NamedTuple):
    """Where a colour table lies in a file."""

    start: int
    colours: int
    entry_size: int = 3
    bgr: bool = False
    in_png_chunk: bool = False


class PaletteSource(NamedTuple):
    data: bytes
    tables: list[Table]

    def copy(self, shift: Triple) -> Copy:
        data = bytearray(self.data)
        for start, colours, entry_size, bgr, in_png_chunk in self.tables:
            entries = np.ndarray((1, colours, entry_size), np.uint8, data, start)
            entries[:] = add_shift(entries, shift[::-1] if bgr else shift)
            if in_png_chunk:
                end = start + entries.size
                data[end : end + 4] = zlib.crc32(data[start - 4 : end]).to_bytes(4)
        return Copy([memoryview(data)], nearest_step(shift, np.dtype(np.uint8)), "pixels")


def find_tables(format: str, data: bytes) -> list[Table]:
    """Return nothing for a file that does not take its colours from tables."""
    if format == "GIF":
        return list(_gif_tables(data))
    if format == "BMP":
        return _bmp_tables(data)
    if format == "PNG" and data[png.COLOUR_TYPE_OFFSET] == png.PALETTE:
        palettes = (chunk for chunk in png.chunks(data) if chunk.kind == b"PLTE")
        return [Table(chunk.start, len(chunk.body) // 3, in_png_chunk=True) for chunk in palettes]
    return []


def _gif_tables(data: bytes) -> Iterator[Table]:
    """The file may have a table, and each frame one of its own."""

    def colours(flags: int) -> int:
        return 2 << (flags & 7) if flags & 0x80 else 0

    if count := colours(data[10]):
        yield Table(13, count)
    position = 13 + 3 * count
    while position < len(data) and data[position] != ord(";"):
        if data[position] == _GIF_FRAME:
            if count := colours(data[position + 9]):
                yield Table(position + 10, count)
            position += 11 + 3 * count
        elif data[position] == _GIF_EXTENSION:
            position += 2
        else:  # readers pass over stray bytes
            position += 1
            continue
        while position < len(data) and data[position]:  # data, in pieces that give their length
            position += 1 + data[position]
        position += 1


def _bmp_tables(data: bytes) -> list[Table]:
    pixels_start, header_size = struct.unpack_from("<II", data, 10)
    if header_size == 12:  # the OS/2 header
        bits, used, entry_size = data[24], 0, 3
    else:
        bits, used, entry_size = data[28], struct.unpack_from("<I", data, 46)[0], 4
    if bits > 8:
        return []
    start, colours = 14 + header_size, used or 1 << bits
    if pixels_start > start:
        colours = min(colours, (pixels_start - start) // entry_size)
    return [Table(start, colours, entry_size, bgr=True)]
