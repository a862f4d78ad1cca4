"""Shift a JPEG's colours by rewriting three numbers.

A JPEG holds Y (brightness), Cb and Cr (colour) in blocks of 8x8 pixels. Each block starts with
its DC coefficient, which is 8 times its mean divided by a quantiser, and goes on with AC
coefficients, which hold the detail. The DC coefficient is stored as the difference from the
previous block of the same component. Adding to the first difference therefore adds to every
block, and a constant shift in RGB is a constant shift in YCbCr.

The scan, the compressed data, is one stream of bits:

    [Y difference] AC... (more Y blocks) [Cb difference] AC... [Cr difference] all the rest
    '------------------------------- the head ------------------------------'  '- the tail -'

A larger number takes more bits, so the tail moves by 0 to 7 bits against the bytes that hold
it. Nothing in it is decoded, so nothing is lost. Two rules of the format get in the way. A byte
0xFF is always followed by a 0x00, so that it cannot pass for a marker: that "stuffing" is taken
out before the move and put back after it. And the last byte is padded with 1-bits: see `padding`.

A restart marker begins the differences afresh, so each run between two of them is spliced on its
own. Files with short runs or further scans are declined, as is anything not fully understood.
"""

import re
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...pca.draws import Triple
from . import padding
from .header import Component, Header, read_header
from .huffman import Bits, Declined, HuffmanTable, read_number
from .segments import END_OF_IMAGE, FIRST_RESTART

_SHORTEST_RUNS = 6000  # in bytes, on average; below this, encoding a master is quicker
_MARKER, _STUFFING = re.compile(rb"\xff[^\x00]"), re.compile(rb"\xff\x00")
_LONGEST_HEAD = 10 * padding.LONGEST_BLOCK_BYTES

Chunks = list[bytes | memoryview]


class _Difference(NamedTuple):
    """A component's first DC difference, and the bits from there to the next one."""

    component: Component
    value: int
    following: Bits


class Splicer:
    def __init__(self, data: bytes, opening: bytes, read: tuple[Header, int] | None = None) -> None:
        """`opening` is what each copy holds before its tables: the first marker, and metadata."""
        self.header, scan_start = read or read_header(data)
        self._start = opening + self.header.data
        count, components = self.header.runs, self.header.components
        if count > 1 and len(data) - scan_start < count * _SHORTEST_RUNS:
            raise Declined
        markers = [FIRST_RESTART + number % 8 for number in range(count - 1)] + [END_OF_IMAGE]
        scans = _unstuffed_runs(data, scan_start, markers)
        if 8 * sum(map(len, scans)) < 2 * self.header.blocks:  # a block takes at least two bits
            raise Declined
        self._runs = [_Run(*pair, components) for pair in zip(scans, markers, strict=True)]

    def splice(self, shift: Triple) -> tuple[Chunks, Triple]:
        """Add a (Y, Cb, Cr) shift, in levels. Return the file and the shift that it took."""
        steps, taken = [], [0.0, 0.0, 0.0]
        for index, component in enumerate(self.header.components):
            steps.append(round(8 * shift[index] / component.dc_quantiser))
            taken[index] = steps[index] * component.dc_quantiser / 8
        chunks: Chunks = [self._start]
        for run in self._runs:
            chunks += run.splice(steps)
        return chunks, (taken[0], taken[1], taken[2])


