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

Restart markers and further scans begin the differences afresh, so such files are declined, as
is anything else that is not fully understood.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...pca.draws import Triple
from . import padding
from .header import Component, read_header
from .huffman import Bits, Declined, HuffmanTable, read_number

END_OF_IMAGE = b"\xff\xd9"
_LONGEST_HEAD = 10 * padding.LONGEST_BLOCK_BYTES

Chunks = list[bytes | memoryview]


class _Difference(NamedTuple):
    """A component's first DC difference, and the bits from there to the next one."""

    component: Component
    value: int
    following: Bits


class Splicer:
    def __init__(self, data: bytes, opening: bytes) -> None:
        """`opening` is what each copy holds before its tables: the first marker, and metadata."""
        self.header = read_header(data)
        self._start = opening + self.header.data
        components = self.header.components
        self._scan = _unstuffed_scan(data, self.header.scan_start)
        if 8 * len(self._scan) < 2 * self.header.blocks:  # a block takes at least two bits
            raise Declined
        self._head, self._tail_start = _read_head(self._scan, components)
        self._ending = self._scan[-padding.LONGEST_BLOCK_BYTES - 1 :].tobytes()
        self._tails: dict[int, bytes] = {}
        last_table = components[-1].ac_table
        if not (padding.padding_after_end_of_block(self._ending, last_table) or self._paddings):
            raise Declined

    def splice(self, shift: Triple) -> tuple[Chunks, Triple]:
        """Add a (Y, Cb, Cr) shift, in levels. Return the file and the shift that it took."""
        head = length = 0
        taken = [0.0, 0.0, 0.0]
        for index, (component, value, following) in enumerate(self._head):
            steps = round(8 * shift[index] / component.dc_quantiser)
            taken[index] = steps * component.dc_quantiser / 8
            for bits, count in component.dc_table.write_number(value + steps), following:
                head, length = head << count | bits, length + count

        # The bits left over after the head's whole bytes are the same in every copy.
        whole_bytes, move = divmod(length, 8)
        if move not in self._tails:
            self._tails[move] = self._moved_tail(move)
        start = self._start + _stuffed((head >> move).to_bytes(whole_bytes))
        return [start, self._tails[move]], (taken[0], taken[1], taken[2])

    def _moved_tail(self, move: int) -> bytes:
        """The last `move` bits of the head, the tail, and the end of the file."""
        if move == 0:
            return _stuffed(self._scan[self._tail_start :].tobytes()) + END_OF_IMAGE
        scan = self._scan[self._tail_start - 1 :]
        moved = scan * np.uint8(1 << 8 - move)  # a left shift, which NumPy does faster this way
        moved[:-1] |= scan[1:] >> move
        moved[-1] |= 0xFF >> move
        if moved[-1] == 0xFF and self._ends_in_padding(move):
            moved = moved[:-1]  # decoders warn about a whole byte of padding
        return _stuffed(moved.tobytes()) + END_OF_IMAGE

    def _ends_in_padding(self, bits: int) -> bool:
        verdicts = {length >= bits for length in self._paddings}
        if len(verdicts) != 1:
            raise Declined
        return verdicts.pop()

    @cached_property
    def _paddings(self) -> set[int]:
        table = self.header.components[-1].ac_table
        after_code = padding.padding_after_end_of_block(self._ending, table)
        return after_code | padding.padding_after_full_block(self._ending, table)


def _stuffed(data: bytes) -> bytes:
    return data.replace(b"\xff", b"\xff\x00")


def _unstuffed_scan(data: bytes, start: int) -> NDArray[np.uint8]:
    """The scan runs to the first marker, which must end the image: a cut-off file has none."""
    stream = np.frombuffer(data, np.uint8)[start:]
    after_ff = (stream[:-1] == 0xFF).nonzero()[0] + 1
    markers = stream[after_ff].nonzero()[0]
    if not len(markers):
        raise Declined
    end = after_ff[markers[0]] - 1
    if not data.startswith(END_OF_IMAGE, start + end):
        raise Declined
    is_data = np.ones(end, bool)
    is_data[after_ff[: markers[0]]] = False
    scan: NDArray[np.uint8] = stream[:end][is_data]
    return scan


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

    def read_symbol(self, table: HuffmanTable) -> int:
        byte, bit = divmod(self.position, 8)
        symbol, length = table.read(int.from_bytes(self._data[byte : byte + 3]) >> 8 - bit & 0xFFFF)
        self.position += length
        return symbol

    def read_difference(self, table: HuffmanTable) -> int:
        size = self.read_symbol(table)
        self.position += size
        return read_number(*self.bits_since(self.position - size))

    def skip_ac(self, table: HuffmanTable) -> None:
        """Each symbol gives a run of zeros and the size of the coefficient after it."""
        seen = 0
        while seen < padding.AC_COEFFICIENTS:
            symbol = self.read_symbol(table)
            zeros, size = divmod(symbol, 16)
            if size == 0 and symbol != padding.SIXTEEN_ZEROS:
                return
            self.position += size
            seen += zeros + 1