class _Run:
    """The scan, or its part between two restart markers, and the marker that follows it."""

    def __init__(self, scan: NDArray[np.uint8], marker: int, components: list[Component]) -> None:
        self._scan, self._marker = scan, bytes([0xFF, marker])
        self._head, self._tail_start = _read_head(scan, components)
        self._ending = scan[-padding.LONGEST_BLOCK_BYTES - 1 :].tobytes()
        self._last_table = components[-1].ac_table
        self._tails: dict[int, bytes] = {}
        self._after_code = padding.padding_after_end_of_block(self._ending, self._last_table)
        if not (self._after_code or self._paddings):
            raise Declined

    def splice(self, steps: list[int]) -> tuple[bytes, bytes]:
        head = length = 0
        for (component, value, following), step in zip(self._head, steps, strict=True):
            for bits, count in component.dc_table.write_number(value + step), following:
                head, length = head << count | bits, length + count

        # The bits left over after the head's whole bytes are the same in every copy.
        whole_bytes, move = divmod(length, 8)
        if move not in self._tails:
            self._tails[move] = self._moved_tail(move)
        return _stuffed((head >> move).to_bytes(whole_bytes)), self._tails[move]

    def _moved_tail(self, move: int) -> bytes:
        """The last `move` bits of the head, the tail, and the marker."""
        if move == 0:
            return _stuffed(self._scan[self._tail_start :].tobytes()) + self._marker
        scan = self._scan[self._tail_start - 1 :]
        moved = scan * np.uint8(1 << 8 - move)  # a left shift, which NumPy does faster this way
        moved[:-1] |= scan[1:] >> move
        moved[-1] |= 0xFF >> move
        if moved[-1] == 0xFF and self._ends_in_padding(move):
            moved = moved[:-1]  # decoders warn about a whole byte of padding
        return _stuffed(moved.tobytes()) + self._marker

    def _ends_in_padding(self, bits: int) -> bool:
        verdicts = {length >= bits for length in self._paddings}
        if len(verdicts) != 1:
            raise Declined
        return verdicts.pop()

    @cached_property
    def _paddings(self) -> set[int]:
        return self._after_code | padding.padding_after_full_block(self._ending, self._last_table)


def _stuffed(data: bytes) -> bytes:
    return data.replace(b"\xff", b"\xff\x00")


def _unstuffed_runs(data: bytes, start: int, markers: list[int]) -> list[NDArray[np.uint8]]:
    """Each must end with its marker: a cut-off file lacks the last."""
    runs = []
    for marker in markers:
        found = _MARKER.search(data, start)
        if not found or found[0][1] != marker:
            raise Declined
        unstuffed = _STUFFING.sub(b"\xff", data[start : found.start()])
        runs.append(np.frombuffer(unstuffed, np.uint8))
        start = found.end()
    return runs


def _read_head(
    scan: NDArray[np.uint8], components: list[Component]
) -> tuple[list[_Difference], int]:
    """Return the first differences, and the byte at which the tail starts."""
    reader = _BitReader(scan[:_LONGEST_HEAD].tobytes())
    head = []
    for component in components:
        value = reader.read_difference(component.dc_table)
        start = reader.position
        if component is components[-1]:
            reader.position += 8 + -start % 8  # a whole byte more, so that moves never reach back
        else:
            reader.skip_ac(component.ac_table)
            for _ in range(component.blocks - 1):
                reader.read_difference(component.dc_table)
                reader.skip_ac(component.ac_table)
        head.append(_Difference(component, value, reader.bits_since(start)))
    if reader.position >= 8 * len(scan):
        raise Declined
    return head, reader.position // 8


class _BitReader:
    def __init__(self, data: bytes) -> None:
        self._data = data + bytes(3)
        self.position = 0

    def bits_since(self, start: int) -> Bits:
        length = self.position - start
        covering = int.from_bytes(self._data[start // 8 : (self.position + 7) // 8])
        return covering >> -self.position % 8 & (1 << length) - 1, length

    def read_difference(self, table: HuffmanTable) -> int:
        byte, bit = divmod(self.position, 8)
        size, length = table.read(int.from_bytes(self._data[byte : byte + 3]) >> 8 - bit & 0xFFFF)
        self.position += length + size
        return read_number(*self.bits_since(self.position - size))

    def skip_ac(self, table: HuffmanTable) -> None:
        byte, bit = divmod(self.position, 8)
        block = self._data[byte : byte + padding.LONGEST_BLOCK_BYTES]
        self.position = 8 * byte + table.end_of_ac(block, bit)
